import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamkern as sk

KERNELS = {
    "gaussian": lambda d: np.exp(-d * d / 2),
    "exponential": lambda d: np.exp(-d),
    "epanechnikov": lambda d: np.maximum(1 - d * d, 0),
    "tricube": lambda d: np.maximum(1 - d**3, 0) ** 3,
    "uniform": lambda d: 1.0 * (d <= 1),
}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("features", [1, 3])
def test_probabilities_are_shares_of_the_window_s_kernel_weight(kernel, features):
    rng = np.random.default_rng(0)
    X, y, w = rng.uniform(size=(200, features)), rng.choice(list("abcde"), 200), rng.uniform(0.5, 2, 200)
    model = sk.KernelClassifier(0.8, kernel=kernel, window=50)
    for row in zip(X, y.tolist(), w, strict=True):
        model.learn_one(*row)
    for query in rng.uniform(size=(10, features)):
        weights = w[-50:] * KERNELS[kernel](np.linalg.norm(X[-50:] - query, axis=1) / 0.8)
        expected = {label: weights[y[-50:] == label].sum() / weights.sum() for label in "abcde"}
        assert model.predict_proba_one(query) == pytest.approx(expected, abs=1e-12)


def test_before_any_data_there_is_no_class():
    model = sk.KernelClassifier()
    assert model.predict_proba_one({"a": 1.0}) == {}
    assert model.predict_one({"a": 1.0}) is None
    assert model.predict_many(np.ones((2, 1))).tolist() == [None, None]


@pytest.mark.parametrize(("kernel", "share"), [("gaussian", 1.0), ("uniform", 0.25)])
def test_far_from_all_data(kernel, share):
    model = sk.KernelClassifier(1.0, kernel=kernel)
    model.learn_many([0.0, 1.0, 2.0, 3.0], ["a", "a", "a", "b"])
    assert model.predict_proba_one(1e6) == {"a": 1 - share, "b": share}


def test_span_drops_old_points():
    model = sk.KernelClassifier(1.0, span=10)
    model.learn_one(0.0, "old", t=0)
    model.learn_one(0.0, "new", t=11)
    assert model.predict_proba_one(0.0) == {"old": 0.0, "new": 1.0}


@pytest.mark.parametrize(
    ("x", "y", "w", "message"),
    [
        ({"a": "text"}, "new", 1.0, "feature 'a'"),
        ({"a": 1.0}, "new", -1.0, "w must"),
        ({"a": 1.0}, None, 1.0, "class label"),
        ({"a": 1.0}, np.nan, 1.0, "class label"),
    ],
)
def test_a_refused_point_leaves_no_class_behind(x, y, w, message):
    model = sk.KernelClassifier()
    model.learn_one({"a": 0.0}, "old")
    with pytest.raises((TypeError, ValueError), match=message):
        model.learn_one(x, y, w)
    with pytest.raises((TypeError, ValueError), match=message):
        model.learn_many(pd.DataFrame([{"a": 2.0}, x]), ["other", y], [1.0, w])
    assert model.predict_proba_one({"a": 0.0}) == {"old": 1.0}


def test_a_point_of_no_weight_brings_no_class():
    model = sk.KernelClassifier()
    model.learn_one(0.0, "a", w=0)
    assert model.predict_proba_one(0.0) == {}


def test_endless_classes_take_bounded_memory():
    model = sk.KernelClassifier(0.1, window=20)
    for label in range(5000):
        model.learn_one(float(label), label)
        assert model.predict_one(max(label - 10.0, 0.0)) == max(label - 10, 0)
    assert len(pickle.dumps(model)) < 20_000


@pytest.mark.parametrize("labels", [[True, False], ["a", "b"], [(0, 1), (1, 0)], [1, "1.0"]])
def test_labels_come_back_as_they_went_in(labels):
    model = sk.KernelClassifier(1.0)
    model.learn_many([0.0, 5.0], labels)
    assert model.predict_many([0.0, 5.0]).tolist() == labels
    assert model.classes == labels


def test_probabilities_of_a_batch_come_in_its_kind():
    model, columns = sk.KernelClassifier(1.0), {"a": [0.0, 2.0, None], "unknown": ["x", "y", "z"]}
    model.learn_many(pl.DataFrame({"a": [0.0, 3.0]}), pl.Series([7, 8]))
    expected = [list(model.predict_proba_one({"a": a}).values()) for a in columns["a"]]
    in_pandas = model.predict_proba_many(pd.DataFrame(columns, index=list("pqr")))
    pd.testing.assert_frame_equal(in_pandas, pd.DataFrame(expected, index=list("pqr"), columns=[7, 8]))
    in_polars = model.predict_proba_many(pl.DataFrame(columns))
    assert in_polars.equals(pl.DataFrame(expected, schema=["7", "8"], orient="row"))
    assert model.predict_proba_many(columns["a"]).tolist() == expected
