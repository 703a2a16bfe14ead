import pickle

import numpy as np
import pandas as pd
import pytest

import streamkern as sk

seeds = pytest.mark.parametrize("seed", range(3))


def errors(model, x, y):
    found = []
    for feature, target in zip(x.tolist(), y.tolist(), strict=True):
        found.append(abs(model.predict_one({"x": feature}) - target))
        model.learn_one({"x": feature}, target)
    return np.array(found)


@seeds
def test_on_a_random_walk_it_does_as_well_as_the_last_target(seed):
    x, steps = np.random.default_rng(seed).normal(size=(2, 1200))
    found = errors(sk.BlendedRegressor(), x, 100 + steps.cumsum())
    assert found[1:].mean() < 1.06 * np.abs(steps).mean()


@seeds
@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_on_a_setpoint_it_does_as_well_as_the_last_target(seed, noise):
    rng = np.random.default_rng(seed)
    y = np.repeat(rng.uniform(0, 100, 25), 60) + rng.normal(0, noise, 1500)
    assert errors(sk.BlendedRegressor(), rng.normal(size=1500), y)[1:].sum() < 1.15 * np.abs(np.diff(y)).sum()


@seeds
def test_it_uses_the_features_and_the_drift_together(seed):
    x, steps = np.random.default_rng(seed).normal(size=(2, 1200))
    found = errors(sk.BlendedRegressor(), x, 2 * x + 0.2 * steps.cumsum())
    assert found[200:].mean() < 0.3  # either alone gives over 1


@seeds
def test_where_nothing_persists_it_does_as_well_as_the_process(seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 1000))
    blended, plain = (
        errors(kind(), x, np.sin(x) + 0.2 * noise) for kind in (sk.BlendedRegressor, sk.GaussianProcess)
    )
    assert blended.mean() < 1.05 * plain.mean()


@seeds
@pytest.mark.parametrize(("row", "settled"), [(500, 501), (1, 20)])
def test_a_wild_target_spoils_no_later_prediction(seed, row, settled):
    x, steps = np.random.default_rng(seed).normal(size=(2, 900))
    y = steps.cumsum()
    y[row] = 1e6
    found = errors(sk.BlendedRegressor(), x, y)[settled:]
    assert found.max() < 8 and found.mean() < 1


def test_a_refused_row_or_batch_changes_nothing():
    model = sk.BlendedRegressor()
    errors(model, np.arange(30.0) % 3, np.arange(30.0))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="y must be a number"):
        model.learn_one({"x": 1.0}, None)
    with pytest.raises(ValueError, match="'x' must be finite"):
        model.learn_many(pd.DataFrame({"x": [1.0, 2.0, np.inf]}), [1, 2, 3])
    assert model.predict_one({"x": 1.0}) == pickle.loads(before).predict_one({"x": 1.0})
