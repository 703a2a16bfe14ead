"""The forms that a batch may take, and what is said of those it may not."""

import math

import numpy as np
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


@pytest.mark.parametrize("kind", [sk.GaussianProcess, sk.KernelClassifier])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([{"a": 1.0}, {"a": 2.0}], "make a data frame"),
        ({"a": [1.0, 2.0]}, "make a data frame"),
        ([[1.0, 2.0], [3.0]], "X must .* one length"),
    ],
)
def test_rows_of_a_wrong_form_are_explained(kind, X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kind().learn_many(X, [0, 1])


@pytest.mark.parametrize(
    "y", ["ab", None, np.zeros((2, 1)), pd.DataFrame({"p": [0, 1], "q": [1, 0]}), ["a", ["b"]]]
)
def test_labels_of_a_wrong_form_are_refused(y):
    model = sk.KernelClassifier()
    with pytest.raises((TypeError, ValueError), match=r"y must .* class label"):
        model.learn_many([1.0, 2.0], y)
    assert model.classes == []


def test_an_unhashable_label_is_explained():
    with pytest.raises(TypeError, match="y must be a class label"):
        sk.KernelClassifier().learn_one(1.0, ["a"])


def test_polars_never_loses_a_class_to_another_of_the_same_text():
    model = sk.KernelClassifier(1.0)
    model.learn_many([0.0, 2.0], [1, "1"])
    with pytest.raises(ValueError, match="differ as text"):
        model.predict_proba_many(pl.Series([1.0]))


def test_a_forecaster_takes_one_series():
    with pytest.raises(ValueError, match="y must have one dimension"):
        sk.SmoothForecaster().learn_many(np.zeros((3, 2)))
