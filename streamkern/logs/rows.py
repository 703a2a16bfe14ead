"""Turns chunks of cells into rows of times and values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkern.logs.cells.clocks import Times, readable
from streamkern.logs.cells.numbers import Floats
from streamkern.logs.cells.stamps import Ints, Mask
from streamkern.logs.cells.text import trimmed
from streamkern.logs.cells.zones import LocalTime, end_of_summer_time
from streamkern.logs.formats.table import Chunk, SourceTable, Unread, excerpt
from streamkern.logs.inference.description import Description
from streamkern.logs.names import counted
from streamkern.logs.options import MAX_STREAMS, LogError
from streamkern.logs.readings import Rows, keys_of

_NAMED = 5  # problems of each kind


class Problems:
    """How many lines had a kind of problem, and the first few of them."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[str] = []

    def add(self, place: str, found: Iterable[Unread], count: int) -> None:
        self.count += count
        if len(self.first) < _NAMED:
            self.first += [f"{place} {line}: {reason}" for line, reason in sorted(found)]
            del self.first[_NAMED:]

    def report(self, noun: str, what: str) -> list[str]:
        heading = f"{counted(self.count, noun)} {what}:"
        return [heading, *(f"  {problem}" for problem in self.first)] if self.count else []


class Remarks:
    """What there is to say of a log besides its description."""

    def __init__(self) -> None:
        self.unread, self.bad_cells, self.notes = Problems(), Problems(), list[str]()
        self._keys: set[str] = set()
        self._first_alike: dict[str, str] = {}

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def note_keys(self, keys: list[str]) -> None:
        for key in keys if len(self._keys) < MAX_STREAMS and not self._keys.issuperset(keys) else ():
            first = self._first_alike.setdefault(re.sub(r"[\s_]|[.,;:!]+$", "", key.casefold()), key)
            if first != key and len(self.notes) < 4 * _NAMED:
                self.note(f"the keys {first!r} and {key!r} look alike, and have a stream each")
        self._keys.update(keys[: MAX_STREAMS - len(self._keys)])

    def lines(self) -> list[str]:
        lost = self.unread.report("line", "not read")
        return lost + self.bad_cells.report("cell", "not a number, so taken as missing") + self.notes


@dataclass
class Converter:
    """Converts the chunks of one table."""

    table: SourceTable
    description: Description
    remarks: Remarks
    local_time: LocalTime | None
    zoned: bool
    live: bool
    _latest: Times = field(default_factory=lambda: np.empty(0, np.int64))

    def convert(self, chunk: Chunk, place: str) -> Rows:
        columns = self.description.values
        columns.admit(chunk)
        read = {name: columns.read(name, chunk) for name in columns}
        values = {name: found for name, (found, _) in read.items()}
        bad = {name: rows for name, (_, rows) in read.items() if len(rows)}
        filler, talk = self._not_readings(chunk, values.values(), bad.values())
        rows = np.flatnonzero(~(filler | talk))
        cells = chunk if len(rows) == len(chunk) else chunk.take(rows)
        keys, key_codes = keys_of(cells, self.description.keys)
        self.remarks.note_keys(keys)
        times, timed = self._times(cells, keys, key_codes)

        lost = np.concatenate([rows[~timed], np.flatnonzero(talk)])
        reasons = [self._reason(chunk, row) for row in lost[:_NAMED].tolist()]
        self.remarks.unread.add(place, chunk.unread + reasons, len(chunk.unread) + len(lost))
        if len(lost) or len(rows) < len(chunk):
            rows, times, key_codes = rows[timed], times[timed], key_codes[timed]
            cells, values = chunk.take(rows), {name: column[rows] for name, column in values.items()}
        for name, faulty in bad.items():
            faulty = np.intersect1d(faulty, rows)
            first = [Unread(chunk.lines[n], f"{_cell(chunk, name, n)} in {name}") for n in faulty[:_NAMED]]
            self.remarks.bad_cells.add(place, first, len(faulty))
        return Rows(cells, times, keys, key_codes, values, self.table)

    def _not_readings(self, chunk: Chunk, values: Iterable[Floats], bad: Iterable[Ints]) -> tuple[Mask, Mask]:
        """Blank rows and repeated headers; and, where no time column would expose them, lines of talk."""
        empty = np.ones(len(chunk), bool)
        for column in values:
            empty &= np.isnan(column)
        filler, talk = np.zeros(len(chunk), bool), np.zeros(len(chunk), bool)
        rows = np.flatnonzero(empty)
        if self.table.blank_rows and len(rows):
            for name, cells in chunk.columns.items():
                blank = pc.is_in(trimmed(cells.take(rows)), pa.array(["", name]))
                rows = rows[blank.to_numpy(zero_copy_only=False)]
            filler[rows] = True
        if not self.description.clock.columns and not self.table.named:
            for faulty in bad:
                talk[faulty] = empty[faulty]
        return filler, talk & ~filler

    def _times(self, chunk: Chunk, keys: list[str], key_codes: Ints) -> tuple[Times, Mask]:
        if not len(chunk):
            return np.empty(0, np.int64), np.empty(0, bool)
        times, zoned = self.description.clock.read(chunk)
        timed = readable(times)
        if zoned is None:
            return times, timed
        if self.local_time:
            local, placed = np.flatnonzero(timed & ~zoned), times.astype(np.int64)
            placed[local] = self.local_time.to_utc(placed[local], keys, key_codes[local], chunk.lines[local])
            return placed, timed
        odd = timed & (zoned != self.zoned)
        if odd.sum() > max(1, len(chunk) // 1000):  # one here and there is a torn line
            raise LogError(f"line {chunk.lines[odd][0]}: some times have a zone and some none; give --tz")
        if not self.zoned:
            self._latest = np.append(self._latest[-1:], times[timed])
            if back := end_of_summer_time(self._latest):
                where = f"line {chunk.lines[timed][back - len(self._latest)]}"
                problem = f"{where}: the clock goes back as summer time ends; give its zone with --tz"
                if not self.live:
                    raise LogError(problem)
                self.remarks.note(problem)  # ending the run would lose more
        return times, timed & ~odd

    def _reason(self, chunk: Chunk, row: int) -> Unread:
        columns = self.description.clock.columns
        reason = "cannot read the time" if columns else "no number in"
        name = (columns or list(self.description.values))[0]
        return Unread(chunk.lines[row], f"{reason} {_cell(chunk, name, row)}")


def _cell(chunk: Chunk, name: str, row: int) -> str:
    return excerpt(trimmed(chunk[name][row : row + 1])[0].as_py())
