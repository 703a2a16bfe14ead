"""Chooses the columns to smooth. A log may gain more of them as it goes on."""

from collections.abc import Callable, Iterable

import numpy as np

from streamkern.logs.cells.numbers import Floats, NumberColumn, Rows, holds_numbers
from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk, excerpt
from streamkern.logs.inference.clock import is_spare_clock
from streamkern.logs.inference.codes import Codes
from streamkern.logs.inference.sample import Sample
from streamkern.logs.names import column_named, find_column, is_counter_name, is_label_name
from streamkern.logs.options import LogError, check_width


class ValueColumns(dict[str, NumberColumn]):
    def __init__(self, sample: Sample, taken: Iterable[str], codes: dict[str, list[float]]) -> None:
        self.names = sample.names.copy()  # of all the columns so far
        self.passed_over: list[str] = []  # numeric, but counters, labels or other clocks
        self.awaited = list(sample.options.value)  # asked for, and not in the log so far
        self.codes = Codes(sample.options.missing, codes)
        self._sample, self._judged = sample, set(taken)
        self._on_late_column: Callable[[str], None] | None = None

    def read(self, name: str, chunk: Chunk) -> tuple[Floats, Rows]:
        values, unreadable = self[name].read(chunk)
        return self.codes.cleaned(name, values), unreadable

    @property
    def undecided(self) -> bool:
        """Whether a column is empty so far."""
        return not self._sample.options.value and not self._judged.issuperset(self.names)

    def fix(self, names: list[str], values: list[str], chunk: Chunk, note: Callable[[str], None]) -> None:
        """Keep to these columns from now on."""
        self.names, self._on_late_column = names, note
        kept = {name: self.get(name) or self._reader_of(name, chunk) for name in values}
        self.clear()
        self.update(kept)

    def admit(self, chunk: Chunk) -> None:
        """Take up the value columns that first show in this chunk."""
        if self._on_late_column:
            for name in chunk.columns.keys() - self.names:
                self._on_late_column(f"{name} first came after the header was written, and was left out")
            return
        self.names = list(dict.fromkeys([*self.names, *chunk.columns]))
        check_width(len(self.names))
        if self._sample.options.value:
            self._admit_named(chunk)
            return
        judge = (
            self._sample.is_numeric if chunk is self._sample.rows else lambda one: holds_numbers(chunk[one])
        )
        verdicts = {name: judge(name) for name in chunk.columns if name not in self._judged}
        self._judged.update(name for name, verdict in verdicts.items() if verdict is not None)
        numeric = [name for name, verdict in verdicts.items() if verdict]
        measures = [name for name in numeric if not self._is_bookkeeping(name, chunk)]
        for name in numeric:
            if name in measures or not (measures or self.keys() - numeric):
                self[name] = self._reader_of(name, chunk)
            else:
                self.passed_over.append(name)

    def check_named(self) -> None:
        for wanted in self.awaited:
            find_column(wanted, self.names, "--value")

    def _admit_named(self, chunk: Chunk) -> None:
        for wanted in list(self.awaited):
            if name := column_named(wanted, self.names):
                self.awaited.remove(wanted)
                self[name] = self._reader_of(name, chunk)
                self._refuse_text(name, chunk)
        if self._sample.table.fixed:
            self.check_named()

    def _refuse_text(self, name: str, chunk: Chunk) -> None:
        if self._sample.table.patient and holds_numbers(chunk[name]) is False:
            values, unreadable = self[name].read(chunk)
            if np.isnan(values).all() and 2 * len(unreadable) > len(chunk) and not self._sample.options.by:
                cell = excerpt(trimmed(chunk[name])[unreadable[0]].as_py())
                raise LogError(
                    f"--value: {name} holds no numbers; line {chunk.lines[unreadable[0]]} has {cell}"
                )

    def _reader_of(self, name: str, chunk: Chunk) -> NumberColumn:
        return NumberColumn(name, chunk, self._sample.options, self._sample.mark, self._sample.look)

    def _is_bookkeeping(self, name: str, chunk: Chunk) -> bool:
        if is_label_name(name) or name.lower() in ("year", "month", "day", "doy"):
            return True
        written = list(filter(None, trimmed(chunk[name][:200]).to_pylist()))
        cells = [cell for cell in written if cell.removesuffix(".0").isdecimal()]
        if len(cells) > 0.9 * len(written):
            named = is_counter_name(name)
            least = 3 if named and "." not in cells[0] else 20 if named or name == self.names[0] else np.inf
            counts = len(cells) >= least and (np.diff(np.array(cells, float)) == 1).all()
            if counts or min(map(len, cells)) > 14:  # a serial number
                return True
        return is_spare_clock(self._sample, name)
