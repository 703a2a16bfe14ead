"""Runs the stages of a replay side by side, and paces them."""

import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from streamkern.declarations.times import SECOND
from streamkern.logs.options import LogError
from streamkern.logs.reader import Reader
from streamkern.logs.readings import BATCH_READINGS, Rows
from streamkern.logs.replay.plan import clock_unit

T = TypeVar("T")
_READINGS_A_STREAM = 16  # in a batch, so that calling and loading each smoother costs little
_BYTES_A_READING = 300  # at the peak of --lag all
_WAIT_SECONDS = 0.1  # short, so that a signal or a stop is seen at once


@contextmanager
def in_thread(items: Iterable[T], stop: threading.Event) -> Iterator[Iterator[T]]:
    """Make the items in a thread, a few ahead of their use. Leaving the block early sets `stop`."""
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(maxsize=2)
    abandoned = threading.Event()

    def offer(item: tuple[T] | BaseException | None) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(item, timeout=_WAIT_SECONDS)
                return True
        return False

    def make() -> None:
        try:
            if all(offer((item,)) for item in items):
                offer(None)
        except BaseException as error:
            offer(error)

    def take() -> Iterator[T]:
        while not abandoned.is_set():
            try:
                item = ready.get(timeout=_WAIT_SECONDS)
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            yield item[0]

    thread = threading.Thread(target=make, daemon=True)
    thread.start()
    try:
        yield take()
    except BaseException:
        stop.set()
        raise
    finally:
        abandoned.set()
        thread.join(timeout=2)


def batch_size(streams: int) -> int:
    return max(BATCH_READINGS, _READINGS_A_STREAM * streams)


def gathered(items: Iterable[T], size_of: Callable[[T], int], enough: Callable[[], int]) -> Iterator[list[T]]:
    """Lists of items whose sizes add up to `enough`."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        if (size := size + size_of(item)) >= enough():
            yield batch
            batch, size = [], 0
    if size:
        yield batch


def check_room(readings: int) -> None:
    """Refuse to hold more than fits, rather than be killed for it."""
    if readings * _BYTES_A_READING > (memory := _memory()):
        most = f"over {memory // _BYTES_A_READING:,} readings do not fit in {memory >> 20:,} MB of memory"
        raise LogError(f"{most}; give --lag a number, and leave out --wide")


@cache
def _memory() -> int:
    """The machine's, or its container's."""
    limits = [sys.maxsize]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def paced(all_rows: Iterable[Rows], reader: Reader, speed: float) -> Iterator[Rows]:
    """Let each row out when the log's clock, run `speed` times as fast, reaches it."""
    due_last, time_last = 0.0, None
    for rows in all_rows:
        if not len(rows):
            yield rows
            continue
        unit = 1 / SECOND if reader.clock.calendar else clock_unit(reader.clock, "--speed")
        if time_last is None:
            due_last, time_last = time.monotonic(), rows.times[0]
        steps = np.diff(rows.times, prepend=time_last).clip(min=0)  # a clock may be set back
        due = due_last + np.cumsum(steps * (unit / speed))
        due_last, time_last, done = due[-1], rows.times[-1], 0
        while done < len(rows):
            if reader.stop.wait(min(max(0, due[done] - time.monotonic()), 60)):
                return
            end = int(np.searchsorted(due, time.monotonic(), side="right"))
            if end > done:
                yield rows.take(slice(done, end))
            done = end
