"""A regressor for targets that persist from one row to the next."""

import functools
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from river import base

from streamkern.models.estimator import like_rows
from streamkern.models.features import as_float, as_frame
from streamkern.models.gaussian_process import GaussianProcess
from streamkern.models.model import undone_on_error
from streamkern.models.nadaraya_watson import NadarayaWatson
from streamkern.models.pickling import Learnt
from streamkern.models.points import checked_targets
from streamkern.models.tables import none_known
from streamkern.pipeline.piece import SmoothingPiece
from streamkern.pipeline.shares import Corrections, Fallback
from streamkern.stored.migration import Part

_ROW, _LAST = "<row>", "<last target>"


class BlendedRegressor(SmoothingPiece, base.Regressor):
    """Predicts the next row's target, where targets change slowly or their errors do. It has no settings.

    A `GaussianProcess` is also given the row's number, and a `NadarayaWatson` the last target. The
    prediction is the former's, with learnt shares of its last error, and of the way to the latter's
    prediction and to the last target. Where nothing persists, those shares fall to 0. While the last target
    alone does better, as after a jump, that is the prediction.

    Examples
    --------
    >>> model = BlendedRegressor()
    >>> for step in range(200):
    ...     model.learn_one({"heater": step % 2}, step / 10 + 3 * (step % 2))
    >>> round(model.predict_one({"heater": 1}))
    23
    """

    __slots__ = ("_corrections", "_error", "_fallback", "_kernel", "_last", "_process", "_seen")

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        super()._start()
        self._process, self._kernel, self._corrections = GaussianProcess(), NadarayaWatson(), Corrections()
        self._seen, self._last, self._error, self._fallback = 0, 0.0, 0.0, Fallback()

    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        corrections = self._corrections
        return {
            "models": (self._process.clone(None, True), self._kernel.clone(None, True)),
            "latest": (self._seen, self._last, self._error),
            "fallback": asdict(self._fallback),
            "corrections": (corrections.count, list(corrections.weights), corrections.wild),
        }, {"rows": corrections.rows.astype("<f8").tobytes()}

    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None:
        corrections, (self._process, self._kernel) = self._corrections, learnt["models"]
        self._seen, self._last, self._error = learnt["latest"]
        self._fallback = Fallback(**learnt["fallback"])
        corrections.count, corrections.weights, corrections.wild = learnt["corrections"]
        corrections.rows[:] = np.frombuffer(parts["rows"], "<f8").reshape(-1, 4)

    def _predictions(self, x: dict[Any, Any]) -> tuple[float, tuple[float, float, float]]:
        mean = self._process.predict_one({**x, _ROW: self._seen})
        kernel = self._kernel.predict_one({**x, _LAST: self._last}) - mean
        return mean, (
            kernel if abs(kernel) <= self._corrections.wild else 0.0,
            self._last - mean,
            self._error,
        )

    def _is_unknown(self, x: dict[Any, Any]) -> bool:
        return bool(x) and len(self._process.features) > 1 and self._process.features.isdisjoint(x)

    def predict_one(self, x: Any) -> float:
        """Predict the target of the next row.

        Parameters
        ----------
        x
            Its features: a dict, a number or a sequence.

        Returns
        -------
        float
            The prediction, or 0.0 before any data.

        Examples
        --------
        >>> model = BlendedRegressor()
        >>> model.learn_many([0, 1] * 10, [5.0] * 20)
        >>> round(model.predict_one(0))
        5
        """
        with self._lock:
            if self._is_unknown(x := _named(x)):
                warnings.warn(none_known(self._process.features - {_ROW}, "x"), stacklevel=2)
            return self._fallback.apply(self._corrections.apply(*self._predictions(x)), self._last)

    def learn_one(self, x: Any, y: Any) -> None:
        """Learn the next row. Rows must come in time order.

        Parameters
        ----------
        x
            Its features: a dict, a number or a sequence.
        y
            Its target.

        Examples
        --------
        >>> model = BlendedRegressor()
        >>> model.learn_one({"heater": 1}, 21.0)
        >>> round(model.predict_one({"heater": 1}))
        21
        """
        x, y = _named(x), as_float(y, "y")
        with self._lock:
            mean, corrections = self._predictions(x)
            self._process.learn_one({**x, _ROW: self._seen}, y)
            error = y - mean if self._seen else 0.0
            if self._seen:
                self._fallback.add(self._corrections.apply(mean, corrections), self._last, y)
                self._corrections.add(corrections, error)
            # One wild target is not carried into the next prediction. A second in a row is a real jump.
            is_wild = abs(error) > self._corrections.wild
            if not is_wild:
                self._kernel.learn_one({**x, _LAST: self._last if self._seen else y}, y)
            if is_wild and abs(self._error) <= self._corrections.wild and self._fallback.doubted is None:
                self._fallback.doubted = y
            else:
                self._last, self._error, self._fallback.doubted = y, error, None
            self._seen += 1

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn rows in order, exactly as `learn_one` would.

        Parameters
        ----------
        X
            The features: an array, or a frame of pandas or Polars.
        y
            A target for each row.

        Examples
        --------
        >>> model = BlendedRegressor()
        >>> model.learn_many([0, 1] * 50, [20.0, 23.0] * 50)
        >>> round(model.predict_one(0))
        20
        """
        rows = list(_rows(X))
        targets = checked_targets(y, len(rows)).tolist()
        with self._lock, undone_on_error([functools.partial(self._load, *self._save())]):
            for x, target in zip(rows, targets, strict=True):
                self.learn_one(x, target)

    def predict_many(self, X: Any) -> Any:
        """Predict the target of each row, as if that row were the next.

        Parameters
        ----------
        X
            As for `learn_many`.

        Returns
        -------
        array or series
            A series of X's kind, or else an array.

        Examples
        --------
        >>> model = BlendedRegressor()
        >>> model.learn_many([0, 1] * 50, [20.0, 23.0] * 50)
        >>> model.predict_many([0, 1]).round().tolist()
        [20.0, 23.0]
        """
        rows = list(_rows(X))
        with self._lock:
            if rows and self._is_unknown(rows[0]):
                raise ValueError(none_known(self._process.features - {_ROW}, "X"))
            return like_rows(X, np.array([self.predict_one(x) for x in rows]))


def _named(x: Any) -> dict[Any, Any]:
    if type(x) is dict:
        return x
    return dict(x.items() if hasattr(x, "items") else enumerate(np.atleast_1d(np.asarray(x, object))))


def _rows(X: Any) -> Iterator[dict[Any, Any]]:
    frame = as_frame(X)
    return map(_named, X if frame is None else frame.iter_rows(named=True))
