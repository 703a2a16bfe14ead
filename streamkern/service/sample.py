"""Feeds the service a real log at a pace that can be watched, and simulated sensors with a history."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from streamkern.declarations.times import SECOND
from streamkern.logs import simulated
from streamkern.logs.sample import flow_log
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.jobs import Task
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import unpack
from streamkern.service.limits import Refusal

FLOW, GAP = "sample/water-flow", SECOND // 10
HEAD_START = 200  # readings, so that there is a curve to see at once
HISTORY, SILENCE = 14 * simulated.DAY, 3 * simulated.HOUR
_UNITS = {FLOW: "l/s"} | {name: one.unit for name, one in (simulated.SENSORS | simulated.FAILING).items()}


@contextmanager
def feeding(engine: Engine) -> Iterator[None]:
    stopping = threading.Event()
    with suppress(Refusal):  # the disk is full, which is logged
        for name, unit in _UNITS.items():
            if not engine.registry.exists(name):
                engine.changes.put(name, {"unit": unit}, lambda: None).result()
        _simulate(engine)
        for name, sensor in simulated.FAILING.items():
            _fall_silent(engine, name, sensor)
    thread = threading.Thread(target=_feed, args=(engine, stopping), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _newest(engine: Engine, name: str) -> int:
    """In seconds; 0 if there is no reading."""
    with suppress(Refusal, IndexError):
        return int(unpack(engine.registry.copy(name).latest)["time"][0]) // SECOND
    return 0


def _read_until(engine: Engine, name: str, sensor: simulated.Sensor, end: int) -> None:
    start = max(_newest(engine, name), end - HISTORY)
    times = np.arange(start // sensor.gap + 1, end // sensor.gap + 1) * sensor.gap
    if len(times):
        engine.write(
            Batch.of_rows([name] * len(times), times * SECOND, simulated.readings(sensor, times))
        ).result()


def _simulate(engine: Engine) -> None:
    for name, sensor in simulated.SENSORS.items():
        _read_until(engine, name, sensor, int(time.time()))


def _fall_silent(engine: Engine, name: str, sensor: simulated.Sensor) -> None:
    """Its readings count as having come when they were taken."""
    if not _newest(engine, name):
        _read_until(engine, name, sensor, int(time.time()) - SILENCE)
    last = float(_newest(engine, name))
    engine.writer.submit(
        Task(lambda: setattr(engine.registry.existing(name), "arrived", last), [name])
    ).result()


def _feed(engine: Engine, stopping: threading.Event) -> None:
    """Play the log round and round, stamped with the present time."""
    values = np.loadtxt(flow_log(), delimiter=",", skiprows=1, usecols=1).tolist()
    sent = next((stream.readings for stream in engine.registry.each(search=FLOW)), 0)
    count = 1 if sent else HEAD_START
    upcoming = itertools.islice(itertools.cycle(values), sent % len(values), None)
    while not stopping.wait(GAP / SECOND):
        now = time.time_ns() // 1_000_000 * 1_000_000
        times = [now - GAP * before for before in reversed(range(count))]
        with suppress(Refusal):
            engine.write(
                Batch.of_rows([FLOW] * count, times, list(itertools.islice(upcoming, count)))
            ).result()
            _simulate(engine)
        count = 1
