"""The streams: those in use are in memory, and all are on disk."""

import json
import sqlite3
import threading
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from operator import attrgetter
from typing import Any

from streamkern.declarations.checks import quoted
from streamkern.declarations.times import FARTHEST
from streamkern.service.engine.templates import Defaults, Template, stored_template
from streamkern.service.formats.records import ROW, present, unpack
from streamkern.service.limits import Refusal
from streamkern.service.storage import journal
from streamkern.service.storage.database import Database
from streamkern.service.storage.row_layouts import as_present

_LAST_ID = "SELECT seq FROM sqlite_sequence WHERE name = 'streams'"
_ROWS = "SELECT id, name, settings, own, filed, latest, layout, arrived, newest, vitals FROM streams"
_own = lru_cache(maxsize=256)(json.loads)


class NoRoom(Refusal):
    def __init__(self, names: list[str], limit: int) -> None:
        super().__init__(422, f"no room for {quoted(names[0])}: the limit is {limit:,} streams")
        self.names = set(names)


@dataclass(slots=True, eq=False)
class Stream:
    """What is committed of a stream. Its history is its chunks, and then its tail."""

    id: int
    name: str
    template: Template
    own: Mapping[str, Any]  # the settings that a PUT gave it
    filed: int = 0  # readings in chunks
    last_filed: bytes = b""  # the two of them that `present` gives
    arrived: float = 0.0
    newest: int = -FARTHEST  # no row has a later time
    vitals: bytes = b""  # as they were after the filed readings
    # Readings that arrive within a second are one burst: when the latest began, after what wait and count.
    burst: float = 0.0
    waited: float = 0.0
    before_burst: int = 0
    stored: bool = True  # False until its first commit
    tail: bytearray = field(default_factory=bytearray)  # rows that only the journal holds

    @property
    def readings(self) -> int:
        return self.filed + len(self.tail) // ROW.itemsize

    @property
    def latest(self) -> bytes:
        """The row that stands for the present."""
        return self.last_two(self.tail)[-ROW.itemsize :]

    def last_two(self, unfiled: bytes | bytearray) -> bytes:
        two = bytes(unfiled[-2 * ROW.itemsize :])
        if len(unfiled) > 2 * ROW.itemsize:
            before, last = unpack(two).tolist()
            if before[0] < last[0] == self.newest and before[-1] == last[-1] == 0:  # both are ok, and in turn
                return two
        return present(unpack(self.last_filed + unfiled))


_fields = attrgetter(*(one.name for one in fields(Stream)))


class Registry:
    """Only the writer's thread changes streams, and it holds `lock` to do so. Other threads take copies."""

    def __init__(self, database: Database, defaults: Defaults, limit: int) -> None:
        self._database, self._limit = database, limit
        self.defaults = defaults
        self.lock = threading.Lock()
        self.held: dict[str, Stream] = {}
        self._made: list[Stream] = []  # their first commit may yet fail
        self.count: int = database.writer.execute("SELECT count(*) FROM streams").fetchone()[0]
        self.last_id = max((last for (last,) in database.writer.execute(_LAST_ID)), default=0)
        for name, tail, arrived in journal.unfiled(database.writer):
            stream = self.existing(name)
            stream.tail, stream.arrived = bytearray(tail), arrived
            stream.newest = max(stream.newest, int(unpack(tail)["time"].max()))

    def unit(self, stream: Stream) -> str | None:
        return stream.own["unit"] if "unit" in stream.own else self.defaults.config.unit(stream.name)

    def templates(self) -> list[Template]:
        """All that a stream has now."""
        found = self._database.writer.execute("SELECT DISTINCT settings FROM streams")
        return [stored_template(text) for (text,) in found]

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
            raise NoRoom(new[max(self._limit - self.count, 0) :], self._limit)
        for name in new:
            self.last_id += 1
            self.held[name] = Stream(self.last_id, name, self.defaults.of(name, {}), _own("{}"), stored=False)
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
        if stream := self._copy_if_held(name):
            return _required(stream, name)
        with self._database.reading() as db:
            return _required(_read(db, name), name)

    def exists(self, name: str) -> bool:
        """For any thread."""
        with self._database.reading() as db:
            return db.execute("SELECT 1 FROM streams WHERE name = ?", [name]).fetchone() is not None

    def each(self, after: str = "", search: str = "") -> Iterator[Stream]:
        """Copies of the streams whose names follow `after` and match `search`, in order, for any thread."""
        words, page = folded(search).split(), 64
        while True:
            with self._database.reading() as db:
                rows = db.execute(f"{_ROWS} WHERE name > ? ORDER BY name LIMIT ?", (after, page)).fetchall()
                found = [
                    self._copy_if_held(row[1]) or _stream(db, *row)
                    for row in rows
                    if not words or has_words(row[1], words)
                ]
            yield from (stream for stream in found if stream.stored)
            if len(rows) < page:
                return
            after, page = rows[-1][1], min(2 * page, 1024)

    def _copy_if_held(self, name: str) -> Stream | None:
        with self.lock:
            if stream := self.held.get(name):
                stream = Stream(*_fields(stream))  # a sixth of the time of `copy.copy`
                stream.tail = stream.tail.copy()
            return stream


def folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def has_words(name: str, words: list[str]) -> bool:
    return all(map(folded(name).__contains__, words))


def _read(db: sqlite3.Connection, name: str) -> Stream | None:
    row = db.execute(f"{_ROWS} WHERE name = ?", [name]).fetchone()
    return row and _stream(db, *row)


def _stream(db: sqlite3.Connection, number: int, name: str, *columns: Any) -> Stream:
    settings, own, filed, latest, layout, arrived, newest, vitals = columns
    latest, newest = as_present(db, layout, latest), -FARTHEST if newest is None else newest
    return Stream(number, name, stored_template(settings), _own(own), filed, latest, arrived, newest, vitals)


def _required(stream: Stream | None, name: str) -> Stream:
    if stream is None or not stream.stored:
        raise Refusal(404, f"there is no stream {quoted(name)}")
    return stream
