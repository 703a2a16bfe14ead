"""Reads a stream's past: page by page, or thinned for a chart."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.times import FARTHEST
from streamkern.service.formats.records import Rows, joined, take, unpack
from streamkern.service.storage import chunks

THIN_AT = 200_000  # rows held at once while drawing a chart
ROWS_A_BUCKET = 4


class Stream(Protocol):
    """Its history is its chunks, and then its tail."""

    id: int
    filed: int
    tail: bytearray


class Position(NamedTuple):
    """A place in a history that is ordered by time, and then by arrival."""

    time: int
    number: int = 0


def page(
    db: sqlite3.Connection, stream: Stream, start: Position, until: int, limit: int
) -> tuple[Rows, Position | None]:
    """The first rows from `start` and before the time `until`, and where the next page starts."""
    rows, numbers = numbered(db, stream, start, until, limit + 1)
    following = Position(int(rows["time"][limit]), int(numbers[limit])) if len(rows) > limit else None
    return rows[:limit], following


def numbered(
    db: sqlite3.Connection, stream: Stream, start: Position, until: int, limit: int
) -> tuple[Rows, NDArray[np.int64]]:
    found = [_within(unpack(stream.tail), stream.filed, start, until)]
    count = len(found[0][0])
    with closing(chunks.touching(db, stream.id, stream.filed, start.time, until)) as candidates:
        for chunk in candidates:
            if count >= limit:
                found, count = [_first(found, limit)], limit
                if chunk.oldest > found[0][0]["time"][-1]:
                    break
            found.append(_within(chunk.rows(db), chunk.start, start, until))
            count += len(found[-1][0])
    return _first(found, limit)


def arrivals(db: sqlite3.Connection, stream: Stream, first: int) -> Iterator[Rows]:
    """The rows from the reading number `first` on, in order of arrival."""
    if first < stream.filed:
        yield from chunks.from_number(db, stream.id, first, stream.filed)
    yield unpack(bytes(stream.tail))[max(first - stream.filed, 0) :]


def at_times(db: sqlite3.Connection, stream: Stream, times: NDArray[np.int64]) -> Rows:
    """The rows that have one of these sorted times."""

    def matching(rows: Rows) -> Rows:
        return take(rows, times.take(np.searchsorted(times, rows["time"]), mode="clip") == rows["time"])

    found = [
        matching(chunk.rows(db))
        for chunk in chunks.touching(db, stream.id, stream.filed, int(times[0]), int(times[-1]) + 1)
        if np.searchsorted(times, chunk.oldest) < np.searchsorted(times, chunk.newest, "right")
    ]
    return joined([*found, matching(unpack(bytes(stream.tail)))])


def chart(db: sqlite3.Connection, stream: Stream, since: int, until: int, buckets: int) -> Rows:
    """Rows of [since, until) that draw the same picture, `buckets` wide, as all of them would."""
    width = bucket_width(db, stream, since, until, buckets)
    return thinned(_chart_rows(db, stream, since, until, width), width, buckets)


def bucket_width(db: sqlite3.Connection, stream: Stream, since: int, until: int, buckets: int) -> int:
    times = unpack(stream.tail)["time"]
    ends = chunks.ends(db, stream.id) + ([int(times.min()), int(times.max())] if len(times) else [])
    span = min(until, max(ends, default=0)) - max(since, min(ends, default=0))
    return min(max(span // buckets, 1), FARTHEST)


def thinned(pieces: Iterable[Rows], width: int, buckets: int) -> Rows:
    parts, count = [], 0
    for rows in pieces:
        parts.append(rows)
        count += len(rows)
        if count > THIN_AT:
            parts, count = [_landmarks(_by_time(parts), width)], 0
    rows = _by_time(parts)
    return rows if len(rows) <= buckets * ROWS_A_BUCKET else _landmarks(rows, width)


def _chart_rows(db: sqlite3.Connection, stream: Stream, since: int, until: int, width: int) -> Iterator[Rows]:
    for chunk in chunks.touching(db, stream.id, stream.filed, since, until):
        is_narrow = chunk.packed_landmarks and chunk.newest - chunk.oldest < 2 * width
        if is_narrow and since <= chunk.oldest and chunk.newest < until:
            yield chunk.landmarks(db)
        else:
            yield _within(chunk.rows(db), 0, Position(since), until)[0]
    yield _within(unpack(stream.tail), 0, Position(since), until)[0]


def _within(rows: Rows, first: int, start: Position, until: int) -> tuple[Rows, NDArray[np.int64]]:
    """The rows in a range, and their numbers, given that of the first."""
    times, numbers = rows["time"], np.arange(first, first + len(rows))
    wanted = (times < until) & np.where(numbers >= start.number, times >= start.time, times > start.time)
    return (rows, numbers) if wanted.all() else (take(rows, wanted), numbers[wanted])


def _first(found: list[tuple[Rows, NDArray[np.int64]]], count: int) -> tuple[Rows, NDArray[np.int64]]:
    rows = joined(rows for rows, _ in found)
    numbers = np.concatenate([numbers for _, numbers in found])
    order = np.lexsort((numbers, rows["time"]))[:count]
    return take(rows, order), numbers[order]


def _by_time(parts: list[Rows]) -> Rows:
    rows = joined(parts)
    return take(rows, np.argsort(rows["time"], kind="stable"))


def _landmarks(rows: Rows, width: int) -> Rows:
    edges = [0, *(np.flatnonzero(np.diff(rows["time"] // width)) + 1).tolist(), len(rows)]
    return joined(chunks.landmarks(rows[start:stop]) for start, stop in pairwise(edges))
