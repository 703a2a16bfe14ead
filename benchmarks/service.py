"""The service's speed, memory and scaling, durable and with the default smoother. Linux only.

python benchmarks/service.py [--quick]      the tables
python benchmarks/service.py --soak [MIN]   memory over a long run, ten minutes by default

The data go in the temporary folder, which must be on a real disk (set TMPDIR) for the figures to count.
"""

import argparse
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import service_load as load
from service_load import START, Result, bodies

from streamkern.service.client import Client
from streamkern.smoother.settings import Settings
from tests.service.broker import Broker
from tests.service.harness import Server, eventually, free_port

READINGS = "/v1/readings?precision=ms"
QUIET = f"{READINGS}&quiet=true"
LINES = "/write?precision=ms"
BULK_CONNECTIONS = 10
DAY = 86_400


@contextmanager
def service(*options):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), *options).start()
        try:
            yield server
        finally:
            server.kill()


@contextmanager
def baseline(kind, port):
    with subprocess.Popen(
        [sys.executable, load.__file__, kind, str(port)], stdout=subprocess.PIPE
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def megabytes(server, field):
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024
    )


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def singles(prefix="one"):
    return [bodies("object", [f"{prefix}/{i}"], 1) for i in range(64)]


def bulk(shape):
    return [bodies(shape, [f"{shape}/{i}"], 1000) for i in range(BULK_CONNECTIONS)]


def spread():
    """10,000 streams. Each request holds one reading of each of a thousand."""
    return [
        bodies("objects", [f"spread/{i}/{j}" for j in range(1000)], 1000) for i in range(BULK_CONNECTIONS)
    ]


def library_rate():
    values = np.tile(load.values(1000 * load.TEMPLATES), 25)
    times = (START * 1000 + np.arange(len(values))).astype("datetime64[ms]").astype("datetime64[ns]")
    return Result(
        len(values) / min(timed(lambda: Settings().build().update_many(times, values)) for _ in range(3))
    )


def mqtt_rate(broker, process, topic, count):
    """The rate at which a subscriber works off a backlog at QoS 1, until its last answer is heard."""
    process.send_signal(signal.SIGSTOP)
    for i, value in enumerate(load.values(count).tolist()):
        broker.publish(f"{topic}/{i % 100}", str(value))
    eventually(lambda: sum(heard.startswith(topic) for heard, _ in broker.heard) == count)
    broker.heard.clear()
    process.send_signal(signal.SIGCONT)
    return Result(count / timed(lambda: eventually(lambda: len(broker.heard) >= count, 120)))


def speeds(seconds):
    """Rows of load, result, baseline's name, baseline's result and target."""
    port, library = free_port(), library_rate()
    with service() as server, baseline("http", port):
        eventually(lambda: is_listening(port))

        def pair(measure, target, senders, size):
            return [measure(each, target, senders(), size, seconds / 2) for each in (server.port, port)]

        def sockets(shape, size, count):
            return lambda: [(f"ws{size}/{i}", bodies(shape, [f"ws{size}/{i}"], size)) for i in range(count)]

        bare, one = (load.http(each, READINGS, singles(), 1, seconds) for each in (port, server.port))
        yield "One reading a request, 64 connections", one, "bare FastAPI, 204", bare, 0.5
        lists = load.http(server.port, QUIET, bulk("lists"), 1000, seconds)
        yield "1,000 of one stream a request, as lists", lists, "`update_many`", library, 0.25
        objects = load.http(server.port, QUIET, bulk("objects"), 1000, seconds)
        yield "1,000 of one stream a request, as objects", objects, "`update_many`", library, 0.25
        ours, theirs = (load.http(each, LINES, bulk("lines"), 1000, seconds) for each in (server.port, port))
        yield "Line protocol, 1,000 a request", ours, "bare FastAPI, parse and 204", theirs, None
        yield "The same", ours, "one stream, as objects", objects, 0.8
        ours, theirs = pair(load.websocket, "", sockets("object", 1, 64), 1)
        yield "WebSocket, one a message, 64 connections", ours, "bare FastAPI, JSON echo", theirs, None
        ours, theirs = pair(load.websocket, "&batch=true", sockets("objects", 1000, BULK_CONNECTIONS), 1000)
        yield "WebSocket, 1,000 a message and their estimates", ours, "bare FastAPI, JSON echo", theirs, None
        # Last, since filing its journal goes on after it.
        many = load.http(server.port, QUIET, spread(), 1000, seconds * 3)  # long enough to file the journal
        yield "1,000 a request over 10,000 streams", many, "one stream, as objects", objects, 0.5
    ours, theirs = mqtt_rates(int(seconds * 2000))
    yield "MQTT at QoS 1, estimates published", ours, "bare paho, parse and publish", theirs, None


