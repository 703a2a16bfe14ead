"""Histories as one table with replay's columns, a few rows at a time."""

import io
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from streamkern.declarations.checks import quoted
from streamkern.declarations.estimates import NUMBERS
from streamkern.logs.output import writers
from streamkern.logs.output.shapes import Records, long_batch
from streamkern.service.engine import history
from streamkern.service.formats.records import Rows, joined
from streamkern.service.storage import database, journal
from streamkern.smoother.config import Config, Table

PAGE = 32_768  # rows
Reading = Callable[[], AbstractContextManager[sqlite3.Connection]]


@dataclass
class _Stored:
    id: int
    filed: int
    tail: bytearray


def matching(db: sqlite3.Connection, patterns: Sequence[str]) -> list[str]:
    """The streams' names, in order; all of them if there is no pattern. A stream's own name is no pattern."""
    names = [name for (name,) in db.execute("SELECT name FROM streams ORDER BY name")]
    exact = set(patterns).intersection(names)
    config = Config([Table(pattern, {}) for pattern in patterns if pattern not in exact])
    if unmatched := config.unmatched(names):
        raise ValueError(f"no stream matches {quoted(unmatched[0])}")
    return [name for name in names if not patterns or name in exact or config.matching(name)]


def batches(
    reading: Reading, streams: Iterable[tuple[str, history.Stream]], since: int, until: int
) -> Iterator[writers.Batch]:
    """By stream, and then by time. There is at least one, so that an empty table has its columns."""
    parts: dict[str, Rows] = {}
    room = PAGE
    for name, stream in streams:
        start: history.Position | None = history.Position(since)
        while start:
            with reading() as db:
                parts[name], start = history.page(db, stream, start, until, room)
            if (room := room - max(len(parts[name]), 1)) == 0:
                yield _batch(parts)
                parts, room = {}, PAGE
    yield _batch(parts)


def _batch(parts: dict[str, Rows]) -> writers.Batch:
    rows = joined(parts.values())
    codes = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts.values()])
    columns = (rows[name].copy() for name in (*NUMBERS, "status"))
    return long_batch(list(parts), Records(codes, rows["time"].astype("M8[ns]"), *columns), zoned=True)


class _Outlet(io.RawIOBase):
    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(self.parts[-1])

    def drain(self) -> bytes:
        data, self.parts = b"".join(self.parts), []
        return data


def encoded(found: Iterable[writers.Batch], form: str) -> Iterator[bytes]:
    outlet = _Outlet()
    file = cast(BinaryIO, outlet)
    writer = writers.ParquetWriter(file) if form == "parquet" else writers.CsvWriter(file, ",", b"")
    for batch in found:
        writer.write(batch)
        yield outlet.drain()
    writer.close()
    yield outlet.drain()


def export(
    folder: Path, patterns: Sequence[str], since: int, until: int, output: Path | None
) -> tuple[int, int]:
    """Write to a file, or to standard output. Returns the numbers of streams and of rows."""
    with database.snapshot(folder) as db:
        names, count = matching(db, patterns), 0
        tails = {name: tail for name, tail, _ in journal.unfiled(db)}

        def stored(name: str) -> tuple[str, _Stored]:
            number, filed = db.execute("SELECT id, filed FROM streams WHERE name = ?", [name]).fetchone()
            return name, _Stored(number, filed, bytearray(tails.pop(name, b"")))

        with writers.writing(output, growing=False, durable=True, rescue=False) as writer:
            for batch in batches(lambda: nullcontext(db), map(stored, names), since, until):
                writer.write(batch)
                count += len(batch["time"])
    return len(names), count
