import numpy as np
import pytest

import streamkern as sk

pytestmark = pytest.mark.filterwarnings("ignore:the batch has")
both = pytest.mark.parametrize(
    ("make", "length"),
    [
        (lambda: sk.NadarayaWatson(window=400), "bandwidth"),
        (lambda: sk.GaussianProcess(window=100), "lengthscale"),
    ],
)


def wave(rng, frequency, rows, features=1):
    x = rng.uniform(0, 1, (rows, features))
    return x, np.sin(frequency * x[:, 0]) + rng.normal(0, 0.1, rows)


@both
def test_settings_follow_drift_both_ways(make, length):
    model, rng, found = make(), np.random.default_rng(0), []
    for frequency in 3, 30, 3:
        model.learn_many(*wave(rng, frequency, 4000))
        found.append(model.tuned[length])
    assert found[1] < 0.45 * min(found[0], found[2])


@both
def test_each_feature_gets_its_own_length_whatever_its_units(make, length):
    (x, y), units = wave(np.random.default_rng(1), 8, 600, 2), np.array([2.0**-20, 2.0**30])
    plain, scaled = make(), make()
    plain.learn_many(x, y)
    scaled.learn_many(x * units, 1024 * y)
    assert plain.tuned[length][1] > 3 * plain.tuned[length][0]
    assert scaled.predict_many(x * units) / 1024 == pytest.approx(plain.predict_many(x), abs=1e-4)


def test_given_settings_never_change():
    model = sk.GaussianProcess(sk.kernels.RBF(lengthscale=0.3), noise=0.5)
    model.learn_many(*wave(np.random.default_rng(2), 8, 200))
    model.tune()
    assert (model.tuned["lengthscale"], model.tuned["noise"]) == (0.3, 0.5)


@both
def test_intervals_are_honest(make, length):
    model, rng = make(), np.random.default_rng(3)
    model.learn_many(*wave(rng, 8, 1000))
    x, y = wave(rng, 8, 3000)
    means, stds = model.predict_many(x, return_std=True, include_noise=True)
    assert 0.9 < np.mean(np.abs(y - means) < 1.96 * stds) < 0.995


@both
def test_copies_of_a_row_do_not_pass_for_an_absence_of_noise(make, length):
    rng, model = np.random.default_rng(0), make()
    x, y = wave(rng, 3, 600)
    copies = rng.poisson(1, 600)
    model.learn_many(x.repeat(copies, axis=0), y.repeat(copies))
    grid = np.linspace(0.05, 0.95, 200)
    assert model.tuned[length] > 0.01
    assert np.std(model.predict_many(grid) - np.sin(3 * grid)) < 0.04
