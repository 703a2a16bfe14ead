import csv
import io
import os
import queue
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from streamkern.cli import main

PATIENCE = 120  # seconds; the first run compiles


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def records(self):
        assert self.code == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    def column(self, name):
        return np.array([float(record[name] or "nan") for record in self.records])


@pytest.fixture
def replay(tmp_path, monkeypatch, capfd):
    """Runs `streamkern replay` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main(["replay", *map(str, args)])
        return Result(stop.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def noisy(tmp_path):
    """A log of two columns with a spike and a missing reading, as its lines, times and temperatures."""
    rng = np.random.default_rng(0)
    times = np.datetime64("2024-01-15T00:00:00") + np.cumsum(rng.integers(50, 70, 400))
    temp = (20 + np.sin(np.arange(400) / 40) + rng.normal(0, 0.2, 400)).round(3)
    temp[100], temp[200] = 85, np.nan
    lines = ["time,temp,hum\n"] + [
        f"{t},{v},{rng.normal(50):.1f}\n" for t, v in zip(times, temp, strict=True)
    ]
    (tmp_path / "log.csv").write_text("".join(lines))
    return lines, times.astype("datetime64[ns]"), temp


@pytest.fixture
def environment():
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}


class Running:
    """A replay in its own process, whose output is read line by line."""

    def __init__(self, args, folder, environment):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "streamkern", "replay", *args]
        self.process = subprocess.Popen(command, cwd=folder, env=environment, **pipes)
        self._lines = None

    def send(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def record(self):
        """The fields of the next line of output, past the header."""
        if self._lines is None:
            self._lines = queue.Queue()
            threading.Thread(target=lambda: [*map(self._lines.put, self.process.stdout)], daemon=True).start()
            self._lines.get(timeout=PATIENCE)
        return self._lines.get(timeout=PATIENCE).decode().rstrip().split(",")

    def end(self):
        return self.process.wait(PATIENCE), self.process.stderr.read().decode()


@pytest.fixture
def start(tmp_path, environment):
    started = []

    def run(*args):
        started.append(Running(args, tmp_path, environment))
        return started[-1]

    yield run
    for running in started:
        running.process.kill()
        running.process.wait()
