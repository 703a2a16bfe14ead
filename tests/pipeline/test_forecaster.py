import pickle
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from river import datasets, evaluate, metrics, time_series

import streamkern as sk
from streamkern.kernels import RBF, Periodic


def test_forecasts_are_the_smoother_s_predictions():
    values = [*np.random.default_rng(0).normal(np.arange(100) / 10, 0.3).tolist(), None]
    model, smoother = sk.SmoothForecaster(period=None), sk.Smoother()
    for step, value in enumerate(values):
        model.learn_one(value)
        smoother.update(step, value)
    assert model.forecast(5) == [smoother.predict(step).smooth for step in range(101, 106)]


def test_a_forecast_is_always_a_number():
    model = sk.SmoothForecaster()
    assert model.forecast(2) == [0.0, 0.0]
    model.learn_many([7.0] * 20)
    assert model.forecast(3000) == [7.0] * 3000
    model.learn_many([None] * 2000)
    assert model.forecast(1) == [7.0]
    with pytest.raises(ValueError, match="horizon"):
        model.forecast(-1)


@pytest.mark.filterwarnings("ignore:`time_series.evaluate` is deprecated")
def test_time_series_evaluate_finds_a_trend():
    series = [({}, y) for y in np.random.default_rng(0).normal(np.arange(300), 1.0).tolist()]
    errors = time_series.evaluate(series, sk.SmoothForecaster(), metrics.MAE(), horizon=5).get()
    assert len(errors) == 5
    assert max(errors) < 1.6  # holding the last value would give 5


def test_seasons_by_a_periodic_kernel_or_by_itself():
    seasonal = sk.Smoother(sk.GaussianProcess(RBF() + RBF() * Periodic(12)), robust=False)
    plain, periodic, told, found = (
        evaluate.evaluate(datasets.AirlinePassengers(), model, metrics.MAE(), horizon=6).get()[-1]
        for model in (
            sk.SmoothForecaster(period=None),
            sk.SmoothForecaster(seasonal),
            sk.SmoothForecaster(period=12),
            sk.SmoothForecaster(),
        )
    )
    assert max(periodic, told, found) < 0.7 * plain


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("period", [4, 7, 24, 37, 96])
def test_it_finds_its_period(rng, period):
    steps, shape = np.arange(31 * period), rng.normal(size=period).cumsum()
    truth = (shape / shape.std())[steps % period] + 0.1 * steps / period
    model = sk.SmoothForecaster()
    model.learn_many(truth[:-period] + rng.normal(0, 0.2, 30 * period))
    assert model.periods[0] == period
    assert np.abs(model.forecast(period) - truth[-period:]).mean() < 0.3


def test_rush_hours_are_forecast_within_the_range(rng):
    hours = np.arange(3212)
    rushes = np.exp(-((hours % 24 - 8) ** 2) / 2) + np.exp(-((hours % 24 - 17) ** 2) / 4)
    rentals, model = rng.poisson(3 + rushes * hours / 6), sk.SmoothForecaster()
    for end in range(3180, 3212):
        model.learn_many(rentals[0 if end == 3180 else end : end + 1])
        assert 0 <= min(model.forecast(24)) < max(model.forecast(24)) < 1.1 * rentals.max()


def test_intervals_hold_what_follows(rng):
    values = (
        5 * np.sin(np.arange(3000) * np.pi / 6) + rng.normal(0, 0.3, 3000).cumsum() + rng.normal(size=3000)
    )
    model, within = sk.SmoothForecaster(), []
    for start in range(0, 2980, 10):
        model.learn_many(values[start : start + 10])
        ahead = model.forecast_dist(10)
        assert [one.mu for one in ahead] == pytest.approx(model.forecast(10))
        within += [
            abs(y - one.mu) < 1.96 * one.sigma for y, one in zip(values[start + 10 :], ahead, strict=False)
        ]
    assert 0.9 < np.mean(within[200:]) < 0.99


def shop(rng, days):
    rows = [
        {"price": price, "weather": weather, "when": datetime(2027, 1, 1), "junk": junk}
        for price, weather, junk in zip(
            rng.normal(10, 2, days),
            rng.choice(["sun", "rain"], days).tolist(),
            rng.normal(size=days),
            strict=True,
        )
    ]
    effects = np.array([-4 * x["price"] + 15 * (x["weather"] == "sun") for x in rows])
    return rows, 100 + 10 * (np.arange(days) % 7 > 4) + effects + rng.normal(size=days)


def test_it_uses_x_and_xs(rng):
    (rows, sales), model = shop(rng, 414), sk.SmoothForecaster()
    for x, y in zip(rows[:400], sales, strict=False):
        model.learn_one(y, x)
    assert np.abs(model.forecast(14, rows[400:]) - sales[400:]).mean() < 2
    assert np.mean(model.forecast(14)) == pytest.approx(sales.mean(), abs=7)
    assert model.forecast_dist(14)[0].sigma > 3 * model.forecast_dist(14, rows[400:])[0].sigma
    with pytest.raises(ValueError, match="xs must have a row for each of the 3 steps"):
        model.forecast(3, rows[:2])


def test_singly_in_a_frame_and_across_a_pickle(rng):
    (rows, sales), single, batch = shop(rng, 307), sk.SmoothForecaster(), sk.SmoothForecaster()
    sales[::13] = np.nan
    for day in range(300):
        single = pickle.loads(pickle.dumps(single)) if day % 50 == 0 else single
        single.learn_one(sales[day], rows[day])
    batch.learn_many(sales[:300], pd.DataFrame(rows[:300]))
    assert single.forecast(7, rows[300:]) == batch.forecast(7, rows[300:])
