import random
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from streamkern.service.client import Client

from .harness import eventually, library, numbers, signal

KILLS = 5
LENGTH = 200_000


@pytest.mark.parametrize("keyed", [True, False])
def test_killed_again_and_again_under_load_it_loses_and_doubles_nothing(serve, monkeypatch, keyed):
    if not keyed:  # as Telegraf tries again
        attempt = Client._try
        monkeypatch.setattr(Client, "_try", lambda client, body, _: attempt(client, body, {}))
    server = serve()
    times, values = signal(LENGTH)
    stamps, readings = np.array(times, "datetime64[s]"), np.array(values, float)
    senders = [
        (["single"], 1),
        (["bulk"], 700),
        ([f"many/{i}" for i in range(40)], 3),
        (["own settings"], 20),
    ]
    server.http.put("/v1/streams/own settings", json={"method": "nw", "window": 50}).raise_for_status()
    sent, done = [0] * len(senders), threading.Event()

    def keep_sending(index):
        names, step = senders[index]
        with Client(server.url) as client:
            while not done.wait(step / 50_000) and sent[index] + step <= LENGTH:
                rows = np.repeat(np.arange(sent[index], sent[index] + step), len(names))
                client.send(names, np.tile(np.arange(len(names)), step), stamps[rows], readings[rows])
                sent[index] += step

    with ThreadPoolExecutor(len(senders)) as pool:
        work = [pool.submit(keep_sending, index) for index in range(len(senders))]
        try:
            for pause in random.Random(0).sample(range(300), KILLS):
                before = sent[0]
                eventually(lambda before=before: all(sent) and sent[0] > before + 5)
                time.sleep(pause / 1000)
                server.kill()
                server.start()
        finally:
            done.set()
        for each in work:
            each.result()

    for (names, _), count in zip(senders, sent, strict=True):
        settings = {"method": "nw", "window": 50} if names == ["own settings"] else {}
        expected = library(times[:count], values[:count], **settings)
        for name in names:
            assert numbers(server.estimates(name)) == expected


def test_keys_settings_and_deletions_outlive_a_crash(serve):
    server = serve()
    body, key = {"stream": "a", "value": 1}, {"Idempotency-Key": "first"}
    reply = server.post(body, key).json()
    server.send("gone", [1, 2], [1, 2])
    server.http.delete("/v1/streams/gone")
    server.http.put("/v1/streams/a", json={"wrap": 360})
    server.kill()
    server.start()
    assert server.post(body, key).json() == reply
    assert [(s["name"], s["readings"], s["settings"]["wrap"]) for s in server.streams().values()] == [
        ("a", 1, 360)
    ]
    assert server.stop() == 0
    assert sorted(path.name for path in server.data.iterdir()) == ["lock", "reserve", "streamkern.db"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_refuses_writes_and_memory_does_not_run_ahead(serve):
    import resource

    server = serve()
    times, values = signal(30_000)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1_500_000, resource.RLIM_INFINITY))
    for taken in range(0, 30_000, 300):
        part = {"stream": "a", "time": times[taken : taken + 300], "value": values[taken : taken + 300]}
        if (reply := server.post([part, {"stream": f"new{taken}", "value": 1}])).status_code != 200:
            break
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
    assert server.http.get("/healthz").status_code == 503
    assert (server.count("a"), server.count(f"new{taken}")) == (taken, 0)

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    server.send("a", times[taken:], values[taken:])
    assert server.http.get("/healthz").status_code == 200
    assert numbers(server.estimates("a")) == library(times, values)


def test_retain_deletes_old_readings_and_no_others(serve):
    server, now = serve("--retain", "10s"), int(time.time())
    server.send("old", list(range(now - 5000, now - 4000)), [1.0] * 1000)
    server.send("old", [now - 3000], [1.0])
    server.send("new", [now + 1000], [2.0])
    assert server.estimates("old") == []
    with closing(sqlite3.connect(server.data / "streamkern.db")) as db:
        sizes = "SELECT (SELECT total(length(rows)) FROM chunks), total(length(rows)) FROM journal"
        eventually(lambda: db.execute(sizes).fetchall() == [(41, 0)])
    assert [record["raw"] for record in server.estimates("new")] == [2]