def mqtt_rates(count):
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder)).start()
        try:
            with service("--mqtt", broker.url, "--topic", "sensor/#") as server:
                eventually(lambda: "Connected" in server.log)
                ours = mqtt_rate(broker, server.process, "sensor", count)
            with baseline("mqtt", broker.port) as process:
                process.stdout.readline()
                return ours, mqtt_rate(broker, process, "baseline", count)
        finally:
            broker.stop()


def peak_memory(streams, rounds):
    names = [f"site/{i // 100}/sensor/{i}" for i in range(streams)]
    with service() as server, Client(server.url) as client:
        for turn in range(rounds):
            client.send(
                names,
                np.arange(streams),
                np.full(streams, (START + turn) * 10**9),
                load.values(streams, turn),
            )
        return megabytes(server, "VmHWM")


def restart_and_chart(days):
    """With `days` of one reading a second stored: seconds to restart, and to draw a day's chart."""
    with service() as server:
        with Client(server.url) as client:
            for day in range(days):
                times = (START + day * DAY + np.arange(DAY)) * 10**9
                client.send(["a"], np.zeros(DAY, int), times, load.values(DAY, day))

        def restart():
            server.start().post({"stream": "a", "time": START + days * DAY, "value": 20}).raise_for_status()

        middle = START + days // 2 * DAY
        query = {"stream": "a", "from": middle, "to": middle + DAY}
        restarts = [server.kill() or timed(restart) for _ in range(3)]
        charts = [
            timed(lambda: server.http.get("/v1/chart", params=query).raise_for_status()) for _ in range(9)
        ]
        return min(restarts), min(charts)


def report(quick):
    print(
        "| Load | Readings/s | p50 ms | p99 ms | Baseline | Its readings/s | Ratio | Target |\n"
        + "|---" * 8
        + "|"
    )
    for name, ours, peer, theirs, target in speeds(1 if quick else 6):
        latencies = " | ".join("" if np.isnan(value) else f"{value:.1f}" for value in ours[1:])
        goal = f"≥ {target}" if target else ""
        ratio = ours.rate / theirs.rate
        print(
            f"| {name} | {ours.rate:,.0f} | {latencies}",
            f"| {peer} | {theirs.rate:,.0f} | {ratio:.2f} | {goal} |",
            flush=True,
        )
    streams, rounds = (10_000, 2) if quick else (100_000, 12)
    peak = peak_memory(streams, rounds)
    print(f"\n{streams:,} streams, {rounds} readings each: {peak:.0f} MB at the peak (target < 1,000)\n")
    print("| Readings stored | Restart after kill -9, s | A day's chart, ms |\n|---|---|---|")
    for days in (2, 6) if quick else (2, 20, 200):
        restart, chart = restart_and_chart(days)
        print(f"| {days * DAY:,} | {restart:.2f} | {chart * 1000:.1f} |", flush=True)


def soak(minutes):
    """A steady mix of loads, with queries and deletions, paced to write about a gigabyte in ten minutes."""
    seconds, done = minutes * 60, threading.Event()
    with service() as server, ThreadPoolExecutor() as pool:

        def browse():
            while not done.wait(0.2):
                server.http.get("/v1/chart?stream=lists/0")
                server.http.get("/metrics")
                server.post({"stream": "brief", "value": 1}, {"Idempotency-Key": str(time.time_ns())})
                server.http.delete("/v1/streams/brief")

        sockets = [("ws", bodies("object", ["ws"], 1))]
        work = [
            pool.submit(load.http, server.port, QUIET, spread() + bulk("lists"), 1000, seconds, 0.4),
            pool.submit(load.http, server.port, READINGS, singles(), 1, seconds, 0.1),
            pool.submit(load.websocket, server.port, "", sockets, 1, seconds),
            pool.submit(browse),
        ]
        print("| Minute | Resident MB, highest |\n|---|---|")
        peaks = []
        for tenth in range(1, 11):
            peaks.append(max(time.sleep(seconds / 200) or megabytes(server, "VmRSS") for _ in range(20)))
            print(f"| {minutes * tenth / 10:g} | {peaks[-1]:.0f} |", flush=True)
        done.set()
        for each in work:
            each.result()
    print(f"\nLast three tenths over the third to fifth: {max(peaks[7:]) / max(peaks[2:5]):.2f} (target: 1)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--soak", type=float, nargs="?", const=10, metavar="MIN")
    arguments = parser.parse_args()
    soak(arguments.soak) if arguments.soak else report(arguments.quick)
