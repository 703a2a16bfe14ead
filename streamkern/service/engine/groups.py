"""Smooths several writes as one batch, and commits several such groups as one transaction."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from streamkern.declarations.estimates import STATUSES
from streamkern.service.engine.hub import Hub
from streamkern.service.engine.jobs import Write
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.store import Commit, Store
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import ROW, Rows, split_by_code, unpack
from streamkern.service.metrics import Metrics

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
        self, registry: Registry, smoothers: Smoothers, store: Store, hub: Hub, metrics: Metrics
    ) -> None:
        self._registry, self._smoothers, self._store, self._hub = registry, smoothers, store, hub
        self._timer = metrics.commit_seconds
        self._counters = [metrics.readings.labels(status.value) for status in STATUSES]

    def smooth(self, writes: Sequence[Write]) -> Smoothed:
        """For any thread."""
        all_long = all(len(write.names) == 1 and write.size >= LONG_RUN for write in writes)
        try:
            return self._one_by_one(writes) if all_long else self._together(writes)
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
                if write.receipt:
                    commit.receipts.append((write.receipt, b"" if write.receipt.quiet else rows.tobytes()))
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
        rows = self._smoothers.update(batch, streams) if batch.size else np.empty(0, ROW)
        edges = accumulate((write.size for write in writes), initial=0)
        replies = [rows[start:stop] for start, stop in pairwise(edges)]
        return Smoothed(writes, replies, batch.names, streams, split_by_code(rows, batch.codes, len(streams)))

    def _one_by_one(self, writes: Sequence[Write]) -> Smoothed:
        """Long runs of one stream would gain nothing from being merged, and then sorted apart again."""
        replies = [self._smoothers.update(write.batch, self._streams(write.names)) for write in writes]
        runs: dict[str, list[bytes]] = {}
        for write, rows in zip(writes, replies, strict=True):
            runs.setdefault(write.names[0], []).append(rows.tobytes())
        return Smoothed(writes, replies, list(runs), self._streams(runs), list(map(b"".join, runs.values())))

    def _streams(self, names: Iterable[str]) -> list[Stream]:
        return list(map(self._registry.held.__getitem__, names))

    def _count(self, pieces: list[bytes]) -> None:
        counts = np.bincount(unpack(b"".join(pieces))["status"]).tolist()
        for counter, count in zip(self._counters, counts, strict=False):
            counter.inc(count)
