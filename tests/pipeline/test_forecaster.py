import numpy as np
import pytest
from river import datasets, evaluate, metrics, time_series

import streamkern as sk
from streamkern.kernels import RBF, Periodic


def test_forecasts_are_the_smoother_s_predictions():
    values = [*np.random.default_rng(0).normal(np.arange(100) / 10, 0.3).tolist(), None]
    model, smoother = sk.SmoothForecaster(), sk.Smoother()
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


def test_a_periodic_kernel_forecasts_seasons():
    seasonal = sk.Smoother(sk.GaussianProcess(RBF() + RBF() * Periodic(12)), robust=False)
    plain, periodic = (
        evaluate.evaluate(datasets.AirlinePassengers(), model, metrics.MAE(), horizon=6).get()[-1]
        for model in (sk.SmoothForecaster(), sk.SmoothForecaster(seasonal))
    )
    assert periodic < 0.7 * plain
