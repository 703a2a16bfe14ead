"""The engine in this process, with its thresholds made small enough to reach."""

import asyncio
import gc
import sqlite3
import threading
import time
import tracemalloc
from contextlib import closing, contextmanager

import msgspec
import numpy as np
import pytest

from streamkern.declarations.times import FARTHEST, SECOND
from streamkern.service import limits
from streamkern.service.engine import history, smoothers, upkeep
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.history import Position
from streamkern.service.engine.templates import template
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import records
from streamkern.service.limits import Refusal
from streamkern.service.storage.receipts import Receipt
from streamkern.smoother.settings import Settings

from .harness import PATIENCE, START, eventually, library, numbers, paused, signal


@pytest.fixture
def engine(tmp_path):
    with Engine(tmp_path) as running:
        yield running


def batch(names, times, values):
    """The same readings for each of the streams."""
    stamps = np.repeat(np.array(times, np.int64) * SECOND, len(names))
    return Batch.of_rows(list(names) * len(times), stamps, np.repeat(np.array(values, float), len(names)))


def stored(engine, name):
    rows, _ = engine.page(name, Position(-FARTHEST), FARTHEST, 10**6)
    return numbers(msgspec.json.decode(msgspec.json.encode(records(name, rows))))


def count(engine, table):
    with engine.database.reading() as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@contextmanager
def costly_stream_stuck(engine, monkeypatch):
    asyncio.run(engine.configure("slow", {"method": "gp", "window": 16}))
    release, update = threading.Event(), engine.smoothers.update

    def stuck(readings, streams):
        if "slow" in readings.names:
            release.wait()
        return update(readings, streams)

    monkeypatch.setattr(engine.smoothers, "update", stuck)
    try:
        yield
    finally:
        release.set()


def test_eviction_filing_and_restarts_change_no_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(smoothers, "BUDGET", 200_000)
    monkeypatch.setattr(upkeep, "JOURNAL_READINGS", 3000)
    names, (times, values) = [f"s{i}" for i in range(30)], signal(1500)
    for run in range(0, 1500, 500):
        with Engine(tmp_path) as engine:
            for start in range(run, run + 500, 20):
                engine.write(batch(names, times[start : start + 20], values[start : start + 20])).result()
            eventually(lambda: len(engine.smoothers.held) < 15)
    with Engine(tmp_path) as engine:
        assert all(stored(engine, name) == library(times, values) for name in names)


@pytest.mark.parametrize("settings", [{}, {"method": "nw"}, {"method": "gp", "window": 64}])
def test_a_smoother_weighs_no_more_than_the_memory_budget_reckons(settings):
    reckoned = template(Settings(**settings))
    times, values = signal(2500)
    reckoned.blank.fresh().update_many(times, values)  # loads the code
    tracemalloc.start()
    smoother = reckoned.blank.fresh()
    smoother.update_many(times, values)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert reckoned.weight / 3 < size < reckoned.weight


def test_idle_streams_leave_memory_and_come_back(engine, monkeypatch):
    monkeypatch.setattr(upkeep, "IDLE_SECONDS", -1)
    times, values = signal(200)
    engine.write(batch("ab", times[:100], values[:100])).result()
    engine.upkeep.empty_journal()
    engine.upkeep.tidy()
    assert (engine.registry.held, engine.smoothers.held, count(engine, "journal")) == ({}, {}, 1)
    assert engine.registry.copy("a").readings == 100
    engine.write(batch("a", times[100:], values[100:])).result()
    assert stored(engine, "a") == library(times, values)


