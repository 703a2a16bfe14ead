import math

import numpy as np
import pytest
from river import anomaly, compose, dummy, stats

import streamkern as sk


def signal(size=1500):
    return np.sin(np.arange(size) / 60) + np.random.default_rng(0).normal(0, 0.05, size)


def scores(detector, values):
    found = []
    for value in values:
        found.append(detector.score_one({"v": value}))
        detector.learn_one({"v": value})
    return np.array(found)


@pytest.mark.parametrize("model", [None, sk.NadarayaWatson(degree=1), sk.GaussianProcess(window=64)], ids=str)
def test_spikes_score_highest(model):
    values, spikes = signal(), [300, 700, 1100]
    values[spikes] += 0.6, -1.0, 5.0
    found = scores(sk.SmoothAnomalyDetector(smoother=sk.Smoother(model)), values)
    assert (50 + np.argsort(found[50:])[-3:]).tolist() == spikes
    assert found.min() >= 0 and found.max() < 1


def test_scores_are_the_documented_function_of_the_distance():
    detector = sk.SmoothAnomalyDetector()
    scores(detector, np.random.default_rng(0).normal(10, 2, 3000))
    tails = [1 - detector.score_one({"v": 10 + 2 * z}) for z in (1, 2.8, -4.6, 8.6)]
    assert tails == pytest.approx([0.37, 0.05, 0.01, 0.001], rel=0.3)


def test_a_quantile_filter_flags_a_step_and_then_lets_the_new_level_by():
    values = signal()
    values[1000:] += 3
    detector = anomaly.QuantileFilter(sk.SmoothAnomalyDetector(), 0.99, protect_anomaly_detector=False)
    flagged = np.array([detector.classify(score) for score in scores(detector, values)])
    assert flagged[1000]
    assert flagged[1010:].mean() < 0.03


def test_a_filter_keeps_spikes_from_the_model_behind_it():
    values = signal()
    values[100::100] = 1e6
    guard = anomaly.ThresholdFilter(sk.SmoothAnomalyDetector(), 0.999, protect_anomaly_detector=False)
    model = compose.Pipeline(guard, dummy.StatisticRegressor(stats.Max()))
    for value in values:
        model.learn_one({"v": value}, value)
    assert 1 < model.predict_one({}) < 2


def test_nothing_known_or_nothing_new_scores_0():
    detector = sk.SmoothAnomalyDetector()
    assert not scores(detector, [0.1] * 50 + [None, math.nan, 0.1]).any()
    assert detector.score_one({"new": 1e9}) == detector.score_one({}) == 0.0
    assert detector.score_one({"v": 5.0}) > 0.999


def test_an_angle_that_wraps_is_no_surprise():
    detector = sk.SmoothAnomalyDetector(smoother=sk.Smoother(wrap=360))
    assert scores(detector, np.random.default_rng(0).normal(0, 3, 300) % 360)[50:].max() < 0.995


def test_each_sensor_has_its_own_normal():
    detector = sk.SmoothAnomalyDetector(time="t", by="site")
    for t, value in enumerate(signal(200)):
        detector.learn_one({"t": t, "site": "low", "v": value})
        detector.learn_one({"t": t, "site": "high", "v": value + 100})
    low, high = (detector.score_one({"t": 200, "site": site, "v": value}) for site in ("low", "high"))
    assert low < 0.99 < high
