import math
import pickle
import zlib
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamkern as sk
from streamkern.smoother.settings import Settings

START = datetime(2027, 1, 2)
TIMES = [START + timedelta(seconds=1.5 * k) for k in range(60)]
VALUES = np.sin(np.arange(60) / 9) + np.random.default_rng(0).normal(0, 0.1, 60)


@pytest.mark.parametrize(
    "times",
    [
        TIMES,
        [time.replace(tzinfo=UTC) for time in TIMES],
        np.array(TIMES, "M8[ms]"),
        pd.DatetimeIndex(TIMES),
        pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pl.Series(TIMES),
    ],
)
@pytest.mark.parametrize("lag", [0, 2])
def test_every_kind_of_calendar_time_counts_seconds(times, lag):
    expected = sk.smooth(1.5 * np.arange(60), VALUES, lag=lag)
    found = sk.smooth(times, VALUES, lag=lag)
    assert (found.smooth.tolist(), found.slope.tolist()) == (
        expected.smooth.tolist(),
        expected.slope.tolist(),
    )
    assert (found.time == np.array(TIMES, "M8[ns]")).all()
    smoother = sk.Smoother(lag=lag)
    singly = [smoother.update(time, value) for time, value in zip(times, VALUES, strict=True)][lag:]
    assert [(one.time, one.smooth) for one in singly] == list(zip(times, expected.smooth, strict=True))[
        : 60 - lag
    ]


def test_dates_are_midnights():
    assert sk.smooth(
        [date(2027, 1, 1), date(2027, 1, 2)], [0, 86400], sk.NadarayaWatson("1d", degree=1)
    ).slope[1] == pytest.approx(1)


@pytest.mark.parametrize(
    "duration",
    [90, "90s", "1.5min", "1m 30s", timedelta(seconds=90), np.timedelta64(90, "s"), pd.Timedelta("90s")],
)
def test_every_kind_of_duration(duration):
    assert sk.Smoother(sk.NadarayaWatson(duration, span=duration)).model.tuned == {"bandwidth": 90}


@pytest.mark.parametrize("lag", [0, 2])
@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda s: s.update(START, 1.0), "clock"),
        (lambda s: s.update("12:00", 1.0), "time"),
        (lambda s: s.update(math.nan, 1.0), "time"),
        (lambda s: s.update(2**70, 1.0), "time"),
        (lambda s: s.update(61, "1.5"), "value"),
        (lambda s: s.update_many([61, 62], [1.0]), "one length"),
        (lambda s: s.update_many([61, 62], [1.0, "x"]), "value"),
        (lambda s: s.update_many([61, None], [1.0, 2.0]), "time"),
        (lambda s: s.update_many([61, START], [1.0, 2.0]), "clock"),
        (lambda s: s.update_many(np.array(["NaT"], "M8[s]"), [1.0]), "NaT"),
        (lambda s: s.predict(datetime(1, 1, 1)), "1678"),
    ],
)
def test_a_call_that_raises_changes_nothing(call, named, lag):
    smoother = sk.Smoother(lag=lag)
    smoother.update_many(range(60), VALUES)
    before = smoother.to_bytes()
    with pytest.raises((TypeError, ValueError), match=named):
        call(smoother)
    assert smoother.to_bytes() == before


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: sk.Smoother("nw"), "model"),
        (lambda: sk.Smoother(lag=-1), "lag"),
        (lambda: sk.Smoother(lag="all"), "streamkern.smooth"),
        (lambda: sk.Smoother(sk.NadarayaWatson(window=5), lag=5), "window"),
        (lambda: sk.Smoother(sk.NadarayaWatson([1, 2])), "bandwidth"),
        (lambda: sk.Smoother(wrap=0), "wrap"),
        (lambda: sk.Adaptive("soon"), "timescale"),
        (lambda: Settings(bandwidth=3), "nw or gp"),
        (lambda: Settings(colour=1), "colour"),
    ],
)
def test_bad_settings_are_named(make, named):
    with pytest.raises((TypeError, ValueError), match=named):
        make()


def test_the_smoother_works_on_its_own_model():
    model = sk.NadarayaWatson(2.0)
    smoother = sk.Smoother(model, robust=False)
    estimate = smoother.update_many(range(100, 160), VALUES)[-1]
    assert model.predict_one(159) == 0.0
    assert smoother.model.predict_one(159) == estimate.smooth
    with pytest.raises(ValueError, match="new Smoother"):
        smoother.model.bandwidth = 5.0


