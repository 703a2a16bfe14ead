import math

import numpy as np
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st

import streamkern as sk
from streamkern.smoother.streams import Streams

MODELS = [
    None,
    None,
    sk.Adaptive(6),
    sk.NadarayaWatson(3, degree=1, window=40),
    sk.NadarayaWatson(window=30),
    sk.GaussianProcess(window=24),
]
models, seeds = st.sampled_from(MODELS), st.integers(0, 2**32 - 1)


def rough_stream(seed, size=260, clock_faults=True):
    """A sensor with every ordinary fault."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(
        rng.choice([0, 1, 1, 1, 2, 9], size) * 1.0 if clock_faults else rng.uniform(0.5, 2, size)
    )
    values = (
        np.sin(times / 30)
        + 0.1 * rng.normal(size=size)
        + np.cumsum(rng.normal(size=size) * 4 * (rng.random(size) < 0.02))
    )
    values += 20 * (rng.random(size) < 0.03)
    values = [values, values.round(), np.repeat(values[::4], 4)[:size]][rng.integers(3)]
    values[rng.random(size) < 0.05] = np.nan
    if clock_faults:
        times += rng.choice([0, -4, -90, 1e7], size, p=[0.93, 0.05, 0.01, 0.01]) + np.cumsum(
            rng.choice([0, -500, 1e5], size, p=[0.99, 0.005, 0.005])
        )
    return times, values


def assert_same(found, expected):
    for name in sk.Estimate._fields:
        np.testing.assert_array_equal(
            [getattr(estimate, name) for estimate in found], getattr(expected, name), err_msg=name
        )


@given(models, seeds, st.sampled_from([0, 0, 1, 7]), st.booleans(), st.lists(st.integers(0, 260), max_size=5))
def test_singly_in_arrays_and_across_saves_are_the_same(model, seed, lag, robust, cuts):
    times, values = rough_stream(seed)
    smoother, found = sk.Smoother(model, lag=lag, robust=robust), []
    for index, rows in enumerate(np.split(np.arange(len(times)), sorted(cuts))):
        restored = sk.Smoother.from_bytes(saved := smoother.to_bytes())
        for time in times[max(sum(cuts[:1]) - 9, 0) :][:3]:
            np.testing.assert_equal(restored.predict(time), smoother.predict(time))
        assert smoother.to_bytes() == saved
        smoother = restored
        if index % 2:
            found += smoother.update_many(times[rows], values[rows])
        else:
            found += filter(None, map(smoother.update, times[rows].tolist(), values[rows].tolist()))
    assert_same([*found, *smoother.flush()], sk.smooth(times, values, model, lag=lag, robust=robust))


@given(models, seeds, st.integers(1, 250), st.sampled_from([0, 0, 5]))
def test_no_look_ahead(model, seed, cut, lag):
    times, values = rough_stream(seed)
    early = sk.Smoother(model, lag=lag).update_many(times[:cut], values[:cut])
    assert len(early) == max(cut - lag, 0)
    assert_same(early, sk.smooth(times, values, model, lag=lag)[: len(early)])


@given(seeds, st.integers(-60, 60), st.integers(-40, 40), st.sampled_from([0, 4, "all"]))
def test_powers_of_two_rescale_exactly(seed, value_power, time_power, lag):
    times, values = rough_stream(seed)
    values, scale, pace = values + 1 / 3, 2.0**value_power, 2.0**time_power
    plain, scaled = sk.smooth(times, values, lag=lag), sk.smooth(times * pace, values * scale, lag=lag)
    np.testing.assert_array_equal(scaled.status, plain.status)
    np.testing.assert_array_equal(
        [scaled.smooth, scaled.std, scaled.slope * pace],
        np.array([plain.smooth, plain.std, plain.slope]) * scale,
    )


@given(seeds, st.integers(1, 32), st.booleans())
def test_disorder_leaves_adaptive_as_order_would(seed, reach, everywhere):
    times, values = rough_stream(seed, clock_faults=False)
    rng, keys = np.random.default_rng(seed), np.arange(200.0)
    keys[slice(None) if everywhere else rng.integers(200)] += (
        rng.uniform(0, reach, 200) if everywhere else reach + 0.5
    )
    order = np.argsort(keys)
    shuffled, in_order = sk.Smoother(), sk.Smoother()
    assert "late" not in shuffled.update_many(times[order], values[order]).status
    in_order.update_many(times[:200], values[:200])
    assert_same(
        shuffled.update_many(times[200:], values[200:]), in_order.update_many(times[200:], values[200:])
    )


wild_values = st.one_of(st.floats(), st.sampled_from([0.0, 1.0, 1e100, -1e100, 1e-300, 1e18]))
wild_gaps = st.sampled_from([0, 1, 1, 1, 1, 1e-200, 1e-9, 1e3, 1e9, 1e60, -1, -1e4])


@given(
    models,
    st.lists(st.tuples(wild_gaps, wild_values), min_size=1, max_size=80),
    st.sampled_from([0, 3, "all"]),
    st.booleans(),
)
def test_no_input_leaves_a_nan_or_a_negative_variance(model, readings, lag, robust):
    gaps, values = np.array(readings).T
    times = np.cumsum(gaps)
    tick = max(1.0, 1e-9 * np.abs(times).max())
    calm = 3 + 0.01 * np.random.default_rng(0).normal(size=300)
    found = sk.smooth(
        np.r_[times, times.max() + tick * np.arange(1, 301)],
        np.r_[values, calm],
        model,
        lag=lag,
        robust=robust,
    )
    known = ~np.isin(found.status, ["stale", "late"])
    assert np.isfinite([found.smooth[known], found.std[known], found.slope[known]]).all()
    assert (found.std[known] >= 0).all()
    assert found.smooth[-10:] == pytest.approx(3, abs=0.1)


@given(seeds, st.sampled_from([0, 6]), st.sampled_from([None, 25.0]), st.booleans())
def test_believing_everything_gives_the_models_own_fit(seed, lag, span, process):
    times, values = rough_stream(seed, 70, clock_faults=False)
    times, values = times[~np.isnan(values)], values[~np.isnan(values)]
    if process:
        model = sk.GaussianProcess(sk.kernels.RBF(5, 2), noise=0.1, mean=0.0, window=20, span=span)
    else:
        model = sk.NadarayaWatson(3, degree=1, window=20, span=span)
    found = sk.smooth(times, values, model, lag=lag, robust=False)
    for row in range(0, len(times), 7):
        end = min(row + lag + 1, len(times))
        kept = [k for k in range(max(end - 20, 0), end) if times[end - 1] - times[k] <= (span or math.inf)]
        x, y, w, query = times[kept, None], values[kept], np.ones(len(kept)), times[row : row + 1]
        if process:
            mean, variance, _ = reference.gaussian_process("rbf", x, y, w, query[None], 5, 2, 0.1, 0.0)
            assert (found.smooth[row], found.std[row] ** 2) == pytest.approx((mean[0], variance[0]), abs=1e-9)
        else:
            assert found.smooth[row] == pytest.approx(
                reference.local_fit(x, y, w, query, 3, degree=1), abs=1e-9
            )


@pytest.mark.parametrize(
    ("model", "wild"),
    [
        (sk.NadarayaWatson(window=50), True),
        (sk.GaussianProcess(sk.kernels.RBF(), noise=0.01, window=50), True),
        (sk.GaussianProcess(sk.kernels.RBF(), window=50), False),  # alone, it would set wild targets aside
    ],
)
def test_a_self_tuning_model_gives_the_same_inside_and_out(model, wild):
    times, values = rough_stream(0, clock_faults=False)
    values = values if wild else np.sin(times / 30) + np.random.default_rng(0).normal(0, 0.1, len(times))
    times, values, alone = times[~np.isnan(values)], values[~np.isnan(values)], model.clone()
    expected = [
        alone.learn_one(time, value) or alone.predict_one(time)
        for time, value in zip(times, values, strict=True)
    ]
    assert sk.smooth(times, values, model, robust=False).smooth == pytest.approx(expected, abs=1e-9)


@given(models, seeds, st.sampled_from([0, 4, "all"]))
def test_asking_at_other_times_changes_nothing(model, seed, lag):
    times, values = rough_stream(seed, clock_faults=False)
    assume(not np.isnan(values[0]))
    at = np.r_[times[::-1], times[:-1] + 0.25]
    found, plain = sk.smooth(times, values, model, lag=lag, at=at), sk.smooth(times, values, model, lag=lag)
    np.testing.assert_array_equal(found.time, at)
    np.testing.assert_array_equal(found.smooth[: len(times)][::-1], plain.smooth)
    assert np.isfinite(found.smooth).all()


@given(seeds, st.sampled_from([0, 3]), st.integers(1, 4))
def test_streams_by_key_equal_separate_smoothers(seed, lag, count):
    times, values = rough_stream(seed)
    times, codes = (
        (times * 1e9).astype("M8[ns]"),
        np.random.default_rng(seed).integers(count, size=len(times)),
    )
    keys, make = list("abcd"[:count]), lambda key: sk.Smoother(lag=lag)
    streams = Streams(make)
    first = streams.update_many(keys, codes[:100], times[:100], values[:100])
    streams = Streams.from_bytes(streams.to_bytes(), make)
    parts = [
        (keys, *first),
        (keys, *streams.update_many(keys, codes[100:], times[100:], values[100:])),
        streams.flush(),
    ]
    for code, key in enumerate(keys):
        found = [estimate for names, of, estimates in parts for estimate in estimates[of == names.index(key)]]
        assert_same(found, sk.smooth(times[codes == code], values[codes == code], lag=lag))
