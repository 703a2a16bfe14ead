"""Columns of text to dates and times of day."""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamkern.declarations.times import CLOCK_UNITS, SECOND
from streamkern.logs.cells.calendars import ORDERS, UNORDERED, by_format, midnight_of
from streamkern.logs.cells.spellings import Spelling, rest_of, spelling_of
from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk, Look, excerpt
from streamkern.logs.names import order_in_name
from streamkern.logs.options import LogError, ReadOptions

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_TIME = np.iinfo(np.int64).min
DOTTED_HOURS = r"^(\d\d?)[-.](\d\d)[-.](\d\d)\b"
_ZEROED = bytes.maketrans(b"123456789", b"000000000")


class Stamps(NamedTuple):
    """Nanoseconds since 1970 (or since midnight), NO_TIME where unreadable; UTC where `zoned`."""

    times: Ints
    zoned: Mask

    def plus(self, times: Ints, zoned: Mask) -> "Stamps":
        known = (self.times != NO_TIME) & (times != NO_TIME)
        return Stamps(np.where(known, self.times + times, NO_TIME), self.zoned | zoned)


class StampColumn:
    """Reads the text of these columns, joined by spaces."""

    def __init__(self, names: Sequence[str], options: ReadOptions, look: Look, *, dated: bool) -> None:
        self._names, self._format, self._dated, self._look = names, options.time_format, dated, look
        self._searched = False
        self.order = None if options.day_first is None else list(ORDERS)[not options.day_first]

    def __call__(self, chunk: Chunk, trial: bool) -> Stamps:
        """A trial takes the likeliest order of day and month, and looks no further."""
        cells = chunk[self._names[0]]
        if len(self._names) == 1 and self._dated and not self._format and (stamps := _typed(cells)):
            return stamps
        text = self._text(chunk)
        stamps, rests, which = self._split(text)
        dates = [rest for rest, _ in rests]
        if self._format:
            read = [rest_format and by_format(rest, rest_format) for rest, rest_format in rests]
            found = np.array([one or (NO_TIME, False) for one in read], np.int64)[which]
            return stamps.plus(found[:, 0], found[:, 1] == 1)
        if not self._dated:
            return stamps
        unordered = [] if self.order else list(dict.fromkeys(filter(UNORDERED.fullmatch, dates)))
        if not trial and self._unclear(unordered):
            self._settle(chunk)
            if not self.order and (unclear := self._unclear(unordered)):
                row = int(np.argmax(np.isin(dates, list(unclear))[which]))
                question = "could be day or month first; give --day-first or --month-first"
                raise LogError(f"line {chunk.lines[row]}: {excerpt(text[row].as_py())} {question}")
        order = self.order or _likely_orders(unordered)[0]
        days = [NO_TIME if (day := midnight_of(date, order)) is None else day for date in dates]
        return stamps.plus(np.array(days, np.int64)[which], stamps.zoned)

    def _text(self, chunk: Chunk) -> pa.Array:
        parts = [trimmed(chunk[name]) for name in self._names]
        text = pc.binary_join_element_wise(*parts, " ") if len(parts) > 1 else parts[0]
        dotted = not (self._dated or self._format or pc.match_substring(text[:99], ":").true_count)
        return pc.replace_substring_regex(text, DOTTED_HOURS, r"\1:\2:\3") if dotted else text

    def _split(self, text: pa.Array) -> tuple[Stamps, list[tuple[str, str | None]], Ints]:
        """The times of day; the distinct rests of the cells, with their formats; and which each row has."""
        _, offsets, data = text.buffers()
        content = data.to_pybytes() if data else b""
        starts = np.frombuffer(offsets, np.int32)[text.offset :].astype(np.int64)
        characters = np.frombuffer(content, np.uint8).copy()

        def distinct(content: bytes | NDArray[np.uint8]) -> tuple[list[str], Ints]:
            cells = pa.StringArray.from_buffers(len(text), offsets, pa.py_buffer(content), offset=text.offset)
            encoded = cells.dictionary_encode()
            return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

        shapes, which = distinct(content.translate(_ZEROED))
        stamps = Stamps(np.full(len(text), NO_TIME), np.zeros(len(text), bool))
        groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
        for shape, rows in zip(shapes, groups, strict=False):
            if (spelling := spelling_of(shape, self._format)) and spelling.has_date == self._dated:
                stamps.times[rows] = _taken_time_of_day(spelling, characters, starts[rows])
                stamps.zoned[rows] = spelling.zone_minutes is not None
        cells, which = distinct(characters)
        return stamps, [rest_of(cell, self._format) for cell in cells], which

    def _unclear(self, dates: list[str]) -> set[str]:
        differing = {date for date in dates if midnight_of(date) != midnight_of(date, "month first")}
        return differing or {date for date in dates if not self._searched and midnight_of(date, "year first")}

    def _settle(self, current: Chunk) -> None:
        """Take the order under which most dates exist, reading on until there is just one."""
        dates: list[str] = []
        for chunk in filter(len, self._look(current)):
            rests = (rest for rest, _ in self._split(self._text(chunk))[1])
            dates = list(dict.fromkeys([*dates, *filter(UNORDERED.fullmatch, rests)]))
            if len(_likely_orders(dates)) == 1 and len(dates) > 1:
                break
        best, self._searched = _likely_orders(dates), True
        if len(best) == 1 or all("." in date for date in dates):  # 01.02.2024 is never in January
            self.order = best[0]
        elif (named := order_in_name(self._names[0])) in best:
            self.order = named


