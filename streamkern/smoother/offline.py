"""A whole stream in one call."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.rules.state import ALL, DISORDER
from streamkern.models.clock import Clock, time_array
from streamkern.models.model import Model
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.rows import RowArrays, check_rows
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.spec import Spec

_REHEARSED = 4096  # readings that show what a sensor's jumps are, before its first ones are judged
_FEW_RESETS = 3


class Offline(Smoother):
    """With `lag="all"`: only gathers the readings, and smooths them all at `flush`."""

    __slots__ = ("_description", "_gathered")

    def _begin(self, spec: Spec, clock: Clock | None) -> None:
        super()._begin(spec, clock)
        self._gathered: list[tuple[NDArray[Any], ...]] = []
        self._description: dict[str, Any] = {}

    def take_rows(self, clock: Clock, rows: RowArrays, row: int, end: int) -> Estimates:
        _, values, _, asked, *_ = rows.arrays
        times = rows.estimates.time[row:end]
        self._gathered.append(
            (times, values[row:end], asked[row:end] if len(asked) else np.zeros(end - row, np.uint8))
        )
        self._set_clock(clock)
        self._block.head.readings += end - row - int(asked[row:end].sum())
        return Estimates.none(times)

    def flush(self) -> Estimates:
        with self.lock:
            if not self._gathered:
                return super().flush()
            times, values, asked = map(np.concatenate, zip(*self._gathered, strict=True))
            self._gathered = []
            order = _sorting(times, asked)
            whole = _smoothed(
                self.spec, *(column if order is None else column[order] for column in (times, values, asked))
            )
            found = whole.flush()
            self._description = whole.describe()
            return found if order is None else found[np.argsort(order)]

    def describe(self) -> dict[str, Any]:
        return self._description or super().describe()


def _sorting(times: NDArray[Any], asked: NDArray[Any]) -> NDArray[Any] | None:
    """The order of time; None if the clock goes back so seldom that each time may be a reset."""
    readings = times[asked == 0]
    falls = np.count_nonzero(readings[1:] < readings[:-1])
    rises = np.count_nonzero(readings[1:] > readings[:-1])
    if falls > rises:  # newest first, and so are the readings that share a time
        return len(times) - 1 - np.argsort(times[::-1], kind="stable")
    seldom = falls * DISORDER <= len(readings) or (
        falls <= _FEW_RESETS and falls * _FEW_RESETS < len(readings)
    )
    return None if seldom else np.argsort(times, kind="stable")


def _smoothed(spec: Spec, times: NDArray[Any], values: NDArray[Any], asked: NDArray[Any]) -> Smoother:
    smoother = Smoother.of(spec, Clock.starting_at(times[asked.argmin()]))
    smoother.update_many(times[:_REHEARSED], values[:_REHEARSED], asked=asked[:_REHEARSED])
    start = 0 if smoother.robust and smoother.start_again() else _REHEARSED
    smoother.update_many(times[start:], values[start:], asked=asked[start:])
    return smoother


def smoother_for(spec: Spec, clock: Clock | None = None) -> Smoother:
    return (Offline if spec.lag == ALL else Smoother).of(spec, clock)


def smooth(
    times: Any,
    values: Any,
    model: Model | None = None,
    *,
    lag: int | str = 0,
    robust: bool = True,
    wrap: float | None = None,
    kind: str = "auto",
    bounds: tuple[float | None, float | None] | None = None,
    missing: Iterable[float] = (),
    at: Any = None,
) -> Estimates:
    """Smooth readings as a `Smoother` would, and return arrays aligned with `times`.

    `lag` may also be "all", for the two-sided curve, and then the rows may come in any order. With `at`,
    the arrays are aligned with those times instead: each is estimated from the readings up to it, and `lag`
    more.

    >>> smooth([0, 1, 2, 3], [5.0, 5.0, None, 5.0]).status.tolist()
    ['ok', 'ok', 'missing', 'ok']
    """
    spec = Spec.of(model, lag=lag, robust=robust, wrap=wrap, kind=kind, bounds=bounds, missing=missing)
    times, values, _ = check_rows(times, values, None)
    if at is None:
        smoother = smoother_for(spec)
        return Estimates.joined([smoother.update_many(times, values), smoother.flush()])
    return _smooth_at(spec, times, values, time_array(np.atleast_1d(at) if np.ndim(at) == 0 else at))


def _smooth_at(spec: Spec, times: NDArray[Any], values: NDArray[np.float64], at: NDArray[Any]) -> Estimates:
    if len(times) and len(at) and (times.dtype.kind == "M") != (at.dtype.kind == "M"):
        raise TypeError("at and times mix clocks: numbers and calendar times")
    if len(times) == 0 or len(at) == 0:
        smoother = Smoother.of(spec)
        return Estimates.joined([smoother.update_many(at, np.full(len(at), np.nan)), smoother.flush()])
    order = np.argsort(at, kind="stable")
    # A question goes after the last reading that is not later than it, whatever disorder comes before.
    places = np.searchsorted(np.minimum.accumulate(times[::-1])[::-1], at[order], side="right")
    merged = np.insert(times.astype(np.result_type(times, at)), places, at[order])
    asked = np.insert(np.zeros(len(times), bool), places, True)
    smoother = smoother_for(
        spec, Clock.starting_at(merged[asked.argmin()])
    )  # the first reading's, not a question's
    found = smoother.update_many(merged, np.insert(values, places, np.nan), asked=asked)
    answers: Estimates = Estimates.joined([found, smoother.flush()])[np.flatnonzero(asked)[np.argsort(order)]]
    answers.time = at.copy()
    return answers
