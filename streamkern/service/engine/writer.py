"""The one thread that changes the database.

Each round it takes all the jobs that have come. The cheap writes among them become one call to the smoothers
and one commit. Costly work is done aside, on other threads, and its streams are busy until it is committed.
Jobs for one stream run in the order in which they came.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from streamkern.service import limits
from streamkern.service.engine.groups import Groups, Smoothed
from streamkern.service.engine.jobs import Job, Task, Write
from streamkern.service.engine.registry import NoRoom, Registry, Stream
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.templates import COSTLY_MICROSECONDS
from streamkern.service.engine.trouble import Trouble
from streamkern.service.formats.records import unpack
from streamkern.service.limits import Refusal
from streamkern.service.storage import receipts
from streamkern.service.storage.database import Database

MICROSECONDS_A_STREAM = 50  # if its smoother has to be built
ROUND_READINGS = 100_000
SMALL_ROUND_READINGS = 2000
THREADS_ASIDE = 8


@dataclass
class _Round:
    blocked: set[str]  # streams with an earlier job that will not be done before the cheap writes
    cheap: list[Write] = field(default_factory=list)
    costly: list[list[Write]] = field(default_factory=list)
    joinable: dict[tuple[str, ...], list[Write]] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    waiting: list[Job] = field(default_factory=list)
    held_up: int = 0  # readings that are waiting or aside


class Writer:
    def __init__(
        self, database: Database, registry: Registry, smoothers: Smoothers, groups: Groups, trouble: Trouble
    ) -> None:
        self._trouble = trouble
        self._database, self._registry, self._smoothers, self._groups = database, registry, smoothers, groups
        self._news = threading.Condition()
        self._queue: list[Job] = []
        self._waiting: list[Job] = []
        self._aside: dict[Future[Any], Sequence[Job]] = {}
        self._open_keys: set[str] = set()
        self._stirred = self._stopping = False
        self.queued = self._last_round = 0  # readings
        self.busy: set[str] = set()
        self._pool = ThreadPoolExecutor(THREADS_ASIDE, "streamkern-aside")
        self.thread = threading.Thread(target=self._run, name="streamkern-writer", daemon=True)

    def submit(self, job: Job, *, wake: bool = True) -> Future[Any]:
        """Queue a job. Without `wake`, the caller must call `wake()` soon."""
        with self._news:
            if self._stopping:
                raise Refusal(503, "the service is stopping")
            full = (
                self.queued + job.size > limits.QUEUED_READINGS or len(self._queue) >= limits.QUEUED_REQUESTS
            )
            if full and job.size:
                raise Refusal(429, "the service is overloaded; try again shortly")
            self._queue.append(job)
            self.queued += job.size
        if wake:
            self.wake()
        return job.future

    def wake(self) -> None:
        with self._news:
            self._news.notify()

    def stop(self) -> None:
        """Finish what was accepted."""
        with self._news:
            self._stopping = True
        self.wake()
        self.thread.join()
        self._pool.shutdown()

    def _run(self) -> None:
        while (jobs := self._next_jobs()) is not None:
            finished = {work: own for work, own in self._aside.items() if work.done()}
            plan = self._plan(jobs)
            self._finish(finished)
            self._write(plan.cheap)
            for writes in plan.costly:
                self._set_aside(writes, partial(self._groups.smooth, writes))
            for task in plan.tasks:
                self._start(task)
            if refused := self._registry.release_refused(self.busy):
                self._smoothers.drop(refused)
            self._smoothers.trim(self.busy)
            self._waiting = plan.waiting
            if plan.waiting and (finished or plan.cheap or plan.tasks):
                self._stir()

    def _next_jobs(self) -> list[Job] | None:
        with self._news:
            while not (self._queue or self._stirred):
                if self._stopping and not self._aside:
                    return None
                self._news.wait()
            # Senders wait for their answers. Served all at once, they would then all be decoded at once,
            # with this thread idle. So a round takes at most half of what it and the last one have.
            most = min(max((self.queued + self._last_round) // 2, SMALL_ROUND_READINGS), ROUND_READINGS)
            count = readings = 0
            while count < len(self._queue) and readings < most:
                readings += self._queue[count].size
                count += 1
            jobs, self._queue = self._waiting + self._queue[:count], self._queue[count:]
            self.queued -= readings
            self._last_round = readings
            self._stirred = False
            return jobs

    def _stir(self, _: object = None) -> None:
        with self._news:
            self._stirred = True
        self.wake()

    def _plan(self, jobs: list[Job]) -> _Round:
        plan = _Round(self.busy.copy(), held_up=sum(job.size for own in self._aside.values() for job in own))
        for job in jobs:
            try:
                self._place(job, plan)
            except Exception as error:
                self._fail([job], error)
        return plan

    def _place(self, job: Job, plan: _Round) -> None:
        is_free = not plan.blocked or plan.blocked.isdisjoint(job.names)
        if isinstance(job, Task):
            (plan.tasks if is_free else plan.waiting).append(job)
            if not is_free:
                plan.joinable.clear()
        elif job.receipt and job.receipt.key in self._open_keys:
            self._hold_up(job, plan)
        elif job.receipt and (rows := receipts.earlier_rows(self._database.writer, job.receipt)) is not None:
            return job.future.set_result(unpack(rows))
        elif is_free and not _is_costly(job.size, self._streams(job)):
            return self._accept(job, plan.cheap)
        elif is_free:
            _make_room(job, plan)
            plan.costly.append(plan.joinable.setdefault(tuple(job.names), []))
            self._accept(job, plan.costly[-1])
        elif plan.joinable and (group := plan.joinable.get(tuple(job.names))):
            _make_room(job, plan)
            self._accept(job, group)
        else:
            self._hold_up(job, plan)
        return plan.blocked.update(job.names)

    def _streams(self, write: Write) -> list[Stream]:
        try:
            return self._registry.find_or_make(write.batch.names)
        except NoRoom as refusal:
            if not write.lenient:
                raise
            write.leave_out(refusal.names, str(refusal))
            return self._registry.find_or_make(write.batch.names)

    def _hold_up(self, write: Write, plan: _Round) -> None:
        _make_room(write, plan)
        plan.waiting.append(write)
        plan.joinable.clear()  # a later write must not pass this one

    def _accept(self, write: Write, group: list[Write]) -> None:
        group.append(write)
        if receipt := write.receipt:
            self._open_keys.add(receipt.key)
            write.future.add_done_callback(lambda _: self._open_keys.discard(receipt.key))

    def _write(self, writes: list[Write]) -> None:
        if not writes:
            return None
        try:
            smoothed = self._groups.smooth(writes)
        except Exception as error:
            if len(writes) == 1:
                return self._fail(writes, error)
            for write in writes:  # so that only the one at fault fails
                self._write([write])
        else:
            self._commit(smoothed)

    def _commit(self, groups: list[Smoothed]) -> None:
        with self._failing(write for group in groups for write in group.writes):
            self._groups.commit(groups)

    def _start(self, task: Task) -> None:
        with self._failing([task]):
            streams = list(filter(None, map(self._registry.find, task.names))) if task.needs_smoothers else []
            absent = [stream for stream in streams if stream not in self._smoothers.held]
            if _is_costly(sum(stream.readings - stream.filed for stream in absent), absent):
                self._set_aside([task], lambda: [self._smoothers.of(stream) for stream in absent])
            else:
                task.future.set_result(task.action())

    def _set_aside(self, jobs: Sequence[Job], work: Callable[[], object]) -> None:
        self.busy.update(jobs[0].names)
        future = self._pool.submit(work)
        self._aside[future] = jobs
        future.add_done_callback(self._stir)

    def _finish(self, finished: dict[Future[Any], Sequence[Job]]) -> None:
        groups = []
        for work, jobs in finished.items():
            with self._failing(jobs):
                result = work.result()
                if isinstance(jobs[0], Task):
                    jobs[0].future.set_result(jobs[0].action())
                else:
                    groups.extend(result)
        if groups:
            self._commit(groups)
        for work, jobs in finished.items():
            del self._aside[work]
            self.busy.difference_update(jobs[0].names)

    @contextmanager
    def _failing(self, jobs: Iterable[Job]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(jobs, error)

    def _fail(self, jobs: Iterable[Job], error: Exception) -> None:
        refusal = self._trouble.refusal(error)
        for job in jobs:
            if not job.future.done():
                job.future.set_exception(refusal)


def _is_costly(readings: int, streams: Sequence[Stream]) -> bool:
    slowest = max([stream.template.microseconds for stream in streams], default=0.0)
    return readings > 0 and readings * slowest + len(streams) * MICROSECONDS_A_STREAM > COSTLY_MICROSECONDS


def _make_room(write: Write, plan: _Round) -> None:
    """Costly streams have an allowance of their own, so that they cannot crowd out the cheap ones."""
    if plan.held_up + write.size > limits.QUEUED_READINGS or len(plan.waiting) >= limits.QUEUED_REQUESTS:
        raise Refusal(429, "these streams are still busy with earlier readings; try again shortly")
    plan.held_up += write.size
