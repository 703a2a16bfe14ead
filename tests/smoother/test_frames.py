"""Series and frames in, the same kind out; and what `Estimates` shows of itself."""

import pickle
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streamkern as sk

ROWS = 120
PARIS = pd.date_range("2027-03-27 20:00", periods=ROWS, freq="10min", tz="Europe/Paris", name="at")
VALUES = np.sin(np.arange(ROWS) / 9) + np.random.default_rng(0).normal(0, 0.05, ROWS)
VALUES[[50, 70]] = 90, np.nan
FIELDS = ["smooth", "std", "slope", "status"]
CLOCKS = {
    "zoned": PARIS,
    "naive": PARIS.tz_convert(None).as_unit("ms"),
    "nanoseconds": PARIS.as_unit("ns") + pd.Timedelta(1, "ns"),
    "differences": PARIS - PARIS[0],
    "numbers": pd.Index(np.arange(ROWS) / 2, name="at"),
}
clocks = pytest.mark.parametrize("index", CLOCKS.values(), ids=CLOCKS)
libraries = pytest.mark.parametrize(
    "make", [lambda frame: frame, pl.from_pandas, pa.table], ids=["pd", "pl", "pa"]
)


def in_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def assert_holds(frame, expected, prefix=""):
    for field in FIELDS:
        np.testing.assert_array_equal(np.array(frame[prefix + field].tolist()), getattr(expected, field))


def fleet():
    """Two sensors, shuffled, under an index that means nothing."""
    both = [
        pd.DataFrame({"site": site, "at": PARIS, "level": sign * VALUES})
        for site, sign in (("a", 1), (None, -1))
    ]
    return pd.concat(both).assign(note="text", ok=True).sample(frac=1, random_state=0)


@clocks
def test_a_series_gives_a_frame_on_its_index(index):
    found = sk.smooth(pd.Series(VALUES, index))
    assert list(found) == ["raw", *FIELDS]
    pd.testing.assert_index_equal(found.index, index)
    seconds = np.arange(ROWS) * (0.5 if index.dtype == float else 600)
    assert_holds(found, sk.smooth(seconds, VALUES))


def test_row_numbers_left_by_a_sort_are_no_clock_but_a_named_index_is():
    numbers = np.random.default_rng(0).permutation(ROWS)
    assert_holds(sk.smooth(pd.Series(VALUES, numbers)), sk.smooth(VALUES))
    named = pd.Series(VALUES[numbers], pd.Index(numbers, name="tick"))
    assert_holds(sk.smooth(named).sort_index(), sk.smooth(VALUES))


@pytest.mark.parametrize(
    "series",
    [pl.Series(VALUES), pa.chunked_array([VALUES]), pd.Series(VALUES, [f"r{k}" for k in range(ROWS)])],
)
def test_a_series_without_times_counts_its_rows(series):
    assert_holds(in_pandas(sk.smooth(series)), sk.smooth(range(ROWS), VALUES))
    assert sk.smooth(VALUES).smooth.tolist() == sk.smooth(range(ROWS), VALUES).smooth.tolist()


@libraries
@pytest.mark.parametrize(
    "settings",
    [{}, {"lag": 3}, {"lag": "all", "bounds": (-9, 9)}, {"model": sk.NadarayaWatson("1h"), "missing": [90]}],
)
def test_each_key_is_smoothed_in_time_order_and_the_frame_keeps_its_own(make, settings):
    given = make(fleet().reset_index(drop=True))
    result = sk.smooth(given, by="site", **settings)
    assert type(result) is type(given)
    found, given = in_pandas(result), in_pandas(given)
    assert list(found) == [*given, *(f"level_{field}" for field in FIELDS)]
    pd.testing.assert_frame_equal(found[list(given)], given)
    for rows, sign in (found["site"].notna(), 1), (found["site"].isna(), -1):
        assert_holds(found[rows].sort_values("at"), sk.smooth(PARIS, sign * VALUES, **settings), "level_")