def test_adaptive_reports_what_it_has_learnt():
    smoother = sk.Smoother()
    smoother.update_many(range(3000), np.random.default_rng(0).normal(0, 3, 3000))
    assert smoother.model.tuned["noise"] == pytest.approx(9, rel=0.2)
    assert smoother.model.tuned["timescale"] > 30


def test_a_forecast_follows_the_trend_and_widens():
    smoother = sk.Smoother()
    smoother.update_many(range(500), 2 * np.arange(500) + np.random.default_rng(0).normal(size=500))
    near, far = smoother.predict(505), smoother.predict(600)
    assert (near.smooth, far.smooth, far.slope) == pytest.approx((1010, 1200, 2), rel=0.01)
    assert near.std < far.std
    assert smoother.predict(490).smooth == pytest.approx(980, abs=0.5)


@pytest.mark.parametrize("model", [None, sk.NadarayaWatson(degree=1), sk.GaussianProcess()])
def test_the_offline_curve_bridges_a_gap_from_both_sides(model):
    truth = np.sin(np.arange(400) / 40)
    values = truth + np.random.default_rng(0).normal(0, 0.03, 400)
    values[180:200] = np.nan
    found = sk.smooth(range(400), values, model, lag="all")
    assert found.smooth[180:200] == pytest.approx(truth[180:200], abs=0.08)
    assert found.std[190] > found.std[100]


def test_a_very_long_gap_is_bridged_without_overshoot():
    times = np.r_[np.arange(300), 7000 + np.arange(300)]
    values = np.sin(times / 20) + np.random.default_rng(0).normal(0, 0.02, 600)
    assert np.abs(sk.smooth(times, values, lag="all", at=np.arange(300, 7000, 50)).smooth).max() < 4


def test_estimates_as_an_arrow_table():
    table = sk.smooth(TIMES[:2], [None, 3]).to_arrow()
    assert table.column_names == list(sk.Estimate._fields)
    assert table.to_pydict()["smooth"] == [None, 3]
    assert table.to_pydict()["status"] == ["stale", "ok"]


def test_saved_state_is_small_and_memory_is_flat():
    smoother, sizes = sk.Smoother(), []
    for start in 0, 100_000:
        smoother.update_many(start + np.arange(100_000), np.random.default_rng(0).normal(size=100_000))
        sizes.append(len(smoother.to_bytes()))
    assert sizes[0] == sizes[1] < 16_000
    assert pickle.loads(pickle.dumps(smoother)).predict(200_001).smooth == smoother.predict(200_001).smooth


def test_damaged_or_foreign_state_is_refused():
    saved = sk.Smoother().to_bytes()
    newer = saved[:4] + b"\x63\x00" + saved[6:-4]
    for data, named in [
        (saved[:-9], "checksum"),
        (saved[:70] + b"!" + saved[71:], "checksum"),
        (pickle.dumps(sk.Smoother()), "not saved streamkern state"),
        (newer + zlib.crc32(newer).to_bytes(4, "little"), "version 99"),
        (sk.Streams(sk.Smoother).to_bytes(), "many streams"),
    ]:
        with pytest.raises(ValueError, match=named):
            sk.Smoother.from_bytes(data)


def test_streams_refuse_too_many_keys_and_change_nothing():
    streams = sk.Streams(lambda key: sk.Smoother(), limit=2)
    streams.update("a", 0, 1.0)
    with pytest.raises(ValueError, match="over 2 streams"):
        streams.update_many(["a", "b", "c"], np.arange(3), [1, 1, 1], [1, 2, 3])
    assert (list(streams), streams["a"].readings) == (["a"], 1)


@pytest.mark.parametrize(
    ("keys", "codes", "named"),
    [
        ("ab", [0, 2], "among the 2 keys"),
        ("ab", [0], "each of the 2 rows"),
        ("ab", [0.5, 1], "whole"),
        ("aa", [0, 1], "differ"),
    ],
)
def test_streams_refuse_codes_that_do_not_fit(keys, codes, named):
    streams = sk.Streams()
    with pytest.raises(ValueError, match=named):
        streams.update_many(keys, codes, [1, 2], [1, 2])
    assert not streams
