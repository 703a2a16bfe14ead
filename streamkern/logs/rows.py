"""Turns chunks of cells into rows of times and values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkern.logs.cells.ambiguity import Ambiguity
from streamkern.logs.cells.clocks import LogClock, Times, readable
from streamkern.logs.cells.numbers import Floats
from streamkern.logs.cells.stamps import Ints, Mask
from streamkern.logs.cells.text import as_text, trimmed, unquoted
from streamkern.logs.cells.zones import LocalTime
from streamkern.logs.columns import ColumnRoles
from streamkern.logs.formats.table import Chunk, SourceTable, Unread, excerpt
from streamkern.logs.names import counted
from streamkern.logs.options import LogError

T = TypeVar("T")
NAMED_PROBLEMS = 5
_LIKELY_CODES = {-99999, -9999, -7999, -6999, -999.99, -999.9, -999, -99.9, 999.9, 6999, 9999, 9999.9, 99999}


@dataclass
class Rows:
    """Rows that have a time. Row i belongs to `keys[key_codes[i]]`; without `--by` the one key is ""."""

    cells: Chunk
    times: Times
    keys: list[str]
    key_codes: Ints
    values: dict[str, Floats]
    sparse: bool

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice) -> "Rows":
        cells = Chunk(
            {name: column[part] for name, column in self.cells.columns.items()}, self.cells.lines[part]
        )
        values = {name: column[part] for name, column in self.values.items()}
        return Rows(cells, self.times[part], self.keys, self.key_codes[part], values, self.sparse)

    def likely_codes(self) -> list[str]:
        """Hints about values that look like a logger's code for no reading."""
        hints = []
        for name, values in self.values.items():
            finite = values[np.isfinite(values)]
            for code in {finite.min(initial=0), finite.max(initial=0)} & _LIKELY_CODES:
                if (np.abs(finite[finite != code]) < abs(code) / 2).all():
                    hints.append(
                        f"hint: {name} has {code:g}; if that means no reading, give --missing {code:g}"
                    )
        return hints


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


def resolving(work: Callable[[], T], chunk: Chunk, scan: Callable[[], Iterable[Chunk]]) -> T:
    """Do the work; where a cell is ambiguous, look through the log and do it again."""
    while True:
        try:
            return work()
        except Ambiguity as ambiguity:
            if not ambiguity.settle(scan()):
                raise LogError(f"line {chunk.lines[ambiguity.row]}: {ambiguity}") from None


def keys_of(chunk: Chunk, by: list[str]) -> tuple[list[str], Ints]:
    if not by:
        return [""], np.zeros(len(chunk), np.int64)
    parts = [as_text(chunk[name]).fill_null("") for name in by]
    joined = (
        parts[0] if len(by) == 1 else pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, parts), "/")
    )
    encoded = joined.dictionary_encode()
    codes: dict[str, int] = {}
    tidy = [
        codes.setdefault(unquoted(cell) or "(blank)", len(codes)) for cell in encoded.dictionary.to_pylist()
    ]
    return list(codes), np.array(tidy, np.int64)[encoded.indices.to_numpy()]


@dataclass
class Converter:
    """Converts the chunks of one table."""

    table: SourceTable
    columns: ColumnRoles
    clock: LogClock
    local_time: LocalTime | None
    zoned: bool
    scan: Callable[[], Iterable[Chunk]]

    def convert(self, chunk: Chunk, place: str, unread: Problems, bad_cells: Problems) -> Rows:
        self.columns.admit(chunk)
        read = {
            name: resolving(partial(column.read, chunk), chunk, self.scan)
            for name, column in self.columns.values.items()
        }
        values = {name: found for name, (found, _) in read.items()}
        bad = {name: rows for name, (_, rows) in read.items() if len(rows)}
        filler, talk = self._not_readings(chunk, values, bad)
        rows = np.flatnonzero(~(filler | talk))
        cells = chunk if len(rows) == len(chunk) else chunk.take(rows)
        keys, key_codes = keys_of(cells, self.columns.by)
        times, timed = resolving(lambda: self._times(cells, keys, key_codes), cells, self.scan)

        lost = np.concatenate([rows[~timed], np.flatnonzero(talk)])
        reasons = [self._reason(chunk, row) for row in lost[:NAMED_PROBLEMS].tolist()]
        unread.add(place, chunk.unread + reasons, len(chunk.unread) + len(lost))
        if len(lost) or len(rows) < len(chunk):
            rows, times, key_codes = rows[timed], times[timed], key_codes[timed]
            cells, values = chunk.take(rows), {name: column[rows] for name, column in values.items()}
        for name, faulty in bad.items():
            faulty = np.intersect1d(faulty, rows)
            named = (
                Unread(chunk.lines[row], f"{_cell(chunk, name, row)} in {name}")
                for row in faulty[:NAMED_PROBLEMS]
            )
            bad_cells.add(place, named, len(faulty))
        return Rows(cells, times, keys, key_codes, values, self.table.sparse)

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
        if not self.clock.columns and not self.table.named:
            for faulty in bad.values():
                talk[faulty] = empty[faulty]
        return filler, talk & ~filler

    def _times(self, chunk: Chunk, keys: list[str], key_codes: Ints) -> tuple[Times, Mask]:
        if not len(chunk):
            return np.empty(0, np.int64), np.empty(0, bool)
        times, zoned = self.clock.read(chunk)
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
        if odd.sum() > max(1, len(chunk) // 1000):  # one here and there is a torn line
            raise Ambiguity(
                int(np.argmax(odd)), "some times have a zone and some none; give --tz", lambda _: False
            )
        return times, timed & ~odd

    def _reason(self, chunk: Chunk, row: int) -> Unread:
        if self.clock.columns:
            return Unread(
                chunk.lines[row], f"cannot read the time {_cell(chunk, self.clock.columns[0], row)}"
            )
        return Unread(chunk.lines[row], f"no number in {_cell(chunk, next(iter(self.columns.values)), row)}")


def _cell(chunk: Chunk, name: str, row: int) -> str:
    return excerpt(trimmed(chunk[name][row : row + 1])[0].as_py())
