"""Faults that users of similar tools have met."""

import math
from datetime import datetime, timedelta

import numpy as np
import pytest

import streamkern as sk
from streamkern.kernels import RBF, Matern, Periodic
from streamkern.models.estimator import gaussian

pytestmark = pytest.mark.filterwarnings("ignore:the batch has")
both = pytest.mark.parametrize("kind", [sk.NadarayaWatson, sk.GaussianProcess])


def taught(model, pairs):
    for x, y in pairs:
        model.learn_one(x, y)
    return model


def flat(**settings):
    return sk.NadarayaWatson(1e9, kernel="uniform", **settings)


HUGE = list(enumerate([20.5, 3e18, 21, 22, 23]))


def test_a_huge_value_leaves_the_window():
    assert taught(flat(window=3), HUGE).predict_one(4) == 22
    assert taught(flat(window=3, degree=1), HUGE).predict_one(4) == pytest.approx(23, abs=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        sk.NadarayaWatson(10, window=3),
        sk.NadarayaWatson(1, window=3, degree=1),
        sk.GaussianProcess(RBF(2, 1), noise=0.1, window=3),
    ],
)
def test_a_huge_value_leaves_no_trace(model):
    expected = taught(model.clone(), HUGE[2:]).predict_many([3.5], return_std=True)
    assert np.ravel(taught(model, HUGE).predict_many([3.5], True)) == pytest.approx(
        np.ravel(expected), abs=1e-12
    )


@pytest.mark.parametrize("model", [flat(window=10), sk.NadarayaWatson(1e7, window=10)])
def test_no_drift_over_a_million_values(model):
    y = np.r_[np.random.default_rng(0).uniform(0, 6e4, 1_000_000), np.zeros(10)]
    model.learn_many(np.arange(len(y)), y)
    assert np.ravel(model.predict_many([len(y)], return_std=True)).tolist() == [0, 0]


@pytest.mark.parametrize("query", [60, 1e6])
def test_far_from_the_data(query):
    assert taught(sk.NadarayaWatson(0.5), [(0, 3), (1, 5), (2, 7)]).predict_one(query) == 7


def test_out_of_reach_of_a_truncated_kernel():
    model = taught(sk.NadarayaWatson(0.5, kernel="tricube"), [(0, 3), (1, 5), (2, 7)])
    assert np.ravel(model.predict_many([60], return_std=True)) == pytest.approx([5, np.std([3, 5, 7])])


@both
def test_before_any_data(kind):
    assert kind().predict_one({"a": 1}) == 0.0
    assert kind().predict_many([1.0], return_std=True)[1][0] == math.inf
    assert math.isfinite(kind().predict_dist_one(1.0).sigma)


def test_tied_inputs():
    assert taught(sk.NadarayaWatson(1, degree=1), [(5, 2), (5, 4), (5, 9)]).predict_one(5) == pytest.approx(5)


def test_a_bandwidth_for_each_feature():
    assert taught(sk.NadarayaWatson((100, 0.1)), [((0, 0), 2), ((200, 0.2), 6)]).predict_one(
        (200, 0)
    ) == pytest.approx(4)
    named = taught(
        sk.NadarayaWatson({"b": 0.1, "a": 100}), [({"a": 0, "b": 0}, 2), ({"b": 0.2, "a": 200}, 6)]
    )
    assert named.predict_one({"b": 0, "a": 200}) == pytest.approx(4)


def test_polynomials_are_reproduced():
    assert taught(sk.NadarayaWatson(5, degree=2), [(x, x * x) for x in (0, 1, 3, 4, 7)]).predict_one(
        7
    ) == pytest.approx(49, abs=1e-9)


def test_repeated_input_in_a_gaussian_process():
    mean, std = taught(sk.GaussianProcess(RBF(1, 1), noise=0.5, mean=0), [(4, 1), (4, 3)]).predict_many(
        [4], True
    )
    assert (mean[0], std[0] ** 2) == pytest.approx((1.6, 0.2))
    noiseless = taught(sk.GaussianProcess(RBF(1, 1), noise=0, mean=0, window=3), [(4, 1), (4, 3)])
    assert noiseless.predict_one(4) == pytest.approx(2, abs=1e-3)
    assert taught(noiseless, [(5, 1), (6, 7), (7, 2)]).predict_one(6) == pytest.approx(7, abs=1e-6)


