"""Estimates on their way out: as packed rows for the disk, and as records for JSON."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import CODES, NUMBERS, STATUSES, Estimate, Status
from streamkern.service.formats.times import iso
from streamkern.smoother.estimates import Estimates

# The packed form of an estimate. `status` is its code.
ROW = np.dtype([("time", "<i8"), *((name, "<f8") for name in NUMBERS), ("status", "u1")])
_OPAQUE_ROW = np.dtype(f"V{ROW.itemsize}")
_JSON_TYPES: dict[str, Any] = {"time": str, **dict.fromkeys(NUMBERS, float | None), "status": Status}
OUTLIER, _LATE, _RESET = CODES[Status.OUTLIER], CODES[Status.LATE], CODES[Status.RESET]

Rows = NDArray[np.void]
_Single: Any = msgspec.defstruct("_Single", [("stream", str), *_JSON_TYPES.items()], gc=False)
_Listed: Any = msgspec.defstruct(
    "_Listed", [("stream", str), *((name, GenericAlias(list, kind)) for name, kind in _JSON_TYPES.items())]
)


class Record(_Single):  # type: ignore[misc]
    """The estimate for one reading. A number that is not known is null."""


class Columns(_Listed):  # type: ignore[misc]
    """The estimates for readings that were sent as lists."""


def pack(estimates: Estimates) -> Rows:
    rows = np.empty(len(estimates), ROW)
    rows["time"] = estimates.time.view(np.int64)
    for name in NUMBERS:
        rows[name] = getattr(estimates, name)
    rows["status"] = estimates.codes
    return rows


def pack_one(time: int, estimate: Estimate) -> Rows:
    numbers = (getattr(estimate, name) for name in NUMBERS)
    return np.array([(time, *numbers, CODES[estimate.status])], ROW)


def unpack(data: bytes | bytearray) -> Rows:
    return np.frombuffer(data, ROW)


def joined(parts: Iterable[Rows]) -> Rows:
    return unpack(b"".join(part.tobytes() for part in parts))


def take(rows: Rows, which: NDArray[Any]) -> Rows:
    """`rows[which]`, several times faster for moving whole rows and not field after field."""
    taken: Rows = rows.view(_OPAQUE_ROW)[which].view(ROW)
    return taken


def present(rows: Rows) -> bytes:
    """Of rows in order of arrival, the one that stands for the present, after the one that did before it.

    A reading that came out of turn does not. One that undoes a leap of the clock does.
    """
    times, kept = rows["time"].tolist(), list[int]()
    for row, status in enumerate(rows["status"].tolist()):
        if status == _RESET or not kept:
            kept = [row]
        elif status != _LATE and times[row] >= times[kept[-1]]:
            kept = [kept[-1], row]
        elif status != _LATE and (len(kept) == 1 or times[row] > times[kept[0]]):
            kept[-1] = row
    return take(rows, np.array(kept, int)).tobytes()


def split_by_code(rows: Rows, codes: NDArray[np.int64], count: int) -> list[bytes]:
    """The packed rows of each code from 0 to `count` - 1, in their order."""
    if count == 1:
        return [rows.tobytes()]
    # The narrowest type lets NumPy sort by radix.
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")
    data = take(rows, order).tobytes()
    ends = (np.cumsum(np.bincount(codes, minlength=count)) * ROW.itemsize).tolist()
    return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def records(streams: str | Iterable[str], rows: Rows) -> list[Record]:
    """A record for each row, of one stream or of a stream each."""
    return list(map(Record, repeat(streams) if isinstance(streams, str) else streams, *_fields(rows)))


def records_of(pieces: Sequence[tuple[str, bytes]]) -> list[Record]:
    """The records of several streams' packed rows."""
    names = [name for name, data in pieces for _ in range(len(data) // ROW.itemsize)]
    return records(names, unpack(b"".join(data for _, data in pieces)))


def columns(stream: str, rows: Rows) -> Columns:
    return Columns(stream, *_fields(rows))


def _fields(rows: Rows) -> list[list[Any]]:
    statuses = [STATUSES[code] for code in rows["status"].tolist()]
    return [iso(rows["time"]), *(rows[name].tolist() for name in NUMBERS), statuses]
