"""What holds for the default model whatever its network says."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamkern as sk

numbers = st.floats(-1e9, 1e9) | st.integers(-3, 3).map(float)
runs = st.lists(st.tuples(numbers, st.integers(1, 12)), min_size=1, max_size=40)
streams = runs.map(lambda pairs: np.repeat(*map(np.array, zip(*pairs, strict=True))))
seeds, lags = st.integers(0, 2**32 - 1), st.sampled_from([0, 3, "all"])


def clock(seed, count):
    return np.cumsum(np.random.default_rng(seed).choice([0.1, 1, 1, 1, 5, 100], count))


def noisy(values, seed):
    rng = np.random.default_rng(seed)
    return values + rng.choice([0, 1e-3, 1, 1e6]) * rng.normal(size=len(values))


@given(streams, seeds)
def test_an_estimate_lies_within_the_readings_so_far(values, seed):
    values = noisy(values, seed)
    found = sk.smooth(clock(seed, len(values)), values).smooth
    assert (np.minimum.accumulate(values) <= found).all()
    assert (found <= np.maximum.accumulate(values)).all()


@given(streams, seeds, lags)
def test_no_estimate_or_forecast_passes_a_limit_at_which_the_stream_has_rested(values, seed, lag):
    values = np.r_[[0] * 20, np.abs(noisy(values, seed))] + 7
    times = clock(seed, len(values))
    found = sk.smooth(times, values, lag=lag, at=np.r_[times, times[19:] + 0.05, times[-1] + [1, 10, 100]])
    assert np.nanmin(found.smooth) >= 7


@given(st.floats(-1e99, 1e99), st.integers(1, 300), seeds, lags)
def test_a_constant_comes_back_exactly(value, count, seed, lag):
    found = sk.smooth(clock(seed, count), [value] * count, lag=lag)
    assert (set(found.smooth), set(found.slope), set(found.status)) == ({value}, {0}, {"ok"})


@given(streams, seeds, lags)
def test_a_stream_that_only_rises_gets_a_curve_that_only_rises(rises, seed, lag):
    values = np.cumsum(np.abs(rises))
    found = sk.smooth(clock(seed, len(values)), values, lag=lag)
    assert (np.diff(found.smooth) >= 0).all()
    assert (found.slope >= 0).all()


@given(streams, seeds, numbers)
def test_a_lasting_level_is_followed_within_32_readings(values, seed, level):
    lasting = level + 1e-3 * np.random.default_rng(seed).uniform(-1, 1, 40)
    values = np.r_[noisy(values, seed), lasting]
    found = sk.smooth(clock(seed, len(values)), values).smooth
    assert found[-9:] == pytest.approx(level, abs=3.01e-3)


@given(streams, seeds, lags)
def test_the_sign_does_not_matter(values, seed, lag):
    times, values = clock(seed, len(values)), noisy(values, seed)
    plain, mirrored = sk.smooth(times, values, lag=lag), sk.smooth(times, -values, lag=lag)
    np.testing.assert_array_equal([-mirrored.smooth, mirrored.std], [plain.smooth, plain.std])
    assert mirrored.status.tolist() == plain.status.tolist()


@given(seeds, st.integers(10, 200), st.floats(1e2, 1e12))
def test_a_lone_reading_far_beyond_all_others_is_an_outlier(seed, place, size):
    values = 5 + np.random.default_rng(seed).normal(size=place + 1)
    values[place] += size
    assert sk.smooth(np.arange(place + 1), values)[place].status == "outlier"


@given(seeds, lags)
def test_std_stays_within_reach_of_the_readings_from_the_start(seed, lag):
    values = np.random.default_rng(seed).normal(size=60)
    assert sk.smooth(np.arange(60), values, lag=lag).std[1:].max() <= 3 * np.ptp(values)


@given(streams, seeds, lags, st.sampled_from([1e-90, 1, 1e90]), st.sampled_from([7, [30, 400]]))
def test_whatever_came_before_cycles_give_numbers_and_no_sign_matters(values, seed, lag, unit, period):
    values = unit * noisy(np.r_[values, values, np.resize([0, 1, 5, 2, 1, 0, 0], 200)], seed) / 10
    times = np.r_[:300, 300 + clock(seed, len(values))][: len(values)]
    asked, model = np.r_[times, times[-1] + [0.5, 3, 40]], sk.Adaptive(period=period)
    found, mirrored = (sk.smooth(times, sign * values, model, lag=lag, at=asked) for sign in (1, -1))
    assert np.isfinite([found.smooth, found.std, found.slope]).all()
    assert values.min() <= found.smooth[:-3].min() <= found.smooth[:-3].max() <= values.max()
    np.testing.assert_array_equal(found.smooth[:-3], -mirrored.smooth[:-3])


def test_std_is_wide_at_first_and_zero_only_for_exact_readings():
    found = sk.smooth(range(300), 20 + np.random.default_rng(0).normal(size=300)).std
    assert found[0] > found[1:5].min() > found[-100:].mean() > found.min() > 0
    assert sk.smooth(range(20), [20] * 20).std[[0, -1]].tolist() == [20, 0]
