from pathlib import Path

import numpy as np
import pytest

import streamkern as sk


def write(times, name="t"):
    Path("log.csv").write_text(f"{name},v\n" + "".join(f"{time},{n % 3}\n" for n, time in enumerate(times)))


@pytest.mark.parametrize("lag", [0, 3, "all"])
def test_the_series_is_the_smoothers_at_round_times(replay, noisy, lag):
    _, times, temp = noisy
    result = replay("log.csv", "--value", "temp", "--every", "5min", "--lag", lag)
    grid = np.arange(np.datetime64("2024-01-15T00:05", "ns"), times[-1] + 1, np.timedelta64(5, "m"))
    assert [record["time"] for record in result.records] == list(np.datetime_as_string(grid, "s"))
    np.testing.assert_array_equal(result.column("smooth"), sk.smooth(times, temp, lag=lag, at=grid).smooth)


def test_filled_rows_are_marked_and_long_gaps_left_empty(replay):
    write([*range(30), 32, 33, 40, 41])
    filled, limited = (
        replay("log.csv", "--every", 1, "--no-robust", *more) for more in ([], ["--max-gap", 5])
    )
    assert filled.column("time").tolist() == limited.column("time").tolist() == list(range(42))
    assert [n for n, record in enumerate(filled.records) if record["status"] != "ok"] == [
        30,
        31,
        *range(34, 40),
    ]
    assert np.isfinite(filled.column("smooth")).all()
    assert np.flatnonzero(np.isnan(limited.column("smooth"))).tolist() == list(range(34, 40))


def test_fractional_steps_meet_their_readings(replay):
    write([n / 10 for n in range(50)])
    result = replay("log.csv", "--every", 0.1)
    assert result.column("raw").tolist() == [n % 3 for n in range(50)]


def test_a_long_series_comes_in_pieces_without_seams(replay):
    write(range(0, 140_001, 700))
    result = replay("log.csv", "--every", 1)
    np.testing.assert_array_equal(result.column("time"), np.arange(140_001))
    assert np.isfinite(result.column("raw")).sum() == 201


def test_a_stray_time_from_the_future_adds_no_rows(replay):
    write([*range(20), 10**8, *range(20, 40)])
    assert replay("log.csv", "--every", 1).column("time").tolist() == list(range(40))


def test_days_begin_at_local_midnight(replay):
    write(np.datetime64("2024-01-01T12") + np.arange(48))
    Path("log.csv").write_text(Path("log.csv").read_text().replace(",", ":00,").replace("t:00", "t"))
    times = [record["time"] for record in replay("log.csv", "--every", "1d", "--tz", "-04:00").records]
    assert times == ["2024-01-02T04:00:00Z", "2024-01-03T04:00:00Z"]


def test_what_has_no_series_is_refused(replay):
    write([*range(1000, 1100), *range(50)])
    assert "clock was set back" in replay("log.csv", "--every", 1).err
    write([0, 1, 10**8, 10**8 + 1])
    assert "give a longer step" in replay("log.csv", "--every", 1).err


def test_a_step_of_centuries_is_refused(replay, noisy):
    assert "--every can be at most" in replay("log.csv", "--every", "1000000d").err


def test_a_clock_has_the_unit_that_its_cells_are_written_in(replay, tmp_path):
    (tmp_path / "log.csv").write_text("time,v\n0 ms,1\n900 ms,2\n2000 ms,3\n")
    assert replay("log.csv", "--every", "1s").column("time").tolist() == [0, 1000, 2000]


def write_values(name, times, values):
    stamps = np.datetime64("2024-01-15T00:00:00") + np.asarray(times).astype("timedelta64[s]")
    Path("log.csv").write_text(
        f"time,{name}\n" + "".join(f"{t},{v}\n" for t, v in zip(stamps, values, strict=True))
    )


def rain(seed, hours=1000):
    rng = np.random.default_rng(seed)
    return (np.repeat(rng.random(hours // 4) < 0.2, 4) * rng.exponential(1.5, hours)).round(1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [[], ["--lag", 3], ["--lag", "all"]])
def test_an_amount_is_summed_over_each_step(replay, seed, options):
    write_values("rain", 3600 * np.arange(1, 1001), hourly := rain(seed))
    daily, finer = (replay("log.csv", "--every", step, *options) for step in ("1d", "20min"))
    expected = np.append(hourly, [0] * 8).reshape(-1, 24).sum(axis=1)
    np.testing.assert_allclose(daily.column("raw"), expected)
    np.testing.assert_allclose(daily.column("smooth"), expected)
    assert finer.column("smooth").sum() == pytest.approx(hourly.sum())
    assert "taken as amount, summed over each step" in daily.err


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [[], ["--lag", "all"], ["--kind", "held"]])
def test_a_plug_that_reports_on_change_keeps_its_energy(replay, seed, options):
    rng = np.random.default_rng(seed)
    heating = np.arange(900) % 90 == 50  # one report, and then silence
    watts = np.where(heating, 2500, rng.exponential(40, 900) + 3).round(2)
    lasted = np.where(heating, rng.integers(100, 300, 900), 5)
    write_values("state", np.cumsum(lasted) - lasted, watts)
    result = replay("log.csv", "--every", "1min", *options)
    assert result.column("smooth")[1:].sum() * 60 == pytest.approx(watts @ lasted, rel=0.01)


def test_a_setpoint_is_averaged_and_a_counter_is_read(replay):
    write_values(
        "setpoint", 60 * np.arange(600), np.repeat([21.5, 17.1, 21.5, 17.1, *np.arange(16) * 7 % 23], 30)
    )
    assert replay("log.csv", "--every", "20min").column("smooth")[4:7].tolist() == [
        21.5,
        pytest.approx(19.3),
        17.1,
    ]
    write_values(
        "meter", 60 * np.arange(600), meter := np.cumsum(np.random.default_rng(0).integers(1, 9, 600))
    )
    assert replay("log.csv", "--every", "20min").column("smooth").tolist() == meter[::20].tolist()


def test_power_that_rests_at_zero_is_not_added_up(replay):
    write_values("power_W", 3600 * np.arange(1000), watts := 100 * rain(0))
    assert replay("log.csv", "--every", "1d").column("smooth")[1:].sum() * 24 == pytest.approx(
        watts.sum(), rel=0.01
    )


@pytest.mark.parametrize("kind", ["amount", "held"])
def test_a_step_that_two_runs_share(replay, kind):
    options = ["--every", "1d", "--kind", kind, "--state"]
    hours, values, parts = 3600 * np.arange(1000), rain(1), []
    for rows, state in (slice(510), "kept"), (slice(510, None), "kept"), (slice(None), "other"):
        write_values("v", hours[rows], values[rows])
        parts.append(replay("log.csv", *options, state).records)
    assert parts[0] + parts[1] == parts[2]


def test_a_glitch_stays_out_of_a_sum_and_a_forecast_is_one_too(replay):
    counts = np.random.default_rng(0).poisson(10, 960).astype(float)
    write_values("cars", 3600 * np.arange(1, 961), np.where(np.arange(960) == 500, 65535, counts))
    days = replay("log.csv", "--every", "1d", "--kind", "amount", "--forecast", "2d").column("smooth")
    assert days[:40].sum() == pytest.approx(counts.sum(), rel=0.01)
    assert days[40:] == pytest.approx([240, 240], rel=0.5)
