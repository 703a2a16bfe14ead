"""The two-sided curve, which needs the whole stream."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.rules.state import ALL, DISORDER
from streamkern.models.clock import Clock
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.rows import RowArrays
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
