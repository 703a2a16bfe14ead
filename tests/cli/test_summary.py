"""The summary's figures, against the output and the library."""

import re
from pathlib import Path

import numpy as np
import pytest

import streamkern as sk


def figures(pattern, text):
    return [float(number.replace(",", "")) for number in re.search(pattern, text).groups()]


@pytest.mark.parametrize("options", [[], ["--timescale", 30], ["--lag", "all"]])
def test_noise_removed_is_what_its_formula_gives(replay, options):
    rng = np.random.default_rng(0)
    values = np.append(np.zeros(25_000), rng.exponential(3, 5000) * (rng.random(5000) < 0.2)).round(1)
    values[-99] = 5000
    Path("rain.csv").write_text("rain\n" + "\n".join(map(str, values)))
    result = replay("rain.csv", *options)
    off = result.column("raw") - result.column("smooth")
    wild = np.array([record["status"] == "outlier" for record in result.records])
    assert figures(r"noise removed (\S+) rms", result.err) == pytest.approx(
        [np.sqrt(np.mean(off**2))], rel=0.01
    )
    taken = figures(r"up to (\S+) off, and took away (\S+)% of the total", result.err)
    assert taken == pytest.approx([off[wild].max(), 100 * off[wild].sum() / values.sum()], rel=0.01)


@pytest.mark.parametrize("lag", [0, 5, "all"])
def test_predictions_are_of_readings_not_yet_seen(replay, noisy, lag):
    _, times, temp = noisy
    times, temp, smoother, guesses = times[np.isfinite(temp)], temp[np.isfinite(temp)], sk.Smoother(), []
    for time, value in zip(times, temp, strict=True):
        guesses.append(smoother.predict(time).smooth)
        smoother.update(time, value)
    summary = replay("log.csv", "--value", "temp", "--lag", lag).err
    found = figures(r"on (\S+) unseen readings it is off by (\S+), the last value by (\S+)", summary)
    assert found == pytest.approx(
        [398, np.abs(temp - guesses)[1:].mean(), np.abs(np.diff(temp)).mean()], rel=0.01
    )


def test_a_flat_line_is_not_rewarded(replay):
    Path("wave.csv").write_text("".join(f"{np.sin(n / 8):.4f}\n" for n in range(900)))
    own, last = figures(r"off by (\S+), the last value by (\S+)", replay("wave.csv", "--timescale", 500).err)
    assert own > 3 * last


def test_the_kind_and_the_cycles_are_named(replay):
    hours = np.arange(24 * 30)
    values = 10 + 5 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(0, 0.3, len(hours))
    rows = (f"{1705276800 + 3600 * hour},{value:.2f}\n" for hour, value in zip(hours, values, strict=True))
    Path("log.csv").write_text("time,temp\n" + "".join(rows))
    assert "taken as level, repeats every 1d" in replay("log.csv").err
