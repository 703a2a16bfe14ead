"""Columns of text to dates and times of day."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamkern.declarations.times import DAY, SECOND
from streamkern.logs.cells.ambiguity import Ambiguity
from streamkern.logs.cells.spellings import Spelling, spelling_of
from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk, excerpt

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Fields = dict[str, Ints]

NO_TIME = np.iinfo(np.int64).min

_ORDERS = {"day first": "abY", "month first": "baY", "year first": "Yba"}  # the fields for day, month, year
_ZEROED = bytes.maketrans(b"123456789", b"000000000")


class Stamps(NamedTuple):
    """Nanoseconds since 1970 (or since midnight), NO_TIME where unreadable; UTC where `zoned`."""

    times: Ints
    zoned: Mask


class StampColumn:
    """Reads the text that `text_of` takes from a chunk."""

    def __init__(
        self,
        text_of: Callable[[Chunk], pa.Array],
        time_format: str | None,
        day_first: bool | None,
        *,
        dated: bool,
    ) -> None:
        self._text_of = text_of
        self._format = time_format
        self._dated = dated
        self._searched = False
        self.order = None if day_first is None else "day first" if day_first else "month first"

    def read(self, chunk: Chunk, *, trial: bool = False) -> Stamps:
        """A trial reads ambiguous dates in any order that is valid, and raises no Ambiguity."""
        text = self._text_of(chunk)
        if self._dated and not self._format and (stamps := _read_iso(text)):
            return stamps
        text = trimmed(text)
        stamps = Stamps(np.full(len(text), NO_TIME), np.zeros(len(text), bool))
        for rows, spelling, fields in _by_spelling(text, self._format):
            if spelling.has_date != self._dated:
                continue
            times, valid = _time_of_day(spelling, fields, len(rows))
            if self._dated:
                days = self._days(text, rows, spelling, fields, trial)
                times, valid = times + days * DAY, valid & (days != NO_TIME)
            stamps.times[rows] = np.where(valid, times, NO_TIME)
            stamps.zoned[rows] = spelling.zone_minutes is not None
        return stamps

    def _days(self, text: pa.Array, rows: Ints, spelling: Spelling, fields: Fields, trial: bool) -> Ints:
        if "a" not in fields:
            ones = np.ones(len(rows), np.int64)
            month = ones * spelling.month if "month" in spelling.words else fields.get("m", ones)
            days = _civil_days(fields.get("d", ones), month, fields.get("Y", ones * 2000))
            return np.where(days == NO_TIME, days, days + fields.get("j", ones) - 1)
        if self.order:
            return _ordered_days(fields, self.order)
        one, other, last = (_ordered_days(fields, order) for order in _ORDERS)
        ambiguous = (one != other).any() or (not self._searched and (last != NO_TIME).any())
        if ambiguous and not trial:
            row = int(rows[np.argmax(one != other)])
            question = (
                f"{excerpt(text[row].as_py())} could be day or month first; give --day-first or --month-first"
            )
            raise Ambiguity(row, question, self._settle)
        return np.where(one != NO_TIME, one, np.where(other != NO_TIME, other, last))

    def _settle(self, chunks: Iterable[Chunk]) -> bool:
        """Take the order under which most dates exist, reading on until there is just one."""
        dates: set[tuple[int, ...]] = set()
        dotted = False
        best = list(_ORDERS)
        for chunk in chunks:
            for _, spelling, fields in _by_spelling(trimmed(self._text_of(chunk)), self._format):
                if "a" in fields:
                    packed = np.unique(fields["Y"] * 10_000 + fields["b"] * 100 + fields["a"])
                    dates.update((n % 100, n // 100 % 100, n // 10_000) for n in packed.tolist())
                    dotted = spelling.words["mark"] == "."
            best = _likely_orders(dates) if dates else best
            if len(best) == 1 and (len(dates) > 1 or all(year > 31 for *_, year in dates)):
                break
        if len(best) == 1 or dotted:  # nobody writes 01.02.2024 for the second of January
            self.order = best[0]
        self._searched = True
        return self.order is not None or all(a == b for a, b, _ in dates)


def _likely_orders(dates: set[tuple[int, ...]]) -> list[str]:
    fields = dict(zip("abY", np.array(sorted(dates)).T, strict=True))
    days = {order: _ordered_days(fields, order) for order in _ORDERS}
    days = {order: found[found != NO_TIME] for order, found in days.items()}
    most = max(map(len, days.values()))
    best = [order for order, found in days.items() if len(found) == most]
    if most and "year first" in best and len(best) > 1:
        # 24/01/15 then 24/01/16 is one day later, not one year.
        shorter = 30 * np.ptp(days["year first"]) < min(np.ptp(days[order]) for order in best[:-1])
        return best[-1:] if shorter else best[:-1]
    return best


def _read_iso(text: pa.Array) -> Stamps | None:
    """Arrow's own parser, for a column that is all ISO 8601, with or without zones."""
    if len(text) and text.null_count == 0:
        for zone in (None, "UTC"):
            try:
                text[:1].cast(pa.timestamp("ns", zone))  # fail early: Arrow goes on after an error
                times = text.cast(pa.timestamp("ns", zone)).view(pa.int64()).to_numpy()
            except pa.ArrowInvalid:
                continue
            return Stamps(times, np.full(len(text), zone is not None))
    return None


