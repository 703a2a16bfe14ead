"""The data folder: who may read it, what a deletion leaves, a full disk, and an upgrade that is cut short."""

import re
import shutil
import sqlite3
import struct
import subprocess
import sys
import time
import zipfile
from contextlib import closing

import pytest

from streamkern.declarations.times import FARTHEST
from streamkern.service import export
from streamkern.service.engine.engine import Engine

from .harness import ROOT, Server, environment, eventually, library, numbers, signal


@pytest.mark.skipif(sys.platform == "win32", reason="has no such modes")
def test_the_database_is_private_in_a_folder_that_is_not(tmp_path):
    tmp_path.chmod(0o755)
    for _ in range(2):
        with Engine(tmp_path):
            assert [file.stat().st_mode & 0o777 for file in tmp_path.glob("streamkern.db*")] == [0o600] * 3
        (tmp_path / "streamkern.db").chmod(0o644)


def test_nothing_of_a_deleted_stream_is_left_in_the_files_or_a_backup(serve, tmp_path):
    server, (times, values), secret = serve(), signal(3100), 1234.56789
    for part in slice(0, 3000), slice(3000, 3050), slice(3050, None):  # chunks, the journal and replies
        both = {"kept": values[part], "private": [secret] * len(times[part])}
        body = [{"stream": name, "time": times[part], "value": own} for name, own in both.items()]
        server.post(body, {"Idempotency-Key": str(part)}).raise_for_status()
    assert server.http.delete("/v1/streams/private").status_code == 204
    with closing(sqlite3.connect(server.data / "streamkern.db")) as db:
        db.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    for file in tmp_path / "backup.db", *server.data.glob("streamkern.db*"):
        assert not any(trace in file.read_bytes() for trace in (struct.pack("<d", secret), b"private"))
    server.kill()
    assert numbers(server.start().estimates("kept")) == library(times, values)


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "data").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(server, name):
    """With old readings."""
    for taken in range(0, 10**7, 10_000):
        body = {"stream": name, "time": list(range(taken, taken + 10_000)), "value": [1, 2] * 5000}
        if (status := server.post(body, quiet=True).status_code) != 204:
            break
    assert (status, server.count(name) > 200_000) == (503, True)


def test_a_full_disk_is_freed_by_deleting_and_by_retain_and_the_service_starts_on_it(small_disk, tmp_path):
    server, now = Server(tmp_path).start(), int(time.time())
    try:
        server.send("kept", [now], [5])
        fill(server, "first")
        server.kill()
        assert server.start().http.delete("/v1/streams/first").status_code == 204
        assert shutil.disk_usage(small_disk).free > 16 * 2**20
        fill(server, "second")
        server.kill()
        server.options = ("--retain", "30d")
        assert re.search(r"for 30d\b.* about \d{3},\d{3} from before", server.start().log)
        eventually(lambda: server.post({"stream": "kept", "time": now + 1, "value": 6}).is_success)
        assert [record["raw"] for record in server.estimates("kept")] == [5, 6]
    finally:
        server.kill()


def test_a_disk_that_another_program_filled_still_lets_a_stream_be_deleted(small_disk, tmp_path):
    server = Server(tmp_path).start()
    try:
        server.send("a", *signal(200_000))
        server.stop()
        with pytest.raises(OSError, match="No space"):
            (small_disk / "other").write_bytes(bytes(24 * 2**20))
        assert server.start().http.delete("/v1/streams/a").status_code == 204
        server.send("b", *signal(1000))
    finally:
        server.kill()


KILLED = """
import os, pathlib, sqlite3, sys
from streamkern.service.storage import database
left, connect = int(sys.argv[2]), database._connect

def count(statement):
    global left
    if left < int(sys.argv[2]) or statement.strip().startswith("BEGIN;"):
        if (left := left - 1) < 0:
            os._exit(9)

def doomed(*given, **named):
    db = connect(*given, **named)
    db.set_trace_callback(count)
    return db

database._connect = doomed
database.Database(pathlib.Path(sys.argv[1]))
"""


def test_an_upgrade_that_is_killed_at_any_point_loses_nothing(tmp_path):
    def table(name):
        export.export(tmp_path, [], -FARTHEST, FARTHEST, tmp_path / name)
        return (tmp_path / name).read_bytes()

    with zipfile.ZipFile(ROOT / "tests/stored/samples/1.zip") as archive:
        archive.extract("streamkern.db", tmp_path)
    before, kills = table("before.csv"), 0
    while subprocess.run(
        [sys.executable, "-c", KILLED, tmp_path, str(2 + 3 * kills)], env=environment()
    ).returncode:
        kills += 1
        assert (table("between.csv"), kills < 20) == (before, True)
    with Engine(tmp_path) as engine:
        assert {one.health for one in engine.health.survey()} <= {"ok", "silent"}
    assert (table("after.csv"), kills > 3) == (before, True)


def test_no_statement_needs_a_later_sqlite_than_3_34():
    later = re.compile(
        r"ON CONFLICT DO|\bRETURNING\b|DROP COLUMN|\bSTRICT\b|->>|MATERIALIZED|(RIGHT|FULL) JOIN"
    )
    files = [*(ROOT / "streamkern").rglob("*.py"), *(ROOT / "streamkern").rglob("*.sql")]
    assert [file.name for file in files if later.search(file.read_text("utf-8"))] == []