def test_writes_that_come_together_are_one_commit_and_keep_their_order(engine):
    times, values = signal(50)
    with paused(engine):
        futures = [engine.write(batch("ab", [t], [v])) for t, v in zip(times, values, strict=True)]
    assert [int(future.result()["time"][1]) // SECOND for future in futures] == times
    assert (count(engine, "journal"), stored(engine, "b")) == (1, library(times, values))


def test_a_retry_that_overtakes_its_answer_is_counted_once(engine):
    with paused(engine):
        futures = [engine.write(batch("a", [1], [5]), Receipt("key", b"same", False)) for _ in range(3)]
    assert len({future.result().tobytes() for future in futures}) == 1
    assert engine.registry.copy("a").readings == 1


def test_a_costly_stream_stalls_no_other_and_keeps_its_order(engine, monkeypatch):
    times, values = signal(30)
    with costly_stream_stuck(engine, monkeypatch):
        slow = [
            engine.write(batch(["slow", "mixed"][: 1 + i % 2], [times[i]], [values[i]])) for i in range(30)
        ]
        engine.write(batch(["quick"], times, values)).result(PATIENCE)
        engine.predict("quick", START * SECOND).result(PATIENCE)
        assert not any(future.done() for future in slow)
    slow[-1].result(PATIENCE)
    assert stored(engine, "slow") == library(times, values, method="gp", window=16)
    assert stored(engine, "mixed") == library(times[1::2], values[1::2])


def test_an_overloaded_costly_stream_is_refused_and_others_are_not(engine, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_READINGS", 100)
    with costly_stream_stuck(engine, monkeypatch):
        engine.write(batch(["slow"], range(90), range(90)))
        eventually(lambda: engine.writer.busy)
        assert engine.write(batch(["slow"], range(90), range(90))).exception(PATIENCE).status == 429
        assert len(engine.write(batch(["quick"], range(90), range(90))).result(PATIENCE)) == 90


def test_waiting_for_the_writer_does_not_count_as_a_sensors_silence(engine, monkeypatch):
    values = [10 + step % 2 / 10 for step in range(40)] + [80]
    engine.write(batch("a", np.cumsum([200, 1800] * 21)[:41], values)).result()
    an_hour_on = time.time() + 3600
    with paused(engine):
        asked_before = engine.settle("a")
        monkeypatch.setattr(time, "time", lambda: an_hour_on)
    assert asked_before.result() == pytest.approx(3000, rel=0.2)
    assert stored(engine, "a")[-1][-1] == "outlier"
    assert engine.settle("a").result() is None
    assert stored(engine, "a")[-1][-1] == "step"


def test_overload_is_refused_at_once(engine, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_READINGS", 100)
    with paused(engine):
        engine.write(batch("a", range(90), range(90)))
        with pytest.raises(Refusal) as raised:
            engine.write(batch("a", range(90), range(90)))
    assert raised.value.status == 429


def test_a_fault_in_one_write_fails_no_other(engine, monkeypatch):
    update = engine.smoothers.update

    def faulty(readings, streams):
        rows = update(readings, streams)
        if "bad" in readings.names:
            raise ZeroDivisionError
        return rows

    monkeypatch.setattr(engine.smoothers, "update", faulty)
    with paused(engine):
        good, bad = (engine.write(batch([name], *signal(20))) for name in ("good", "bad"))
    assert (bad.exception().status, len(good.result())) == (503, 20)
    assert stored(engine, "good") == library(*signal(20))


@pytest.mark.parametrize("seed", range(3))
def test_pages_are_in_time_order_however_the_clock_jumps(engine, seed):
    random = np.random.default_rng(seed)
    times = np.concatenate([start + np.arange(400) // 3 for start in random.integers(0, 500, 12)])
    times[random.integers(0, len(times), 6)] = [-9 * 10**9, 9 * 10**9] * 3
    for part in np.array_split(np.arange(len(times)), 25):
        engine.write(batch("a", times[part], part)).result()
    assert len(engine.chart("a", -FARTHEST, FARTHEST, 1)) < 30
    for since, until in [(-(10**9) * 9, 10**9 * 9 + 1), (200, 330), (10**6, 10**7)]:
        found, start = [], Position(since * SECOND)
        while start:
            rows, start = engine.page("a", start, until * SECOND, 173)
            found += rows["raw"].tolist()
        assert found == [i for i in np.argsort(times, kind="stable") if since <= times[i] < until]


@pytest.mark.parametrize("buckets", [5, 200])
def test_a_chart_is_small_and_keeps_extremes_and_outliers(engine, monkeypatch, buckets):
    monkeypatch.setattr(history, "THIN_AT", 5000)
    times, values = signal(50_000)
    values[31_234], values[20_001], values[10] = 900.0, -900.0, 5000.0
    engine.write(batch("a", times, values)).result()
    rows = engine.chart("a", times[100] * SECOND, times[-100] * SECOND, buckets)
    assert buckets <= len(rows) <= 8 * (buckets + 2)
    assert (np.nanmin(rows["raw"]), np.nanmax(rows["raw"])) == (-900, 900)
    assert (rows["time"][[0, -1]] // SECOND).tolist() == [times[100], times[-101]]
    assert (np.diff(rows["time"]) > 0).all()


def test_reading_a_range_takes_no_more_steps_in_a_longer_history(engine):
    def steps(name, length):
        engine.write(batch([name], range(length), np.ones(length))).result()
        taken = []
        with engine.database.reading() as db:
            db.execute(
                "SELECT * FROM identity"
            ).fetchall()  # or a new connection's reading of the schema counts
            db.set_progress_handler(lambda: taken.append(1), 1)
            history.chart(db, engine.registry.copy(name), 4096 * SECOND, 6000 * SECOND, 100)
            history.page(db, engine.registry.copy(name), Position(5000 * SECOND), FARTHEST, 100)
            db.set_progress_handler(None, 1)
        return len(taken)

    assert steps("long", 240_000) <= 1.1 * steps("short", 12_288)


def test_a_deleted_streams_chunks_are_cleared_away(engine):
    engine.write(batch("ab", *signal(3000))).result()
    engine.remove("a")
    assert (count(engine, "chunks"), count(engine, "states"), count(engine, "removed")) == (2, 1, 0)
    assert stored(engine, "b") == library(*signal(3000))


@pytest.mark.parametrize(
    ("change", "words"),
    [("user_version = 99", "format version 99"), ("application_id = 5", "not a streamkern")],
)
def test_another_format_is_refused_and_left_alone(tmp_path, change, words):
    with Engine(tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / "streamkern.db")) as db:
        db.execute(f"PRAGMA {change}")
    before = (tmp_path / "streamkern.db").read_bytes()
    with pytest.raises(ValueError, match=words):
        Engine(tmp_path)
    assert (tmp_path / "streamkern.db").read_bytes() == before


def test_a_write_that_fails_leaves_no_stream_to_count_against_the_limit(tmp_path):
    with Engine(tmp_path, max_streams=1) as engine:
        engine.database.writer.execute("PRAGMA query_only = ON")
        with pytest.raises(Refusal, match="cannot write"):
            engine.write(batch(["refused"], [1], [1])).result()
        engine.database.writer.execute("PRAGMA query_only = OFF")
        engine.write(batch(["taken"], [1], [1])).result()
        assert engine.registry.count == 1
