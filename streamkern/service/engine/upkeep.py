"""Background work, in steps short enough to slip between commits: filing, expiry and letting go of memory."""

import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from streamkern.declarations.times import FARTHEST, SECOND
from streamkern.service.engine.health import LATE_BATCHES
from streamkern.service.engine.jobs import Task
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.smoothers import BUDGET, Smoothers
from streamkern.service.engine.store import Store
from streamkern.service.engine.trouble import Trouble
from streamkern.service.engine.writer import Writer
from streamkern.service.limits import Refusal
from streamkern.service.storage import chunks, journal, receipts
from streamkern.service.storage.database import Database

# The journal is emptied at this size, which bounds the tails in memory and the time to restart.
JOURNAL_READINGS = 1_000_000
JOURNAL_ENTRIES = 50_000
IDLE_SECONDS = 600.0
TIDY_SECONDS = 60.0
EXPIRY_SECONDS, SHORT_OF_ROOM_SECONDS = 3600.0, 2.0
STEP_STREAMS = 128
STRIKE_BYTES = 4096  # what rewriting the smallest entry costs


def cutoff(retain: float | None) -> int:
    """The oldest time that is kept."""
    return -FARTHEST if retain is None else int(max(time.time_ns() - retain * SECOND, -FARTHEST))


class Upkeep:
    def __init__(
        self,
        database: Database,
        registry: Registry,
        smoothers: Smoothers,
        store: Store,
        writer: Writer,
        trouble: Trouble,
        retain: float | None,
    ) -> None:
        self._trouble, self._clearing = trouble, threading.Lock()
        self._database, self._registry, self._smoothers = database, registry, smoothers
        self._store, self._writer, self._retain = store, writer, retain
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, name="streamkern-upkeep", daemon=True)

    def _run(self) -> None:
        tidied = expired = time.monotonic()
        while not self.stopping.wait(0.1):
            try:  # what frees the disk comes first, since the rest fails when it is full
                now = time.monotonic()
                self.clear_removed()
                longest = SHORT_OF_ROOM_SECONDS if self._database.reserve.spent else EXPIRY_SECONDS
                if self._retain and now - expired > min(max(self._retain / 10, 1), longest):
                    expired = now
                    self.expire()
                if now - tidied > TIDY_SECONDS:
                    tidied = now
                    self.tidy()
                if self._store.journaled > JOURNAL_READINGS or self._store.entries > JOURNAL_ENTRIES:
                    self.empty_journal()
            except Exception as error:
                self._trouble.refusal(error)
                self.stopping.wait(1.0)

    def empty_journal(self) -> None:
        mark = self._do(self._store.mark)
        streams = [stream for stream in self._registry.held.copy().values() if stream.tail]
        streams.sort(key=lambda s: (s.template.method, -s.id))  # neighbours by id share pages
        total = len(streams)
        while streams:
            # However fast readings come, be done before the journal has grown by half.
            behind = int(total * 2 * self._store.journaled / JOURNAL_READINGS) - (total - len(streams))
            step = self._next_step(streams, max(behind, STEP_STREAMS))
            self._do(partial(self._file, step), [stream.name for stream in step])
        self._repeat(partial(journal.drop_some, before=mark))

    def expire(self) -> None:
        self._drop_expired()
        if self._database.reserve.spent:
            self._shrink()
        if self._store.entries:
            self.empty_journal()
            self._drop_expired()

    def tidy(self) -> None:
        long_ago = time.time() - IDLE_SECONDS
        idle = [stream for stream in self._registry.held.copy().values() if stream.arrived < long_ago]
        for start in range(0, len(idle), 10_000):
            self._do(partial(self._release, idle[start : start + 10_000], long_ago))
        self._repeat(partial(receipts.drop_some, now=time.time()))

    def clear_removed(self) -> None:
        """For any thread: leave nothing of the deleted streams, in the database or in a copy of it."""
        with self._clearing:
            with self._database.reading() as db:
                removed = [stream for (stream,) in db.execute("SELECT stream FROM removed LIMIT 1000")]
            if not removed:
                return
            self._repeat(partial(chunks.drop_some, streams=removed, before=FARTHEST))
            for stream in removed:
                self._strike_out(stream, "journal", journal.strike_out)
                self._strike_out(stream, "receipts", receipts.strike_out)
            forget = "DELETE FROM removed WHERE stream = ?"
            self._repeat(lambda db: db.executemany(forget, zip(removed)).rowcount > 0)
            self._shrink()

    def _strike_out(
        self, stream: int, table: str, strike: Callable[[sqlite3.Connection, int, int], None]
    ) -> None:
        query = f"SELECT rowid, length(rows) FROM {table} WHERE instr(streams, ?)"
        with self._database.reading() as db:
            found = db.execute(query, [np.array(stream, journal.ID).tobytes()]).fetchall()

        def step(db: sqlite3.Connection) -> bool:
            room = self._database.reserve.size // 16
            while found and room > 0:
                number, size = found.pop()
                strike(db, number, stream)
                room -= max(size, STRIKE_BYTES)
            return bool(found)

        if found:
            self._repeat(step)

    def _drop_expired(self) -> None:
        for first in range(1, self._registry.last_id + 1, 1000):
            streams = range(first, min(first + 1000, self._registry.last_id + 1))
            self._repeat(partial(chunks.drop_some, streams=streams, before=cutoff(self._retain)))

    def _shrink(self) -> None:
        while self._do(self._database.shrink):
            pass

    def _next_step(self, streams: list[Stream], most: int) -> list[Stream]:
        """Take streams off the list: of one method, so that no cheap one waits for a costly one."""
        step = [streams.pop()]
        weight = step[0].template.weight
        while streams and len(step) < most and weight < BUDGET // 8 and step[0].name not in self._writer.busy:
            same_method = streams[-1].template.method == step[0].template.method
            if not same_method or streams[-1].name in self._writer.busy:
                break
            step.append(streams.pop())
            weight += step[-1].template.weight
        return step

    def _file(self, streams: list[Stream]) -> None:
        self._store.file([stream for stream in streams if stream.stored and stream.tail])

    def _release(self, streams: list[Stream], long_ago: float) -> None:
        for stream in streams:
            is_held = self._registry.held.get(stream.name) is stream
            if is_held and stream.arrived < long_ago and stream.name not in self._writer.busy:
                self._smoothers.drop([stream])
                # Only memory knows that it comes in batches, and so is not silent yet.
                if not stream.tail and stream.arrived + LATE_BATCHES * stream.waited < long_ago:
                    self._registry.release(stream)

    def _repeat(self, step: Callable[[sqlite3.Connection], bool]) -> None:
        """Run a step that deletes, a transaction each time, until it finds nothing to do."""

        def once() -> bool:
            with self._store.transaction(freeing=True) as db:
                return step(db)

        while self._do(once):
            pass

    def _do(self, action: Callable[[], Any], names: Sequence[str] = ()) -> Any:
        if self.stopping.is_set():
            raise Refusal(503, "the service is stopping")
        return self._writer.submit(Task(action, names, needs_smoothers=True)).result()
