import math
import pickle
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from river import base, compose, evaluate, metrics, preprocessing

import streamkern as sk

VALUES = (np.sin(np.arange(300) / 20) + np.random.default_rng(0).normal(0, 0.1, 300)).tolist()
VALUES[150] = 40.0


class Recorder(base.Regressor):
    def __init__(self):
        self.predicted, self.learnt = [], []

    def predict_one(self, x):
        self.predicted.append(x)
        return 0.0

    def learn_one(self, x, y):
        self.learnt.append(x)


def outputs(rows, name="v"):
    return [tuple(row[f"{name}_{ending}"] for ending in ("smooth", "std", "slope")) for row in rows]


def alone(times, values, smoother=None):
    smoother = smoother or sk.Smoother()
    return [tuple(smoother.update(*reading)[2:5]) for reading in zip(times, values, strict=True)]


def through(step, rows, **options):
    evaluate.progressive_val_score(
        [(x, 0.0) for x in rows], step | (last := Recorder()), metrics.MAE(), **options
    )
    return last


@pytest.mark.parametrize(
    "wrap",
    [
        lambda step: step,
        lambda step: step + compose.Select("site"),
        lambda step: step * "site",
        lambda step: (compose.Select("v") | step) + compose.Select("site"),
    ],
    ids=["bare", "union", "grouper", "nested"],
)
def test_each_reading_is_seen_exactly_once(wrap):
    last = through(wrap(sk.SmoothFeatures()), [{"v": v, "site": "a"} for v in VALUES])
    assert outputs(last.predicted) == outputs(last.learnt) == alone(range(300), VALUES)


def test_once_too_when_learning_during_predict():
    with compose.learn_during_predict():
        last = through(sk.SmoothFeatures(), [{"v": v} for v in VALUES])
    assert outputs(last.predicted) == alone(range(300), VALUES)


@pytest.mark.parametrize("model", [sk.NadarayaWatson(window=40), sk.GaussianProcess(window=40)], ids=str)
def test_a_windowed_smoother_tunes_as_it_would_alone(model):
    last = through(sk.SmoothFeatures(smoother=sk.Smoother(model)), [{"v": v} for v in VALUES])
    assert outputs(last.predicted) == alone(range(300), VALUES, sk.Smoother(model))


def test_delayed_labels_never_show_it_the_future():
    last = through(sk.SmoothFeatures(time="t"), [{"t": t, "v": v} for t, v in enumerate(VALUES)], delay=5)
    for now in 50, 151, 299:
        known = [*range(now - 4), now]
        assert outputs(last.predicted)[now] == alone(known, [VALUES[t] for t in known])[-1]


@pytest.mark.parametrize("by", ["site", ["site", "unit"]])
def test_sensors_are_kept_apart_on_their_own_times(by):
    times = [datetime(2026, 1, 1) + timedelta(seconds=step**1.2) for step in range(300)]
    rows = [{"at": at, "site": i % 3, "unit": "m", "v": VALUES[i]} for i, at in enumerate(times)]
    found = through(sk.SmoothFeatures(time="at", by=by), rows).predicted
    assert set(found[0]) == {*rows[0], "v_smooth", "v_std", "v_slope"}
    for site in range(3):
        assert outputs(found[site::3]) == alone(times[site::3], VALUES[site::3])


def test_only_numbers_are_smoothed_by_default():
    x = {"int": 1, "numpy": np.float32(2), "flag": True, "text": "3", "nothing": None}
    added = set(sk.SmoothFeatures().transform_one(x)) - set(x)
    assert {name.split("_")[0] for name in added} == {"int", "numpy"}


@pytest.mark.parametrize("gap", [{}, {"v": None}, {"v": math.nan}, {"v": math.inf}])
def test_a_missing_reading_is_bridged_and_nothing_but_finite_numbers_come_out(gap):
    step = sk.SmoothFeatures("v")
    assert step.transform_one(gap | {"other": math.nan}) == {}
    found = through(step, [{"v": v} for v in VALUES[:50]] + [gap] * 3).predicted
    assert outputs(found) == alone(range(53), VALUES[:50] + [None] * 3)
    assert "v" not in found[-1]


