"""Feeds the service a recorded log at a pace that can be watched."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from streamkern.declarations.times import SECOND
from streamkern.service.engine.engine import Engine
from streamkern.service.formats.batch import Batch
from streamkern.service.limits import Refusal

GAP = SECOND // 10
HEAD_START = 200  # readings, so that there is a curve to see at once


@contextmanager
def feeding(engine: Engine, name: str, values: Sequence[float]) -> Iterator[None]:
    """Play the values round and round, stamped with the present time."""
    stopping = threading.Event()
    thread = threading.Thread(target=_feed, args=(engine, name, values, stopping), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _feed(engine: Engine, name: str, values: Sequence[float], stopping: threading.Event) -> None:
    try:
        sent, count = engine.registry.copy(name).readings, 1
    except Refusal:
        sent, count = 0, HEAD_START
    upcoming = itertools.islice(itertools.cycle(values), sent % len(values), None)
    while not stopping.wait(GAP / SECOND):
        now = time.time_ns() // 1_000_000 * 1_000_000
        times = [now - GAP * before for before in reversed(range(count))]
        with suppress(Refusal):  # the store logs a full disk
            engine.write(
                Batch.of_rows([name] * count, times, list(itertools.islice(upcoming, count)))
            ).result()
        count = 1
