"""What the pieces that smooth features share: which readings a row holds, and a Smoother for each."""

import copy
import functools
import math
import warnings
from collections.abc import Hashable, KeysView, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
from river import base

from streamkern.declarations.checks import whole
from streamkern.models.clock import Clock
from streamkern.models.features import Names, as_float, as_frame, as_names, is_absent
from streamkern.models.model import SLICE_MICROSECONDS, undone_on_error
from streamkern.models.pickling import Learnt, Persistent
from streamkern.smoother.smoother import Smoother
from streamkern.stored.migration import Part

Row = Mapping[Any, Any]
Key = tuple[tuple[Hashable, ...], Hashable]  # the values of `by`, and the feature's name
FLOATS = (float, np.floating)
_MICROSECONDS_A_CELL = 3.0  # of Python, beside the model's own


def blank_smoother(smoother: Smoother | None) -> Smoother:
    """A Smoother with these settings and no readings."""
    if smoother is None:
        return Smoother()
    if not isinstance(smoother, Smoother):
        raise TypeError(f"smoother must be a Smoother, such as Smoother(Adaptive()), not {smoother!r}")
    if smoother.lag:
        raise ValueError(f"a pipeline needs each estimate at once, so lag must be 0, not {smoother.lag!r}")
    return smoother.fresh()


def _copyable(names: Names | None) -> Names | None:
    """A dict's keys can be neither cloned nor pickled."""
    return list(names) if isinstance(names, KeysView) else names


class SmoothingPiece(Persistent, base.Estimator):
    """An estimator whose state means nothing under other settings."""

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        return copy.deepcopy(self) if include_attributes and not new_params else super().clone(new_params)


class PerStream(SmoothingPiece):
    """Each feature in `on`, for each value of `by`, is a stream. The longest silent ones make way for new."""

    __slots__ = ("_blank", "_by", "_clock", "_has_warned", "_limit", "_not_readings", "_on", "_streams")

    def __init__(
        self,
        on: Names | None = None,
        *,
        time: Hashable | None = None,
        by: Names | None = None,
        smoother: Smoother | None = None,
        max_streams: int = 10_000,
    ) -> None:
        self.on = _copyable(on)
        self.time = time
        self.by = _copyable(by)
        self.smoother = smoother
        self.max_streams = max_streams
        self._start()

    def _start(self) -> None:
        super()._start()
        if not isinstance(time := self.time, Hashable):
            raise TypeError(f"time must be one key of x, not {time!r}")
        self._on, self._by = as_names(self.on, "on"), as_names(self.by, "by")
        self._not_readings = self._by if time is None else (*self._by, time)
        if both := [name for name in self._on if name in self._not_readings]:
            raise ValueError(f"{both[0]!r} cannot be smoothed, because it is also the time or in by")
        self._limit = whole(self.max_streams, "max_streams", 1, math.inf)
        self._blank = blank_smoother(self.smoother)
        self._streams: dict[Key, Smoother] = {}  # in order of their latest reading
        self._clock: Clock | None = None
        self._has_warned = False

    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        clock = self._clock and self._clock.named()
        parts = {str(number): smoother.to_bytes() for number, smoother in enumerate(self._streams.values())}
        return {"keys": list(self._streams), "clock": clock, "has_warned": self._has_warned}, parts

    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None:
        self._streams = {key: Smoother.from_bytes(parts[str(n)]) for n, key in enumerate(learnt["keys"])}
        self._clock, self._has_warned = Clock.saved(learnt["clock"]), learnt["has_warned"]

    def _read(self, x: Row, clock: Clock | None) -> tuple[Clock | None, Any, dict[Key, float]]:
        """Check a row. Returns the clock, the row's time if rows have one, and its reading of each stream."""
        for name in self._not_readings:
            if name not in x:
                raise ValueError(f"x lacks {name!r}, which {'time' if name == self.time else 'by'} names")
        time = None
        if self.time is not None:
            clock = clock or Clock.starting_at(x[self.time])
            clock.read(time := x[self.time])
        # NaN equals nothing, so each would start a group of its own.
        group = tuple([None if isinstance(x[by], FLOATS) and x[by] != x[by] else x[by] for by in self._by])
        readings = {}
        for name in self._on or x:
            value = x.get(name)
            if self._on or (name not in self._not_readings and self._is_reading(group, name, value)):
                readings[group, name] = (
                    value if type(value) is float else as_float(value, f"feature {name!r}")
                )
        return clock, time, readings

    def _is_reading(self, group: tuple[Hashable, ...], name: Hashable, value: Any) -> bool:
        if type(value) is float:
            return True
        if is_absent(value):
            return (group, name) in self._streams
        # NumPy counts a timedelta64 as an integer.
        return isinstance(value, Real | Decimal) and not isinstance(value, bool | np.timedelta64)

    def _learn(self, clock: Clock | None, time: Any, readings: dict[Key, float]) -> None:
        self._clock, streams = clock, self._streams
        for key, value in readings.items():
            smoother = streams.get(key) or self._blank.fresh()
            smoother.update(smoother.readings if time is None else time, value)
            streams.pop(key, None)
            streams[key] = smoother
        if len(streams) > self._limit:
            self._forget_silent()

    def _forget(self, key: Key) -> None:
        del self._streams[key]

    def _forget_silent(self) -> None:
        while len(self._streams) > self._limit:
            self._forget(next(iter(self._streams)))
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"there are over max_streams={self._limit:,} streams, so the longest silent are forgotten"
            )
            warnings.warn(message, stacklevel=4)

    def learn_one(self, x: Row, y: Any = None) -> None:
        """Take the readings of one row.

        Parameters
        ----------
        x
            A dict with the readings, and the keys that `time` and `by` name.
        y
            Ignored.

        Examples
        --------
        >>> from streamkern import SmoothFeatures
        >>> smooth = SmoothFeatures("flow")
        >>> smooth.learn_one({"flow": 5.0})
        >>> smooth.transform_one({"flow": None})["flow_smooth"]
        5.0
        """
        try:
            self._lock.acquire()
            self._learn(*self._read(x, self._clock))
        finally:
            self._lock.release()

    def learn_many(self, X: Any, y: Any = None) -> None:
        """Warm up on history, exactly as `learn_one` on each row would.

        Parameters
        ----------
        X
            A frame of pandas or Polars, with its rows in order.
        y
            Ignored.

        Examples
        --------
        >>> import pandas as pd
        >>> from streamkern import SmoothFeatures
        >>> smooth = SmoothFeatures("flow")
        >>> smooth.learn_many(pd.DataFrame({"flow": [5.0] * 20}))
        >>> smooth.transform_one({"flow": 9000.0})["flow_smooth"]
        5.0
        """
        if (frame := as_frame(X)) is None:
            raise TypeError(f"X must be a data frame, not {type(X).__name__}")
        with self._lock:
            clock, readings = self._clock, 0
            for x in frame.iter_rows(named=True):  # check them all before anything changes
                clock, _, found = self._read(x, clock)
                readings += len(found)
            is_long = (
                self._blank.microseconds(readings) + readings * _MICROSECONDS_A_CELL > SLICE_MICROSECONDS
            )
            with undone_on_error([functools.partial(self._load, *self._save())] if is_long else []):
                for x in frame.iter_rows(named=True):
                    self.learn_one(x)
