"""Every change to a stream: first on disk, and only then in memory. All run on the writer's thread."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.templates import Template
from streamkern.service.formats.records import ROW, Rows
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.storage import chunks, journal, receipts, row_layouts
from streamkern.service.storage.database import Database

LONG_TAIL = 512 * ROW.itemsize  # worth a chunk of its own, and a saved smoother
FILINGS_PER_COMMIT = 256


class Commit(NamedTuple):
    streams: list[Stream]
    pieces: list[bytes]  # the new rows of each stream
    receipts: list[tuple[receipts.Receipt, bytes]]
    deliveries: list[bytes]


class Store:
    def __init__(self, database: Database, registry: Registry, smoothers: Smoothers) -> None:
        self._database, self._registry, self._smoothers = database, registry, smoothers
        self.entries, self.journaled = journal.size(database.writer)  # since the last `mark`
        self.failure: tuple[float, str] | None = None  # of the latest commit of readings

    @contextmanager
    def transaction(self, changed: Iterable[Stream] = ()) -> Iterator[sqlite3.Connection]:
        """If it fails, the `changed` streams lose their smoothers, which have run ahead of the disk."""
        try:
            with self._database.transaction() as db:
                yield db
        except sqlite3.OperationalError as error:
            self._smoothers.drop(changed)
            self.failure = (time.monotonic(), f"cannot write to the database: {error}")
            log.error("Cannot write to %s: %s", self._database.path, error)
            raise Refusal(503, self.failure[1]) from None
        except Exception:
            self._smoothers.drop(changed)
            raise

    def commit(self, commit: Commit) -> None:
        """Store new rows: in a chunk where the tail has grown long, otherwise in the journal."""
        now = time.time()
        short = dict(zip(commit.streams, commit.pieces, strict=True))
        new = [stream for stream in short if not stream.stored]
        due = [s for s, piece in short.items() if len(s.tail) + len(piece) >= LONG_TAIL]
        due = [stream for stream in due if stream in self._smoothers.held][:FILINGS_PER_COMMIT]
        long = {stream: short.pop(stream) for stream in due}
        with self.transaction(commit.streams) as db:
            _insert(db, new)
            for stream, piece in long.items():
                _file(db, stream, piece, now, self._smoothers.of(stream).to_bytes())
            if short:
                journal.append(db, now, [stream.id for stream in short], list(short.values()))
            for receipt, rows in commit.receipts:
                receipts.keep(db, receipt, now, rows)
            if commit.deliveries:
                receipts.keep_deliveries(db, commit.deliveries)
        self.failure = None
        self.entries += bool(short)
        self.journaled += sum(map(len, short.values())) // ROW.itemsize
        with self._registry.lock:
            for stream, piece in zip(commit.streams, commit.pieces, strict=True):
                stream.tail += piece
                stream.arrived = now
                stream.stored = True
            for stream in long:
                _forget_tail(stream)

    def mark(self) -> int:
        """Start a new stretch of the journal. Once today's tails are filed, all before it can go."""
        with self.transaction() as db:
            entry = journal.append(db, time.time(), [], [])
        self.entries = self.journaled = 0
        return entry

    def file(self, streams: Sequence[Stream]) -> None:
        """Move tails to chunks, and save the smoothers."""
        with self.transaction() as db:
            for stream in streams:
                _file(db, stream, b"", stream.arrived, self._smoothers.of(stream).to_bytes())
        with self._registry.lock:
            for stream in streams:
                _forget_tail(stream)

    def restart(self, templates: dict[Stream, Template], chosen: bool) -> None:
        """Keep the streams' history, and start their smoothers afresh with new settings."""
        with self.transaction() as db:
            _insert(db, [stream for stream in templates if not stream.stored])
            for stream, template in templates.items():
                _file(db, stream, b"", stream.arrived, None)
                query = "UPDATE streams SET settings = ?, chosen = ? WHERE id = ?"
                db.execute(query, (template.text, chosen, stream.id))
        self._smoothers.drop(templates)
        with self._registry.lock:
            for stream, template in templates.items():
                _forget_tail(stream)
                stream.template, stream.chosen, stream.stored = template, chosen, True

    def revise(self, stream: Stream, row: Rows) -> None:
        """Replace the latest estimate, after a change to the smoother that replaying would not repeat."""
        with self.transaction([stream]) as db:
            _file(db, stream, b"", stream.arrived, self._smoothers.of(stream).to_bytes())
            chunks.revise_last(db, stream.id, stream.readings, row)
            db.execute("UPDATE streams SET latest = ? WHERE id = ?", (row.tobytes(), stream.id))
        with self._registry.lock:
            _forget_tail(stream)
            stream.last_filed = row.tobytes()

    def remove(self, stream: Stream) -> None:
        """Delete a stream at once. Its chunks, which may be gigabytes, are left to the upkeep."""
        with self.transaction() as db:
            db.execute("DELETE FROM streams WHERE id = ?", [stream.id])
            db.execute("DELETE FROM states WHERE stream = ?", [stream.id])
            db.execute("INSERT INTO removed VALUES (?)", [stream.id])
        self._smoothers.drop([stream])
        stream.stored = False
        self._registry.release(stream)


def _insert(db: sqlite3.Connection, streams: Sequence[Stream]) -> None:
    if streams:
        rows = [(stream.id, stream.name, stream.template.text) for stream in streams]
        db.executemany("INSERT INTO streams (id, name, settings) VALUES (?, ?, ?)", rows)


def _file(db: sqlite3.Connection, stream: Stream, piece: bytes, arrived: float, state: bytes | None) -> None:
    rows = b"".join((stream.tail, piece)) if stream.tail else piece
    chunks.append(db, stream.id, stream.filed, rows)
    db.execute(
        """
        UPDATE streams SET filed = ?, latest = ?, layout = ?, arrived = ?,
            filed_to = coalesce((SELECT max(entry) FROM journal), 0)
        WHERE id = ?
        """,
        (
            stream.filed + len(rows) // ROW.itemsize,
            rows[-ROW.itemsize :] or stream.latest,
            row_layouts.PRESENT,
            arrived,
            stream.id,
        ),
    )
    if state is None:
        db.execute("DELETE FROM states WHERE stream = ?", [stream.id])
    else:
        db.execute(
            "INSERT INTO states VALUES (?1, ?2) ON CONFLICT DO UPDATE SET state = ?2", (stream.id, state)
        )


def _forget_tail(stream: Stream) -> None:
    stream.filed, stream.last_filed, stream.tail = stream.readings, stream.latest, bytearray()
