"""The smoothers in memory.

They are only a cache. Any one can be dropped at any time, and is built again, to the bit, from its saved
state and the stream's tail. That one rule serves eviction, a failed commit and a restart after a crash.
"""

import threading
from collections.abc import Collection, Iterable
from operator import attrgetter

import numpy as np

from streamkern.declarations.checks import quoted
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import ROW, Rows, pack, unpack
from streamkern.service.limits import MIB
from streamkern.service.log import log
from streamkern.service.storage.database import Database
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.streams import Streams

BUDGET = 384 * MIB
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
        smoother = self._saved(stream) if stream.filed else None
        if smoother is None:
            smoother = stream.template.blank.fresh()
        if stream.tail:
            tail = unpack(bytes(stream.tail))
            smoother.update_many(tail["time"].astype(CALENDAR), tail["raw"].copy())
        with self._lock:
            self.held[stream] = stream.template.weight
            self._weight += stream.template.weight
        return smoother

    def _saved(self, stream: Stream) -> Smoother | None:
        with self._database.reading() as db:
            found = db.execute("SELECT state FROM states WHERE stream = ?", [stream.id]).fetchone()
        try:
            return Smoother.from_bytes(found[0]) if found else None
        except ValueError as error:
            log.error("The smoother of %s starts afresh: %s", quoted(stream.name), error)
            return None
