"""Forecasts of an evenly spaced series."""

import math
from typing import Any

import numpy as np
from river.time_series.base import Forecaster

from streamkern.models.durations import whole
from streamkern.models.features import as_floats
from streamkern.pipeline.sensors import SmoothingPiece, blank_smoother
from streamkern.smoother.smoother import Smoother


class SmoothForecaster(SmoothingPiece, Forecaster):
    """Forecasts a series whose values are one unit of time apart, with a `Smoother`.

    Where the Smoother knows nothing, as over 1,000 steps past the data, the last known value is held. Before
    any data that is 0.0.

    Parameters
    ----------
    smoother
        A `Smoother` without a lag, whose settings are used. None is `Smoother()`, which follows level and
        trend. For seasons, give it a `GaussianProcess` with a `Periodic` kernel.

    Examples
    --------
    >>> model = SmoothForecaster()
    >>> model.learn_many([2.0 * step for step in range(100)])
    >>> [round(value) for value in model.forecast(3)]
    [200, 202, 204]
    """

    def __init__(self, smoother: Smoother | None = None) -> None:
        self.smoother = smoother
        self._smoother = blank_smoother(smoother)
        self._known = 0.0

    def learn_one(self, y: float | None, x: Any = None) -> None:
        """Take the next value; None or NaN if it is missing. `x` is ignored."""
        smooth = self._smoother.update(self._smoother.readings, y).smooth
        self._known = self._known if math.isnan(smooth) else smooth

    def learn_many(self, y: Any) -> None:
        """Take the values of an array or a series in order, exactly as `learn_one` would."""
        if (values := as_floats(y, "y")).ndim != 1:
            raise ValueError(f"y must have one dimension, not shape {values.shape}")
        smooth = self._smoother.update_many(self._smoother.readings + np.arange(values.size), values).smooth
        if len(known := smooth[~np.isnan(smooth)]):
            self._known = float(known[-1])

    def forecast(self, horizon: int, xs: Any = None) -> list[float]:
        """The next `horizon` values. `xs` is ignored."""
        values, known = [], self._known
        for step in range(whole(horizon, "horizon", 0, math.inf)):
            smooth = self._smoother.predict(self._smoother.readings + step).smooth
            values.append(known := known if math.isnan(smooth) else smooth)
        return values
