"""Chooses what each column of a table is for."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from streamkern.declarations.times import CLOCK_UNITS
from streamkern.logs.cells.clocks import LogClock, RowClock, Times
from streamkern.logs.cells.numbers import NumberColumn, decimal_mark, holds_numbers
from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk, SourceTable, excerpt
from streamkern.logs.names import find_column, is_counter_name, is_label_name, listed
from streamkern.logs.options import LogError, ReadOptions, check_width
from streamkern.logs.timing.finding import find_clock, is_spare_clock, refuse_clock_by_channel
from streamkern.logs.timing.making import ClockMaker

SAMPLE_ROWS = 2000
_KEY_NAME = re.compile(r"(?i)(sensor|entity|device|station|node|channel|topic|series)s?[ _]?(id|name)?$")
_TOPIC = re.compile(r"/?[^\W\d][\w-]+(/[\w .-]+)+")


class ColumnRoles:
    """The time, key and value columns of one table, chosen from its first chunk."""

    def __init__(self, table: SourceTable, first: Chunk, options: ReadOptions) -> None:
        if options.time_unit not in (None, "excel", *CLOCK_UNITS):
            raise LogError(f"--time-unit takes {listed([*CLOCK_UNITS, 'excel'], 'or')}")
        self.names = list(first.columns)
        self._table, self._options = table, options
        self._sample = first.head(SAMPLE_ROWS)
        # One call for all columns: a log may have thousands.
        texts = [cells[:100] for cells in first.columns.values() if pa.types.is_string(cells.type)]
        self._mark = options.decimal or (decimal_mark([pa.concat_arrays(texts)]) if texts else None)
        self._maker = ClockMaker(self._sample, options, self._mark)
        self.by = [find_column(name, self.names, "--by") for name in options.by]
        self.values: dict[str, NumberColumn] = {}
        self.passed_over: list[str] = []  # numeric, but counters, labels or other clocks
        self.awaited = list(options.value)  # asked for, and not in the log so far
        self._judged = set(self.by)
        self._on_late_column: Callable[[str], None] | None = None

    @property
    def undecided(self) -> bool:
        """Whether a column is empty so far."""
        return not self._options.value and not self._judged.issuperset(self.names)

    def fix(self, names: list[str], values: list[str], sample: Chunk, note: Callable[[str], None]) -> None:
        """Keep to these columns from now on."""
        self.names, self._on_late_column = names, note
        self.values = {name: self.values.get(name) or self._reader_of(name, sample) for name in values}

    def choose_clock(self, earlier: LogClock | None) -> LogClock:
        """The clock of the file before, if it reads this one too."""
        options, maker = self._options, self._maker
        if earlier and set(earlier.columns) <= set(self.names) and maker.reads(earlier):
            clock = earlier
        elif options.rate:
            clock = RowClock(options.rate)
        elif options.time:
            clock = maker.given([find_column(name, self.names, "--time") for name in options.time])
        else:
            taken = {*self.by, *filter(None, map(self.found, options.value))}
            free = [name for name in self.names if name not in taken]
            clock = find_clock(maker, free, named=self._table.named, patient=self._table.patient)
            if self._table.fixed:  # the order of a record's fields says nothing
                refuse_clock_by_channel(maker, clock)
        self._judged.update(clock.columns)
        return clock

    def admit(self, chunk: Chunk) -> None:
        """Take up the value columns that first show in this chunk."""
        if self._on_late_column:
            for name in chunk.columns:
                if name not in self.names:
                    self._on_late_column(f"{name} first came after the header was written, and was left out")
            return
        self.names = list(dict.fromkeys([*self.names, *chunk.columns]))
        check_width(len(self.names))
        if self._options.value:
            self._admit_named(chunk)
            return
        new = [name for name in chunk.columns if name not in self._judged]
        verdicts = {name: verdict for name in new if (verdict := holds_numbers(chunk[name])) is not None}
        self._judged.update(verdicts)
        numeric = [name for name, verdict in verdicts.items() if verdict]
        measures = [name for name in numeric if not self._is_bookkeeping(name, chunk)]
        if not measures and not self.values:
            measures = numeric
        self.passed_over += [name for name in numeric if name not in measures]
        for name in measures:
            self.values[name] = self._reader_of(name, chunk)

    def check_named(self) -> None:
        for wanted in self.awaited:
            find_column(wanted, self.names, "--value")

    def likely_key(self, clock: LogClock, times: Times) -> str | None:
        """A column that seems to name several sensors, whose rows would be smoothed as one."""
        count = len(self._sample)
        if self.by:
            return None
        others = [name for name in self.names if name not in self.values and name not in clock.columns]
        if count < 4:  # the first line of a live source can only tell by its names
            return None if self._table.patient else next(filter(_KEY_NAME.search, others), None)
        clashes = np.sum(times[1:count] <= times[: count - 1])
        for name in others:
            keys = trimmed(self._sample[name]).dictionary_encode()
            if not 2 <= len(keys.dictionary) <= count / 2:
                continue
            order = np.argsort(keys.indices.to_numpy(), kind="stable")
            left = np.sum(times[order][1:] <= times[order][:-1]) - (len(keys.dictionary) - 1)
            named_so = _KEY_NAME.search(name) or all(map(_TOPIC.fullmatch, keys.dictionary.to_pylist()))
            if named_so or (clashes and left <= clashes // 10 and clashes >= len(keys.dictionary) - 1):
                return name
        return None

    def _admit_named(self, chunk: Chunk) -> None:
        for wanted in list(self.awaited):
            if name := self.found(wanted):
                self.awaited.remove(wanted)
                self.values[name] = self._reader_of(name, chunk)
                self._refuse_text(name, chunk)
        if self._table.fixed:
            self.check_named()

    def _refuse_text(self, name: str, chunk: Chunk) -> None:
        if self._table.patient and not self.by and holds_numbers(chunk[name]) is False:
            values, unreadable = self.values[name].read(chunk)
            if np.isnan(values).all() and 2 * len(unreadable) > len(chunk):
                cell = excerpt(trimmed(chunk[name])[unreadable[0]].as_py())
                raise LogError(
                    f"--value: {name} holds no numbers; line {chunk.lines[unreadable[0]]} has {cell}"
                )

    def _reader_of(self, name: str, sample: Chunk) -> NumberColumn:
        return NumberColumn(name, sample, self._options, self._mark)

    def found(self, wanted: str) -> str | None:
        try:
            return find_column(wanted, self.names, "--value")
        except LogError:
            return None

    def _is_bookkeeping(self, name: str, chunk: Chunk) -> bool:
        if (
            is_label_name(name)
            or name.lower() in ("year", "month", "day", "doy")
            or is_spare_clock(self._maker, name)
        ):
            return True
        cells = trimmed(chunk[name][:200]).to_pylist()
        if all(cell.isdecimal() and len(cell) > 14 for cell in cells):  # a serial number
            return True
        if not is_counter_name(name) or len(chunk) < 3:
            return False
        return all(map(str.isdecimal, cells)) and bool((np.diff(np.array(cells, float)) == 1).all())
