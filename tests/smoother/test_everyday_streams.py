"""Ordinary streams on which a smoother can be plainly wrong."""

import numpy as np
import pytest

import streamkern as sk

windowed = pytest.mark.parametrize("model", [sk.NadarayaWatson(), sk.GaussianProcess()], ids=["nw", "gp"])
every_model = pytest.mark.parametrize(
    "model", [None, sk.NadarayaWatson(), sk.GaussianProcess()], ids=["auto", "nw", "gp"]
)
ROWS = np.arange(200)


def noisy(truth, deviation=0.1):
    return truth + np.random.default_rng(0).normal(0, deviation, len(truth))


@pytest.mark.parametrize("lag", [0, "all"])
@pytest.mark.parametrize("deviation", [1, 3, 5])
def test_weekends_are_kept(lag, deviation):
    truth = 100 - 60 * (ROWS % 7 > 4)
    errors = sk.smooth(ROWS, noisy(truth, deviation), lag=lag).smooth - truth
    assert np.std(errors[50:]) < 1.1 * deviation


@pytest.mark.parametrize("pattern", [[-1, 1], [1, -1, 0], [0, 1, -0.5, 0.5, -1]])
def test_a_flicker_is_still_noise(pattern):
    values = noisy(20.0 + np.resize(pattern, 200), 0.01)
    assert sk.smooth(ROWS, values).smooth[50:] == pytest.approx(20, abs=0.3)


@every_model
@pytest.mark.parametrize("place", range(5))
def test_a_spike_among_the_first_readings_leaves_no_trace(model, place):
    values = noisy(np.full(60, 20.0))
    values[place] = 850
    assert sk.smooth(ROWS[:60], values, model).smooth[5:] == pytest.approx(20, abs=0.4)
    offline = sk.smooth(ROWS[:60], values, model, lag="all")
    assert offline.smooth == pytest.approx(20, abs=0.4)
    assert np.flatnonzero(offline.status == "outlier").tolist() == [place]


@every_model
def test_a_spike_just_after_a_step_is_not_learnt_with_it(model):
    values = noisy(20.0 + 5 * (ROWS >= 100))
    values[101] = 65535
    assert sk.smooth(ROWS, values, model).smooth[110:] == pytest.approx(25, abs=0.5)


def test_a_spike_just_after_a_coarse_sensor_moves():
    rows = np.arange(400)
    values = (20 + rows / 1000).round(1)
    values[151] = 85
    assert sk.smooth(rows, values).smooth.max() < 21


def test_a_dropout_on_a_jittery_clock_does_not_vouch_for_a_spike():
    times, values = np.cumsum(np.random.default_rng(1).uniform(0.8, 1.2, 200)), noisy(np.full(200, 20.0))
    values[60], values[61:161] = 9000, np.nan
    assert sk.smooth(times, values, lag="all").smooth == pytest.approx(20, abs=0.5)


def test_bursts_keep_their_guard_and_their_estimate_in_between():
    times, values = (60 * ROWS[:30, None] + 0.01 * ROWS[:3]).ravel(), noisy(np.full(90, 20.0))
    values[60] = 9000
    assert sk.smooth(times, values)[60].status == "outlier"
    assert np.isfinite(sk.smooth(times, values, at=np.arange(350.0, 1700, 60)).smooth).all()


@pytest.mark.parametrize("lag", [0, "all"])
def test_a_slope_is_not_carried_far_beyond_the_data_across_a_gap(lag):
    times = 60.0 * ROWS + 7 * 86400 * (ROWS >= 100)
    found = sk.smooth(times, noisy(20 + 3 * np.sin(ROWS / 8), 0.02), lag=lag, at=times[99] + 60 * ROWS)
    assert 15 < found.smooth.min() < found.smooth.max() < 25


def test_a_steady_rise_is_forecast_beyond_the_data():
    smoother = sk.Smoother()
    smoother.update_many(ROWS, noisy(ROWS * 1.0))
    assert smoother.predict(400).smooth == pytest.approx(400, abs=20)


@windowed
def test_a_time_before_a_step_has_the_old_level(model):
    smoother = sk.Smoother(model)
    smoother.update_many(ROWS, noisy(10.0 * (ROWS >= 185)))
    assert [smoother.predict(time).smooth for time in (180, 190)] == pytest.approx([0, 10], abs=0.3)


@windowed
def test_a_windowed_model_follows_a_flood(model):
    truth = np.r_[np.zeros(100), 0.3 * np.arange(1, 11) ** 2, [30] * 20]
    assert sk.smooth(ROWS[:130], noisy(truth), model).smooth == pytest.approx(truth, abs=3)


def test_the_offline_curve_takes_the_newest_reading_first():
    values = noisy(np.sin(ROWS / 9))
    rising, falling = sk.smooth(ROWS, values, lag="all"), sk.smooth(ROWS[::-1], values[::-1], lag="all")
    assert falling.time.tolist() == ROWS[::-1].tolist()
    assert falling.smooth[::-1].tolist() == rising.smooth.tolist()


@pytest.mark.parametrize(("period", "share_kept"), [(100, 0), (200, 0), (800, 1)])
def test_a_timescale_parts_the_quick_from_the_slow(period, share_kept):
    times = np.arange(8000)
    wave = np.sin(2 * np.pi * times / period)
    found = sk.smooth(times, noisy(wave, 0.05), sk.Adaptive(200))
    assert found.smooth[2000:].std() / wave.std() == pytest.approx(share_kept, abs=0.2)