@pytest.mark.parametrize("noise", [1e-10, 0])
def test_variance_is_never_negative(noise):
    model = taught(sk.GaussianProcess(RBF(1, 1), noise=noise), [(i * 1e-6, i % 3) for i in range(200)])
    means, stds = model.predict_many(
        np.r_[np.linspace(0, 2e-4, 300), np.linspace(-5, 5, 99)], return_std=True
    )
    assert ((stds >= 0) & (stds <= 1) & np.isfinite(means)).all()


def test_large_inputs():
    model = taught(sk.GaussianProcess(RBF(2, 1), noise=0.01, mean=0), [(1798761600 + i, i) for i in range(5)])
    assert model.predict_one(1798761602.5) == pytest.approx(2.52973524, abs=1e-8)


@both
@pytest.mark.parametrize("place", [lambda i: i, lambda i: 7])
def test_nothing_to_learn_from(kind, place):
    model = taught(kind(), [(place(0), 1013)])
    assert model.predict_one(3) == 1013
    assert taught(model, [(place(i), 1013) for i in range(50)]).predict_one(3) == 1013
    assert all(0 < value < math.inf for value in model.tuned.values())
    assert np.isfinite(model.predict_many([3], return_std=True)).all()


def test_features_come_and_go():
    model = taught(sk.NadarayaWatson(1), [({"a": 1}, 4), ({"a": 3}, 8)])
    assert model.predict_one({"a": 2, "b": 9}) == model.predict_one({"b": "text", "a": 2}) == pytest.approx(6)
    assert (
        model.predict_one({})
        == model.predict_one({"a": None})
        == model.predict_one({"a": math.nan})
        == pytest.approx(6)
    )


@both
def test_absent_features_are_filled_by_the_stated_rule(kind):
    fixed = kind(1.0) if kind is sk.NadarayaWatson else kind(RBF(1, 1), noise=0.1)
    sparse = [{"a": 2}, {"a": 4, "hot": 1}, {"b": 5}, {"a": 1, "b": 7}]
    full = [(2, 5, 0), (4, 5, 1), (3, 5, 0), (1, 7, 0)]
    one, other = (
        taught(fixed.clone(), zip(sparse, range(4), strict=True)),
        taught(fixed, zip(full, range(4), strict=True)),
    )
    assert one.predict_one({"a": 3.5}) == pytest.approx(other.predict_one((3.5, 5.5, 0)))


def test_endless_categories_do_not_pile_up():
    model = taught(sk.NadarayaWatson(window=10), [({f"id{i}": 1, "a": i % 7}, i % 7) for i in range(60)])
    assert len(model.tuned["bandwidth"]) <= 13


