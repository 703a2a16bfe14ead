"""The kinds of clock that a log can have."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.times import CLOCK_UNITS, SECOND
from streamkern.logs.cells.numbers import NumberColumn
from streamkern.logs.cells.parts import Part, integers
from streamkern.logs.cells.stamps import NO_TIME, Ints, Mask, StampColumn, Stamps
from streamkern.logs.formats.table import Chunk

Times = NDArray[Any]  # int64 or float64


class LogClock:
    """Gives each row a time: int64 nanoseconds since 1970 on a calendar, else a number."""

    columns: tuple[str, ...] = ()
    calendar = False
    unit: float | None = None  # seconds in one unit of a numeric clock, if known
    description = ""
    dates: StampColumn | None = None  # the text whose order of day and month may have to be found
    count = 0  # what the clock must remember from one chunk, file or run to the next

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, Mask | None]:
        """The times, and on a calendar which of them are UTC. A trial changes nothing."""
        raise NotImplementedError


def readable(times: Times) -> Mask:
    return np.isfinite(times) if times.dtype.kind == "f" else np.asarray(times != NO_TIME)


class RowClock(LogClock):
    def __init__(self, rate: float | None) -> None:
        self._rate = rate or 1.0
        self.unit = 1.0 if rate else None
        self.description = (
            f"{rate:g} rows a second" if rate else "none; rows are one unit apart (see --time, --rate)"
        )

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, None]:
        times = (self.count + np.arange(len(chunk), dtype=np.float64)) / self._rate
        self.count += 0 if trial else len(chunk)
        return times, None


class ArrivalClock(LogClock):
    calendar = True
    description = "the moment each line arrives"

    def __init__(self, arrived: Callable[[Ints], Ints]) -> None:
        self._arrived = arrived

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, Mask]:
        times = np.zeros(len(chunk), np.int64) if trial else self._arrived(chunk.lines) // 1000 * 1000
        return times, np.ones(len(chunk), bool)


class DateClock(LogClock):
    calendar = True

    def __init__(self, columns: Sequence[str], parts: Sequence[Part], remark: str = "") -> None:
        self.columns, self._parts = tuple(columns), parts
        self.dates = parts[0] if isinstance(parts[0], StampColumn) else None
        self.description = " + ".join(columns) + remark

    def read(self, chunk: Chunk, *, trial: bool = False) -> Stamps:
        stamps = self._parts[0](chunk, trial)
        for part in self._parts[1:]:
            stamps = stamps.plus(*part(chunk, trial))
        return stamps


class TimeOfDayClock(LogClock):
    """Seconds since the first midnight. `count` is the latest time, to carry it over a `period`'s end."""

    unit = 1.0

    def __init__(self, columns: Sequence[str], parts: Sequence[Part], period: int | None) -> None:
        self.columns, self._sum, self._period = tuple(columns), DateClock(columns, parts), period
        self.description = f"{' + '.join(columns)} (no date, so in seconds)"

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, None]:
        stamps, period = self._sum.read(chunk, trial=trial).times, self._period
        valid = stamps != NO_TIME
        known = stamps[valid]
        if period and len(known) and known.max() <= period:
            steps = np.diff(known, prepend=self.count % period if self.count else known[0])
            turns = (steps < -period // 2).astype(np.int64) - (steps > period * 23 // 24)
            known = known + (self.count // period + np.cumsum(turns)) * period
            self.count = self.count if trial else int(known[-1])
        times = np.full(len(chunk), np.nan)
        times[valid] = known / SECOND
        return times, None


class NumberClock(LogClock):
    """Plain numbers. They stay integers only where a float could not hold them."""

    def __init__(self, numbers: NumberColumn, unit: str | None, *, whole: bool, remark: str = "") -> None:
        self.columns = (numbers.name,)
        self._numbers = numbers
        self._whole = whole
        self.unit = CLOCK_UNITS[unit] / SECOND if unit else None
        self.description = f"{numbers.name} (numbers, {f'in {unit}' if unit else 'unit unknown'}{remark})"

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, None]:
        if self._whole:
            return integers(chunk[self.columns[0]]), None
        return self._numbers.read(chunk)[0], None
