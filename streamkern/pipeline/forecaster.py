"""Forecasts of an evenly spaced series."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from river.time_series.base import Forecaster

from streamkern.declarations.checks import whole
from streamkern.models.features import as_floats
from streamkern.models.pickling import Learnt
from streamkern.pipeline.piece import SmoothingPiece, blank_smoother
from streamkern.smoother.smoother import Smoother
from streamkern.stored.migration import Part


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

    __slots__ = ("_known", "_now", "_smoother")

    def __init__(self, smoother: Smoother | None = None) -> None:
        self.smoother = smoother
        self._start()

    def _start(self) -> None:
        super()._start()
        self._smoother, self._known = blank_smoother(self.smoother), 0.0
        self._now = 0.0  # the time of the next value

    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        return {"known": self._known}, {"smoother": self._smoother.to_bytes()}

    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None:
        self._smoother, self._known = Smoother.from_bytes(parts["smoother"]), learnt["known"]
        self._now = float(self._smoother.readings)

    def learn_one(self, y: float | None, x: Any = None) -> None:
        """Take the next value; None or NaN if it is missing. `x` is ignored."""
        try:
            self._lock.acquire()
            smooth = self._smoother.update(self._now, y).smooth
            self._now += 1.0
            if smooth == smooth:
                self._known = smooth
        finally:
            self._lock.release()

    def learn_many(self, y: Any) -> None:
        """Take the values of an array or a series in order, exactly as `learn_one` would."""
        if (values := as_floats(y, "y")).ndim != 1:
            raise ValueError(f"y must have one dimension, not shape {values.shape}")
        with self._lock:
            smooth = self._smoother.update_many(self._now + np.arange(values.size), values).smooth
            self._now += values.size
            if len(known := smooth[~np.isnan(smooth)]):
                self._known = float(known[-1])

    def forecast(self, horizon: int, xs: Any = None) -> list[float]:
        """The next `horizon` values. `xs` is ignored."""
        with self._lock:
            values, known, first = [], self._known, self._now
            for step in range(whole(horizon, "horizon", 0, math.inf)):
                smooth = self._smoother.predict(first + step).smooth
                values.append(known := known if math.isnan(smooth) else smooth)
            return values