def _by_spelling(text: pa.Array, time_format: str | None) -> Iterator[tuple[Ints, Spelling, Fields]]:
    """The rows of each spelling, with the numbers in their fields."""
    if not len(text):
        return
    _, offsets, data = text.buffers()
    content = data.to_pybytes()
    zeroed = pa.py_buffer(content.translate(_ZEROED))
    shapes = pa.StringArray.from_buffers(len(text), offsets, zeroed, offset=text.offset).dictionary_encode()
    which = shapes.indices.to_numpy()
    starts = np.frombuffer(offsets, np.int32)[text.offset :]
    digits = np.frombuffer(content, np.uint8) - np.uint8(ord("0"))
    groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
    for shape, rows in zip(shapes.dictionary.to_pylist(), groups, strict=True):
        if spelling := spelling_of(shape, time_format):
            at = starts[rows].astype(np.int64)
            yield (
                rows,
                spelling,
                {name: _field(digits, at, name, *span) for name, span in spelling.spans.items()},
            )


def _field(digits: NDArray[np.uint8], at: Ints, name: str, start: int, end: int) -> Ints:
    end = min(end, start + 9)
    number = np.zeros(len(at), np.int64)
    for place in range(start, end):
        number = number * 10 + digits[place:][at]
    return number * 10 ** (9 - (end - start)) if name == "f" else number


def _time_of_day(spelling: Spelling, fields: Fields, count: int) -> tuple[Ints, Mask]:
    zeros = np.zeros(count, np.int64)
    hour, minute, second, fraction = (fields.get(name, zeros) for name in "HMSf")
    if spelling.is_elapsed:
        hour = hour + fields.get("D", zeros) * (-24 if "minus" in spelling.words else 24)
        return ((hour * 60 + minute) * 60 + second) * SECOND + fraction, np.ones(count, bool)
    if "f" in fields and "S" not in fields and not spelling.has_date:  # 12:30.5 is minutes and seconds
        hour, minute, second = hour // 60, hour % 60, minute
    valid = (minute < 60) & (second <= 60) & ((hour <= 24) | (not spelling.has_date))
    if "half" in spelling.words:
        hour = hour % 12 + 12 * (spelling.words["half"] == "p")
    offset = fields.get("zH", zeros) * 60 + fields.get("zM", zeros)
    offset = (-offset if spelling.words.get("sign") == "-" else offset) + (spelling.zone_minutes or 0)
    return ((hour * 60 + minute - offset) * 60 + second) * SECOND + fraction, valid


def _ordered_days(fields: Fields, order: str) -> Ints:
    return _civil_days(*(fields[name] for name in _ORDERS[order]))


def _civil_days(day: Ints, month: Ints, year: Ints) -> Ints:
    """Days since 1970. Two-digit years run from 1969 to 2068."""
    year = year + np.where(year < 69, 2000, np.where(year < 100, 1900, 0))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first, following = (start.astype("datetime64[D]").view(np.int64) for start in (months, months + 1))
    valid = (
        (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first) & (year > 1677) & (year < 2262)
    )
    return np.where(valid, first + day - 1, NO_TIME)
