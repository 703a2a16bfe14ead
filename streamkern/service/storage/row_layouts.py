"""Stored rows keep the layout that they were written in, so a release can add a field and rewrite none."""

import functools
import json
import sqlite3
import zlib

import numpy as np

from streamkern.declarations.estimates import CODES, NUMBERS, STATUSES, Status
from streamkern.service.formats.records import ROW

_TEXT = json.dumps({"fields": ROW.descr, "statuses": STATUSES}, separators=(",", ":"))
PRESENT = zlib.crc32(_TEXT.encode())  # the id of the layout that this release writes


def register(db: sqlite3.Connection) -> None:
    db.execute("INSERT OR IGNORE INTO layouts VALUES (?, ?)", (PRESENT, _TEXT))


def as_present(db: sqlite3.Connection, layout: int, data: bytes) -> bytes:
    """Packed rows in the present layout. A number that they lack is not known."""
    if layout == PRESENT or not data:
        return data
    (text,) = db.execute("SELECT layout FROM layouts WHERE id = ?", [layout]).fetchone()
    if text == _TEXT:
        return data
    kind, statuses = _read(text)
    old = np.frombuffer(data, kind)
    new = np.empty(len(old), ROW)
    for name in "time", *NUMBERS:
        new[name] = old[name] if name in (kind.names or ()) else np.nan
    for code in np.unique(old["status"]).tolist():
        new["status"][old["status"] == code] = CODES[statuses[code]]
    return new.tobytes()


@functools.lru_cache(16)
def _read(text: str) -> tuple[np.dtype[np.void], list[Status]]:
    layout = json.loads(text)
    return np.dtype([tuple(field) for field in layout["fields"]]), layout["statuses"]
