"""Memory, pickling, cloning, mutating and batches, which river's own checks barely test."""

import copy
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import base
from river.time_series.base import Forecaster

import streamkern as sk

WINDOWED = [sk.NadarayaWatson(window=100), sk.GaussianProcess(window=60), sk.KernelClassifier(window=100)]
SMOOTHING = [sk.SmoothFeatures(), sk.SmoothAnomalyDetector(), sk.SmoothForecaster()]


@pytest.fixture(params=[*WINDOWED, *SMOOTHING, sk.BlendedRegressor()], ids=str)
def model(request):
    return request.param.clone()


@pytest.fixture(params=WINDOWED, ids=str)
def windowed(request):
    return request.param.clone()


def stream(model, seed=0):
    rng = np.random.default_rng(seed)
    while True:
        a, b, noise = rng.normal(size=3).tolist()
        y = a + 0.5 * b * b + 0.1 * noise
        yield {"a": a, "b": b}, round(y) % 3 if isinstance(model, base.Classifier) else y


def take(model, count, seed=0):
    return list(itertools.islice(stream(model, seed), count))


def ask(model, x):
    if isinstance(model, Forecaster):
        return model.forecast(2)
    methods = "predict_proba_one", "predict_one", "transform_one", "score_one"
    return getattr(model, next(name for name in methods if hasattr(model, name)))(x)


def run(model, rows):
    answers = []
    for x, y in rows:
        answers.append(ask(model, x))
        model.learn_one(x=x, y=y)
    return answers


def test_memory_stops_growing(model):
    run(model, take(model, {sk.BlendedRegressor: 1100, sk.SmoothForecaster: 8200}.get(type(model), 500)))
    held, saved = model._raw_memory_usage, len(pickle.dumps(model))
    run(model, take(model, 4000, seed=1))
    assert model._raw_memory_usage < held + 4000
    assert len(pickle.dumps(model)) < saved + 4000


@pytest.mark.parametrize(
    "twin_of",
    [lambda model: pickle.loads(pickle.dumps(model)), copy.deepcopy, lambda model: model.clone(None, True)],
    ids=["pickle", "deepcopy", "clone"],
)
@pytest.mark.parametrize("learnt", [0, 5, 150])
def test_a_copy_carries_on_to_the_bit(model, twin_of, learnt):
    run(model, take(model, learnt))
    twin, rows = twin_of(model), take(model, 200, seed=1)
    assert run(twin, rows) == run(model, rows)


def test_a_clone_starts_empty(model):
    rows = take(model, 150)
    first = run(model, rows)
    assert run(model.clone(), rows) == first


def test_asking_changes_no_later_answer(model):
    rows, quiet = take(model, 200), model.clone()
    run(model, rows)
    for x, y in rows:
        quiet.learn_one(x=x, y=y)
    assert ask(quiet, rows[0][0]) == ask(model, rows[0][0])


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (sk.NadarayaWatson(0.3), {"bandwidth": 0.8, "degree": 1, "window": 40}),
        (sk.NadarayaWatson(), {"bandwidth": 0.8, "kernel": "tricube"}),
        (sk.KernelClassifier(), {"bandwidth": 0.8, "window": 40}),
        (sk.GaussianProcess(), {"kernel": sk.kernels.Matern(2.0, 1.0), "noise": 0.3}),
        (sk.GaussianProcess(sk.kernels.RBF(1.0, 1.0), noise=0.1), {"noise": 0.5, "window": 40, "mean": 0.0}),
    ],
)
def test_mutating_leaves_nothing_stale(before, change):
    model, born_so, rows = before.clone(), before.clone(change), take(before, 150)
    run(model, rows[:100]), run(born_so, rows[:100])
    twin = model.clone(change, include_attributes=True)
    model.mutate(change)
    for found, of_twin, expected in zip(
        *(run(each, rows[100:]) for each in (model, twin, born_so)), strict=True
    ):
        assert found == of_twin == pytest.approx(expected, abs=1e-9)


def test_a_refused_mutation_changes_nothing(windowed):
    rows = take(windowed, 100)
    run(windowed, rows)
    twin = copy.deepcopy(windowed)
    with pytest.raises(ValueError, match="window"):
        windowed.mutate({"window": -1})
    assert run(windowed, rows) == run(twin, rows)


@pytest.mark.parametrize("piece", SMOOTHING, ids=str)
def test_a_new_smoother_never_meets_the_old_one_s_state(piece):
    model, rows, change = piece.clone(), take(piece, 50), {"smoother": sk.Smoother(sk.Adaptive(10))}
    run(model, rows)
    with pytest.raises(ValueError, match="not a mutable attribute"):
        model.mutate(change)
    assert run(model.clone(change, include_attributes=True), rows) == run(type(piece)(**change), rows)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_batch_teaches_as_its_rows_do(model, library):
    rows, batched = take(model, 110), model.clone()
    run(model, rows[:60])
    X, y = library.DataFrame([x for x, _ in rows[:60]]), library.Series([y for _, y in rows[:60]])
    batched.learn_many(*([y, X] if isinstance(model, Forecaster) else [X, y]))
    assert run(batched, rows[60:]) == run(model, rows[60:])


def test_predictions_come_back_in_the_batch_s_kind(windowed):
    run(windowed, take(windowed, 50))
    rows = [x for x, _ in take(windowed, 3, seed=1)]
    expected = [windowed.predict_one(x) for x in rows]
    in_pandas = windowed.predict_many(pd.DataFrame(rows, index=list("pqr"))[["b", "a"]])
    pd.testing.assert_series_equal(in_pandas, pd.Series(expected, index=list("pqr")))
    assert windowed.predict_many(pl.DataFrame(rows)).equals(pl.Series(expected))


def error(model, rows):
    classifies = isinstance(model, base.Classifier)
    return np.mean(
        [model.predict_one(x) != y if classifies else abs(model.predict_one(x) - y) for x, y in rows]
    )


@pytest.mark.parametrize(
    "disturb",
    [
        lambda step, x: x | {"passing": 1e9 * np.sin(step)} if step < 30 else x,
        lambda step, x: x | {"a": None} if step < 30 else x,
        lambda step, x: {} if step < 5 else x,
        lambda step, x: x | {f"visitor {step}": 1} if step % 10 == 0 else x,
    ],
    ids=["passes through", "drops out", "all absent", "endless categories"],
)
def test_features_that_come_and_go_do_no_lasting_harm(windowed, disturb):
    rows, clean, unseen = take(windowed, 500), windowed.clone(), take(windowed, 300, seed=1)
    run(clean, rows)
    run(windowed, rows[:200] + [(disturb(step, x), y) for step, (x, y) in enumerate(rows[200:])])
    assert error(windowed, unseen) < 1.3 * error(clean, unseen)


def test_river_s_slow_modules_load_only_when_used():
    script = """if True:
        import sys, streamkern as sk
        assert not {"river", "numpy", "numba"} & set(sys.modules)
        sk.SmoothFeatures, sk.SmoothAnomalyDetector, sk.KernelClassifier, sk.GaussianProcess
        assert not {"river.proba", "river.time_series", "river.anomaly", "scipy.stats"} & set(sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
