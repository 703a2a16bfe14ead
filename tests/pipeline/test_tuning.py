"""What the models learn with no settings, and what that costs."""

import numpy as np
import pytest
from river import datasets

import streamkern as sk
from streamkern.models.rounds import Tuner

pytestmark = pytest.mark.filterwarnings("ignore:the batch has")
REGRESSORS = [sk.NadarayaWatson, sk.GaussianProcess]
KINDS = [*REGRESSORS, sk.KernelClassifier]


def targets(kind, values):
    return values > 0 if kind is sk.KernelClassifier else values


def lengths(model):
    return np.array(model.tuned.get("bandwidth") or model.tuned["lengthscale"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_features_units_make_no_difference(kind):
    rng = np.random.default_rng(0)
    X, units = rng.uniform(size=(400, 3)), np.array([2.0**-30, 1.0, 2.0**40])
    y = targets(kind, np.sin(6 * X[:, 0]) + X[:, 2] + rng.normal(0, 0.1, 400))
    plain, scaled = kind(), kind()
    plain.learn_many(X, y), scaled.learn_many(X * units, y)
    assert lengths(scaled) / units == pytest.approx(lengths(plain), rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_it_follows_a_change_in_which_feature_matters(kind):
    rng, model = np.random.default_rng(0), kind(window=200)
    for matters, rows in (0, 5000), (2, 500):
        X = rng.uniform(size=(rows, 3))
        model.learn_many(X, targets(kind, np.sin(9 * X[:, matters]) + rng.normal(0, 0.1, rows)))
        assert lengths(model)[matters] < 0.3 * np.delete(lengths(model), matters).min()


@pytest.mark.parametrize("kind", REGRESSORS)
def test_wild_values_of_a_feature_do_not_hide_it(kind):
    rng, model = np.random.default_rng(0), kind()
    X, queries = rng.uniform(size=(600, 3)), rng.uniform(size=(100, 3))
    y = np.sin(6 * X[:, 0]) + rng.normal(0, 0.1, 600)
    X[::100, 0] = 9999.0
    model.learn_many(X, y)
    assert np.abs(model.predict_many(queries) - np.sin(6 * queries[:, 0])).mean() < 0.06


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("every", [3, 10])
def test_a_common_code_for_missing_does_not_hide_a_feature(kind, every):
    rng, model = np.random.default_rng(0), kind()
    X, queries = rng.uniform(size=(600, 3)), rng.uniform(size=(100, 3))
    y = np.sin(6 * X[:, 0]) + rng.normal(0, 0.1, 600)
    X[::every, 0] = -9999.0
    model.learn_many(X, y)
    # Without the feature the error would be 0.6.
    assert np.abs(model.predict_many(queries) - np.sin(6 * queries[:, 0])).mean() < 0.2


def test_the_gaussian_process_does_not_take_noise_for_signal():
    model, noise = sk.GaussianProcess(), np.random.default_rng(1).normal(size=500)
    model.learn_many(np.arange(500), noise)
    assert model.predict_many(np.arange(300, 500)).std() < 0.3


def test_it_finds_an_identifier_and_its_intervals_cover_as_the_spread_grows():
    model, errors, inside = sk.GaussianProcess(), [], []
    for x, y in datasets.ChickWeights():
        forecast = model.predict_dist_one(x)
        errors.append(abs(y - forecast.mu))
        inside.append(errors[-1] <= 1.96 * forecast.sigma)
        model.learn_one(x, y)
    assert np.mean(errors) < 10  # 17 or more unless the chick's number is used as a name
    assert 0.92 <= np.mean(inside) <= 0.98


def test_a_calibrated_model_is_exactly_the_one_that_tuned_describes():
    model, rows = sk.GaussianProcess(), list(datasets.ChickWeights().take(250))
    for count, (x, y) in enumerate(rows, 1):
        model.learn_one(x, y)
        if count % 10 == 0:
            tuned = model.tuned
            fixed = sk.GaussianProcess(
                sk.kernels.Matern(tuned["lengthscale"], tuned["variance"]), noise=tuned["noise"]
            )
            for row in rows[:count]:
                fixed.learn_one(*row)
            found, expected = model.predict_dist_one(rows[-1][0]), fixed.predict_dist_one(rows[-1][0])
            assert (found.mu, found.sigma) == pytest.approx((expected.mu, expected.sigma), rel=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("freedom", [100, 1.5], ids=["normal noise", "constant false alarms"])
def test_on_a_long_stream_tuning_costs_no_more_than_the_model(kind, freedom, monkeypatch):
    rng, model, work, real_round = np.random.default_rng(0), kind(window=64), [], Tuner.round

    def counted_round(tuner, objective, *arguments):
        settings = real_round(tuner, objective, *arguments)
        work.append(objective.evaluations * objective.price)
        return settings

    X = rng.uniform(size=(400_000, 2))
    y = targets(kind, np.sin(6 * X[:, 0]) + 0.3 * rng.standard_t(freedom, len(X)))
    model.learn_many(X[:200_000], y[:200_000])
    monkeypatch.setattr(Tuner, "round", counted_round)
    model.learn_many(X[200_000:], y[200_000:])
    assert 0 < sum(work) < 1.1 * 200_000
