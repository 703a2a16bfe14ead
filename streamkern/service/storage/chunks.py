"""A stream's history, in chunks that are found by time.

Clocks jump, so chunks may overlap and may be of any width. Each is indexed by its `reach`, a bound on its
width, and then by its oldest time. Those that touch a range are then one short index scan for each reach,
however long the history is.
"""

import heapq
import sqlite3
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streamkern.declarations.estimates import CODES, Status
from streamkern.declarations.times import FARTHEST
from streamkern.service.formats.records import ROW, Rows, take, unpack
from streamkern.service.storage.row_layouts import PRESENT, as_present

MOST_ROWS = 2048
FEW_ROWS = 16
REACHES = range(17)
_MARKED = [CODES[status] for status in (Status.OUTLIER, Status.STEP, Status.RESET)]
_ANY_REACH = f"reach IN ({', '.join(map(str, REACHES))})"  # lets SQLite use the index's next column


class StoredChunk(NamedTuple):
    oldest: int
    newest: int
    start: int
    id: int
    layout: int
    packed_landmarks: bytes

    def rows(self, db: sqlite3.Connection) -> Rows:
        (data,) = db.execute("SELECT rows FROM chunks WHERE id = ?", [self.id]).fetchone()
        return unpack(as_present(db, self.layout, data))

    def landmarks(self, db: sqlite3.Connection) -> Rows:
        return unpack(as_present(db, self.layout, self.packed_landmarks))


def landmarks(rows: Rows) -> Rows:
    """The rows that a chart must not lose: the ends, the extremes, and one of each status that it marks."""
    statuses = rows["status"].tobytes()
    picks = {0, len(rows) - 1, *(max(statuses.find(code), 0) for code in _MARKED)}
    for column in (rows["raw"], rows["smooth"]):
        low, high = column.argmin(), column.argmax()
        if np.isnan(column[low]):
            gaps = np.isnan(column)
            picks.add(int(low))
            low, high = np.where(gaps, np.inf, column).argmin(), np.where(gaps, -np.inf, column).argmax()
        picks.update((int(low), int(high)))
    return take(rows, np.array(sorted(picks)))


def append(db: sqlite3.Connection, stream: int, start: int, data: bytes) -> None:
    """Store packed rows, the first of which is the stream's reading number `start`."""
    for offset in range(0, len(data), MOST_ROWS * ROW.itemsize):
        part = data[offset : offset + MOST_ROWS * ROW.itemsize]
        rows = unpack(part)
        oldest, newest = int(rows["time"].min()), int(rows["time"].max())
        reach = ((newest - oldest).bit_length() + 3) // 4
        marks = landmarks(rows).tobytes() if len(rows) > FEW_ROWS else b""
        db.execute(
            "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (stream, reach, oldest, newest, start + offset // ROW.itemsize, marks, part, PRESENT),
        )


def touching(
    db: sqlite3.Connection, stream: int, filed: int, since: int, until: int
) -> Generator[StoredChunk, None, None]:
    """The chunks of the first `filed` readings that may hold times in [since, until), by oldest time."""
    query = """
        SELECT oldest, newest, start, id, layout, landmarks FROM chunks
        WHERE stream = ? AND reach = ? AND oldest > ? AND oldest < ? AND newest >= ? AND start < ?
        ORDER BY oldest
    """
    scans = [
        db.execute(query, (stream, reach, max(since - 16**reach, -FARTHEST), until, since, filed))
        for reach in REACHES
    ]
    try:
        yield from map(StoredChunk._make, heapq.merge(*scans))
    finally:
        for scan in scans:
            scan.close()


def ends(db: sqlite3.Connection, stream: int) -> list[int]:
    """Times from both ends of the history."""
    query = "SELECT {} FROM chunks WHERE stream = ? AND reach = ? ORDER BY oldest {} LIMIT 1"
    queries = (query.format("oldest", "ASC"), query.format("newest", "DESC"))
    return [time for sql in queries for reach in REACHES for (time,) in db.execute(sql, (stream, reach))]


def from_number(db: sqlite3.Connection, stream: int, first: int, filed: int) -> Iterator[Rows]:
    """The rows from the stream's reading number `first` and before `filed`, in order of arrival."""
    query = """
        SELECT oldest, newest, start, id, layout, x'' FROM chunks
        WHERE stream = ? AND start > ? AND start < ? ORDER BY start
    """
    for chunk in map(StoredChunk._make, db.execute(query, (stream, first - MOST_ROWS, filed)).fetchall()):
        yield chunk.rows(db)[max(first - chunk.start, 0) :]


def sizes(db: sqlite3.Connection, stream: int) -> list[tuple[int, int]]:
    """The oldest time of each chunk, in order, and about how many rows it has."""
    query = "SELECT oldest, length(rows) / ? FROM chunks WHERE stream = ? ORDER BY oldest"
    return db.execute(query, (ROW.itemsize, stream)).fetchall()


def rows_before(db: sqlite3.Connection, time: int) -> int:
    """About how many rows, of all streams, lie in chunks that start before a time."""
    query = f"""
        SELECT total(length(rows)) FROM streams CROSS JOIN chunks
        WHERE stream = streams.id AND {_ANY_REACH} AND oldest < ?
    """
    return int(db.execute(query, [time]).fetchone()[0]) // ROW.itemsize


def revise_last(db: sqlite3.Connection, stream: int, filed: int, row: Rows) -> None:
    """Replace the last of the stream's rows that has this one's time, unless it has expired."""
    time = int(row["time"][0])
    for chunk in sorted(touching(db, stream, filed, time, time + 1), key=lambda chunk: -chunk.start):
        rows = chunk.rows(db).copy()
        if len(places := np.flatnonzero(rows["time"] == time)):
            rows[places[-1]] = row[0]
            db.execute("DELETE FROM chunks WHERE id = ?", [chunk.id])
            return append(db, stream, chunk.start, rows.tobytes())
    return None


def drop_some(db: sqlite3.Connection, streams: Iterable[int], before: int) -> bool:
    """Delete some chunks that lie wholly before a time. Returns whether there were any."""
    deleted = db.execute(
        f"""
        DELETE FROM chunks WHERE id IN (
            SELECT id FROM chunks
            WHERE stream IN (SELECT value FROM json_each(?1)) AND {_ANY_REACH} AND oldest < ?2 AND newest < ?2
            LIMIT 200
        )
        """,
        (str(list(streams)), before),
    )
    return deleted.rowcount > 0
