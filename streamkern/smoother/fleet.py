"""Steps a batch of streams: those of the default model in one compiled call, and a large batch on threads.

A stream's rows are stepped in order by one thread at a time, so the bits are the same on any number of them.
"""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.rules import fleet
from streamkern.core.rules.linking import linked
from streamkern.core.structs import Floats
from streamkern.models.adaptive import AdaptiveState
from streamkern.models.clock import Clock
from streamkern.models.model import SLICE_MICROSECONDS, slice_rows
from streamkern.smoother.driver import Driver
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.rows import Flags, RowArrays

_WORTH_A_THREAD = 500.0  # microseconds of work
_TO_REACH, _TO_VISIT = 0.5, 2.0  # microseconds a stream: in the compiled call, and from Python
_SLICE_ROWS = slice_rows(AdaptiveState.cost.reading)
_route = attrgetter("route")


class Alone:
    """Stands in for a fleet of one, which needs none of its planning."""

    def __init__(self, smoother: Driver, count: int) -> None:
        self._smoother, self.microseconds = smoother, smoother.microseconds(count)

    def step(self, times: NDArray[Any], values: Floats, asked: Flags) -> Estimates | list[Estimates]:
        smoother, lags = self._smoother, bool(self._smoother.spec.lag)
        clock = smoother.clock_for(times, 0, len(times))
        rows = RowArrays(times, clock.offsets(times), values, asked, lags, not lags)
        due = smoother.take_rows(clock, rows, 0, len(times))
        return rows.estimates if due is None else [due]


class Fleet:
    """Smoothers whose locks are held, each with so many rows of a batch."""

    def __init__(self, smoothers: Sequence[Driver], counts: NDArray[Any]) -> None:
        self._smoothers, self._counts, self._ends = smoothers, counts, counts.cumsum()
        self._starts = self._ends - counts
        self._routes = np.frombuffer(bytearray().join(map(_route, smoothers)), np.int64).reshape(-1, 3)
        self._indirect: list[int] = np.flatnonzero(self._routes[:, 0] == 0).tolist()
        self._costs = counts * AdaptiveState.cost.reading + _TO_REACH
        for run in self._indirect:
            self._costs[run] = smoothers[run].microseconds(int(counts[run])) + _TO_VISIT
        self.microseconds = float(self._costs.sum())

    def step(self, times: NDArray[Any], values: Floats, asked: Flags) -> Estimates | list[Estimates]:
        """With any lag among them, each one's estimates come apart. Raises before any has changed."""
        smoothers, routes, calendar = self._smoothers, self._routes, times.dtype.kind == "M"
        clocks = {
            run: smoothers[run].clock_for(times, self._starts[run], int(self._counts[run]))
            for run in self._indirect
        }
        if clocks:
            routes[self._indirect, 1:] = [*clocks.values()]
        if (routes[:, 1] != calendar).any():
            Clock(not calendar, 0).offsets(times)
        origins = routes[:, 2]
        is_one = (origins == origins[0]).all()
        offsets = Clock.offsets_from(int(origins[0]) if is_one else np.repeat(origins, self._counts), times)
        lagged = {run for run in clocks if smoothers[run].spec.lag}
        rows = RowArrays(times, offsets, values, asked, bool(lagged), len(lagged) < len(smoothers))
        due: dict[int, Any] = {
            run: smoothers[run].take_rows(clocks.pop(run), rows, *self._span(run)) for run in sorted(lagged)
        }
        for run, clock in clocks.items():
            smoothers[run].make_ready(clock, int(self._counts[run]))
        self._step_prompt(rows, [*clocks], [*due])
        if not due:
            return rows.estimates
        return [
            due[run] if run in due else rows.estimates[slice(*self._span(run))]
            for run in range(len(smoothers))
        ]

    def _span(self, run: int) -> tuple[int, int]:
        return int(self._starts[run]), int(self._ends[run])

    def _step_prompt(self, rows: RowArrays, readied: list[int], done: list[int]) -> None:
        smoothers, reached, ends = self._smoothers, self._starts.copy(), self._ends
        if done:
            reached[done] = ends[done]
        addresses = self._routes[:, 0].copy()
        addresses[readied] = np.frombuffer(b"".join([smoothers[run].route for run in readied]), np.int64)[::3]
        addresses[self._counts > _SLICE_ROWS] = 0
        together = prepare() if addresses.any() else None

        def step_some(first: int, stop: int) -> Iterator[None]:
            some = slice(first, stop)
            if together:
                together(
                    AdaptiveState.block.address, addresses[some], reached[some], ends[some], *rows.arrays
                )
            for run in (first + np.flatnonzero(reached[some] < ends[some])).tolist():
                yield from smoothers[run].slices(rows, int(reached[run]), int(ends[run]))

        threads = min(int(self.microseconds / _WORTH_A_THREAD), len(smoothers), _threads())
        parts = max(threads * 2 if threads > 1 else 1, int(self.microseconds / SLICE_MICROSECONDS))
        cuts = np.searchsorted(
            self._costs.cumsum(), np.arange(1, parts) * (self.microseconds / parts)
        ).tolist()
        return _share([step_some(*run) for run in pairwise([0, *cuts, len(smoothers)])], threads)


def prepare() -> Callable[..., None]:
    return linked(fleet.step_runs, AdaptiveState.head)


@functools.cache
def _threads() -> int:
    """The cores that this process may use, unless STREAMKERN_THREADS gives a number."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    text = os.environ.get("STREAMKERN_THREADS") or str(cores)
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"STREAMKERN_THREADS must be a whole number from 1, not {text!r}")
    return int(text)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork takes no threads along."""
    return ThreadPoolExecutor(max(_threads() - 1, 1), "streamkern-fleet")


def _share(tasks: list[Iterator[None]], threads: int) -> None:
    """Run each to its end. At an error or Ctrl-C, all stop where they next yield before it raises."""
    waiting, failed = iter(tasks), list[bool]()

    def work() -> None:
        try:
            for task in waiting:
                if failed or any(failed for _ in task):
                    return
        except BaseException:
            failed.append(True)
            raise

    helpers = []
    try:
        helpers += [_pool(os.getpid()).submit(work) for _ in range(threads - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():  # else the pool is busy with another caller's batch
                helper.result()
    finally:
        failed.append(True)
        wait([helper for helper in helpers if not helper.cancel()])
