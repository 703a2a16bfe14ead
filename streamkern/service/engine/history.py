"""Reads a stream's past: page by page, or thinned for a chart."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.times import FARTHEST
from streamkern.service.engine.registry import Stream
from streamkern.service.formats.records import Rows, take, unpack
from streamkern.service.storage import chunks

THIN_AT = 200_000  # rows held at once while drawing a chart
ROWS_A_BUCKET = 4


class Position(NamedTuple):
    """A place in a history that is ordered by time, and then by arrival."""

    time: int
    number: int = 0


def page(
    db: sqlite3.Connection, stream: Stream, start: Position, until: int, limit: int
) -> tuple[Rows, Position | None]:
    """The first rows from `start` and before the time `until`, and where the next page starts."""
    found = [_within(unpack(stream.tail), stream.filed, start, until)]
    count = len(found[0][0])
    with closing(chunks.touching(db, stream.id, stream.filed, start.time, until)) as candidates:
        for chunk in candidates:
            if count > limit:
                found, count = [_first(found, limit + 1)], limit + 1
                if chunk.oldest > found[0][0]["time"][-1]:
                    break
            found.append(_within(chunk.rows(db), chunk.start, start, until))
            count += len(found[-1][0])
    rows, numbers = _first(found, limit + 1)
    following = Position(int(rows["time"][limit]), int(numbers[limit])) if len(rows) > limit else None
    return rows[:limit], following


def chart(db: sqlite3.Connection, stream: Stream, since: int, until: int, buckets: int) -> Rows:
    """Rows of [since, until) that draw the same picture, `buckets` wide, as all of them would."""
    times = unpack(stream.tail)["time"]
    ends = chunks.ends(db, stream.id) + ([int(times.min()), int(times.max())] if len(times) else [])
    span = min(until, max(ends, default=0)) - max(since, min(ends, default=0))
    width = min(max(span // buckets, 1), FARTHEST)
    parts, count = [], 0
    for rows in _chart_rows(db, stream, since, until, width):
        parts.append(rows)
        count += len(rows)
        if count > THIN_AT:
            parts, count = [_thinned(_by_time(parts), width)], 0
    rows = _by_time(parts)
    return rows if len(rows) <= buckets * ROWS_A_BUCKET else _thinned(rows, width)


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
    rows = unpack(b"".join(rows.tobytes() for rows, _ in found))
    numbers = np.concatenate([numbers for _, numbers in found])
    order = np.lexsort((numbers, rows["time"]))[:count]
    return take(rows, order), numbers[order]


def _by_time(parts: list[Rows]) -> Rows:
    rows = unpack(b"".join(part.tobytes() for part in parts))
    return take(rows, np.argsort(rows["time"], kind="stable"))


def _thinned(rows: Rows, width: int) -> Rows:
    edges = [0, *(np.flatnonzero(np.diff(rows["time"] // width)) + 1).tolist(), len(rows)]
    return unpack(b"".join(chunks.landmarks(rows[start:stop]).tobytes() for start, stop in pairwise(edges)))
