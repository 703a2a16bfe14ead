"""The streams: those in use are in memory, and all are on disk."""

import sqlite3
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from streamkern.declarations.checks import quoted
from streamkern.service.engine.templates import Defaults, Template, stored_template, template
from streamkern.service.formats.records import ROW
from streamkern.service.limits import Refusal
from streamkern.service.storage import journal
from streamkern.service.storage.database import Database
from streamkern.service.storage.row_layouts import as_present

_LAST_ID = "SELECT seq FROM sqlite_sequence WHERE name = 'streams'"


@dataclass(slots=True, eq=False)
class Stream:
    """What is committed of a stream. Its history is its chunks, and then its tail."""

    id: int
    name: str
    template: Template
    chosen: bool = False  # has settings of its own
    filed: int = 0  # readings in chunks
    last_filed: bytes = b""
    arrived: float = 0.0
    stored: bool = True  # False until its first commit
    tail: bytearray = field(default_factory=bytearray)  # rows that only the journal holds

    @property
    def readings(self) -> int:
        return self.filed + len(self.tail) // ROW.itemsize

    @property
    def latest(self) -> bytes:
        return bytes(self.tail[-ROW.itemsize :]) or self.last_filed


class Registry:
    """Only the writer's thread changes streams, and it holds `lock` to do so. Other threads take copies."""

    def __init__(self, database: Database, defaults: Defaults, limit: int) -> None:
        self._database, self._limit = database, limit
        self._common = template(defaults.common)
        self._special = {name: template(settings) for name, settings in defaults.by_stream.items()}
        self.lock = threading.Lock()
        self.held: dict[str, Stream] = {}
        self._made: list[Stream] = []  # their first commit may yet fail
        self.count: int = database.writer.execute("SELECT count(*) FROM streams").fetchone()[0]
        self.last_id = max((last for (last,) in database.writer.execute(_LAST_ID)), default=0)
        for name, tail, arrived in journal.unfiled(database.writer):
            stream = self.existing(name)
            stream.tail, stream.arrived = bytearray(tail), arrived

    def default(self, name: str) -> Template:
        return self._special.get(name, self._common)

    def templates(self) -> list[Template]:
        """All that a stream has now or would get."""
        chosen = self._database.writer.execute("SELECT DISTINCT settings FROM streams WHERE chosen")
        return [self._common, *self._special.values(), *(stored_template(text) for (text,) in chosen)]

    def outdated(self) -> list[str]:
        """The streams that follow the defaults, and were last run with other values."""
        found = self._database.writer.execute("SELECT name, settings FROM streams WHERE NOT chosen")
        return [
            name
            for name, text in found
            if not stored_template(text).blank.same_settings(self.default(name).blank)
        ]

    def find(self, name: str) -> Stream | None:
        stream = self.held.get(name)
        if stream is None and (stream := _read(self._database.writer, name)):
            self.held[name] = stream
        return stream

    def existing(self, name: str) -> Stream:
        return _required(self.find(name), name)

    def find_or_make(self, names: list[str]) -> list[Stream]:
        try:
            return list(map(self.held.__getitem__, names))
        except KeyError:
            new = [name for name in names if self.find(name) is None]
        if new and self.count + len(new) > self._limit:
            raise Refusal(422, f"no room for {quoted(new[0])}: the limit is {self._limit:,} streams")
        for name in new:
            self.last_id += 1
            self.held[name] = Stream(self.last_id, name, self.default(name), stored=False)
            self._made.append(self.held[name])
        self.count += len(new)
        return [self.held[name] for name in names]

    def release(self, stream: Stream) -> None:
        """Let a stream with no tail leave memory."""
        del self.held[stream.name]
        self.count -= not stream.stored

    def release_refused(self, busy: Collection[str]) -> list[Stream]:
        """Between rounds: forget the streams that were made for a write that then failed."""
        unstored = [s for s in self._made if not s.stored and self.held.get(s.name) is s]
        self._made = [stream for stream in unstored if stream.name in busy]
        refused = [stream for stream in unstored if stream.name not in busy]
        for stream in refused:
            self.release(stream)
        return refused

    def copy(self, name: str) -> Stream:
        """The stream as it is now, for any thread."""
        with self.lock:
            if stream := self.held.get(name):
                return _required(replace(stream, tail=stream.tail.copy()), name)
        with self._database.reading() as db:
            return _required(_read(db, name), name)

    def each(self, after: str = "", search: str = "") -> Iterator[Stream]:
        """Copies of the streams whose names follow `after` and hold `search`, in order, for any thread."""
        fold = "lower" if search.isascii() else "casefold"  # SQLite's own is faster, but knows only ASCII
        query = (
            f"SELECT name FROM streams WHERE name > ? AND instr({fold}(name), {fold}(?)) ORDER BY 1 LIMIT 256"
        )
        while True:
            with self._database.reading() as db:
                names = db.execute(query, (after, search)).fetchall()
            if not names:
                return
            for (name,) in names:
                with suppress(Refusal):  # deleted just now, or its first commit is just ending
                    yield self.copy(name)
            after = names[-1][0]


def _read(db: sqlite3.Connection, name: str) -> Stream | None:
    query = "SELECT id, settings, chosen, filed, latest, layout, arrived FROM streams WHERE name = ?"
    for number, settings, chosen, filed, latest, layout, arrived in db.execute(query, [name]).fetchall():
        return Stream(
            number,
            name,
            stored_template(settings),
            bool(chosen),
            filed,
            as_present(db, layout, latest),
            arrived,
        )
    return None


def _required(stream: Stream | None, name: str) -> Stream:
    if stream is None or not stream.stored:
        raise Refusal(404, f"there is no stream {quoted(name)}")
    return stream
