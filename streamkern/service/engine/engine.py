"""All that the ways in and out can ask of the service."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamkern.declarations.checks import quoted
from streamkern.declarations.times import FARTHEST, SECOND
from streamkern.service import limits
from streamkern.service.engine import history
from streamkern.service.engine.groups import Groups
from streamkern.service.engine.hub import Hub
from streamkern.service.engine.jobs import Task, Write
from streamkern.service.engine.registry import Registry
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.store import Store
from streamkern.service.engine.templates import Compiler, Defaults, template
from streamkern.service.engine.upkeep import Upkeep, cutoff
from streamkern.service.engine.writer import Writer
from streamkern.service.formats.batch import Batch, check_name
from streamkern.service.formats.records import OUTLIER, Rows, pack, pack_one, unpack
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.metrics import Metrics
from streamkern.service.storage import receipts
from streamkern.service.storage.database import Database

# A doubted jump is believed after this many usual gaps of silence.
STANDING_GAPS = 3
STANDING_SECONDS_AT_LEAST = 1.0
STANDING_SECONDS_IF_UNKNOWN = 10.0
UNHEALTHY_SECONDS = 30.0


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
        self._defaults, self._retain = defaults or Defaults(), retain
        self.database = database = Database(folder)
        self.registry = registry = Registry(database, self._defaults, max_streams)
        self.smoothers = smoothers = Smoothers(database, registry)
        self.hub, self.metrics, self._compiler = Hub(), Metrics(), Compiler()
        self._store = store = Store(database, registry, smoothers)
        groups = Groups(registry, smoothers, store, self.hub, self.metrics)
        self.writer = Writer(database, registry, smoothers, groups)
        self.upkeep = Upkeep(database, registry, smoothers, store, self.writer, retain)

    def __enter__(self) -> Self:
        for wanted in self.registry.templates():
            self._compiler.prepare_now(wanted)
        if names := self.registry.outdated():
            message = "The default settings have changed, so %d smoothers start afresh, such as that of %s"
            log.warning(message, len(names), quoted(names[0]))
            templates = {self.registry.existing(name): self.registry.default(name) for name in names}
            self._store.restart(templates, chosen=False)
        self.writer.thread.start()
        self.upkeep.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.upkeep.stopping.set()
        self.writer.stop()
        self.upkeep.thread.join()
        self.database.close()

    def trouble(self) -> str | None:
        """Why readings cannot be taken now, if they cannot."""
        if not (self.writer.thread.is_alive() and self.upkeep.thread.is_alive()):
            return "a thread of the service has stopped"
        failure = self._store.failure
        return failure[1] if failure and time.monotonic() - failure[0] < UNHEALTHY_SECONDS else None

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
            silent = smoother.is_silent(time.time() - stream.arrived)
            return smoother.describe() | ({"health": "silent"} if silent else {})

        return self.writer.submit(Task(description, [name], needs_smoothers=True))

    async def configure(self, name: str, changes: Mapping[str, Any]) -> None:
        """Give a stream the default settings with these changes."""
        try:
            check_name(name)
            wanted = await asyncio.to_thread(
                template, self._defaults.changed(name, changes)
            )  # may import river
        except (ValueError, TypeError, OverflowError) as error:
            raise Refusal(400, str(error)[:500]) from None
        await self._compiler.prepare_aside(wanted)

        def restart() -> None:
            self._store.restart({self.registry.find_or_make([name])[0]: wanted}, chosen=bool(changes))

        await asyncio.wrap_future(self.writer.submit(Task(restart, [name])))

    def remove(self, name: str) -> Future[None]:
        def delete() -> None:
            self._store.remove(self.registry.existing(name))
            self.hub.publish([name], [b""])

        return self.writer.submit(Task(delete, [name]))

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
        """Note this run's MQTT subscriptions, and give those that only earlier runs had."""

        def keep() -> list[str]:
            with self._store.transaction() as db:
                return receipts.keep_subscriptions(db, topics)

        return self.writer.submit(Task(keep))

    def page(
        self, name: str, start: history.Position, until: int, limit: int
    ) -> tuple[Rows, history.Position | None]:
        stream, start = self.registry.copy(name), max(start, history.Position(cutoff(self._retain)))
        with self.database.reading() as db:
            return history.page(db, stream, start, until, limit)

    def chart(self, name: str, since: int, until: int, buckets: int) -> Rows:
        stream = self.registry.copy(name)
        with self.database.reading() as db:
            return history.chart(db, stream, max(since, cutoff(self._retain)), until, buckets)

    def _settle(self, name: str, silent_until: float) -> float | None:
        stream = self.registry.find(name)
        if stream is None or not stream.latest:
            return None
        latest, smoother = unpack(stream.latest)[0], self.smoothers.of(stream)
        if latest["status"] != OUTLIER or not smoother.doubted:
            return None
        needed = max(STANDING_GAPS * smoother.usual_gap, STANDING_SECONDS_AT_LEAST)
        if math.isnan(smoother.usual_gap):
            needed = STANDING_SECONDS_IF_UNKNOWN
        if (left := stream.arrived + needed - silent_until) > 0:
            return float(left)
        row = pack_one(int(latest["time"]), smoother.believe())
        self._store.revise(stream, row)
        self.hub.publish([name], [row.tobytes()])
        return None
