"""The journal: each commit as one entry, so that its cost does not depend on the number of streams."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from streamkern.service.formats.records import ROW, split_by_code, take, unpack
from streamkern.service.storage.row_layouts import PRESENT, as_present

ID = np.dtype("<u4")  # of a stream; also a count of its rows


def append(db: sqlite3.Connection, arrived: float, streams: Sequence[int], rows: Sequence[bytes]) -> int:
    """Write the packed rows of each stream. Returns the entry's number."""
    counts = np.fromiter(map(len, rows), ID, len(rows)) // ROW.itemsize
    entry = (
        arrived,
        np.array(streams, ID).tobytes(),
        counts.astype(ID).tobytes(),
        b"".join(rows),
        PRESENT,
    )
    return db.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?)", entry).lastrowid or 0


def size(db: sqlite3.Connection) -> tuple[int, int]:
    """The number of entries, and of rows in them."""
    entries, length = db.execute("SELECT count(*), total(length(rows)) FROM journal").fetchone()
    return entries, int(length) // ROW.itemsize


def drop_some(db: sqlite3.Connection, before: int) -> bool:
    """Delete a few megabytes of the oldest entries. Returns whether any were left to delete."""
    found = db.execute(
        "SELECT entry, length(rows) FROM journal WHERE entry < ? LIMIT 5000", [before]
    ).fetchall()
    if found:
        last = min(int(np.searchsorted(np.cumsum([length for _, length in found]), 2**23)), len(found) - 1)
        db.execute("DELETE FROM journal WHERE entry <= ?", [found[last][0]])
    return bool(found)


def strike_out(db: sqlite3.Connection, entry: int, stream: int) -> None:
    """Take a deleted stream's rows out of an entry."""
    query = "SELECT streams, counts, layout, rows FROM journal WHERE entry = ?"
    for streams, counts, layout, data in db.execute(query, [entry]).fetchall():
        ids, sizes = np.frombuffer(streams, ID), np.frombuffer(counts, ID)
        rows = take(unpack(as_present(db, layout, data)), np.repeat(kept := ids != stream, sizes))
        db.execute(
            "UPDATE journal SET streams = ?, counts = ?, rows = ?, layout = ? WHERE entry = ?",
            (ids[kept].tobytes(), sizes[kept].tobytes(), rows.tobytes(), PRESENT, entry),
        )


def unfiled(db: sqlite3.Connection) -> Iterator[tuple[str, bytes, float]]:
    """Each stream that has rows in the journal alone: its name, those rows, and when the last arrived."""
    entries = db.execute("SELECT entry, arrived, streams, counts, rows, layout FROM journal").fetchall()
    if not entries:
        return
    numbers, arrivals, *blobs, layouts = zip(*entries, strict=True)
    entry_of_run = np.repeat(np.arange(len(entries)), [len(ids) // ID.itemsize for ids in blobs[0]])
    run_ids, run_counts = (np.frombuffer(b"".join(blob), ID) for blob in blobs[:2])
    rows = unpack(b"".join(map(partial(as_present, db), layouts, blobs[2])))
    del entries, blobs

    ids, codes = np.unique(run_ids, return_inverse=True)
    query = "SELECT name, filed_to FROM streams WHERE id = ?"
    deleted = ("", numbers[-1])
    streams = [db.execute(query, [stream]).fetchone() or deleted for stream in ids.tolist()]
    filed_to = np.array([entry for _, entry in streams], np.int64)
    wanted = np.array(numbers)[entry_of_run] > filed_to[codes]
    if not wanted.all():
        rows = take(rows, np.repeat(wanted, run_counts))
    arrived = np.zeros(len(ids))
    np.maximum.at(arrived, codes, np.array(arrivals)[entry_of_run])
    tails = split_by_code(rows, np.repeat(codes[wanted], run_counts[wanted]), len(ids))
    for (name, _), tail, last_arrival in zip(streams, tails, arrived.tolist(), strict=True):
        if tail:
            yield name, tail, last_arrival
