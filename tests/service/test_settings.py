"""Settings from the file, the command line and PUT, and what a change does to a stream."""

import asyncio
import signal as signals
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from streamkern.service.engine import changes
from streamkern.service.engine.engine import Engine

from .harness import PATIENCE, eventually, library, numbers, signal
from .test_engine import batch, stored
from .test_guards import refusal

FILE = """
[streams."*"]
missing = [-9999]
lag = 5

[streams."tank/*"]
bounds = [0, 50]
unit = "%"

[streams."tnak/*"]
wrap = 360
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGHUP")
def test_the_file_the_command_line_and_put_and_reading_the_file_again(serve, tmp_path):
    (file := tmp_path / "s.toml").write_text(FILE)
    server, (times, values) = serve("--config", file, "--timescale", "*/slow=30s"), signal(1400)
    server.http.put("/v1/streams/tank/own", json={"bounds": [0, 90], "unit": "cm"}).raise_for_status()
    expected = {
        "tank/a/slow": {"bounds": [0, 50], "timescale": "30s"},
        "tank/own": {"bounds": [0, 90]},
        "b": {},
    }
    for name, own in expected.items():
        server.send(name, times[:700], values[:700])
        assert numbers(server.estimates(name)) == library(times[:700], values[:700], **own)
    assert [stream["unit"] for stream in server.streams().values()] == [None, "%", "cm"]

    file.write_text(FILE.replace("[0, 50]", "[50, 0]"))
    server.process.send_signal(signals.SIGHUP)
    eventually(lambda: "s.toml, line 7: bounds" in server.log)
    file.write_text(FILE.replace('"%"', '"m"\nrobust = false'))
    server.process.send_signal(signals.SIGHUP)
    eventually(lambda: "that they changed: 2" in server.log)
    assert "No stream so far matches 'tnak/*'\n" in server.log
    assert [stream["unit"] for stream in server.streams().values()] == [None, "m", "cm"]
    for name, own in expected.items():
        server.send(name, times[700:], values[700:])
        assert (
            numbers(server.estimates(name))[700:] == library(times, values, robust=name == "b", **own)[700:]
        )


def test_a_setting_that_cannot_be_served_is_refused_with_its_line(tmp_path):
    (file := tmp_path / "s.toml").write_text('[streams."a"]\nmethod = "gp"\nwindow = 5000\n')
    assert "s.toml, line 3: window may be at most" in refusal("--data", tmp_path, "--config", file)


def test_other_defaults_warm_only_the_streams_that_follow_them(serve):
    times, values = signal(1200)
    first = serve()
    first.http.put("/v1/streams/own", json={"timescale": None})
    for name in ("own", "follows"):
        first.send(name, times[:900], values[:900])
    first.stop()
    second = serve("--timescale", "30s")
    eventually(lambda: "that they changed: 1" in second.log)
    for name in ("own", "follows"):
        second.send(name, times[900:], values[900:])
    assert numbers(second.estimates("own")) == library(times, values)
    assert numbers(second.estimates("follows"))[900:] == library(times, values, timescale="30s")[900:]


def test_the_same_settings_again_change_nothing(tmp_path, monkeypatch):
    times, values = signal(200)
    with Engine(tmp_path) as engine:
        asyncio.run(engine.configure("a", {"timescale": "1min"}))
        engine.write(batch("a", times[:100], values[:100])).result()
        monkeypatch.delattr(changes, "warmed")
        for again in {"timescale": "1min"}, {"timescale": 60, "unit": "m"}:
            asyncio.run(engine.configure("a", again))
        engine.write(batch("a", times[100:], values[100:])).result()
        assert stored(engine, "a") == library(times, values, timescale=60)


def test_readings_go_on_while_a_smoother_is_warmed_and_it_misses_none(tmp_path, monkeypatch):
    (times, values), started, release = signal(2000), threading.Event(), threading.Event()
    warmed = changes.warmed
    monkeypatch.setattr(changes, "warmed", lambda *given: (started.set(), release.wait(), warmed(*given))[-1])
    with Engine(tmp_path) as engine:
        engine.write(batch("ab", times[:600], values[:600])).result()
        change = engine.changes.put("a", {"robust": False}, lambda: None)
        try:
            assert started.wait(PATIENCE)
            engine.write(batch("ab", times[600:1500], values[600:1500])).result(PATIENCE)
        finally:
            release.set()
        change.result(PATIENCE)
        engine.write(batch("ab", times[1500:], values[1500:])).result()
        assert (
            stored(engine, "a") == library(times, values)[:1500] + library(times, values, robust=False)[1500:]
        )


def test_a_damaged_smoother_is_made_again_from_the_history(tmp_path):
    times, values = signal(900)
    with Engine(tmp_path) as engine:
        engine.write(batch("a", times[:600], values[:600])).result()
    with closing(sqlite3.connect(tmp_path / "streamkern.db")) as db, db:
        db.execute("UPDATE states SET state = substr(state, 1, 500)")
    with Engine(tmp_path) as engine:
        engine.write(batch("a", times[600:], values[600:])).result()
        assert stored(engine, "a") == library(times, values)


def test_if_match_keeps_one_change_from_undoing_another(server, name):
    address = f"/v1/streams/{name}"
    read = {"If-Match": server.http.put(address, json={}).headers["ETag"]}
    assert [server.http.put(address, json={"wrap": n}, headers=read).status_code for n in (1, 2)] == [
        200,
        412,
    ]
    server.http.delete(address)
    assert server.http.put(address, json={}, headers=read).status_code == 404


def test_settings_that_come_to_the_same_are_not_counted_as_a_change(serve):
    first = serve("--timescale", "1h")
    first.send("a", *signal(10))
    first.stop()
    second = serve("--timescale", "60min")
    eventually(lambda: "that they changed: 0" in second.log)
