"""Real servers on loopback, and the library's answers to compare theirs with."""

import math
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest

from streamkern.service.engine.jobs import Task
from streamkern.smoother.settings import Settings

ROOT = Path(__file__).parents[2]
START = 1_798_761_600  # 2027-01-01
PATIENCE = 120  # seconds; only a failing test waits that long
FIELDS = ("raw", "smooth", "std", "slope", "status")


def eventually(check, seconds=PATIENCE):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


@contextmanager
def paused(engine):
    """Jobs that are submitted meanwhile are all taken in one round."""
    started, release = threading.Event(), threading.Event()
    engine.writer.submit(Task(lambda: (started.set(), release.wait())))
    started.wait()
    try:
        yield
    finally:
        release.set()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = shlex.split(
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [program("openssl"), *request, "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    return cert, key


def command(*args):
    return [sys.executable, "-m", "streamkern", *map(str, args)]


def environment(**extra):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("STREAMKERN_")}
    return kept | {"PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), kept.get("PYTHONPATH")]))} | extra


class Server:
    """`streamkern serve` in a process of its own. It comes back on the same port and folder."""

    def __init__(self, folder, *options, token=None, verify=True, **variables):
        self.data, self.log_file, self.port = folder / "data", folder / "log", 0
        self.options, self.token, self.verify = options, token, verify
        self.variables = variables | ({"STREAMKERN_TOKEN": token} if token else {})
        folder.mkdir(exist_ok=True)

    def start(self):
        with self.log_file.open("w") as log:
            arguments = command("serve", "--data", self.data, "--port", self.port, *self.options)
            self.process = subprocess.Popen(arguments, stderr=log, env=environment(**self.variables))
        try:
            found = eventually(self._address, 180)
        except AssertionError:
            self.process.kill()
            raise
        self.url, self.port = found[1], int(found[2])
        self.ws = self.url.replace("http", "ws") + "/v1/live"
        headers = {"Authorization": f"Bearer {self.token}".encode()} if self.token else {}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=PATIENCE, verify=self.verify, trust_env=False
        )
        return self

    def _address(self):
        assert self.process.poll() is None, self.log
        return re.search(r"Serving on (\S+:(\d+)) ", self.log)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()

    def stop(self):
        self.http.close()
        self.process.terminate()
        return self.process.wait(PATIENCE)

    @property
    def log(self):
        return self.log_file.read_text()

    def post(self, body, headers=None, **query):
        return self.http.post("/v1/readings", json=body, params=query, headers=headers)

    def send(self, stream, times, values):
        assert self.post({"stream": stream, "time": times, "value": values}, quiet=True).status_code == 204

    def estimates(self, stream, **query):
        """All pages of them."""
        found, query = [], {"stream": stream, "limit": 100_000} | query
        while True:
            page = self.http.get("/v1/estimates", params=query).raise_for_status().json()
            found += page["estimates"]
            if page["next"] is None:
                return found
            query["cursor"] = page["next"]

    def streams(self, search=""):
        page = self.http.get("/v1/streams", params={"search": search}).json()
        return {stream["name"]: stream for stream in page["streams"]}

    def count(self, stream):
        return self.streams(stream).get(stream, {}).get("readings", 0)

    def metric(self, sample):
        found = re.search(rf"^streamkern_{re.escape(sample)} (\S+)$", self.http.get("/metrics").text, re.M)
        return float(found[1]) if found else 0.0


def signal(count, seed=0):
    """Seconds and values of a noisy wave with spikes and missing readings."""
    random = np.random.default_rng(seed)
    values = 20 + 3 * np.sin(np.arange(count) / 50) + random.normal(0, 0.3, count)
    values[61::97] += 60
    values[40::131] = np.nan
    return list(range(START, START + count)), [
        None if math.isnan(value) else value for value in values.tolist()
    ]


def library(times, values, **settings):
    """What one unbroken Smoother gives, in the form of `numbers`."""
    found = (
        Settings(**settings)
        .build()
        .update_many(np.array(times, "datetime64[s]").astype("datetime64[ns]"), np.array(values, float))
    )
    columns = [[x if math.isfinite(x) else None for x in getattr(found, f).tolist()] for f in FIELDS[:-1]]
    return list(zip(*columns, map(str, found.status), strict=True))


def numbers(records):
    return [tuple(record[field] for field in FIELDS) for record in records]