def test_transforming_changes_nothing():
    step = sk.SmoothFeatures(by="site")
    for v in VALUES[:50]:
        step.learn_one({"site": 0, "v": v})
    before = pickle.dumps(step)
    for site in range(3):
        step.transform_one({"site": site, "v": 1e3})
    assert pickle.dumps(step) == before


def test_the_longest_silent_stream_makes_way():
    step = sk.SmoothFeatures(by="site", max_streams=3)
    with pytest.warns(UserWarning, match="max_streams=3") as warned:
        for site in range(50):
            step.learn_one({"site": "busy", "v": 5.0})
            step.learn_one({"site": site, "v": 5.0})
    assert len(warned) == 1
    known = [
        site for site in ["busy", *range(50)] if "v_smooth" in step.transform_one({"site": site, "v": None})
    ]
    assert known == ["busy", 48, 49]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"a": 1.0, "b": 1.0}, "lacks 't'"),
        ({"t": 1, "a": 1.0, "b": "high"}, "feature 'b'"),
        ({"t": datetime(2026, 1, 1), "a": 1.0, "b": 1.0}, "mixes clocks"),
        ({"t": None, "a": 1.0, "b": 1.0}, "a time must be"),
    ],
)
def test_a_bad_row_changes_no_stream(row, message):
    step = sk.SmoothFeatures(["a", "b"], time="t")
    step.learn_one({"t": 0, "a": 1.0, "b": 1.0})
    before = pickle.dumps(step)
    with pytest.raises((TypeError, ValueError), match=message):
        step.learn_one(row)
    assert pickle.dumps(step) == before


@pytest.mark.parametrize("piece", [sk.SmoothFeatures, sk.SmoothAnomalyDetector, sk.SmoothForecaster])
def test_a_lag_or_a_bare_model_is_refused(piece):
    with pytest.raises(ValueError, match="lag must be 0"):
        piece(smoother=sk.Smoother(lag=2))
    with pytest.raises(TypeError, match="must be a Smoother"):
        piece(smoother=sk.Adaptive())


@pytest.mark.parametrize("settings", [{"on": []}, {"on": "t", "time": "t"}, {"max_streams": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"empty|also the time|max_streams"):
        sk.SmoothFeatures(**settings)


@pytest.mark.parametrize("on", [None, "v"])
@pytest.mark.parametrize("gap", [None, pd.NA, np.float32("nan")], ids=repr)
def test_a_first_reading_that_is_missing_does_not_reach_a_scaler(on, gap):
    rows = [{"v": gap}, {"v": 1.0}, {"v": 3.0}]
    assert through(sk.SmoothFeatures(on), rows).learnt[0] == {}
    assert through(sk.SmoothFeatures(on) | preprocessing.StandardScaler(), rows).learnt[2]["v"] == 1.0


def test_a_single_precision_nan_counts_as_any_other():
    step = sk.SmoothFeatures("v", by="site")
    assert step.transform_one({"site": 0, "other": np.float32("nan")}) == {"site": 0}
    found = through(step, [{"site": np.float32("nan"), "v": v} for v in VALUES[:20]]).predicted
    assert outputs(found) == alone(range(20), VALUES[:20])


def test_a_decimal_is_a_reading_and_a_duration_is_not():
    rows = [{"v": Decimal(v), "wait": np.timedelta64(3, "s")} for v in VALUES[:20]]
    found = through(sk.SmoothFeatures(), rows).predicted
    assert outputs(found) == alone(range(20), VALUES[:20])
    assert "wait_smooth" not in found[-1]


@pytest.mark.parametrize("on", [pd.Index(["v", "u"]), np.array(["v", "u"]), {"v": 0, "u": 0}.keys()])
def test_names_may_come_in_any_collection(on):
    found = through(
        sk.SmoothFeatures(on).clone(), [{"v": v, "u": v, "other": v} for v in VALUES[:20]]
    ).predicted
    assert outputs(found) == outputs(found, "u") == alone(range(20), VALUES[:20])
    assert "other_smooth" not in found[-1]


def test_time_is_one_key():
    with pytest.raises(TypeError, match="time must be one key"):
        sk.SmoothFeatures(time=["day", "hour"])
