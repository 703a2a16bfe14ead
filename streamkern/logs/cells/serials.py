"""A spreadsheet's dates and times where their cells have lost the format: days, and fractions of a day."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from streamkern.declarations.times import DAY, SECOND
from streamkern.logs.cells.clocks import spreadsheet_times
from streamkern.logs.cells.numbers import Floats, NumberColumn
from streamkern.logs.cells.stamps import NO_TIME
from streamkern.logs.formats.table import Chunk

_DAYS = (32_874, 60_000)  # 1990 to 2064


def could_be_dates(values: Floats) -> bool:
    return bool(len(values) and _DAYS[0] < values.min() and values.max() < _DAYS[1])


def could_be_times_of_day(values: Floats) -> bool:
    return bool(len(values) and values.min() >= 0 and values.max() <= 1 and (values % 1).any())


def have_long_decimals(values: Floats) -> bool:
    return bool(np.abs(values - values.round(4)).max(initial=0) > 1e-9)


def fall_on_whole_seconds(values: Floats) -> bool:
    """Whether steps that are ragged as numbers are round as days, too often for chance."""
    days = np.unique(values)
    seconds = days * (DAY // SECOND)
    on_the_second = np.abs(seconds - seconds.round()).max() < 0.05  # as near as six decimals can be
    return bool(len(days) >= 8 and have_long_decimals(np.diff(days)) and on_the_second)


def spelt_out(
    text_of: Callable[[Chunk], pa.Array], dates: Sequence[NumberColumn], hours: Sequence[NumberColumn]
) -> Callable[[Chunk], pa.Array]:
    """Gives `text_of` these columns as ISO dates and as times of day."""

    def spell(chunk: Chunk) -> pa.Array:
        columns = dict(chunk.columns)
        for column in (*dates, *hours):
            times = spreadsheet_times(column.read_exactly(chunk)[0])
            part = (times // DAY).astype(np.int32) if column in dates else times % DAY
            kind = pa.date32() if column in dates else pa.time64("ns")
            columns[column.name] = pa.array(part, kind, mask=times == NO_TIME)
        return text_of(Chunk(columns, chunk.lines))

    return spell
