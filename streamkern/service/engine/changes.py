"""Changes of settings. The old smoother goes on serving while the new one is warmed from the history."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from streamkern.declarations.checks import quoted
from streamkern.service.engine.jobs import Task
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.smoothers import catch_up, warmed
from streamkern.service.engine.store import Change, Store
from streamkern.service.engine.templates import COSTLY_MICROSECONDS, Compiler, Defaults, Template
from streamkern.service.engine.writer import Writer
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.storage.database import Database
from streamkern.smoother.smoother import Smoother

STEP_STREAMS = 128
Own = Mapping[str, Any]


class _Warm(NamedTuple):
    smoother: Smoother
    readings: int  # of the stream, that it has had


class Changes:
    def __init__(self, database: Database, registry: Registry, store: Store, writer: Writer) -> None:
        self._database, self._registry, self._store, self._writer = database, registry, store, writer
        self.compiler, self._stopping = Compiler(), threading.Event()
        # One thread each, so that changes take turns, and none waits for a compile that it does not need.
        self._warming, self._compiling, self._following = (ThreadPoolExecutor(1) for _ in range(3))

    def stop(self) -> None:
        self._stopping.set()
        for pool in self._following, self._warming, self._compiling:
            pool.shutdown()

    def prepare(self, wanted: Template) -> Future[None]:
        if self.compiler.lacks(wanted):
            return self._compiling.submit(self.compiler.prepare, wanted, aside=True)
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def put(self, name: str, own: Own, allow: Callable[[], None]) -> Future[None]:
        """Replace a stream's own settings, unless `allow` raises when their turn comes."""

        def switch() -> None:
            allow()
            self._switch([name], own)

        return self._warming.submit(switch)

    def follow(self, read: Callable[[], Defaults]) -> Future[None]:
        """Take new defaults, and bring every stream into line with them."""

        def follow() -> None:
            try:
                self._follow(read())
            except (ValueError, OSError) as error:
                log.error("The settings stay as they were: %s", error)
            except Exception:
                log.exception("Not all streams have their new settings")

        return self._following.submit(follow)

    def _follow(self, defaults: Defaults) -> None:
        for wanted in defaults.templates:
            self.prepare(wanted).result()
        self._writer.submit(Task(lambda: setattr(self._registry, "defaults", defaults))).result()
        unstored = [stream.name for stream in self._registry.held.copy().values() if not stream.stored]
        self._writer.submit(Task(lambda: None, unstored)).result()  # their first readings are on the way
        names, count = list[str](), 0
        for step in self._steps(defaults, names):
            while not self._stopping.is_set():
                with suppress(Refusal):  # the disk is full, which is logged
                    count += self._warming.submit(self._switch, step, None).result()
                    break
                self._stopping.wait(1.0)
        if patterns := defaults.config.unmatched(names):
            log.warning("No stream so far matches %s", ", ".join(map(quoted, patterns[:50])))
        if defaults.config.tables or count:
            log.info("The settings are in force. Streams that they changed: %d", count)

    def _steps(self, defaults: Defaults, names: list[str]) -> Iterable[list[str]]:
        """The streams that are out of line, so many at a time that a costly one holds up no other."""
        step: list[str] = []
        for stream in self._registry.each():
            if self._stopping.is_set():
                return
            names.append(stream.name)
            if (wanted := defaults.of(stream.name, stream.own)).text == stream.template.text:
                continue
            work = max(stream.readings, 1) * max(wanted.microseconds, stream.template.microseconds)
            if work > COSTLY_MICROSECONDS / 10:
                yield [stream.name]
            elif len(step := [*step, stream.name]) == STEP_STREAMS:
                yield step
                step = []
        if step:
            yield step

    def _switch(self, names: list[str], given: Own | None) -> int:
        """Gives the number of streams that got a new smoother."""
        warm: dict[tuple[int, str], _Warm] = {}

        def plan(stream: Stream) -> Change:
            own = stream.own if given is None else given
            wanted = self._registry.defaults.of(stream.name, own)
            if wanted.blank.same_settings(stream.template.blank):
                return Change(stream, own, wanted, None)
            with self._database.reading() as db:
                known = warm.get(key := (stream.id, wanted.text))
                smoother = catch_up(db, stream, *known) if known else warmed(db, stream, wanted)
            warm[key] = _Warm(smoother, stream.readings)
            return Change(stream, own, wanted, smoother)

        def swap() -> int:
            found = map(self._registry.find, names) if given is None else self._registry.find_or_make(names)
            self._store.change(changes := [plan(stream) for stream in found if stream])
            return sum(change.smoother is not None for change in changes)

        for name in names * 2:  # the second time, only for the readings that came during the first
            with suppress(Refusal):  # it is new, or the swap will say why not
                plan(self._registry.copy(name))
        return int(self._writer.submit(Task(swap, names)).result())
