"""Forecasts of streams that rise or fall."""

from datetime import datetime, timedelta

import numpy as np
import pytest

import streamkern as sk

HOUR = 3600


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def taught(values, times=None, **options):
    smoother = sk.Smoother(**options)
    smoother.update_many(np.arange(len(values)) if times is None else times, values)
    return smoother


@pytest.mark.parametrize("calendar", [False, True])
@pytest.mark.parametrize("gap", [1, 10, 60, 600])
def test_a_tank_goes_on_draining(rng, gap, calendar):
    def on_clock(seconds):
        return np.asarray(seconds, "M8[s]" if calendar else int)

    seconds = np.arange(0, 72 * HOUR + 1, gap)
    tank = taught(100 - seconds / HOUR + rng.normal(0, 0.5, len(seconds)), on_clock(seconds))
    ahead = tank.predict_many(on_clock(HOUR * np.array([73, 74, 75, 144])))
    assert ahead.smooth[:3] == pytest.approx([27, 26, 25], abs=0.6)
    assert ahead.slope[:3] * HOUR == pytest.approx(-1, abs=0.2)
    assert ahead.smooth[3] == pytest.approx(-44, abs=3)
    assert on_clock(89 * HOUR) < tank.time_to(10) < on_clock(91 * HOUR)
    assert tank.time_to(50) is None
    assert tank.describe()["periods"] == []


def test_a_tank_that_is_refilled_drains_as_it_did_before(rng):
    rows = np.arange(2100)
    tank = taught(100 - 0.15 * (rows % 600) + rng.normal(0, 0.3, 2100))
    assert tank.time_to(20) == pytest.approx(1800 + 80 / 0.15, abs=25)


def test_a_tank_that_has_stopped_draining(rng):
    tank = taught(100 - np.arange(5300).clip(max=5000) / 100 + rng.normal(0, 0.1, 5300))
    assert tank.predict(5400).smooth == pytest.approx(50, abs=0.3)


def test_a_meter(rng):
    values = np.cumsum(rng.exponential(size=5000))
    ahead = taught(values).predict(5499)
    assert ahead.smooth - values[-1] == pytest.approx(500, abs=30)
    assert ahead.std == pytest.approx(25, abs=12)


@pytest.mark.parametrize("power", [1, 2])
def test_glucose_that_leaves_the_sensor_s_range_levels_off(rng, power):
    values = np.r_[7 + np.sin(np.arange(300) / 10), 7 + 15 * np.linspace(0, 1, 25) ** power]
    found = sk.smooth(np.arange(349), np.r_[values + rng.normal(0, 0.2, 325), [np.nan] * 24]).smooth
    assert 21 < found[-1] < 29
    assert found[-1] == pytest.approx(found[-6], abs=0.3)


def test_a_random_walk_is_forecast_flat_with_an_honest_band(rng):
    walk, smoother, ours, last, within = np.cumsum(rng.normal(size=20_000)), sk.Smoother(), [], [], []
    for start in range(0, 19_900, 50):
        smoother.update_many(np.arange(start, start + 50), walk[start : start + 50])
        ahead, truth = smoother.predict(start + 99), walk[start + 99]
        ours.append(abs(ahead.smooth - truth)), last.append(abs(walk[start + 49] - truth))
        within.append(ours[-1] < 1.96 * ahead.std)
    assert np.mean(ours) < 1.1 * np.mean(last)
    assert 0.9 < np.mean(within) < 0.995


def test_a_question_reaches_as_far_as_the_stream_is_old_and_missing_readings_go_stale(rng):
    values = rng.normal(size=5000)
    smoother = taught(values)
    assert smoother.predict_many([9000, 11_000]).status.tolist() == ["missing", "stale"]
    assert sk.smooth(range(5000), values, at=[9000])[0].smooth == smoother.predict(9000).smooth
    assert np.isfinite(sk.smooth(range(5000), values, lag="all", at=[9000]).smooth).all()
    assert smoother.update(9000, None).status == "stale"


@pytest.mark.parametrize("model", [None, sk.NadarayaWatson(5, degree=1), sk.GaussianProcess(window=50)])
@pytest.mark.parametrize("lag", [0, 3])
def test_many_predictions_are_the_single_ones(rng, model, lag):
    smoother, times = taught(rng.normal(size=100), model=model, lag=lag), [95, 130.5, 99, 1e6]
    before = smoother.to_bytes()
    np.testing.assert_equal([*smoother.predict_many(times)], [*map(smoother.predict, times)])
    assert len(smoother.predict_many([])) == 0
    assert smoother.to_bytes() == before


def test_time_to():
    assert sk.Smoother().time_to(1) is None
    assert taught([5.0] * 50).time_to(5) == 49
    assert taught(np.linspace(100, 50, 101), bounds=(30, None)).time_to(20) is None
    assert taught((100 + 2.0 * np.arange(100)) % 360, wrap=360).time_to(10) == pytest.approx(135, abs=0.1)
    start = datetime(2027, 1, 1)
    tank = taught(np.linspace(100, 50, 101), [start + timedelta(minutes=row) for row in range(101)])
    assert abs(tank.time_to(40) - np.datetime64("2027-01-01T02:00")) < np.timedelta64(5, "s")
    with pytest.raises(TypeError, match="level"):
        tank.time_to("empty")
