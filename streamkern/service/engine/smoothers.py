"""The smoothers in memory.

They are only a cache. Any one can be dropped at any time, and is built again, to the bit, from its saved
state and the stream's tail. That one rule serves eviction, a failed commit and a restart after a crash.
"""

import sqlite3
import threading
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Any

import numpy as np

from streamkern.declarations.checks import quoted
from streamkern.service.engine import history
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.templates import Template
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import ROW, Rows, joined, pack, unpack
from streamkern.service.limits import MIB
from streamkern.service.log import log
from streamkern.service.storage.database import Database
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.streams import Streams

BUDGET = 384 * MIB
WARMING_SECONDS = 2.0  # of work, which bounds how much of its history a new smoother is given
ROWS_AT_ONCE = 20_000
CALENDAR = np.dtype("datetime64[ns]")


class Smoothers:
    """Threads may use it at once, on different streams."""

    def __init__(self, database: Database, registry: Registry) -> None:
        self._database, self._registry = database, registry
        self._smoothers = Streams(self._build, roll_back=False)  # those of a failed write are dropped
        self._lock = threading.Lock()
        self._weight = 0
        self.held: dict[Stream, int] = {}  # with the weight of each

    def of(self, stream: Stream) -> Smoother:
        if stream not in self.held:
            self._smoothers[stream.name] = self._build(stream.name)
        return self._smoothers[stream.name]

    def describe(self, stream: Stream, *, load: bool) -> dict[str, Any] | None:
        """For any thread, and a copy of a stream. None if its smoother is at work, or is not to be loaded."""
        if (smoother := self._smoothers.get(stream.name)) is None:
            return self._rebuilt(stream).describe() if load else None
        if not smoother.lock.acquire(timeout=0.05 if load else 0):
            return None
        try:
            return smoother.describe()
        finally:
            smoother.lock.release()

    def update(self, batch: Batch, streams: list[Stream]) -> Rows:
        """Smooth a batch, whose names are those of `streams`."""
        held = self.held
        weights = [0 if stream in held else stream.template.weight for stream in streams]
        if len(streams) == 1 or sum(weights) <= BUDGET // 8:
            return self._update(batch)
        # The smoothers still to be built may not fit in memory together.
        rows = np.empty(batch.size, ROW)
        turns = np.cumsum(weights) // (BUDGET // 8)
        for turn in np.unique(turns):
            first, stop = np.searchsorted(turns, [turn, turn + 1])
            own = (first <= batch.codes) & (batch.codes < stop)
            part = Batch(
                batch.names[first:stop], batch.codes[own] - first, batch.times[own], batch.values[own]
            )
            rows[own] = self._update(part)
            if self._weight > BUDGET:
                self.drop(streams[first:stop])
        return rows

    def drop(self, streams: Iterable[Stream]) -> None:
        with self._lock:
            for stream in streams:
                self._weight -= self.held.pop(stream, 0)
                self._smoothers.pop(stream.name, None)

    def trim(self, busy: Collection[str]) -> None:
        """Drop those that have been quiet longest, if all together are too heavy."""
        if self._weight > BUDGET:
            for stream in sorted(self.held.copy(), key=attrgetter("arrived")):
                if self._weight < 0.9 * BUDGET:
                    break
                if stream.name not in busy:
                    self.drop([stream])

    def _update(self, batch: Batch) -> Rows:
        times = batch.times.view(CALENDAR)
        return pack(self._smoothers.update_many(batch.names, batch.codes, times, batch.values)[1])

    def _build(self, name: str) -> Smoother:
        stream = self._registry.held[name]
        smoother = self._rebuilt(stream)
        with self._lock:
            self.held[stream] = stream.template.weight
            self._weight += stream.template.weight
        return smoother

    def _rebuilt(self, stream: Stream) -> Smoother:
        if not stream.filed:
            smoother = stream.template.blank.fresh()
            if stream.tail:
                feed(smoother, unpack(bytes(stream.tail)))
            return smoother
        query = "SELECT state, filed FROM states JOIN streams ON id = stream WHERE id = ?"
        with self._database.reading() as db:
            for state, filed in db.execute(query, [stream.id]).fetchall():
                try:
                    smoother = Smoother.from_bytes(state)
                except ValueError as error:
                    log.error(
                        "The smoother of %s is made again from its history: %s", quoted(stream.name), error
                    )
                else:
                    return catch_up(db, stream, smoother, filed)
            return warmed(db, stream, stream.template)


def warmed(db: sqlite3.Connection, stream: Stream, template: Template) -> Smoother:
    """A new smoother that has had the stream's latest readings."""
    return catch_up(db, stream, template.blank.fresh(), stream.filed - template.rows_in(WARMING_SECONDS))


def catch_up(db: sqlite3.Connection, stream: Stream, smoother: Smoother, first: int) -> Smoother:
    """Give it the readings from that number on."""
    waiting: list[Rows] = []
    count = 0
    for piece in history.arrivals(db, stream, first):  # chunks may be tiny, so they are gathered
        waiting.append(piece)
        if (count := count + len(piece)) >= ROWS_AT_ONCE:
            feed(smoother, joined(waiting))
            waiting, count = [], 0
    if count:
        feed(smoother, joined(waiting))
    return smoother


def feed(smoother: Smoother, rows: Rows) -> Estimates:
    """Give it the readings of stored rows."""
    return smoother.update_many(rows["time"].astype(CALENDAR), rows["raw"].copy())
