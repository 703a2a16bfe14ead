"""Turns chunks of cells into rows of times and values."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkern.logs.cells.ambiguity import Ambiguity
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

T = TypeVar("T")
Scan = Callable[[Chunk], Iterable[Chunk]]  # gives this chunk, and then the rest of the log
NAMED_PROBLEMS = 5


class Problems:
    """How many lines had a kind of problem, and the first few of them."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[str] = []

    def add(self, place: str, found: Iterable[Unread], count: int) -> None:
        self.count += count
        if len(self.first) < NAMED_PROBLEMS:
            self.first += [f"{place} {line}: {reason}" for line, reason in sorted(found)]
            del self.first[NAMED_PROBLEMS:]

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
            if first != key and len(self.notes) < 4 * NAMED_PROBLEMS:
                self.note(f"the keys {first!r} and {key!r} look alike, and have a stream each")
        self._keys.update(keys[: MAX_STREAMS - len(self._keys)])

    def lines(self) -> list[str]:
        lost = self.unread.report("line", "not read")
        return lost + self.bad_cells.report("cell", "not a number, so taken as missing") + self.notes


def resolving(work: Callable[[], T], chunk: Chunk, scan: Scan) -> T:
    """Do the work; where a cell is ambiguous, look through the log and do it again."""
    while True:
        try:
            return work()
        except Ambiguity as ambiguity:
            if not ambiguity.settle(scan(chunk)):
                raise LogError(f"line {chunk.lines[ambiguity.row]}: {ambiguity}") from None


@dataclass
class Converter:
    """Converts the chunks of one table."""

    table: SourceTable
    description: Description
    remarks: Remarks
    local_time: LocalTime | None
    zoned: bool
    sparse: bool
    live: bool
    _latest: Times = field(default_factory=lambda: np.empty(0, np.int64))

    def convert(self, chunk: Chunk, place: str, scan: Scan) -> Rows:
        columns = self.description.values
        columns.admit(chunk)
        read = {name: resolving(partial(column.read, chunk), chunk, scan) for name, column in columns.items()}
        values = {name: found for name, (found, _) in read.items()}
        bad = {name: rows for name, (_, rows) in read.items() if len(rows)}
        filler, talk = self._not_readings(chunk, values, bad)
        rows = np.flatnonzero(~(filler | talk))
        cells = chunk if len(rows) == len(chunk) else chunk.take(rows)
        keys, key_codes = keys_of(cells, self.description.keys)
        self.remarks.note_keys(keys)
        times, timed = resolving(lambda: self._times(cells, keys, key_codes), cells, scan)

        lost = np.concatenate([rows[~timed], np.flatnonzero(talk)])
        reasons = [self._reason(chunk, row) for row in lost[:NAMED_PROBLEMS].tolist()]
        self.remarks.unread.add(place, chunk.unread + reasons, len(chunk.unread) + len(lost))
        if len(lost) or len(rows) < len(chunk):
            rows, times, key_codes = rows[timed], times[timed], key_codes[timed]
            cells, values = chunk.take(rows), {name: column[rows] for name, column in values.items()}
        for name, faulty in bad.items():
            faulty = np.intersect1d(faulty, rows)
            named = (
                Unread(chunk.lines[row], f"{_cell(chunk, name, row)} in {name}")
                for row in faulty[:NAMED_PROBLEMS]
            )
            self.remarks.bad_cells.add(place, named, len(faulty))
        return Rows(cells, times, keys, key_codes, values, self.sparse)

    def _not_readings(
        self, chunk: Chunk, values: dict[str, Floats], bad: dict[str, Ints]
    ) -> tuple[Mask, Mask]:
        """Blank rows and repeated headers; and, where no time column would expose them, lines of talk."""
        empty = np.ones(len(chunk), bool)
        for column in values.values():
            empty &= np.isnan(column)
        filler, talk = np.zeros(len(chunk), bool), np.zeros(len(chunk), bool)
        rows = np.flatnonzero(empty)
        if self.table.blank_rows and len(rows):
            for name, cells in chunk.columns.items():
                blank = pc.is_in(trimmed(cells.take(rows)), pa.array(["", name]))
                rows = rows[blank.to_numpy(zero_copy_only=False)]
            filler[rows] = True
        if not self.description.clock.columns and not self.table.named:
            for faulty in bad.values():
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
            local = np.flatnonzero(timed & ~zoned)
            placed = times.astype(np.int64)
            try:
                placed[local] = self.local_time.to_utc(placed[local], keys, key_codes[local])
            except Ambiguity as ambiguity:
                ambiguity.row = int(local[ambiguity.row])
                raise
            return placed, timed
        odd = timed & (zoned != self.zoned)
        if not self.zoned:
            self._check_summer_time(times[timed], np.flatnonzero(timed))
        if odd.sum() > max(1, len(chunk) // 1000):  # one here and there is a torn line
            raise Ambiguity(int(np.argmax(odd)), "some times have a zone and some none; give --tz")
        return times, timed & ~odd

    def _check_summer_time(self, times: Times, rows: Ints) -> None:
        before, self._latest = self._latest, times[-1:].copy()
        if (place := end_of_summer_time(np.concatenate([before, times]))) is not None:
            question = "the clock goes back as if summer time ended; give --tz, such as --tz Europe/Berlin"
            if not self.live:
                raise Ambiguity(int(rows[place - len(before)]), question)
            self.remarks.note(question)  # ending the run would lose more

    def _reason(self, chunk: Chunk, row: int) -> Unread:
        if self.description.clock.columns:
            return Unread(
                chunk.lines[row],
                f"cannot read the time {_cell(chunk, self.description.clock.columns[0], row)}",
            )
        return Unread(
            chunk.lines[row], f"no number in {_cell(chunk, next(iter(self.description.values)), row)}"
        )


def _cell(chunk: Chunk, name: str, row: int) -> str:
    return excerpt(trimmed(chunk[name][row : row + 1])[0].as_py())
