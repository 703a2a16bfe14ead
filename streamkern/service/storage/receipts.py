"""What lets the service know a request or an MQTT message that it has already counted."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamkern.declarations.checks import quoted
from streamkern.declarations.estimates import NUMBERS
from streamkern.service.formats.records import unpack
from streamkern.service.limits import Refusal
from streamkern.service.storage.journal import ID
from streamkern.service.storage.row_layouts import PRESENT, as_present

KEEP_SECONDS = 24 * 3600
KEEP_DELIVERIES = 10_000  # well short of the 65,535 after which MQTT's packet numbers come round again


class Receipt(NamedTuple):
    key: str
    digest: bytes  # of the request
    quiet: bool  # then there is no reply to keep


def earlier_rows(db: sqlite3.Connection, receipt: Receipt) -> bytes | None:
    """The rows with which this request was answered before, if it was."""
    found = db.execute("SELECT digest, layout, rows FROM receipts WHERE key = ?", [receipt.key]).fetchone()
    if found is None:
        return None
    if found[0] != receipt.digest:
        raise Refusal(422, f"the Idempotency-Key {quoted(receipt.key)} was used for a different request")
    return as_present(db, *found[1:])


def keep(db: sqlite3.Connection, receipt: Receipt, now: float, rows: bytes, streams: ArrayLike) -> None:
    entry = receipt.key, now, receipt.digest, rows, PRESENT, np.asarray(streams, ID).tobytes()
    db.execute("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?)", entry)


def strike_out(db: sqlite3.Connection, receipt: int, stream: int) -> None:
    """Take a deleted stream's numbers out of a reply."""
    query = "SELECT layout, rows, streams FROM receipts WHERE id = ?"
    for layout, data, streams in db.execute(query, [receipt]).fetchall():
        rows = unpack(bytearray(as_present(db, layout, data)))
        for name in NUMBERS:
            rows[name][np.frombuffer(streams, ID) == stream] = np.nan
        db.execute(
            "UPDATE receipts SET rows = ?, layout = ? WHERE id = ?", (rows.tobytes(), PRESENT, receipt)
        )


def drop_some(db: sqlite3.Connection, now: float) -> bool:
    """Delete some expired receipts. Returns whether there were any."""
    query = "DELETE FROM receipts WHERE id IN (SELECT id FROM receipts ORDER BY id LIMIT 500) AND made < ?"
    return db.execute(query, [now - KEEP_SECONDS]).rowcount > 0


def deliveries(db: sqlite3.Connection) -> list[bytes]:
    return [digest for (digest,) in db.execute("SELECT digest FROM deliveries ORDER BY id")]


def keep_deliveries(db: sqlite3.Connection, digests: Sequence[bytes]) -> None:
    db.executemany("INSERT INTO deliveries VALUES (NULL, ?)", zip(digests))
    db.execute("DELETE FROM deliveries WHERE id <= (SELECT max(id) FROM deliveries) - ?", [KEEP_DELIVERIES])


def forget_deliveries(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM deliveries")


def keep_subscriptions(db: sqlite3.Connection, topics: Sequence[str]) -> list[str]:
    """Returns those that were kept before."""
    earlier = [topic for (topic,) in db.execute("SELECT topic FROM subscriptions")]
    db.executemany("INSERT OR IGNORE INTO subscriptions VALUES (?)", zip(topics))
    return earlier
