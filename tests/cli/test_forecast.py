from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import streamkern as sk

HOURS = np.arange(24 * 9)
TIMES = np.datetime64("2026-01-05T00:00") + HOURS.astype("m8[h]")
TRUTH = 20 + 3 * np.sin(2 * np.pi * HOURS / 24)
VALUES = (TRUTH + np.random.default_rng(0).normal(0, 0.1, len(HOURS))).round(2)


@pytest.fixture(autouse=True)
def log(tmp_path):
    rows = zip(TIMES[:-24], VALUES, strict=False)
    (tmp_path / "log.csv").write_text("time,a,b\n" + "".join(f"{t},{v},{-v}\n" for t, v in rows))


def of_a(result, name):
    return result.column(name)[[record["stream"] == "a" for record in result.records]]


@pytest.mark.parametrize("lag", [0, 3, "all"])
def test_rows_beyond_the_log_are_the_library_s(replay, lag):
    result = replay("log.csv", "--forecast", "1d", "--lag", lag)
    expected = sk.smooth(TIMES[:-24], VALUES[:-24], lag=lag, at=TIMES[-24:])
    assert of_a(result, "smooth")[-24:].tolist() == expected.smooth.tolist()
    assert expected.smooth == pytest.approx(TRUTH[-24:], abs=0.4)
    assert np.isnan(of_a(result, "raw")).tolist() == [False] * 192 + [True] * 24
    assert "384 readings" in result.err
    assert "repeats every 1d" in result.err


def test_on_a_grid_and_from_run_to_run(replay):
    lines = Path("log.csv").read_text().splitlines(keepends=True)
    Path("first.csv").write_text("".join(lines[:101]))
    Path("second.csv").write_text("".join(lines[:1] + lines[101:]))
    options = "--every", "6h", "--forecast", "1d"
    whole = replay("log.csv", *options)
    assert whole.records[-1]["time"].startswith("2026-01-13T18:00")
    replay("first.csv", *options, "--state", "state")
    second = of_a(replay("second.csv", *options, "--state", "state"), "smooth")
    assert second.tolist() == of_a(whole, "smooth")[17:].tolist()


def test_periods(replay):
    assert np.ptp(of_a(replay("log.csv", "--forecast", "1d", "--period", "none"), "smooth")[-12:]) < 0.5
    Path("count.csv").write_text("seconds,a\n" + "".join(f"{t},{v}\n" for t, v in enumerate(VALUES[:-24])))
    result = replay("count.csv", "--forecast", "24", "--period", "a=24s,168", "--time-unit", "s")
    assert result.column("smooth")[-24:] == pytest.approx(TRUTH[-24:], abs=0.4)


def test_the_plot_shows_it(replay):
    assert replay("log.csv", "--forecast", "1d", "--plot", "plot.svg").code == 0
    assert "forecast" in set(ElementTree.parse("plot.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--forecast", "1d", "--wide"], "give one of them"),
        (["--forecast", "1d", "--lag", "2", "--state", "state"], "next run"),
        (["--forecast", "soon"], "--forecast must be"),
        (["--forecast", "100000d"], "beyond the last time"),
        (["--forecast", "1000d", "--every", "1min"], "a longer --every"),
        (["--period", "1d", "--method", "gp"], "period goes with the method auto"),
    ],
)
def test_refusals(replay, options, cause):
    result = replay("log.csv", *options)
    assert result.code != 0
    assert cause in result.err