@both
@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda m: m.learn_one({"a": 1, "room": ["attic"]}, 1), "room"),
        (lambda m: m.learn_one({"a": "3"}, 1), "'a'"),
        (lambda m: m.learn_one({"a": datetime(2027, 1, 1)}, 1), "'a' was a number"),
        (lambda m: m.learn_one({"a": math.inf}, 1), "'a'"),
        (lambda m: m.learn_one({"a": 1, "new": 2}, math.nan), "y"),
        (lambda m: m.learn_one({"a": 1}, "2"), "y"),
        (lambda m: m.learn_one({"a": 1}, np.float32("inf")), "y"),
        (lambda m: m.learn_one({"a": 1}, None), "y"),
        (lambda m: m.learn_one({"a": 1}, 2, w=-1), "w"),
        (lambda m: m.learn_one([1, 2], 2), "2 values for 1 features"),
        (lambda m: m.learn_many([1, 2, 3], [1, 2]), "y"),
        (lambda m: m.learn_many([1, 2, 3], [1, 2, math.inf]), "y"),
        (lambda m: m.learn_many(np.zeros((2, 1, 1)), [1, 2]), "X"),
        (lambda m: m.predict_one({"a": "x"}), "'a'"),
        (lambda m: m.mutate({"window": 0}), "window"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(kind, call, named):
    model = taught(kind(), [({"a": 1}, 4), ({"a": 3}, 8)])
    before = model.tuned, model.window, model.predict_one({"a": 1.5})
    with pytest.raises((TypeError, ValueError), match=named):
        call(model)
    assert (model.tuned, model.window, model.predict_one({"a": 1.5})) == before


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: sk.NadarayaWatson(0), "bandwidth"),
        (lambda: sk.NadarayaWatson("5 parsecs"), "bandwidth"),
        (lambda: sk.NadarayaWatson(kernel="box"), "kernel"),
        (lambda: sk.NadarayaWatson(degree=6), "degree"),
        (lambda: sk.NadarayaWatson(cutoff=math.nan), "cutoff"),
        (lambda: sk.NadarayaWatson(window=2.5), "window"),
        (lambda: sk.NadarayaWatson(grid=[math.nan]), "grid"),
        (lambda: sk.NadarayaWatson().predict_grid(), "grid"),
        (lambda: sk.NadarayaWatson(span=5).learn_one(1, 1), "t is required"),
        (lambda: sk.NadarayaWatson({"a": 1}).learn_one({"b": 1}, 1), "'b'"),
        (lambda: sk.NadarayaWatson([1, 2]).learn_one({"b": 1, "a": 1}, 1), "by name"),
        (lambda: sk.GaussianProcess(window=8193), "8,192"),
        (lambda: sk.GaussianProcess(window=None).learn_many(np.zeros(9000), np.zeros(9000)), "8,192"),
        (lambda: sk.GaussianProcess(noise=-1), "noise"),
        (lambda: sk.GaussianProcess("rbf"), "kernel"),
        (lambda: sk.GaussianProcess(Periodic(1)).learn_one([1, 2], 1), "one feature"),
        (lambda: Matern(nu=2), "nu"),
    ],
)
def test_bad_settings_are_named(make, named):
    with pytest.raises((TypeError, ValueError), match=named):
        make()


def test_a_span_in_calendar_time():
    model, start = flat(span="1h"), datetime(2027, 1, 1)
    for minutes, y in (0, 100), (30, 2), (90, 4):
        model.learn_one(0, y, t=start + timedelta(minutes=minutes))
    assert model.predict_one(0) == 3


def test_a_batch_that_overflows_the_window_warns():
    with pytest.warns(UserWarning, match="window=None"):
        sk.NadarayaWatson(window=2).learn_many([1, 2, 3], [1, 2, 3])


@pytest.mark.parametrize(("first", "stand_in"), [(2.0, 2.0), (1.0, 0.0)])
def test_an_array_may_start_with_a_missing_feature(first, stand_in):
    gappy, whole = sk.NadarayaWatson(1.0), sk.NadarayaWatson(1.0)
    gappy.learn_many([[np.nan, 1], [first, 3], [5, 4]], [1, 2, 7])
    whole.learn_many([[stand_in, 1], [first, 3], [5, 4]], [1, 2, 7])
    assert gappy.predict_one([1.5, 2]) == whole.predict_one([1.5, 2])


def test_a_feature_that_an_array_never_gives_is_named():
    with pytest.raises(ValueError, match="feature 1 has only been NaN"):
        sk.NadarayaWatson().learn_many([[1, np.nan], [2, np.nan]], [1, 2])


@pytest.mark.parametrize("mean", [0.0, -3e-40, 0.1, 7e18, -1e100])
@pytest.mark.parametrize("variance", [0.0, 1e-40, 0.3, 1e40, 1e300])
def test_a_distribution_has_the_mean_and_the_spread_that_it_is_given(mean, variance):
    found = gaussian(mean, variance)
    assert found.sigma == pytest.approx(variance**0.5, rel=1e-14, abs=0)
    assert abs(found.mu - mean) <= 1e-160 * found.sigma