def test_the_index_is_kept_and_may_hold_the_key_and_the_time():
    frame = fleet().fillna({"site": "b"})
    plain = sk.smooth(frame, by=["site", "ok", "note"])
    pd.testing.assert_index_equal(plain.index, frame.index)
    indexed = sk.smooth(frame.set_index(["site", "at"]), by="site")
    assert indexed["level_smooth"].tolist() == plain["level_smooth"].tolist()


@libraries
def test_without_a_clock_each_stream_counts_its_own_rows(make):
    frame = pd.DataFrame({"id": [7, 8] * ROWS, "v": VALUES.repeat(2), "count": 3})
    found = in_pandas(sk.smooth(make(frame), on="v", by="id"))
    assert_holds(found[1::2], sk.smooth(range(ROWS), VALUES), "v_")
    assert "count_smooth" not in found


@libraries
def test_a_row_without_a_time_belongs_to_no_stream(make):
    known = np.arange(ROWS) % 7 > 0
    found = in_pandas(sk.smooth(make(pd.DataFrame({"at": PARIS.where(known), "v": VALUES}))))
    assert_holds(found[known], sk.smooth(PARIS[known], VALUES[known]), "v_")
    assert set(found["v_status"][~known]) == {"missing"} and found["v_smooth"][~known].isna().all()


@libraries
def test_at_gives_each_key_at_those_times(make):
    at = PARIS[5:20:4] + timedelta(minutes=1)
    found = in_pandas(sk.smooth(make(fleet().reset_index(drop=True)), by="site", at=at, lag="all"))
    assert list(found)[:3] == ["site", "at", "level_smooth"]
    assert (found["at"].tolist(), str(found["at"].dt.tz)) == ([*at, *at], "Europe/Paris")
    assert_holds(found[found["site"] == "a"], sk.smooth(PARIS, VALUES, at=at, lag="all"), "level_")
    pd.testing.assert_index_equal(sk.smooth(pd.Series(VALUES, PARIS), at=at).index, at, exact=False)


@libraries
def test_times_as_text_are_pointed_out(make):
    with pytest.warns(UserWarning, match="'at' has times as text"):
        sk.smooth(make(pd.DataFrame({"at": PARIS.astype(str), "v": VALUES})))


@libraries
def test_a_frame_may_be_empty(make):
    assert in_pandas(sk.smooth(make(fleet().reset_index(drop=True)[:0]), by="site")).shape == (0, 9)


def test_periods_dates_and_nullable_numbers():
    days = pd.period_range("2027-01-01", periods=ROWS, freq="D")
    expected = sk.smooth(days.to_timestamp(), VALUES, sk.NadarayaWatson())
    assert_holds(sk.smooth(pd.Series(VALUES, days, "Float64"), sk.NadarayaWatson()), expected)
    frame = pd.DataFrame({"day": days.to_timestamp().date, "v": VALUES})
    for one in frame, pl.from_pandas(frame), pa.table(frame):
        assert_holds(in_pandas(sk.smooth(one, sk.NadarayaWatson())), expected, "v_")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: sk.smooth(frame, on="Level"), "on names 'Level'"),
        (lambda frame: sk.smooth(frame, by="place"), "by names 'place'"),
        (lambda frame: sk.smooth(frame, on="note"), "column 'note' must be a number"),
        (lambda frame: sk.smooth(frame, time="note"), "column 'note': a time must be"),
        (lambda frame: sk.smooth(frame, time="level", on="level"), "also the time"),
        (lambda frame: sk.smooth(frame[["note"]]), "no column of numbers"),
        (lambda frame: sk.smooth(frame.assign(sent=frame["at"])), "all hold times"),
        (lambda frame: sk.smooth(sk.smooth(frame)), "already has a column 'level_smooth'"),
        (lambda frame: sk.smooth(frame["at"], frame["level"], by="site"), "with a frame alone"),
        (lambda frame: sk.smooth(pl.from_pandas(frame).lazy()), "collect it"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(fleet())


@clocks
@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array, list], ids=["pd", "pl", "pa", "list"])
@pytest.mark.parametrize("lag", [0, 4])
def test_times_come_back_as_they_went_in(index, column, lag):
    smoother, times = sk.Smoother(lag=lag), column(pd.Series(index))
    streamed = sk.Estimates.joined([smoother.update_many(times, VALUES), smoother.flush()])
    for found in streamed, pickle.loads(pickle.dumps(sk.smooth(times, VALUES, lag=lag)))[:]:
        pd.testing.assert_index_equal(found.to_pandas().index, index.rename("time"))
        for frame in found.to_arrow().to_pandas(), found.to_polars().to_pandas():
            pd.testing.assert_index_equal(pd.Index(frame["time"]), index.rename("time"))
            assert_holds(frame, found)


