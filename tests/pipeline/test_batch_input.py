"""The forms that a batch may take, and what is said of those it may not."""

import math

import pandas as pd
import polars as pl
import pytest

import streamkern as sk

NEAR = 1 / (1 + math.exp(-2))  # the nearer point's share, of two points two bandwidths apart


def test_a_series_gives_a_series():
    model = sk.NadarayaWatson(1.0)
    model.learn_many(pd.Series([0.0, 2.0]), [0.0, 1.0])
    mean, std = model.predict_many(pd.Series([1.0, 2.0], index=["p", "q"]), return_std=True)
    pd.testing.assert_series_equal(mean, pd.Series([0.5, NEAR], index=["p", "q"]))
    assert list(std.index) == ["p", "q"]
    assert model.predict_many(pl.Series([1.0, 2.0])).to_list() == pytest.approx([0.5, NEAR])


def test_a_series_gives_a_frame_of_probabilities():
    model = sk.KernelClassifier(1.0)
    model.learn_many([0.0, 2.0], ["low", "high"])
    expected = pd.DataFrame({"low": [1 - NEAR], "high": [NEAR]}, index=[7])
    pd.testing.assert_frame_equal(model.predict_proba_many(pd.Series([2.0], index=[7])), expected)
