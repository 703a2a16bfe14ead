"""The two shapes of output: one record a reading, or the log's own rows with columns added."""

from collections import namedtuple
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamkern.declarations.estimates import COMPUTED, NUMBERS, STATUSES
from streamkern.logs.cells.text import as_text
from streamkern.logs.formats.table import unique_names
from streamkern.logs.output.writers import Batch
from streamkern.logs.readings import Rows
from streamkern.smoother.estimates import Estimates

_STATUS_NAMES = pa.array([str(status) for status in STATUSES], pa.string())


_Columns: Any = cast(Any, namedtuple)("_Columns", ("stream", "time", *NUMBERS, "status"))


class Records(_Columns):  # type: ignore[misc]
    """Estimates of several streams, as arrays: row i is of the stream numbered `stream[i]`."""

    __slots__ = ()

    @classmethod
    def of(cls, streams: NDArray[Any], found: Estimates) -> "Records":
        return cls(streams, *found.columns())

    @classmethod
    def joined(cls, parts: list["Records"]) -> "Records":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.stream)

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_] | slice) -> "Records":
        return Records(*(column[rows] for column in self))


def long_batch(names: list[str], records: Records, *, zoned: bool) -> Batch:
    time_type = pa.timestamp("ns", "UTC") if zoned else None
    return {
        "stream": pa.DictionaryArray.from_arrays(records.stream, pa.array(names, pa.string()), safe=False),
        "time": pa.array(records.time, time_type),
        "raw": pa.array(records.raw),
        **_estimates(records),
    }


def _estimates(records: Records) -> Batch:
    return {
        **{name: pa.array(getattr(records, name)) for name in COMPUTED},
        "status": pa.DictionaryArray.from_arrays(records.status, _STATUS_NAMES, safe=False),
    }


class Wide:
    """Puts estimates beside the rows that they came from. With a lag, rows wait for the end of the log."""

    def __init__(self, names: list[str], *, typed: bool, as_text: bool, stamped: bool) -> None:
        self.names = names  # of the log's columns
        self._typed = typed  # value columns go out as numbers, not as they were written
        self._as_text = as_text  # the others go out as text, since their types may change
        self._stamped = stamped  # the times are not among the columns
        self._parts: list[tuple[Rows, NDArray[np.int64]]] = []
        self._records: list[Records] = []

    def _batch(self, rows: Rows, records: Records) -> Batch:
        """`records` holds an estimate for each value of each row, in that order."""
        cells = [self._kept(rows, name) for name in self.names]
        names = self.names.copy()
        if self._stamped:
            names, cells = [*names, "time"], [*cells, pa.array(rows.times, pa.timestamp("ns", "UTC"))]
        for place, name in enumerate(rows.values):
            added = _estimates(records.take(slice(place, None, len(rows.values))))
            names += [f"{name}_{field}" for field in added]
            cells += added.values()
        return dict(zip(unique_names(names), cells, strict=True))

    def batches(self, all_rows: list[Rows], records: Records) -> Iterator[Batch]:
        start = 0
        for rows in all_rows:
            yield self._batch(rows, records.take(slice(start, start := start + len(rows) * len(rows.values))))

    def hold(self, parts: list[tuple[Rows, NDArray[np.int64]]], records: Records) -> None:
        """Each of the parts has rows, and the stream of each of their readings."""
        self._parts += parts
        self._records.append(records)

    def release(self) -> Iterator[Batch]:
        records, (all_rows, streams) = Records.joined(self._records), zip(*self._parts, strict=True)
        # Each stream's estimates came in the order of its readings.
        places = np.empty(records.size, np.int64)
        places[np.argsort(np.concatenate(streams), kind="stable")] = np.argsort(records.stream, kind="stable")
        return self.batches(list(all_rows), records.take(places))

    def _kept(self, rows: Rows, name: str) -> pa.Array:
        if self._typed and name in rows.values:
            return pa.array(rows.values[name])
        return as_text(rows.cells[name]) if self._as_text else rows.cells[name]
