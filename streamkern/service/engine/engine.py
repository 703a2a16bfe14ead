"""All that the ways in and out can ask of the service."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamkern.declarations.times import FARTHEST, SECOND, written
from streamkern.service import limits
from streamkern.service.engine import history, vitals
from streamkern.service.engine.changes import Changes, Own
from streamkern.service.engine.groups import Groups
from streamkern.service.engine.health import Health
from streamkern.service.engine.hub import Hub
from streamkern.service.engine.jobs import Task, Write
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.resmoothing import Resmoothing
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.store import Store
from streamkern.service.engine.templates import Defaults, Template
from streamkern.service.engine.trouble import Trouble
from streamkern.service.engine.upkeep import Upkeep, cutoff
from streamkern.service.engine.writer import Writer
from streamkern.service.formats.batch import Batch, check_name
from streamkern.service.formats.records import OUTLIER, Rows, pack, pack_one, unpack
from streamkern.service.formats.times import iso
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.metrics import Metrics
from streamkern.service.storage import chunks, receipts
from streamkern.service.storage.database import Database
from streamkern.smoother import fleet
from streamkern.smoother.config import checked

# A doubted jump is believed after this many usual gaps of silence.
STANDING_GAPS = 3
STANDING_SECONDS_AT_LEAST = 1.0
STANDING_SECONDS_IF_UNKNOWN = 10.0
TRACE_GAPS, TRACE_POINTS = 500, 60
STARTING_SECONDS = 3.0  # that a start waits for other settings to take hold; then they do so while it serves


class Engine:
    """Runs from `with` to its end. Methods that return a future never block."""

    def __init__(
        self,
        folder: Path,
        defaults: Defaults | None = None,
        *,
        retain: float | None = None,
        max_streams: int = limits.STREAMS,
    ) -> None:
        self._retain, self._resmoothing = retain, threading.Semaphore(2)
        self.database = database = Database(folder)
        self.registry = registry = Registry(database, defaults or Defaults(), max_streams)
        self.smoothers = smoothers = Smoothers(database, registry)
        self.hub, self.metrics, self.trouble = Hub(), Metrics(), Trouble()
        self._store = store = Store(database, registry, smoothers, self.trouble)
        groups = Groups(database, registry, smoothers, store, self.hub, self.metrics)
        self.writer = Writer(database, registry, smoothers, groups, self.trouble)
        self.upkeep = Upkeep(database, registry, smoothers, store, self.writer, self.trouble, retain)
        self.changes = Changes(database, registry, store, self.writer)
        self.health = Health(database, registry, smoothers)

    def __enter__(self) -> Self:
        vitals.prepare()
        fleet.prepare()
        for wanted in [*self.registry.defaults.templates, *self.registry.templates()]:
            self.changes.compiler.prepare(wanted, aside=False)
        if self._retain:
            self._announce_expiry(self._retain)
        self.trouble.threads += [self.writer.thread, self.upkeep.thread]
        for thread in self.trouble.threads:
            thread.start()
        wait([self.changes.follow(lambda: self.registry.defaults)], STARTING_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self.upkeep.stopping.set()
        self.changes.stop()
        self.writer.stop()
        self.upkeep.thread.join()
        self.database.close()

    def write(
        self, batch: Batch, receipt: receipts.Receipt | None = None, deliveries: Sequence[bytes] = ()
    ) -> Future[Rows]:
        """A row for each reading, once all are on disk."""
        return self.writer.submit(Write(batch, receipt, deliveries))

    def predict(self, name: str, moment: int) -> Future[Rows]:
        def forecast() -> Rows:
            smoother = self.smoothers.of(self.registry.existing(name))
            try:
                return pack_one(moment, smoother.predict(np.datetime64(moment, "ns")))
            except ValueError as error:
                raise Refusal(400, str(error)) from None

        return self.writer.submit(Task(forecast, [name], needs_smoothers=True))

    def forecast(
        self, name: str, horizon: float, every: float | None, level: float | None
    ) -> Future[tuple[Rows, int | None]]:
        """Estimates for so many seconds after the newest reading, and when the forecast reaches the level."""

        def answer() -> tuple[Rows, int | None]:
            smoother = self.smoothers.of(self.registry.existing(name))
            if (latest := smoother.latest_time) is None:
                return unpack(b""), None
            usual = horizon / min(
                max(round(np.nan_to_num(horizon / smoother.usual_gap)), 1), limits.USUAL_FORECAST_ROWS
            )
            ahead = (every or usual) * np.arange(1, int(horizon / (every or usual) * (1 + 1e-12)) + 1)
            if latest.item() + horizon * SECOND >= FARTHEST:
                raise Refusal(400, "horizon reaches beyond the year 2261")
            times = latest + np.rint(ahead * SECOND).astype("m8[ns]")
            reaches = None if level is None else smoother.time_to(level)
            return pack(smoother.predict_many(times)), None if reaches is None else reaches.item()

        return self.writer.submit(Task(answer, [name], needs_smoothers=True))

    def describe(self, name: str) -> Future[dict[str, Any]]:
        def description() -> dict[str, Any]:
            smoother = self.smoothers.of(stream := self.registry.existing(name))
            found = self.health.of(stream)
            return smoother.describe() | {"health": found.health, "unit": found.unit}

        return self.writer.submit(Task(description, [name], needs_smoothers=True))

    def tried(self, name: str, given: Mapping[str, Any]) -> tuple[Own, Template]:
        """Checks settings that a stream is to have of its own. It may import river, which takes long."""
        try:
            check_name(name)
            own = {key: checked(key, value) for key, value in given.items()}
            return own, self.registry.defaults.tried(name, own)
        except (ValueError, TypeError, OverflowError) as error:
            raise Refusal(400, str(error)[:500]) from None

    async def configure(
        self, name: str, given: Mapping[str, Any], allow: Callable[[], None] = lambda: None
    ) -> None:
        """Replace a stream's own settings, unless `allow` refuses."""
        own, wanted = await asyncio.to_thread(self.tried, name, given)
        await asyncio.wrap_future(self.changes.prepare(wanted))
        await asyncio.wrap_future(self.changes.put(name, own, allow))

    def remove(self, name: str) -> None:
        """Blocks until nothing of the stream is left."""

        def delete() -> None:
            self._store.remove(self.registry.existing(name))
            self.hub.publish([name], [b""])

        self.writer.submit(Task(delete, [name])).result()
        with suppress(Refusal):  # the upkeep tries again
            self.upkeep.clear_removed()

    def settle(self, name: str) -> Future[float | None]:
        """Believe a doubted jump that has stood long enough, or else give the seconds that it still needs."""
        # Time spent waiting for the writer is not silence: the caller hears nothing meanwhile.
        action = partial(self._settle, name, time.time())
        return self.writer.submit(Task(action, [name], needs_smoothers=True))

    def forget_deliveries(self) -> Future[None]:
        def forget() -> None:
            with self._store.transaction() as db:
                receipts.forget_deliveries(db)

        return self.writer.submit(Task(forget))

    def keep_subscriptions(self, topics: Sequence[str]) -> Future[list[str]]:
        """Note this run's MQTT subscriptions, and give those of earlier runs."""

        def keep() -> list[str]:
            with self._store.transaction() as db:
                return receipts.keep_subscriptions(db, topics)

        return self.writer.submit(Task(keep))

    def page(
        self, name: str, start: history.Position, until: int, limit: int, lag: str = "0"
    ) -> tuple[Rows, history.Position | None]:
        stream, start = self.registry.copy(name), max(start, history.Position(self.oldest))
        if lag == "all":
            with self._again(stream, lag, None) as again:
                return again.page(start, until, limit)
        with self.database.reading() as db:
            return history.page(db, stream, start, until, limit)

    def chart(
        self, name: str, since: int, until: int, buckets: int, lag: str = "0", own: Own | None = None
    ) -> Rows:
        """With `own`, as it would be if the stream had those settings."""
        stream, since = self.registry.copy(name), max(since, self.oldest)
        if lag == "all" or own is not None:
            with self._again(stream, lag, own) as again:
                return again.chart(since, until, buckets)
        with self.database.reading() as db:
            return history.chart(db, stream, since, until, buckets)

    def trace(self, stream: Stream, usual_gap: float) -> list[float | None]:
        """A few estimates that sketch the stream's last some hundred readings."""
        if not stream.readings:
            return []
        end = int(unpack(stream.latest)["time"][0]) + 1
        start = history.Position(max(end - int(TRACE_GAPS * (usual_gap or 1.0) * SECOND), self.oldest))
        with self.database.reading() as db:
            smooth = history.page(db, stream, start, end, 4 * TRACE_GAPS)[0]["smooth"]
        return smooth[:: -(len(smooth) // TRACE_POINTS + 1)][::-1].tolist()  # type: ignore[no-any-return]

    @property
    def oldest(self) -> int:
        """The earliest time that has not expired."""
        return cutoff(self._retain)

    @contextmanager
    def _again(self, stream: Stream, lag: str, own: Own | None) -> Iterator[Resmoothing]:
        wanted = stream.template if own is None else self.tried(stream.name, own)[1]
        self.changes.prepare(wanted).result()
        with self._resmoothing, self.database.reading() as db:
            yield Resmoothing(db, stream, wanted, lag if lag == "all" else 0, self.oldest)

    def _announce_expiry(self, retain: float) -> None:
        oldest = self.oldest
        tails = sum(int((unpack(s.tail)["time"] < oldest).sum()) for s in self.registry.held.values())
        log.info(
            "Keeping readings for %s. Now expired, and soon deleted: about %s from before %s",
            written(retain),
            f"{chunks.rows_before(self.database.writer, oldest) + tails:,}",
            iso(np.array([oldest // SECOND * SECOND]))[0],
        )

    def _settle(self, name: str, silent_until: float) -> float | None:
        stream = self.registry.find(name)
        if stream is None or not stream.latest:
            return None
        latest, smoother = unpack(stream.latest)[0], self.smoothers.of(stream)
        if latest["status"] != OUTLIER or not smoother.doubted or self.health.of(stream).vitals.clocked:
            return None  # a sensor with a clock that stops after a jump has failed
        needed = max(STANDING_GAPS * smoother.usual_gap, STANDING_SECONDS_AT_LEAST)
        if math.isnan(smoother.usual_gap):
            needed = STANDING_SECONDS_IF_UNKNOWN
        if (left := stream.arrived + needed - silent_until) > 0:
            return float(left)
        row = pack_one(int(latest["time"]), smoother.believe())
        self._store.revise(stream, row)
        self.hub.publish([name], [row.tobytes()])
        return None
