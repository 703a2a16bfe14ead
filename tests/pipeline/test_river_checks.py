"""river's own checks, each a test, on all the estimators."""

import random

import numpy as np
import pytest
from river import checks, datasets

import streamkern as sk

ESTIMATORS = [
    sk.NadarayaWatson(),
    sk.GaussianProcess(),
    sk.BlendedRegressor(),
    sk.KernelClassifier(),
    sk.SmoothFeatures(),
    sk.SmoothForecaster(),
    sk.SmoothAnomalyDetector(),
]


def spiky_sensors(_dataset=None):
    """Stands in for CreditCard, which river would download to check a detector."""
    rng = np.random.default_rng(0)
    for step in range(2000):
        x = dict(zip("abcde", (np.sin(step / 50) + 0.1 * rng.normal(size=5)).tolist(), strict=True))
        spike = step % 97 == 96
        yield x | {"c": x["c"] + 3.0 * spike}, spike


def every_check():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.CreditCard, "__iter__", spiky_sensors)
        return [
            pytest.param(model, check, id=f"{model}-{check.__name__}")
            for model in ESTIMATORS
            for check in checks.yield_checks(model)
        ]


@pytest.mark.parametrize(("model", "check"), every_check())
def test_river_check(model, check):
    assert not model._unit_test_skips()
    random.seed(0)
    check(model.clone())
