"""The models inside river's own machinery."""

import pickle

import numpy as np
import pytest
from river import (
    compat,
    compose,
    conf,
    datasets,
    ensemble,
    evaluate,
    metrics,
    model_selection,
    preprocessing,
    utils,
)
from sklearn.datasets import load_iris, make_friedman1
from sklearn.model_selection import cross_val_score

import streamkern as sk

POLLS = list(datasets.TrumpApproval().take(300))
PHISHING = list(datasets.Phishing().take(400))


@pytest.fixture(params=[sk.NadarayaWatson, sk.GaussianProcess])
def make(request):
    return request.param


def mae(model, **options):
    return evaluate.progressive_val_score(POLLS, model, metrics.MAE(), **options).get()


def union():
    return compose.Select("ordinal_date") + (compose.Select("gallup", "ipsos") | sk.SmoothFeatures())


def scaled_polls():
    return compose.Discard("ordinal_date") | preprocessing.StandardScaler()


COMPOSITIONS = {
    "scaler": lambda model: compose.Select("ordinal_date") + scaled_polls() | model,
    "union": lambda model: union() | model,
    "target scaler": lambda model: preprocessing.TargetStandardScaler(model),
    "bagging": lambda model: ensemble.BaggingRegressor(model, n_models=3, seed=0),
    "greedy selection": lambda model: model_selection.GreedyRegressor([model, model.clone({"window": 3})]),
}


@pytest.mark.parametrize("name", COMPOSITIONS)
def test_a_regressor_stays_accurate_inside(make, name):
    assert mae(COMPOSITIONS[name](make())) < 0.8  # the running mean gives 2.0


def test_a_scaled_date_does_not_mislead(make):
    """The scaler moves a date between predicting its row and learning it."""
    assert mae(preprocessing.StandardScaler() | make()) < 0.8
    with compose.learn_during_predict():
        assert mae(preprocessing.StandardScaler() | make()) < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_any_feature_that_moves_between_the_query_and_the_lesson(seed):
    """Here the date stays near 0, and is asked about at 1. A model that is pickled on the way carries on."""
    rng, model, errors = np.random.default_rng(seed), sk.GaussianProcess(), []
    for row, x in enumerate(rng.uniform(-1, 1, 400)):
        y = np.sin(3 * x) + 0.2 * np.sin(row / 60) + rng.normal(0, 0.05)
        errors.append(model.predict_one({"x": x + 1e-3, "date": 1.0}) - y)
        model.learn_one({"x": x, "date": row * 1e-4}, y)
        if row == 200:
            model = pickle.loads(pickle.dumps(model))
    assert np.abs(errors[100:]).mean() < 0.2  # the mean alone gives 0.65


@pytest.mark.parametrize("ahead", [1, 24, 1000])
def test_queries_for_other_rows_change_nothing(ahead):
    rng, asked, left_alone = np.random.default_rng(ahead), sk.GaussianProcess(), sk.GaussianProcess()
    rows = [{"row": row, "a": a, "b": b} for row, (a, b) in enumerate(rng.normal(size=(1300, 2)))]
    for row in range(300):
        asked.predict_one(rows[row + ahead] | {"hour": row % 24})
        y = np.sin(row / 20) + rows[row]["a"]
        for model in asked, left_alone:
            model.learn_one(rows[row] | {"hour": row % 24}, y)
    assert asked.tuned == left_alone.tuned


@pytest.mark.parametrize("name", ["scaler", "bagging"])
def test_the_classifier_stays_accurate_inside(name):
    model = sk.KernelClassifier()
    model = (
        preprocessing.StandardScaler() | model
        if name == "scaler"
        else ensemble.BaggingClassifier(model, 3, seed=0)
    )
    assert evaluate.progressive_val_score(PHISHING, model, metrics.Accuracy()).get() > 0.82


def test_successive_halving_finds_the_right_bandwidth():
    models = utils.expand_param_grid(sk.NadarayaWatson(), {"bandwidth": [3.0, 300.0, 1e3, 1e4]})
    search = model_selection.SuccessiveHalvingRegressor(models, metrics.MAE(), budget=600)
    mae(search)
    assert search.best_model.bandwidth == 3.0


def test_jackknife_intervals_cover(make):
    model, inside = conf.RegressionJackknife(make(), confidence_level=0.9), []
    for x, y in datasets.synth.Friedman(seed=0).take(600):
        interval = model.predict_one(x, with_interval=True)
        inside.append(interval.lower <= y <= interval.upper)
        model.learn_one(x, y)
    assert 0.85 < np.mean(inside[100:]) < 0.99


def test_delayed_labels(make):
    model, errors = make(), []
    for step, (x, y) in enumerate(POLLS):
        if step >= 3:
            model.learn_one(*POLLS[step - 3])
        errors.append(abs(model.predict_one(x) - y))
    assert mae(make(), delay=3) == pytest.approx(np.mean(errors))


def test_scikit_learn_cross_validates_a_regressor(make):
    X, y = make_friedman1(300, random_state=0)
    assert cross_val_score(compat.convert_river_to_sklearn(make()), X, y, cv=2).min() > 0.6


def test_scikit_learn_cross_validates_the_classifier():
    wrapped = compat.convert_river_to_sklearn(sk.KernelClassifier())
    assert cross_val_score(wrapped, *load_iris(return_X_y=True), cv=3).mean() > 0.9


@pytest.mark.parametrize("kind", [sk.NadarayaWatson, sk.GaussianProcess, sk.KernelClassifier])
def test_times_and_weights_pass_through_a_pipeline(kind):
    rows, metric = (PHISHING, metrics.Accuracy()) if kind is sk.KernelClassifier else (POLLS, metrics.MAE())
    direct, weightless, piped = kind(span=50), kind(span=50), compose.Discard("nothing") | kind(span=50)
    for step, (x, y) in enumerate(rows):
        direct.learn_one(x, y, w=1 + step % 3, t=step)
        weightless.learn_one(x, y, t=step)
    timed = [(x, y, {"w": 1 + step % 3, "t": step}) for step, (x, y) in enumerate(rows)]
    evaluate.progressive_val_score(timed, piped, metric)
    assert piped[-1].tuned == direct.tuned != weightless.tuned
