"""Smooths several writes as one batch, and commits several such groups as one transaction."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from streamkern.declarations.estimates import STATUSES
from streamkern.service.engine import repeats
from streamkern.service.engine.hub import Hub
from streamkern.service.engine.jobs import Write
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.store import Commit, Store
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import ROW, Rows, split_by_code, unpack
from streamkern.service.metrics import Metrics
from streamkern.service.storage.database import Database

LONG_RUN = 200


class Smoothed(NamedTuple):
    """Writes that have changed their smoothers, and are not on disk yet."""

    writes: Sequence[Write]
    replies: list[Rows]
    names: list[str]
    streams: list[Stream]
    pieces: list[bytes]


class Groups:
    def __init__(
        self,
        database: Database,
        registry: Registry,
        smoothers: Smoothers,
        store: Store,
        hub: Hub,
        metrics: Metrics,
    ) -> None:
        self._database, self._registry, self._smoothers = database, registry, smoothers
        self._store, self._hub = store, hub
        self._timer, self._repeated = metrics.commit_seconds, metrics.repeats
        self._counters = [metrics.readings.labels(status.value) for status in STATUSES]

    def smooth(self, writes: Sequence[Write]) -> list[Smoothed]:
        """For any thread. Long runs of different streams would gain nothing from being merged."""
        runs = {write.names[0] for write in writes if write.size >= LONG_RUN and len(write.names) == 1}
        groups = [[write] for write in writes] if len(runs) == len(writes) else [writes]
        try:
            return list(map(self._together, groups))
        except Exception:
            self._smoothers.drop(self._streams(name for write in writes for name in write.names))
            raise

    def commit(self, groups: Sequence[Smoothed]) -> None:
        """Store groups that share no stream, and only then tell anyone."""
        commit = Commit([], [], [], [])
        for group in groups:
            commit.streams.extend(group.streams)
            commit.pieces.extend(group.pieces)
            for write, rows in zip(group.writes, group.replies, strict=True):
                commit.deliveries.extend(write.deliveries)
                if write.receipt and write.receipt.quiet:
                    commit.receipts.append((write.receipt, b"", []))
                elif write.receipt:
                    ids = np.array([stream.id for stream in self._streams(write.names)])[write.batch.codes]
                    commit.receipts.append((write.receipt, rows.tobytes(), ids))
        with self._timer.time():
            self._store.commit(commit)
        self._count(commit.pieces)
        for group in groups:
            self._hub.publish(group.names, group.pieces)
            for write, rows in zip(group.writes, group.replies, strict=True):
                write.future.set_result(rows)

    def _together(self, writes: Sequence[Write]) -> Smoothed:
        batch = Batch.joined([write.batch for write in writes])
        streams = self._streams(batch.names)
        if found := repeats.find(self._database, writes, batch, streams):
            self._repeated.inc(len(found.firsts))
            batch = batch.take(~found.which)
            streams = self._streams(batch.names)
        rows = self._smoothers.update(batch, streams) if batch.size else np.empty(0, ROW)
        answers = found.answer(rows) if found else rows
        spans = list(pairwise(accumulate((write.size for write in writes), initial=0)))
        if found:
            for write, (start, stop) in zip(writes, spans, strict=True):
                write.repeated = found.which[start:stop]
        replies = [answers[start:stop] for start, stop in spans]
        return Smoothed(writes, replies, batch.names, streams, split_by_code(rows, batch.codes, len(streams)))

    def _streams(self, names: Iterable[str]) -> list[Stream]:
        return list(map(self._registry.held.__getitem__, names))

    def _count(self, pieces: list[bytes]) -> None:
        counts = np.bincount(unpack(b"".join(pieces))["status"]).tolist()
        for counter, count in zip(self._counters, counts, strict=False):
            counter.inc(count)
