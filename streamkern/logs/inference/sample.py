"""The rows that guesses are made from, and what each of their columns holds."""

from functools import cache

import numpy as np
import pyarrow as pa

from streamkern.declarations.times import PACKED_DATE, epoch_unit
from streamkern.logs.cells.calendars import by_format
from streamkern.logs.cells.numbers import Floats, NumberColumn, decimal_mark, holds_numbers
from streamkern.logs.cells.spellings import Spelling, spelling_of
from streamkern.logs.cells.text import Kind, filled, kind_of
from streamkern.logs.formats.table import Chunk, Look, SourceTable
from streamkern.logs.names import column_named, is_time_name
from streamkern.logs.options import ReadOptions


class Sample:
    """Unless the table is `patient`, the rows may be just one or two."""

    def __init__(self, table: SourceTable, rows: Chunk, options: ReadOptions, look: Look) -> None:
        self.table, self.rows, self.options, self.look = table, rows, options, look
        self.names = list(rows.columns)
        self.chosen = [name for wanted in options.value if (name := column_named(wanted, self.names))]
        # One call for all columns: a log may have thousands.
        texts = [cells[:100] for cells in rows.columns.values() if pa.types.is_string(cells.type)]
        self.mark = options.decimal or (decimal_mark(pa.concat_arrays(texts)) if texts else None)
        self.cells = cache(lambda name: filled(rows[name], 15))
        self.is_numeric = cache(lambda name: holds_numbers(rows[name]))
        self.numbers = cache(lambda name: NumberColumn(name, rows, options, self.mark, look))
        self.times = cache(lambda clock: clock.read(rows, trial=True)[0])
        self.spelling = cache(self._spelling)

    def values(self, name: str) -> Floats:
        """The numbers of a column, without its other cells."""
        values = self.numbers(name).read(self.rows)[0]
        return values[np.isfinite(values)]

    def largest(self, name: str) -> float:
        """But for a last row, which may be a total."""
        values = self.values(name)
        return float(values[: -1 if len(values) > 10 else None].max(initial=0))

    def epoch_unit(self, name: str) -> str | None:
        return epoch_unit(float(np.median(values))) if len(values := self.values(name)) else None

    def _spelling(self, name: str) -> Spelling | None:
        """How most of a column spells times, if it does."""
        options = self.options
        cells = [cell for cell in self.cells(name) if kind_of(cell) is not Kind.MISSING]
        if not options.time_format and not any(kind_of(cell) is Kind.TIME for cell in cells):
            likely = (
                is_time_name(name) or name in options.time or name == self.names[0] or not self.table.named
            )
            if not likely or options.time_unit or not all(map(PACKED_DATE.fullmatch, cells)):
                return None
        found = ((cell, one) for cell in cells if (one := spelling_of(cell, options.time_format)))
        read = [
            one for cell, one in found if not one.rest_format or by_format(one.rest(cell), one.rest_format)
        ]
        return max(read, key=lambda one: len(one.spans)) if 2 * len(read) >= max(len(cells), 1) else None
