"""The kinds of clock that a log can have."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamkern.declarations.times import CLOCK_UNITS, DAY, SECOND, UNITS, from_floats
from streamkern.logs.cells.numbers import NumberColumn
from streamkern.logs.cells.stamps import NO_TIME, Ints, Mask, StampColumn
from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk

Times = NDArray[np.int64] | NDArray[np.float64]

_SPREADSHEET_DAYS_AT_1970 = 25_569


class LogClock:
    """Gives each row a time: int64 nanoseconds since 1970 on a calendar, else a number."""

    columns: tuple[str, ...] = ()
    calendar = False
    unit: float | None = None  # seconds in one unit of a numeric clock, if known
    description = ""
    count = 0  # what the clock must remember from one chunk, file or run to the next

    @property
    def date_order(self) -> str | None:
        """Whether day or month comes first, if that had to be decided."""
        return None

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
    """Dates in text, or typed as such by the format."""

    calendar = True

    def __init__(self, columns: tuple[str, ...], stamps: StampColumn) -> None:
        self.columns = columns
        self.stamps = stamps
        self.description = " + ".join(columns)

    @property
    def date_order(self) -> str | None:
        return self.stamps.order

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, Mask]:
        cells = chunk[self.columns[0]]
        if len(self.columns) > 1 or not pa.types.is_timestamp(cells.type):
            return self.stamps.read(chunk, trial=trial)
        ticks = cells.view(pa.int64()).fill_null(NO_TIME).to_numpy()
        return _scaled(ticks, CLOCK_UNITS[cells.type.unit]), np.full(len(chunk), cells.type.tz is not None)


class TimeOfDayClock(LogClock):
    """Seconds since the first midnight. `count` is the latest time, to carry it over midnight."""

    unit = 1.0

    def __init__(self, columns: tuple[str, ...], stamps: StampColumn, sample: str, *, wraps: bool) -> None:
        self.columns = columns
        self._wraps = wraps  # an elapsed time counts its own days
        self._stamps = stamps
        self._period = UNITS["h"] if re.fullmatch(r"\d+:\d+[.,]\d+", sample) else DAY
        self.description = f"{' + '.join(columns)} (no date, so in seconds)"

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, None]:
        stamps = self._stamps.read(chunk).times
        valid = stamps != NO_TIME
        known = stamps[valid]
        if self._wraps and len(known) and known.max() <= self._period:
            steps = np.diff(known, prepend=self.count % self._period if self.count else known[0])
            turns = (steps < -self._period // 2).astype(np.int64) - (steps > self._period * 23 // 24)
            known = known + (self.count // self._period + np.cumsum(turns)) * self._period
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
            return _integers(chunk[self.columns[0]]), None
        return self._numbers.read_exactly(chunk)[0], None


class EpochClock(LogClock):
    """Numbers that count from 1970, or a spreadsheet's days (unit "excel")."""

    calendar = True

    def __init__(self, numbers: NumberColumn, unit: str, fraction: tuple[str, str] | None = None) -> None:
        """`fraction` is a column that counts on within each second, and its unit."""
        self.columns = (numbers.name, *(fraction or ())[:1])
        self._fraction = fraction
        self._numbers = numbers
        self._unit = unit
        self.description = (
            f"{' + '.join(self.columns)} ({'spreadsheet days' if unit == 'excel' else f'{unit} since 1970'})"
        )

    def read(self, chunk: Chunk, *, trial: bool = False) -> tuple[Times, Mask]:
        zoned = np.full(len(chunk), self._unit != "excel")
        if self._unit == "excel":
            return spreadsheet_times(self._numbers.read_exactly(chunk)[0]), zoned
        cells, scale = chunk[self.columns[0]], CLOCK_UNITS[self._unit]
        times = _exact_nanoseconds(cells, scale)
        if times is None:  # a float holds today's date to the microsecond
            times = _rounded(self._numbers.read_exactly(chunk)[0], scale, 1000)
            if scale == 1:
                whole = _integers(cells)
                times = np.where(whole != NO_TIME, whole, times)
        if self._fraction:
            extra = _scaled(_integers(chunk[self._fraction[0]]), CLOCK_UNITS[self._fraction[1]])
            times = np.where(readable(times) & readable(extra), times + extra, NO_TIME)
        return times, zoned


def spreadsheet_times(days: NDArray[np.float64]) -> Ints:
    """To the millisecond; or to the second, where the decimals that were written cannot tell them apart."""
    days = days - _SPREADSHEET_DAYS_AT_1970
    seconds = _rounded(days, DAY, SECOND)
    same = np.zeros(len(days), bool)
    for decimals in (6, 7, 8):
        same |= np.abs((seconds / DAY).round(decimals) - days) < 2e-11
    return np.where(same, seconds, _rounded(days, DAY, UNITS["ms"]))


def _exact_nanoseconds(cells: pa.Array, scale: int) -> Ints | None:
    if cells.null_count or pa.types.is_floating(cells.type):
        return None
    try:
        cells[:8].cast(pa.int64())
        return _scaled(cells.cast(pa.int64()).to_numpy(), scale)
    except pa.ArrowInvalid:
        pass
    try:
        decimals = cells.cast(pa.decimal128(19, len(str(scale)) - 1))
    except pa.ArrowInvalid:
        return None
    return np.frombuffer(decimals.buffers()[1], np.int64)[: 2 * len(cells) : 2].copy()


def _integers(cells: pa.Array) -> Ints:
    text = trimmed(cells)
    whole = pc.if_else(pc.match_substring_regex(text, r"^-?[0-8]?\d{1,18}$"), text, None)
    return np.asarray(whole.cast(pa.int64()).fill_null(NO_TIME).to_numpy())


def _scaled(ticks: Ints, scale: int) -> Ints:
    most = np.iinfo(np.int64).max // scale
    return np.where((ticks >= -most) & (ticks <= most), ticks * scale, NO_TIME)


def _rounded(values: NDArray[np.float64], scale: int, grain: int) -> Ints:
    valid = np.abs(values) < 9e18 / scale
    return np.where(valid, from_floats(np.where(valid, values, 0), scale, grain), NO_TIME)
