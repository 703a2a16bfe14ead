"""Rows as they come: with text, times, misspelt names and wild targets."""

import pickle
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference

import streamkern as sk
from streamkern.kernels import RBF, Matern, Periodic

pytestmark = pytest.mark.filterwarnings("ignore:the batch has")
both = pytest.mark.parametrize("kind", [sk.NadarayaWatson, sk.GaussianProcess])
seeds = pytest.mark.parametrize("seed", range(3))
GRID = np.linspace(0.05, 0.95, 50)


def shop(seed, rows=500):
    """Sales by the hour of the day, the weekend and the weather."""
    rng = np.random.default_rng(seed)
    at = pd.Timestamp("2027-03-01") + pd.to_timedelta(rng.integers(0, 24 * 56, rows), "h")
    sky = rng.choice(["sun", "rain", "snow"], rows)
    truth = (
        np.cos(at.hour / 24 * 2 * np.pi) + 2 * (at.day_of_week >= 5) + 1.5 * (sky == "sun") - (sky == "snow")
    )
    return pd.DataFrame({"at": at, "sky": sky}), np.array(truth), rng.normal(0, 0.1, rows)


@both
@seeds
def test_text_and_times_are_used(kind, seed):
    (X, truth, noise), model = shop(seed), kind()
    model.learn_many(X[:400], (truth + noise)[:400])
    assert np.abs(model.predict_many(X[400:]) - truth[400:]).mean() < 0.2  # without any one part, over 0.5


@both
def test_a_time_gives_a_trend(kind):
    model, start = kind(), datetime(2027, 1, 1)
    for step in range(200):
        model.learn_one(start + timedelta(hours=5 * step), step / 10)
    assert model.predict_one(start + timedelta(hours=502)) == pytest.approx(10, abs=0.3)


def test_the_hour_is_the_wall_clocks():
    model, zone = sk.NadarayaWatson({"at": 1.0, ("at", "@", "trend"): 1e12}), ZoneInfo("Europe/Paris")
    hours = pd.date_range("2027-01-04", periods=168, freq="h", tz=zone)
    model.bandwidth = model.bandwidth | {"at": 0.01}
    model.learn_many(pd.DataFrame({"at": hours}), hours.hour)
    assert model.predict_one({"at": datetime(2027, 7, 5, 9, tzinfo=zone)}) == pytest.approx(9)


@both
@pytest.mark.parametrize(
    "form",
    [lambda X: X, lambda X: X.astype({"sky": "category"}), pl.from_pandas, pa.table, pd.DataFrame.to_numpy],
)
def test_a_batch_with_text_teaches_as_its_rows_do(kind, form):
    X, y, _ = shop(0, 150)
    X.loc[::10, "sky"] = [f"rare {number % 4}" for number in range(15)]  # these leave the window, and return
    X.loc[7, "sky"], X.loc[9, "at"] = None, pd.NaT
    rows = X.to_numpy().tolist() if form is pd.DataFrame.to_numpy else X.to_dict("records")
    singly, batched = kind(window=20), kind(window=20)
    for x, target in zip(rows, y, strict=True):
        singly.learn_one(x, target)
    batched.learn_many(form(X[:60]), y[:60])
    batched = pickle.loads(pickle.dumps(batched))
    batched.learn_many(form(X[60:]), y[60:])
    assert [singly.predict_one(x) for x in rows] == np.array(batched.predict_many(form(X))).tolist()


def test_text_equals_its_indicators():
    text, coded = sk.NadarayaWatson(0.8), sk.NadarayaWatson(0.8)
    for number, word in enumerate("abcabbca"):
        text.learn_one({"word": word}, number)
        coded.learn_one([word == one for one in "abc"], number)
    for word in "a", "c", "unheard of", None:
        assert text.predict_one({"word": word}) == pytest.approx(
            coded.predict_one([word == c for c in "abc"])
        )
    assert list(text.features) == ["word"]


def test_the_classifier_takes_text_too():
    (X, truth, _), model = shop(0), sk.KernelClassifier()
    model.learn_many(X[:400], truth[:400] > 1)
    assert np.mean(model.predict_many(X[400:]) == (truth[400:] > 1)) > 0.85


def test_text_that_is_no_category_is_pointed_out():
    with pytest.warns(UserWarning, match="'temp' has numbers as text"):
        sk.NadarayaWatson().learn_one({"temp": "21.5"}, 1.0)
    with pytest.warns(UserWarning, match="'at' has times as text"):
        sk.NadarayaWatson().learn_one({"at": "2027-01-02 10:00"}, 1.0)
    with pytest.raises(ValueError, match="'id' has over 2,000 different texts"):
        sk.NadarayaWatson().learn_many(pd.DataFrame({"id": [f"n{k}" for k in range(2100)]}), np.zeros(2100))


@pytest.mark.parametrize(
    "kind", [sk.NadarayaWatson, sk.GaussianProcess, sk.KernelClassifier, sk.BlendedRegressor]
)
def test_a_query_with_no_known_feature_is_not_answered_in_silence(kind):
    model = kind()
    model.learn_many(pd.DataFrame({"Temp": [1.0, 2.0, 3.0]}), [0, 1, 1])
    with pytest.raises(ValueError, match=r"none of the features .*Temp"):
        model.predict_many(pd.DataFrame({"temp": [1.0]}))
    with pytest.warns(UserWarning, match=r"none of the features .*Temp"):
        model.predict_one({"temp": 1.0})


