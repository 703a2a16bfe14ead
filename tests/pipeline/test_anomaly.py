import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import anomaly, compose, dummy, stats

import streamkern as sk

seeds = pytest.mark.parametrize("seed", range(3))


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


NORMAL = {
    "white noise": lambda rng, n: rng.normal(size=n),
    "a random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "many spikes": lambda rng, n: rng.normal(size=n) + rng.exponential(30, n) * (rng.random(n) < 0.03),
    "bursts": lambda rng, n: rng.lognormal(0, 2, n) * (rng.random(n) < 0.2),
    "rare counts": lambda rng, n: rng.poisson(0.05, n),
    "a setpoint": lambda rng, n: rng.integers(0, 100, n // 20).repeat(20),
    "a counter": lambda rng, n: rng.exponential(size=n).cumsum(),
    "a duty cycle": lambda rng, n: rng.normal(0, 0.01, n) + 2000 * (np.arange(n) % 100 < 3),
}


@seeds
@pytest.mark.parametrize("kind", NORMAL)
def test_few_normal_readings_score_high(kind, seed):
    values = NORMAL[kind](np.random.default_rng(seed), 4000)
    assert (scores(sk.SmoothAnomalyDetector(), values) > 0.999).mean() < 0.01


@seeds
def test_nor_do_rows_of_many_sensors(seed):
    detector, found = sk.SmoothAnomalyDetector(), []
    for row in np.random.default_rng(seed).standard_t(3, (1500, 20)).tolist():
        found.append(detector.score_one(x := dict(enumerate(row))))
        detector.learn_one(x)
    assert np.mean(np.array(found) > 0.999) < 0.01


@seeds
def test_a_lasting_shift_stays_high_for_a_while_and_then_is_normal(seed):
    values = np.random.default_rng(seed).normal(size=5000) + 10 * (np.arange(5000) >= 1000)
    found = scores(sk.SmoothAnomalyDetector(), values)
    assert found[1000] > 0.999 and found[1000:1200].min() > 0.99
    assert np.median(found[4000:]) < 0.7


@seeds
@pytest.mark.parametrize("length", [1, 5, 20])
def test_a_gross_fault_does_not_deafen_it(length, seed):
    values = np.random.default_rng(seed).normal(20, 1, 2100)
    values[500 : 500 + length], values[1500], values[2000:] = -9999, 35, values[2000:] + 5
    found = scores(sk.SmoothAnomalyDetector(), values)
    assert min(found[500], found[1500]) > 0.999 and found[2050] > 0.99


@seeds
def test_extreme_readings_give_scores_from_0_to_1(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([0, 1, -1e100, 1e100, 1e-300, np.nan, np.inf], 60).repeat(rng.integers(1, 30, 60))
    found = scores(sk.SmoothAnomalyDetector(), values * rng.choice([1, 0.99], len(values)))
    assert ((found >= 0) & (found <= 1)).all()


HOURS = np.arange(1100)
DAY = 5 * np.sin(HOURS * np.pi / 12)
FAULTS = {
    "spike": lambda noise: DAY + noise + 8 * (HOURS == 1040),
    "shift": lambda noise: noise + 2 * (HOURS >= 1000),
    "noise": lambda noise: DAY + noise * np.where(HOURS >= 1000, 6, 1),
    "stuck": lambda noise: (DAY + noise)[np.minimum(HOURS, 1000)],
    "cycle": lambda noise: noise + np.where(HOURS >= 1020, -DAY, DAY),
}


@seeds
@pytest.mark.parametrize("cause", FAULTS)
def test_it_says_which_feature_it_was_and_why(cause, seed):
    noises, detector = (
        np.random.default_rng(seed).normal(0, 0.5, (3, 1100)),
        sk.SmoothAnomalyDetector(time="at"),
    )
    columns = {"a": noises[0], "faulty": FAULTS[cause](noises[1]), "b": DAY + noises[2]}
    *history, x = (
        pd.DataFrame(columns).assign(at=np.datetime64("2027-01-04T00") + HOURS)[:1041].to_dict("records")
    )
    detector.learn_many(pd.DataFrame(history))
    first, *others = detector.explain_one(x)
    assert (first.feature, first.cause, len(others)) == ("faulty", cause, 2)
    assert first.score > detector.score_one(x) > 0.99


def test_scoring_changes_nothing():
    detector = sk.SmoothAnomalyDetector()
    scores(detector, signal(100))
    before = pickle.dumps(detector)
    detector.score_one({"v": 9.0, "new": 1.0}), detector.explain_one({"v": 9.0, "new": 1.0})
    assert pickle.dumps(detector) == before


@pytest.mark.parametrize(("unit", "zero"), [(1e-60, 0.0), (1e60, 0.0), (1.0, 1e6)])
def test_units_do_not_matter(unit, zero):
    plain, other = (scores(sk.SmoothAnomalyDetector(), one) for one in (signal(), zero + unit * signal()))
    assert np.abs(plain - other)[200:].mean() < 0.03


def test_a_quantile_filter_flags_a_step_and_later_lets_the_new_level_by():
    values = signal(2500)
    values[1000:] += 3
    detector = anomaly.QuantileFilter(sk.SmoothAnomalyDetector(), 0.99, protect_anomaly_detector=False)
    flagged = np.array([detector.classify(score) for score in scores(detector, values)])
    assert flagged[1000]
    assert flagged[1500:].mean() < 0.03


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