def _likely_orders(dates: list[str]) -> list[str]:
    days = {order: [*filter(None, (midnight_of(date, order) for date in dates))] for order in ORDERS}
    most = max(map(len, days.values()))
    best = [order for order, found in days.items() if len(found) == most]
    if most and "year first" in best and len(best) > 1:
        # 24/01/15 then 24/01/16 is one day later, not one year.
        *others, own = (median_low(np.abs(np.diff(days[order])) if most > 1 else [0]) for order in best)
        return best[-1:] if 30 * own < min(others) else best[:-1]
    return best


def scaled(ticks: Ints, scale: int) -> Ints:
    most = np.iinfo(np.int64).max // scale
    return np.where((ticks >= -most) & (ticks <= most), ticks * scale, NO_TIME)


def _typed(cells: pa.Array) -> Stamps | None:
    """A column that its format typed as times, or that Arrow can: all ISO 8601, with or without zones."""
    if pa.types.is_timestamp(cells.type):
        ticks = cells.view(pa.int64()).fill_null(NO_TIME).to_numpy()
        return Stamps(scaled(ticks, CLOCK_UNITS[cells.type.unit]), np.full(len(cells), bool(cells.type.tz)))
    for zone in (None, "UTC") if pa.types.is_string(cells.type) and not cells.null_count else ():
        try:
            cells[:1].cast(pa.timestamp("ns", zone))  # fail early: Arrow goes on after an error
            times = cells.cast(pa.timestamp("ns", zone)).view(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            continue
        return Stamps(times, np.full(len(cells), zone is not None))
    return None


def _taken_time_of_day(spelling: Spelling, characters: NDArray[np.uint8], starts: Ints) -> Ints:
    """Nanoseconds since midnight, less the zone's offset. Their digits are set to 0 in `characters`."""
    fields = dict.fromkeys(("D", "H", "M", "S", "f", "zH", "zM"), np.zeros(len(starts), np.int64))
    for name, (start, end) in spelling.spans.items():
        for place in range(start, end):
            if place < start + 9:
                fields[name] = fields[name] * 10 + (characters[place:][starts] - np.uint8(ord("0")))
            characters[place:][starts] = ord("0")
        fields[name] = fields[name] * 10 ** max(0, 9 - (end - start)) if name == "f" else fields[name]
    days, hour, minute, second, fraction, zone_hour, zone_minute = fields.values()
    words = spelling.words
    if "f" in spelling.spans and "S" not in spelling.spans and not spelling.has_date:  # 12:30.5 is minutes
        hour, minute, second = hour // 60, hour % 60, minute
    valid = (minute < 60) & (second <= 60) & ((hour <= 24) | (not spelling.has_date)) | ("elapsed" in words)
    if "half" in words:
        hour = hour % 12 + 12 * (words["half"] == "p")
    east = (zone_hour * 60 + zone_minute) * (-1 if words.get("sign") == "-" else 1)
    hour = hour + days * (-24 if "minus" in words else 24)
    minute = minute - east - (spelling.zone_minutes or 0)
    return np.where(valid, ((hour * 60 + minute) * 60 + second) * SECOND + fraction, NO_TIME)
