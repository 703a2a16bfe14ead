"""Columns of numbers as parts of a time, in nanoseconds. A clock is the sum of its parts."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkern.declarations.times import DAY, SECOND, UNITS, from_floats
from streamkern.logs.cells.numbers import Floats, NumberColumn
from streamkern.logs.cells.stamps import NO_TIME, Ints, Stamps, scaled
from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk

Part = Callable[[Chunk, bool], Stamps]  # of a chunk, and whether this is a trial

SPREADSHEET_DAYS_AT_1970 = 25_569


def part_of(convert: Callable[..., Ints], *columns: NumberColumn) -> Part:
    """`convert` takes the values of these columns."""

    def read(chunk: Chunk, _: bool) -> Stamps:
        values = (column.read(chunk)[0] for column in columns)
        return Stamps(convert(*values), np.zeros(len(chunk), bool))

    return read


def since_1970(numbers: NumberColumn, scale: int) -> Part:
    def read(chunk: Chunk, _: bool) -> Stamps:
        times = _exact_nanoseconds(chunk[numbers.name], scale)
        if times is None:  # a float holds today's date to the microsecond
            times = _rounded(numbers.read(chunk)[0], scale, 1000)
            if scale == 1:
                whole = integers(chunk[numbers.name])
                times = np.where(whole != NO_TIME, whole, times)
        return Stamps(times, np.ones(len(chunk), bool))

    return read


def within(values: Floats, unit: int, limit: int) -> Ints:
    """So many of a unit, up to `limit` nanoseconds."""
    return _rounded(np.where((values >= 0) & (values * unit <= limit), values, np.nan), unit, 1)


def packed_hours(values: Floats, scale: float) -> Ints:
    """Times of day that `scale` turns into HHMMSS."""
    with np.errstate(invalid="ignore"):
        hours, rest = np.divmod((values * scale).round(3), 10_000)
        minutes, seconds = np.divmod(rest, 100)
    seconds = np.where((minutes < 60) & (seconds <= 60), (hours * 60 + minutes) * 60 + seconds, np.nan)
    return within(seconds, SECOND, DAY)


def civil_days(year: Floats, month: Floats | float, day: Floats | float, *, of_year: bool = False) -> Ints:
    """Two-digit years run from 1969 to 2068. With `of_year`, the day counts on past the month's end."""
    year = year + np.where(year < 69, 2000, np.where(year < 100, 1900, 0))
    valid = (year > 1677) & (year < 2262) & (month >= 1) & (month <= 12) & (day >= 1) & (np.floor(day) == day)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).view("datetime64[M]")
    first, end = ((months + n).astype("datetime64[D]").view(np.int64) for n in (0, 12 if of_year else 1))
    return _rounded(np.where(valid & (day <= end - first), first + day - 1, np.nan), DAY, DAY)


def spreadsheet_times(days: Floats, at_1970: int = SPREADSHEET_DAYS_AT_1970) -> Ints:
    """To the millisecond; or to the second, where the decimals that were written cannot tell them apart."""
    days = days - at_1970
    seconds = _rounded(days, DAY, SECOND)
    same = np.any([np.abs((seconds / DAY).round(decimals) - days) < 2e-11 for decimals in (6, 7, 8)], axis=0)
    return np.where(same, seconds, _rounded(days, DAY, UNITS["ms"]))


def integers(cells: pa.Array) -> Ints:
    text = trimmed(cells)
    whole = pc.if_else(pc.match_substring_regex(text, r"^-?[0-8]?\d{1,18}$"), text, None)
    return np.asarray(whole.cast(pa.int64()).fill_null(NO_TIME).to_numpy())


def _exact_nanoseconds(cells: pa.Array, scale: int) -> Ints | None:
    if cells.null_count or pa.types.is_floating(cells.type):
        return None
    try:
        cells[:8].cast(pa.int64())
        return scaled(cells.cast(pa.int64()).to_numpy(), scale)
    except pa.ArrowInvalid:
        pass
    try:
        decimals = cells.cast(pa.decimal128(19, len(str(scale)) - 1))
    except pa.ArrowInvalid:
        return None
    return np.frombuffer(decimals.buffers()[1], np.int64)[: 2 * len(cells) : 2].copy()


def _rounded(values: Floats, scale: int, grain: int) -> Ints:
    valid = np.abs(values) < 9e18 / scale
    return np.where(valid, from_floats(np.where(valid, values, 0), scale, grain), NO_TIME)
