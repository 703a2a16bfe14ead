"""Rows of several columns as single readings, each of a named stream."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamkern.logs.cells.clocks import Times
from streamkern.logs.cells.numbers import Floats
from streamkern.logs.cells.stamps import Ints
from streamkern.logs.cells.text import as_text, unquoted
from streamkern.logs.formats.table import Chunk, SourceTable
from streamkern.logs.options import MAX_STREAMS, LogError

BATCH_READINGS = 1 << 17


@dataclass
class Rows:
    """Rows that have a time. Row i belongs to `keys[key_codes[i]]`; in a log without keys, that is ""."""

    cells: Chunk
    times: Times
    keys: list[str]
    key_codes: Ints
    values: dict[str, Floats]
    table: SourceTable  # that they are from

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: slice | Ints) -> "Rows":
        cells = self.cells.part(rows) if isinstance(rows, slice) else self.cells.take(rows)
        values = {name: column[rows] for name, column in self.values.items()}
        return Rows(cells, self.times[rows], self.keys, self.key_codes[rows], values, self.table)


def keys_of(chunk: Chunk, by: list[str]) -> tuple[list[str], Ints]:
    if not by:
        return [""], np.zeros(len(chunk), np.int64)
    parts = [as_text(chunk[name]).fill_null("") for name in by]
    joined = (
        parts[0] if len(by) == 1 else pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, parts), "/")
    )
    encoded = joined.dictionary_encode()
    codes: dict[str, int] = {}
    tidy = [codes.setdefault(key, len(codes)) for key in map(_key, encoded.dictionary.to_pylist())]
    return list(codes), np.array(tidy, np.int64)[encoded.indices.to_numpy()]


@lru_cache(maxsize=MAX_STREAMS)
def _key(cell: str) -> str:
    return unicodedata.normalize("NFC", unquoted(cell)) or "(blank)"


def stream_name(key: str, column: str) -> str:
    return f"{key}/{column}" if key else column


class Readings(NamedTuple):
    """A batch of a log's readings, as a named tuple. `Streams.update_many` takes its fields in this order.

    Attributes
    ----------
    names
        The streams' names.
    codes
        Reading i is of the stream `names[codes[i]]`.
    times
        `datetime64[ns]`, or numbers.
    values
        NaN is a missing reading.

    Examples
    --------
    >>> from river.datasets import WaterFlow
    >>> from streamkern import Streams, logs
    >>> streams = Streams()
    >>> for readings in logs.read(WaterFlow().path):
    ...     codes, estimates = streams.update_many(*readings)
    >>> list(streams)
    ['Water flow [l/s]']
    """

    names: list[str]
    codes: NDArray[np.int64]
    times: NDArray[np.generic]
    values: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> "Readings":
        names, *columns = zip(*parts, strict=True)
        return cls(names[-1], *map(np.concatenate, columns)) if len(parts) > 1 else parts[0]


class StreamNames:
    """Numbers the streams of a run in the order that they appear."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.column_of: dict[str, str] = {}
        self._codes: dict[str, int] = {}

    def code(self, name: str, column: str = "") -> int:
        if name not in self._codes:
            if len(self.names) == MAX_STREAMS:
                raise LogError(f"the log has more than {MAX_STREAMS:,} streams, the limit; check --by")
            self._codes[name], self.column_of[name] = len(self.names), column
            self.names.append(name)
        return self._codes[name]

    def readings(self, rows: Rows, *, calendar: bool) -> Readings:
        """Row by row, and within a row in the order of the columns."""
        columns = list(rows.values)
        table = np.zeros((len(rows.keys), len(columns)), np.int64)
        occurs = np.zeros(table.shape, bool)
        kept: slice | NDArray[np.bool_] = slice(None)
        if rows.table.sparse:
            given = np.column_stack([np.asarray(rows.cells[name].is_valid()) for name in columns])
            np.logical_or.at(occurs, rows.key_codes, given)
            kept = given.ravel()
        else:
            occurs[
                np.bincount(rows.key_codes, minlength=len(rows.keys)) > 0 if len(rows) else slice(None)
            ] = True
        pairs = ((rows.keys[key], columns[n]) for key, n in np.argwhere(occurs).tolist())
        table[occurs] = [self.code(stream_name(key, column), column) for key, column in pairs]
        codes, times = table[rows.key_codes].ravel()[kept], np.repeat(rows.times, len(columns))[kept]
        values = np.column_stack(list(rows.values.values())).ravel()[kept]
        return Readings(self.names.copy(), codes, times.view("datetime64[ns]") if calendar else times, values)


def in_batches(all_rows: Iterable[Rows]) -> Iterator[Rows]:
    """Cut rows so that memory does not grow with the number of columns."""
    for rows in all_rows:
        if rows.values:
            parts = -(-len(rows) * len(rows.values) // BATCH_READINGS)
            size = -(-len(rows) // parts) if parts else 1
            yield from (rows.take(slice(start, start + size)) for start in range(0, len(rows) or 1, size))


def by_stream(codes: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Each code that occurs, with its rows in order."""
    order = np.argsort(codes.astype(np.uint16), kind="stable")  # a radix sort
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(rows):
            yield int(codes[rows[0]]), rows