@pytest.mark.parametrize("offset", [1.63, 1.73, -1.735])
def test_no_value_of_a_feature_is_special(offset):
    u, model = np.random.default_rng(0).uniform(size=300), sk.GaussianProcess()
    model.learn_many(offset + 0.01 * u, np.sin(3 * u))
    assert model.predict_many(offset + 0.01 * GRID) == pytest.approx(np.sin(3 * GRID), abs=0.02)


def wave(seed, rows=250):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=rows)
    return x, 1 + np.sin(5 * x) + rng.normal(0, 0.05, rows)


@seeds
@pytest.mark.parametrize("rows", [[0], [3], [20], [40], [249], [100, 101], [60, 110, 150, 220]], ids=str)
@pytest.mark.parametrize("size", [-40.0, 1e6, 1e90])
def test_a_wild_target_hardly_moves_the_process_which_still_equals_a_batch(seed, rows, size):
    (x, y), model = wave(seed), sk.GaussianProcess()
    y[rows] = size
    model.learn_many(x, y)
    found, stds = model.predict_many(GRID, return_std=True)
    assert found == pytest.approx(1 + np.sin(5 * GRID), abs=0.06)
    tuned = model.tuned
    assert tuned["noise"] < 0.01
    assert np.flatnonzero(model.noises > 2 * tuned["noise"]).tolist() == rows
    w = tuned["noise"] / model.noises
    means, variances, _ = reference.gaussian_process("matern 1.5", x[:, None], y, w, GRID[:, None], **tuned)
    assert tuned["mean"] == pytest.approx(np.average(y, weights=w), abs=1e-12)
    assert np.r_[found, stds**2] == pytest.approx(np.r_[means, variances], abs=1e-8)


def test_doubts_survive_a_pickle_and_end_when_the_noise_is_given():
    (x, y), model = wave(0), sk.GaussianProcess()
    y[100] = 1e6
    model.learn_many(x, y)
    model = pickle.loads(pickle.dumps(model))
    model.mutate({"window": 200})
    model.tune()
    assert model.predict_many(GRID) == pytest.approx(1 + np.sin(5 * GRID), abs=0.06)
    model.noise = 0.5
    assert model.noises.tolist() == [0.5] * 200


@seeds
def test_a_jump_is_believed_at_its_third_point(seed):
    model, y = (
        sk.GaussianProcess(),
        np.random.default_rng(seed).normal(0, 0.1, 260) + 50 * (np.arange(260) >= 200),
    )
    model.learn_many(np.arange(203), y[:203])
    assert np.ptp(model.noises) == 0
    model.learn_many(np.arange(203, 260), y[203:])
    assert model.predict_one(260) == pytest.approx(50, abs=2)


@seeds
def test_a_rare_case_with_a_large_effect_is_learnt(seed):
    (x, y), model = wave(seed, 400), sk.GaussianProcess()
    holiday = np.arange(400) % 40 == 39
    model.learn_many(np.c_[x, holiday], y + 30 * holiday)
    assert model.predict_one([0.3, 1]) == pytest.approx(32, abs=2)


@seeds
def test_streaming_finds_the_cycle_that_tune_does(seed):
    """The first cycle, before anything repeats, draws the periodic part into following short wiggles."""
    rng, x = np.random.default_rng(seed), np.arange(440.0)
    day = np.exp(2 * np.sin(x * (2 * np.pi / 12))) * np.resize(np.repeat(rng.uniform(1, 2, 6), 12), len(x))
    y, model = (
        day + np.sin(x / 40) + rng.normal(0, 0.05, len(x)),
        sk.GaussianProcess(RBF() + RBF() * Periodic(72)),
    )
    model.learn_many(x[:420], y[:420])
    assert np.abs(model.predict_many(x[420:]) - y[420:]).mean() < 0.3  # 2 or more without the cycle


@both
@pytest.mark.parametrize("seed", [23, 35, 36])
def test_streaming_finds_fast_wiggles_along_one_feature_of_three(kind, seed):
    rng, model = np.random.default_rng(seed), kind(window=400)
    X = rng.uniform(size=(700, 3))
    y = np.sin(33 * X[:, 0]) + 2 * X[:, 2]
    model.learn_many(X[:400], y[:400] + rng.normal(0, 0.2, 400))
    assert np.abs(model.predict_many(X[400:]) - y[400:]).mean() < 0.25  # 0.6 if they pass for noise


@seeds
def test_a_batch_whose_noise_swells_and_fades_leaves_the_tuned_noise(seed):
    x, model = np.linspace(0, 60, 150), sk.GaussianProcess()
    spread = 1 + 30 * np.exp(-(((x - 28) / 10) ** 2))
    model.learn_many(x, -100 * np.exp(-(((x - 20) / 4) ** 2)) + np.random.default_rng(seed).normal(0, spread))
    streamed = model.tuned["noise"]
    model.tune()
    assert streamed == pytest.approx(model.tuned["noise"], rel=0.25)


def test_the_default_kernel_is_matern_but_in_a_smoother():
    x, y = wave(0, 60)
    default, named = sk.GaussianProcess(), sk.GaussianProcess(Matern())
    default.learn_many(x, y), named.learn_many(x, y)
    assert default.predict_one(0.5) == named.predict_one(0.5)
    one, other = (sk.smooth(range(60), y, sk.GaussianProcess(kernel)) for kernel in (None, RBF()))
    assert one.smooth.tolist() == other.smooth.tolist()
    assert sk.Smoother(sk.GaussianProcess()).model.kernel == RBF()
