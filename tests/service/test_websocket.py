import json
import socket

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from .harness import PATIENCE, eventually, library, numbers, signal


def receive(live, count):
    return [json.loads(live.recv(PATIENCE)) for _ in range(count)]


def test_a_reader_gets_its_streams_and_no_others(server, name):
    with connect(f"{server.ws}?stream={name}a&stream={name}b", proxy=None) as live:
        sent = [server.post({"stream": name + end, "value": 1}).json() for end in "acb"]
        assert receive(live, 2) == [sent[0], sent[2]]


def test_readings_sent_without_waiting_are_answered_in_order(server, name):
    times, values = signal(600)
    with connect(f"{server.ws}?stream={name}", proxy=None, max_queue=None) as live:
        for time, value in zip(times, values, strict=True):
            live.send(json.dumps({"time": time, "value": value}))
        assert numbers(receive(live, 600)) == library(times, values)


def test_a_sender_that_hangs_up_without_reading_loses_nothing(server, name):
    with connect(f"{server.ws}?stream={name}", proxy=None, max_queue=None, close_timeout=PATIENCE) as live:
        for value in range(3000):
            live.send(json.dumps({"value": value}))
    eventually(lambda: server.count(name) == 3000)


def test_a_sender_hears_of_refusals_and_of_streams_that_it_does_not_follow(server, name):
    with connect(f"{server.ws}?stream={name}", proxy=None) as live:
        live.send('{"value": "warm"}')
        live.send(json.dumps({"stream": f"{name}other", "value": 2}).encode())
        refusal, estimate = receive(live, 2)
    assert "$.value" in refusal["error"]
    assert (estimate["stream"], estimate["raw"]) == (f"{name}other", 2)


def test_a_refusal_says_which_message_it_is_for(server, name):
    with connect(f"{server.ws}?stream={name}", proxy=None) as live:
        for value in (1, "warm", 3, 4, "cold", 6):
            live.send(json.dumps({"value": value}))
        assert [reply["message"] for reply in receive(live, 6) if "error" in reply] == [2, 5]


def test_a_bad_parameter_is_refused_by_name(server):
    with pytest.raises(InvalidStatus) as raised, connect(f"{server.ws}?precision=h", proxy=None):
        pass
    assert raised.value.response.status_code == 400
    assert json.loads(raised.value.response.body)["detail"].startswith("precision")


def test_all_streams_in_lists(server, name):
    times, values = signal(2500)
    with connect(f"{server.ws}?batch=true", proxy=None) as live:
        server.send(name, times, values)
        assert numbers(record for message in receive(live, 3) for record in message) == library(times, values)


def test_a_reader_that_never_reads_is_dropped_and_stalls_nobody(server, name):
    before = server.metric("slow_readers_total")
    stuck = socket.create_connection(("127.0.0.1", server.port))
    with (
        connect(f"{server.ws}?stream={name}", sock=stuck, max_queue=1, close_timeout=0),
        connect(f"{server.ws}?stream={name}other", proxy=None) as healthy,
    ):
        for start in range(0, 1_000_000, 200_000):
            server.send(name, list(range(start, start + 200_000)), [1.0] * 200_000)
        server.send(f"{name}other", [1], [7])
        assert receive(healthy, 1)[0]["raw"] == 7
        eventually(lambda: server.metric("slow_readers_total") == before + 1)


def test_a_stream_left_empty_follows_all(server, name):
    with connect(f"{server.ws}?stream=", proxy=None) as socket:
        server.send(name, [1], [2])
        assert json.loads(socket.recv(PATIENCE))["stream"] == name
