"""What the pieces that smooth features share: which readings a row holds, and a Smoother for each."""

import functools
import math
import warnings
from collections.abc import Collection, Hashable, KeysView, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
from river import base

from streamkern.models.clock import Clock
from streamkern.models.durations import whole
from streamkern.models.features import as_float, as_frame, is_absent
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.streams import Streams

Row = Mapping[Any, Any]
Names = Hashable | Collection[Hashable]
Key = tuple[tuple[Hashable, ...], Hashable]  # the values of `by`, and the feature's name
FLOATS = (float, np.floating)


def blank_smoother(smoother: Smoother | None) -> Smoother:
    """A Smoother with these settings and no readings."""
    if smoother is None:
        return Smoother()
    if not isinstance(smoother, Smoother):
        raise TypeError(f"smoother must be a Smoother, such as Smoother(Adaptive()), not {smoother!r}")
    if smoother.lag:
        raise ValueError(f"a pipeline needs each estimate at once, so lag must be 0, not {smoother.lag!r}")
    return smoother.fresh()


def _names(names: Names | None, setting: str) -> tuple[Hashable, ...]:
    if isinstance(names, str | bytes) or not isinstance(names, Collection):
        return () if names is None else (names,)
    if len(names) == 0:
        raise ValueError(f"{setting} is empty: name a feature, or leave it at None")
    return tuple(dict.fromkeys(sorted(names, key=str) if isinstance(names, set | frozenset) else names))


def _copyable(names: Names | None) -> Names | None:
    """A dict's keys can be neither cloned nor pickled."""
    return list(names) if isinstance(names, KeysView) else names


def _like(blank: Smoother, _key: Key) -> Smoother:
    return blank.fresh()


class SmoothingPiece(base.Estimator):
    """An estimator whose smoothers' state means nothing under other settings."""

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        return super().clone(new_params, include_attributes and not new_params)


class Sensors(SmoothingPiece):
    """Each feature in `on`, for each value of `by`, is a stream. The longest silent ones make way for new."""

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
        if not isinstance(time, Hashable):
            raise TypeError(f"time must be one key of x, not {time!r}")
        self._on, self._by = _names(on, "on"), _names(by, "by")
        self._not_readings = self._by if time is None else (*self._by, time)
        if both := [name for name in self._on if name in self._not_readings]:
            raise ValueError(f"{both[0]!r} cannot be smoothed, because it is also the time or in by")
        self._limit = whole(max_streams, "max_streams", 1, math.inf)
        self._blank = blank_smoother(smoother)
        self._streams = Streams(functools.partial(_like, self._blank))
        self._clock: Clock | None = None
        self._has_warned = False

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

    def _trials(self, x: Row) -> list[tuple[Hashable, Smoother, Any, float]]:
        """Each reading in a row: its name, its stream's Smoother (not to be changed), time and value."""
        _, time, readings = self._read(x, self._clock)
        trials = []
        for key, value in readings.items():
            smoother = self._streams.get(key, self._blank)
            trials.append((key[1], smoother, smoother.readings if time is None else time, value))
        return trials

    def _learn(self, clock: Clock | None, time: Any, readings: dict[Key, float]) -> None:
        self._clock, streams = clock, self._streams
        for key, value in readings.items():
            if (smoother := streams.get(key)) is None:
                streams.update(key, 0 if time is None else time, value)
            else:
                smoother.update(smoother.readings if time is None else time, value)
                del streams[key]  # so that streams stay in order of their latest reading
                streams[key] = smoother
        if len(streams) > self._limit:
            self._forget_silent()

    def _forget_silent(self) -> None:
        while len(self._streams) > self._limit:
            del self._streams[next(iter(self._streams))]
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"there are over max_streams={self._limit:,} streams, so the longest silent are forgotten"
            )
            warnings.warn(message, stacklevel=4)

    def learn_one(self, x: Row, y: Any = None) -> None:
        """Take the readings in `x`. `y` is ignored."""
        self._learn(*self._read(x, self._clock))

    def learn_many(self, X: Any, y: Any = None) -> None:
        """Take the rows of a pandas or Polars frame in order, exactly as `learn_one` would."""
        if (frame := as_frame(X)) is None:
            raise TypeError(f"X must be a data frame, not {type(X).__name__}")
        clock = self._clock
        for x in frame.iter_rows(named=True):  # check them all before anything changes
            clock = self._read(x, clock)[0]
        for x in frame.iter_rows(named=True):
            self.learn_one(x)
