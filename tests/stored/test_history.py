"""The service's rows, as a release with other fields and statuses wrote them."""

import json
import sqlite3
from contextlib import closing

import numpy as np

from streamkern.declarations.estimates import STATUSES
from streamkern.declarations.times import FARTHEST
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.history import Position
from streamkern.service.formats.records import ROW

from . import cases
from .cases import MATURE

OTHER = np.dtype(
    [("status", "u1"), ("smooth", "<f8"), ("gone", "<f4"), ("time", "<i8"), ("raw", "<f8"), ("std", "<f8")]
)
BLOBS = [
    ("chunks", "rows"),
    ("chunks", "landmarks"),
    ("journal", "rows"),
    ("receipts", "rows"),
    ("streams", "latest"),
]


def in_the_other_layout(data):
    rows = np.frombuffer(data, ROW)
    other = np.zeros(len(rows), OTHER)
    for name in "time", "raw", "smooth", "std":
        other[name] = rows[name]
    other["status"] = len(STATUSES) - 1 - rows["status"]
    return other.tobytes()


def everything(engine):
    return np.concatenate(
        [
            engine.page("plain", Position(-FARTHEST), FARTHEST, 1000)[0],
            engine.chart("plain", 0, FARTHEST, 1),
            engine.write(cases.batch(slice(MATURE - 10, MATURE)), cases.RECEIPT).result(),
            np.frombuffer(engine.registry.copy("plain").last_filed, ROW),
        ]
    )


def test_history_gains_a_field_without_being_rewritten(tmp_path):
    with Engine(tmp_path) as engine:
        cases.serve(engine)
        expected = everything(engine)
    with closing(sqlite3.connect(tmp_path / "streamkern.db")) as db, db:
        db.create_function("other", 1, in_the_other_layout)
        db.execute(
            "INSERT INTO layouts VALUES (7, ?)",
            [json.dumps({"fields": OTHER.descr, "statuses": STATUSES[::-1]})],
        )
        for table, column in BLOBS:
            db.execute(f"UPDATE {table} SET {column} = other({column}), layout = 7")
        chunks = db.execute("SELECT * FROM chunks").fetchall()
    expected["slope"] = np.nan
    with Engine(tmp_path) as engine:
        assert everything(engine).tobytes() == expected.tobytes()
        engine.write(cases.batch(slice(MATURE, 200))).result()
        engine.upkeep.empty_journal()
        rows = engine.page("plain", Position(-FARTHEST), FARTHEST, 1000)[0]
        assert np.isnan(rows["slope"]).tolist() == [True] * MATURE + [False] * 50
        with engine.database.reading() as db:
            assert db.execute("SELECT * FROM chunks WHERE layout = 7").fetchall() == chunks
