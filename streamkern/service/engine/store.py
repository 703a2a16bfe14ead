"""Every change to a stream: first on disk, and only then in memory. All run on the writer's thread."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from streamkern.service.engine import vitals
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.templates import Template
from streamkern.service.engine.trouble import Trouble
from streamkern.service.formats.records import ROW, Rows, unpack
from streamkern.service.limits import Refusal
from streamkern.service.storage import chunks, journal, receipts, row_layouts
from streamkern.service.storage.database import Database
from streamkern.smoother.smoother import Smoother

LONG_TAIL = 512 * ROW.itemsize  # worth a chunk of its own, and a saved smoother
FILINGS_PER_COMMIT = 256
BURST_SECONDS = 1.0
_Filed = tuple[bytes, bytes]  # a stream's `last_filed` and `vitals`, as they are now stored


class Commit(NamedTuple):
    streams: list[Stream]
    pieces: list[bytes]  # the new rows of each stream
    receipts: list[tuple[receipts.Receipt, bytes, ArrayLike]]  # with the rows of the reply, and their streams
    deliveries: list[bytes]


class Change(NamedTuple):
    stream: Stream
    own: Mapping[str, Any]
    template: Template
    smoother: Smoother | None  # has had all the readings; None if the present one serves


class Store:
    def __init__(
        self, database: Database, registry: Registry, smoothers: Smoothers, trouble: Trouble
    ) -> None:
        self._database, self._registry, self._smoothers = database, registry, smoothers
        self._trouble = trouble
        self.entries, self.journaled = journal.size(database.writer)  # since the last `mark`

    @contextmanager
    def transaction(
        self, changed: Iterable[Stream] = (), *, freeing: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """If it fails, the `changed` streams lose their smoothers, which have run ahead of the disk."""
        try:
            if self._trouble.damage:
                raise Refusal(503, self._trouble.damage)
            with self._database.transaction(freeing=freeing) as db:
                yield db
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
            filed = {s: _file(db, s, piece, now, self._smoothers.of(s)) for s, piece in long.items()}
            if short:
                journal.append(db, now, [stream.id for stream in short], list(short.values()))
            for receipt, rows, ids in commit.receipts:
                receipts.keep(db, receipt, now, rows, ids)
            if commit.deliveries:
                receipts.keep_deliveries(db, commit.deliveries)
        self._trouble.committed()
        self.entries += bool(short)
        self.journaled += sum(map(len, short.values())) // ROW.itemsize
        with self._registry.lock:
            for stream, piece in zip(commit.streams, commit.pieces, strict=True):
                if now - stream.burst > BURST_SECONDS:
                    stream.burst, stream.before_burst = now, stream.readings
                    stream.waited = now - (stream.arrived or now)
                stream.tail += piece
                stream.arrived = now
                stream.stored = True
            _forget_tails(filed)

    def mark(self) -> int:
        """Start a new stretch of the journal. Once today's tails are filed, all before it can go."""
        with self.transaction() as db:
            entry = journal.append(db, time.time(), [], [])
        self.entries = self.journaled = 0
        return entry

    def file(self, streams: Sequence[Stream]) -> None:
        """Move tails to chunks, and save the smoothers."""
        with self.transaction() as db:
            filed = {s: _file(db, s, b"", s.arrived, self._smoothers.of(s)) for s in streams}
        with self._registry.lock:
            _forget_tails(filed)

    def change(self, changes: Sequence[Change]) -> None:
        """Give streams other settings. Their history stays as it is."""
        with self.transaction() as db:
            _insert(db, [change.stream for change in changes if not change.stream.stored])
            filed = {s: _file(db, s, b"", s.arrived, smoother) for s, _, _, smoother in changes if smoother}
            rows = [(template.text, json.dumps(own), stream.id) for stream, own, template, _ in changes]
            db.executemany("UPDATE streams SET settings = ?, own = ? WHERE id = ?", rows)
        self._smoothers.drop(filed)
        with self._registry.lock:
            _forget_tails(filed)
            for stream, own, template, _ in changes:
                stream.template, stream.own, stream.stored = template, own, True

    def revise(self, stream: Stream, row: Rows) -> None:
        """Replace the latest estimate, after a change to the smoother that replaying would not repeat."""
        with self.transaction([stream]) as db:
            filed = {stream: _file(db, stream, b"", stream.arrived, self._smoothers.of(stream))}
            chunks.revise_last(db, stream.id, stream.readings, row)
            last_two = filed[stream][0][: -ROW.itemsize] + row.tobytes()
            db.execute("UPDATE streams SET latest = ? WHERE id = ?", (last_two, stream.id))
        with self._registry.lock:
            _forget_tails(filed)
            stream.last_filed = last_two

    def remove(self, stream: Stream) -> None:
        """Delete a stream at once. Its rows, which may be gigabytes, are left to the upkeep."""
        with self.transaction(freeing=True) as db:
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


def _file(db: sqlite3.Connection, stream: Stream, piece: bytes, arrived: float, smoother: Smoother) -> _Filed:
    rows = b"".join((stream.tail, piece)) if stream.tail else piece
    shown, last_two = stream.vitals, stream.last_two(rows)
    if shown or not stream.filed or len(rows) >= LONG_TAIL:  # else the rows filed before say more
        shown = vitals.advanced(shown, unpack(rows), smoother.describe())[1]
    chunks.append(db, stream.id, stream.filed, rows)
    db.execute(
        """
        UPDATE streams SET filed = ?, latest = ?, layout = ?, arrived = ?, newest = ?, vitals = ?,
            filed_to = coalesce((SELECT max(entry) FROM journal), 0)
        WHERE id = ?
        """,
        (
            stream.filed + len(rows) // ROW.itemsize,
            last_two,
            row_layouts.PRESENT,
            arrived,
            stream.newest,
            shown,
            stream.id,
        ),
    )
    query = "INSERT INTO states VALUES (?1, ?2) ON CONFLICT (stream) DO UPDATE SET state = ?2"
    db.execute(query, (stream.id, smoother.to_bytes()))
    return last_two, shown


def _forget_tails(filed: dict[Stream, _Filed]) -> None:
    for stream, stored in filed.items():
        stream.filed, stream.tail = stream.readings, bytearray()
        stream.last_filed, stream.vitals = stored
