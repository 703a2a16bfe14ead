"""A reading that an earlier request stored, with the same stream, stated time and value, is stored once."""

import json
import subprocess
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.sync.client import connect

from streamkern.declarations.times import FARTHEST
from streamkern.service import limits
from streamkern.service.client import Client, ServiceError
from streamkern.service.engine import store
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.history import Position
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import ROW

from .harness import PATIENCE, START, command, environment, library, numbers, paused, signal

READING = st.tuples(st.sampled_from("abc"), st.integers(0, 6), st.sampled_from([1.0, 2.0, None]))
ROUNDS = st.lists(st.lists(st.lists(READING, min_size=1, max_size=8), min_size=1, max_size=3), max_size=5)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Engine(tmp_path_factory.mktemp("repeats")) as running:
        patch.setattr(store, "LONG_TAIL", 5 * ROW.itemsize)
        yield running


@settings(max_examples=60)
@given(rounds=ROUNDS)
def test_it_stores_what_a_count_of_earlier_readings_says(engine, rounds):
    prefix, seen, expected = f"{engine.registry.last_id}/", Counter(), []
    for requests in rounds:
        with paused(engine):  # so that they are one commit
            futures = []
            for request in requests:
                names, times, values = zip(*request, strict=True)
                futures.append(
                    engine.write(Batch.of_rows([prefix + n for n in names], times, np.array(values, float)))
                )
                expected += [one for n, one in enumerate(request) if request[:n].count(one) >= seen[one]]
                seen |= Counter(request)
        for request, future in zip(requests, futures, strict=True):
            answered = [
                (time, raw if raw == raw else None) for time, raw in future.result()[["time", "raw"]].tolist()
            ]
            assert answered == [reading[1:] for reading in request]
    for name in {reading[0] for reading in expected}:
        rows = engine.page(prefix + name, Position(-FARTHEST), FARTHEST, 1000)[0][["time", "raw"]].tolist()
        own = sorted(
            (reading[1:] for reading in expected if reading[0] == name), key=lambda reading: reading[0]
        )
        assert [(time, raw if raw == raw else None) for time, raw in rows] == own


def test_batches_that_come_again_get_their_first_answers_even_after_a_crash(serve):
    server, (times, values) = serve(), signal(6000)

    def post(start, stop):
        return server.post({"stream": "a", "time": times[start:stop], "value": values[start:stop]}).json()

    first = [post(0, 5000), post(5000, 5100)]
    server.kill()
    server.start()
    assert [post(0, 5000), post(5000, 5100)] == first
    post(4000, 6000)
    assert numbers(server.estimates("a")) == library(times, values)


def test_readings_without_a_time_are_never_repeats(server, name):
    for _ in range(3):
        server.post({"stream": name, "value": [1, 1]})
        server.http.post("/write", content=f"{name} f=1")
    assert [stream["readings"] for stream in server.streams(name).values()] == [6, 3]


def test_a_log_sent_twice(serve):
    server, counts = serve(), []
    for _ in range(2):
        subprocess.run(command("replay", "--sample", "--to", server.url), env=environment(), check=True)
        counts.append([stream["readings"] for stream in server.streams().values()])
    assert counts[0] == counts[1] != []


def test_a_socket_is_answered_for_a_repeat_and_readers_do_not_hear_it(server, name):
    url = f"{server.ws}?stream={name}"
    with connect(url, proxy=None) as sender, connect(url, proxy=None) as reader:
        for second in 0, 0, 1:
            sender.send(json.dumps({"time": START + second, "value": second}))
            assert json.loads(sender.recv(PATIENCE))["raw"] == second
        assert [json.loads(reader.recv(PATIENCE))["raw"] for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(("count", "a_call", "a_time"), [(25_000, 25_000, 700), (60, 1, 10), (300, 7, 40)])
def test_equal_readings_on_a_coarse_clock_are_all_stored_once(server, name, count, a_call, a_time):
    times, values = START + np.arange(count) // a_time, np.random.default_rng(0).integers(20, 23, count)
    for size in a_call, 2 * a_call + 1:
        with Client(server.url) as client:
            for part in np.split(np.arange(count), range(size, count, size)):
                client.send([name], 0 * part, times[part] * 10**9, values[part])
        assert numbers(server.estimates(name)) == library(times, values)


def test_more_readings_of_one_time_than_a_request_holds_are_refused(server, name, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_READINGS", 5)
    with Client(server.url) as client, pytest.raises(ServiceError, match="have one time"):
        for _ in range(2):
            client.send([name], [0] * 3, [START * 10**9] * 3, [1] * 3)