@clocks
def test_so_do_those_of_forecasts(index):
    smoother = sk.Smoother()
    smoother.update_many(index[:100], VALUES[:100])
    found = smoother.predict_many(index[100:]).to_pandas().index
    assert (found.tolist(), found.dtype) == (index[100:].tolist(), index.dtype)


@pytest.mark.parametrize("lag", [0, 3, "all"])
def test_a_row_with_a_masked_time_is_not_learnt(lag):
    masked = np.arange(ROWS) % 5 == 0
    found = sk.smooth(np.ma.array(np.where(masked, -1e9, np.arange(ROWS)), mask=masked), VALUES, lag=lag)
    assert (
        found.smooth[~masked].tolist()
        == sk.smooth(np.arange(ROWS)[~masked], VALUES[~masked], lag=lag).smooth.tolist()
    )
    assert set(found.status[masked]) <= {"missing", "stale"}


def test_each_column_of_values_is_a_stream():
    found, alone = sk.smooth(PARIS, np.c_[VALUES, -VALUES], lag=2), sk.smooth(PARIS, -VALUES, lag=2)
    assert (found.time.shape, found.smooth.shape, found.status.shape) == ((ROWS,), (ROWS, 2), (ROWS, 2))
    assert_holds(found.to_pandas(), alone, "1_")
    assert_holds(found[:, 1].to_pandas(), alone)
    assert found[9, 1] == alone[9]
    assert sk.smooth(PARIS, VALUES[:, None]).smooth.shape == (ROWS, 1)
    assert sk.Smoother().update_many(PARIS, VALUES[:, None]).smooth.shape == (ROWS,)


def test_time_differences_count_as_seconds_singly_too():
    smoother, times = sk.Smoother(), CLOCKS["differences"] / 7
    found = [smoother.update(time, value).smooth for time, value in zip(times, VALUES, strict=True)]
    assert found == sk.smooth(times, VALUES).smooth.tolist()


def test_estimates_print_briefly():
    lines = repr(sk.smooth(PARIS, VALUES)).splitlines()
    assert lines[0] == "Estimates of 120 readings: 118 ok, 1 outlier, 1 missing"
    assert (len(lines), lines[2][:25], lines[5]) == (9, "2027-03-27 20:00:00+01:00", "...")
    assert repr(sk.smooth([], [])) == "Estimates of 0 readings: none"


@clocks
def test_a_plot_shows_the_curve_and_keeps_outliers_from_flattening_it(index):
    plt.switch_backend("agg")
    found = sk.smooth(index, VALUES)
    axes = found.plot()
    axes.figure.canvas.draw()
    assert axes.lines[0].get_ydata().tolist() == found.smooth.tolist()
    assert axes.get_ylim()[1] < 2
    assert sk.smooth(index, np.c_[VALUES, VALUES]).plot(axes) is axes
    plt.close("all")


def test_a_type_checker_sees_real_types(tmp_path):
    pytest.importorskip("mypy")
    script = """if True:
        from typing import assert_type
        import polars, streamkern as sk
        assert_type(sk.Smoother().update(0, None), sk.Estimate)
        assert_type(sk.Streams().update("a", 0.5, 1), sk.Estimate)
        assert_type(sk.smooth([0, 1], [5.0, None], lag="all")[0], sk.Estimate)
        assert_type(sk.Smoother().update_many(range(2), [1, 2])[:1], sk.Estimates)
        assert_type(sk.smooth(polars.DataFrame(), by="site"), polars.DataFrame)
    """
    (tmp_path / "uses.py").write_text(script)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "uses.py"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
