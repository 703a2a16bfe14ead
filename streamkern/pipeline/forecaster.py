"""Forecasts of an evenly spaced series."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from river import proba
from river.time_series.base import Forecaster

from streamkern.core.structs import Floats
from streamkern.declarations.checks import whole
from streamkern.declarations.settings import check_periods
from streamkern.models.adaptive import Adaptive
from streamkern.models.estimator import gaussian
from streamkern.models.exogenous import Effect, Inputs, as_inputs
from streamkern.models.features import as_float, as_floats, as_frame
from streamkern.models.model import SLICE_MICROSECONDS, undone_on_error
from streamkern.models.periods import FEWEST_VALUES, find_periods
from streamkern.models.pickling import Learnt
from streamkern.pipeline.piece import Row, SmoothingPiece, blank_smoother
from streamkern.smoother.smoother import Smoother
from streamkern.stored.migration import Part

_HISTORY = 8192  # values: four weeks, if they are five minutes apart
_LONGEST_WAIT = 2048  # values between two reviews; until then, it is a quarter of those so far
_GUESS = 24.0, 168.0  # unused unless they predict, and they bring the pull towards the mean with them
_NO_INPUTS: Inputs = {}


class SmoothForecaster(SmoothingPiece, Forecaster):
    """Forecasts a series whose values are one step apart: its level, trend and cycles, and the effect of `x`.

    Now and then it reviews its last 8,192 values for periods and for the effect of `x`, and learns them
    again if either has changed. Beyond the series' own length, the last forecast is held. Before any data
    that is 0.0.

    Parameters
    ----------
    smoother
        A `Smoother` without a lag, whose settings are used. None is `Smoother()`.
    period
        The length of a cycle in steps, up to three of them, or None for no cycle. "auto" finds them, unless
        the smoother has its own periods or another model than `Adaptive`.

    Examples
    --------
    >>> model = SmoothForecaster()
    >>> model.learn_many([10.0, 12.0, 15.0, 12.0, 11.0, 4.0, 3.0] * 20)
    >>> model.periods, [round(value) for value in model.forecast(7)]
    ((7.0,), [10, 12, 15, 12, 11, 4, 3])
    """

    __slots__ = (
        *("_blank", "_effect", "_effects", "_inputs", "_known", "_now"),
        *("_periods", "_review_at", "_smoother", "_values"),
    )

    def __init__(
        self, smoother: Smoother | None = None, period: float | Sequence[float] | str | None = "auto"
    ) -> None:
        self.smoother = smoother
        self.period = period
        self._start()

    def _start(self) -> None:
        super()._start()
        self._blank, given = blank_smoother(self.smoother), check_periods(self.period)
        if given and given != "auto" and not isinstance(self._blank.spec.model, Adaptive):
            raise ValueError("period goes with the default model; give a GaussianProcess a Periodic kernel")
        own = self._blank.spec.periods(calendar=False) if given == "auto" else given or ()
        self._periods: tuple[float, ...] = tuple(map(float, own))
        self._values: deque[float] = deque(maxlen=_HISTORY)
        self._inputs: deque[Inputs] = deque(maxlen=_HISTORY)
        self._now, self._review_at, self._known = 0, FEWEST_VALUES, 0.0  # the first is the next value's step
        self._effect = Effect()
        self._smoother = self._new_smoother()  # of the values less the effect
        self._effects: Smoother | None = None  # for where the inputs are not given

    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        learnt = {
            "known": self._known,
            "skipped": self._now - self._smoother.readings,
            "review_at": self._review_at,
            "periods": self._periods,
        }
        learnt |= {"values": list(self._values), "inputs": list(self._inputs), "effect": self._effect.weights}
        smoothers = {"smoother": self._smoother, "effects": self._effects}
        return learnt, {name: smoother.to_bytes() for name, smoother in smoothers.items() if smoother}

    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None:
        learnt = self._save()[0] | learnt  # what a pickle lacks starts as in a new one
        self._smoother, self._known = Smoother.from_bytes(parts["smoother"]), learnt["known"]
        self._effects = Smoother.from_bytes(parts["effects"]) if "effects" in parts else None
        self._now, self._periods = learnt["skipped"] + self._smoother.readings, learnt["periods"]
        self._review_at, self._effect = learnt["review_at"], Effect(learnt["effect"])
        self._values, self._inputs = deque(learnt["values"], _HISTORY), deque(learnt["inputs"], _HISTORY)

    @property
    def periods(self) -> tuple[float, ...]:
        """The lengths of the cycles that the forecasts now rely on, in steps."""
        with self._lock:
            return tuple(self._smoother.describe()["periods"])

    def learn_one(self, y: float | None, x: Row | None = None) -> None:
        """Take the next value of the series.

        Parameters
        ----------
        y
            The value, or None or NaN if it is missing.
        x
            A dict of features that may bear on it.

        Examples
        --------
        >>> model = SmoothForecaster()
        >>> model.learn_one(5.0)
        >>> model.forecast(2)
        [5.0, 5.0]
        """
        value, inputs = y if type(y) is float else as_float(y, "y"), _NO_INPUTS if x is None else as_inputs(x)
        try:
            self._lock.acquire()
            self._values.append(value)
            self._inputs.append(inputs)
            if self._effects is None:
                smooth = self._smoother.update(self._now, value).smooth
                self._known = smooth if smooth == smooth else self._known
            else:
                self._teach(self._now, np.array([value]), [inputs])
            self._now += 1
            if self._now >= self._review_at:
                self._review()
        finally:
            self._lock.release()

    def learn_many(self, y: Any, X: Any = None) -> None:
        """Take the next values, exactly as `learn_one` would.

        Parameters
        ----------
        y
            An array or a series.
        X
            A frame of features, with a row for each value.

        Examples
        --------
        >>> model = SmoothForecaster()
        >>> model.learn_many([10.0, 12.0, 15.0, 12.0, 11.0, 4.0, 3.0] * 20)
        >>> model.periods
        (7.0,)
        """
        if (values := as_floats(y, "y")).ndim != 1:
            raise ValueError(f"y must have one dimension, not shape {values.shape}")
        if X is not None and ((frame := as_frame(X)) is None or len(frame) != len(values)):
            raise ValueError(f"X must be a data frame with a row for each of the {len(values):,} values")
        rows = [_NO_INPUTS] * len(values) if X is None else [*map(as_inputs, frame.iter_rows(named=True))]
        is_long = self._blank.microseconds(len(values)) > SLICE_MICROSECONDS
        with self._lock, undone_on_error([partial(self._load, *self._save())] if is_long else []):
            done = 0
            while done < len(values):
                part = slice(done, done := min(done + max(self._review_at - self._now, 1), len(values)))
                self._teach(self._now, values[part], rows[part])
                self._values.extend(values[part].tolist())
                self._inputs.extend(rows[part])
                self._now += part.stop - part.start
                if self._now >= self._review_at:
                    self._review()

    def forecast(self, horizon: int, xs: Sequence[Row | None] | None = None) -> list[float]:
        """Forecast the next values.

        Parameters
        ----------
        horizon
            How many.
        xs
            A dict of features for each of those steps, where they are known. Else their effect is forecast.

        Returns
        -------
        list of float
            One for each step.

        Examples
        --------
        >>> model = SmoothForecaster()
        >>> model.learn_many(range(100))
        >>> [round(value) for value in model.forecast(3)]
        [100, 101, 102]
        """
        with self._lock:
            return self._forecast(horizon, xs)[0].tolist()  # type: ignore[no-any-return]

    def forecast_dist(self, horizon: int, xs: Sequence[Row | None] | None = None) -> list[proba.Gaussian]:
        """Forecast the next values, with their uncertainty.

        Parameters
        ----------
        horizon, xs
            As for `forecast`.

        Returns
        -------
        list of river.proba.Gaussian
            The distribution of each value, noise included.

        Examples
        --------
        >>> model = SmoothForecaster()
        >>> model.learn_many(range(100))
        >>> [round(step.mu) for step in model.forecast_dist(2)]
        [100, 101]
        """
        with self._lock:
            means, variances = self._forecast(horizon, xs)
        return [*map(gaussian, means.tolist(), variances.tolist())]

    def _forecast(self, horizon: int, xs: Sequence[Row | None] | None) -> tuple[Floats, Floats]:
        steps = self._now + np.arange(whole(horizon, "horizon", 0, math.inf))
        if xs is not None and len(xs) != horizon:
            raise ValueError(f"xs must have a row for each of the {horizon:,} steps, not {len(xs):,}")
        means, variances = _held(self._smoother, steps, self._known)
        if self._effects is None:
            return means, variances
        effects, unsure = _held(self._effects, steps, 0.0)
        for step, x in enumerate(() if xs is None else xs):
            if inputs := as_inputs(x):
                effects[step], unsure[step] = self._effect.of(inputs), 0.0
        low, high = self._blank.bounds or (None, None)
        never_negative = low is None and not any(value < 0 for value in self._values)
        return np.clip(means + effects, 0.0 if never_negative else low, high), variances + unsure

    def _new_smoother(self) -> Smoother:
        """What the user has said of the values' own range does not hold once an effect is taken off."""
        blank, model = self._blank, self._blank.spec.model
        if isinstance(model, Adaptive) and (self._periods or self.period is None):
            model = replace(model, period=self._periods or None)
        own = {"wrap": blank.wrap, "kind": blank.kind, "bounds": blank.bounds, "missing": blank.missing}
        return Smoother(model, robust=blank.robust, **({} if self._effect.weights else own))  # type: ignore[arg-type]

    def _usable(self, values: Floats) -> Floats:
        low, high = self._blank.bounds or (None, None)
        inside = np.isfinite(values) & (np.clip(values, low, high) == values)
        return np.where(inside & ~np.isin(values, self._blank.missing), values, np.nan)

    def _teach(self, first: int, values: Floats, rows: list[Inputs]) -> None:
        steps = first + np.arange(len(values))
        if self._effects is not None:
            effects = np.array([self._effect.of(inputs) for inputs in rows])
            self._effects.update_many(steps, effects)
            values = self._usable(values) - effects
        smooth = self._smoother.update_many(steps, values).smooth
        if len(known := smooth[~np.isnan(smooth)]):
            self._known = float(known[-1])

    def _review(self) -> None:
        self._review_at = self._now + min(self._now // 4, _LONGEST_WAIT)
        if len(self._values) < min(self._now, _LONGEST_WAIT):  # it would lose more than it learns again
            return
        values, rows, periods = np.array(self._values), list(self._inputs), self._periods
        usable, model = self._usable(values), self._blank.spec.model
        if check_periods(self.period) == "auto" and isinstance(model, Adaptive) and model.period == "auto":
            periods = find_periods(usable) or periods or _GUESS
        effect = Effect() if self._blank.wrap else Effect.fitted(usable, rows, min(periods, default=None))
        if periods != self._periods or effect.weights != self._effect.weights:
            self._periods, self._effect = periods, effect
            self._smoother = self._new_smoother()
            self._effects = (
                Smoother(Adaptive(period=periods or None), robust=False) if effect.weights else None
            )
            self._teach(self._now - len(values), values, rows)


def _held(smoother: Smoother, steps: Any, known: float) -> tuple[Floats, Floats]:
    """Means, and variances with the noise. Where the smoother knows nothing, the last that it knew."""
    found = smoother.predict_many(steps)
    last = np.maximum.accumulate(np.where(np.isnan(found.smooth), 0, np.arange(1, len(steps) + 1)))
    noise = np.nan_to_num(smoother.describe()["noise"])
    return np.append(known, found.smooth)[last], np.append(0.0, found.std**2)[last] + noise**2
