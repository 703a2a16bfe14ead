"""Finds the readings that an earlier request brought, with the same stream, time and value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamkern.service.engine import history
from streamkern.service.engine.jobs import Write
from streamkern.service.engine.registry import Stream
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import Rows, joined, take
from streamkern.service.storage.database import Database


class Repeats(NamedTuple):
    which: NDArray[np.bool_]  # of the batch's readings
    stored: Rows
    firsts: NDArray[np.int64]  # where each came first, among the stored rows and then the batch's

    def answer(self, fresh: Rows) -> Rows:
        """A row for each reading, given those of the readings that are no repeats."""
        places = np.zeros(len(self.stored) + len(self.which), np.int64)
        places[np.r_[np.ones(len(self.stored), bool), ~self.which]] = np.arange(len(self.stored) + len(fresh))
        own = places[len(self.stored) :]
        own[self.which] = places[self.firsts]
        return take(joined([self.stored, fresh]), own)


def find(database: Database, writes: Sequence[Write], batch: Batch, streams: list[Stream]) -> Repeats | None:
    """`batch` is the writes joined, and `streams` are its own."""
    may_share = sum(len(write.names) + len(write.messages) for write in writes) > len(streams)
    if not may_share and len(spans := [write.span for write in writes if write.span]) == len(writes):
        pairs = list(zip(streams, spans, strict=True))
        if all(first > stream.newest for stream, (first, _) in pairs):
            for stream, (_, last) in pairs:
                stream.newest = last
            return None
    requests = [size for write in writes for size in write.messages or [write.size]] if may_share else []
    newest = np.array([stream.newest for stream in streams], np.int64)
    is_old = batch.times <= newest[batch.codes]
    np.maximum.at(newest, batch.codes, batch.times)
    for stream, time in zip(streams, newest.tolist(), strict=True):
        stream.newest = time  # should the commit fail, this only costs a look at the history
    if len(requests) < 2 and not is_old.any():
        return None
    codes, stored = _stored(database, batch.codes[is_old], batch.times[is_old], streams)
    sizes = [len(stored), *(requests or [batch.size])]
    values = np.concatenate([stored["raw"], batch.values])
    keys = (
        np.where(np.isnan(values), np.inf, values),
        np.concatenate([stored["time"], batch.times]),
        np.concatenate([codes, batch.codes]),
    )
    order = np.lexsort(keys)  # stable, so the first of equal readings is from the earliest request
    starts = np.r_[True, np.logical_or.reduce([key[order[1:]] != key[order[:-1]] for key in keys])]
    request = np.repeat(np.arange(len(sizes)), sizes)
    if (twins := ~starts & (np.diff(request[order], prepend=-1) == 0)).any():
        order, starts = _told_apart(order, starts, twins)
    firsts = np.empty_like(order)
    firsts[order] = order[starts][np.cumsum(starts) - 1]
    which = (request > request[firsts])[len(stored) :]
    return Repeats(which, stored, firsts[len(stored) :][which]) if which.any() else None


def _told_apart(
    order: NDArray[np.int64], starts: NDArray[np.bool_], twins: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The nth of equal readings in one request can only repeat the nth of an earlier one."""
    places = np.arange(len(order))
    keys = np.cumsum(starts) * len(order) + places - np.maximum.accumulate(np.where(twins, 0, places))
    again = np.argsort(keys, kind="stable")
    return order[again], np.diff(keys[again], prepend=-1) != 0


def _stored(
    database: Database, codes: NDArray[np.int64], times: NDArray[np.int64], streams: list[Stream]
) -> tuple[NDArray[np.int64], Rows]:
    """The rows that the streams have at these times, and the code of each."""
    if len(codes) == 0:
        return codes, joined([])
    order = np.lexsort((times, codes))
    present, starts = np.unique(codes[order], return_index=True)
    with database.reading() as db:
        parts = [
            history.at_times(db, streams[code], own)
            for code, own in zip(present.tolist(), np.split(times[order], starts[1:]), strict=True)
        ]
    return np.repeat(present, [len(part) for part in parts]), joined(parts)
