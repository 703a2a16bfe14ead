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
