"""Commits messages in groups, and only then has them acknowledged."""

import queue
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from streamkern.service import limits
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.jobs import Write
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import OUTLIER, Rows, unpack
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.mqtt.options import MqttOptions
from streamkern.service.storage import receipts

GROUP_READINGS = 20_000
CATCH_UP_SECONDS = 1.0  # for the broker to hand over what it kept
STALL_SECONDS = 0.5


class Delivery(NamedTuple):
    time: int
    values: dict[str, float]
    digest: bytes | None  # of the packet number, topic and payload; None at QoS 0
    is_resent: bool
    acknowledge: Callable[[], object]


class Intake:
    def __init__(self, engine: Engine, options: MqttOptions, stopping: threading.Event) -> None:
        self._engine, self._options, self._stopping = engine, options, stopping
        self._queue: queue.SimpleQueue[Delivery | None] = queue.SimpleQueue()  # None: a new session starts
        self._offered = self._taken = 0  # readings; each is counted by one thread
        with engine.database.reading() as db:
            self._recent = OrderedDict.fromkeys(receipts.deliveries(db))
        # Messages without a reading use up packet numbers too, so their digests go with the next commit.
        self._unsaved: deque[bytes] = deque(maxlen=receipts.KEEP_DELIVERIES)
        self._stalled_at = -CATCH_UP_SECONDS  # when a slow commit last ended
        self._doubted: dict[str, float] = {}  # a stream that shows a rejected jump, and when to look again
        self.connected_at: float | None = None

    def offer(self, delivery: Delivery) -> None:
        """Never blocks. The broker limits what is unacknowledged, but nothing holds back QoS 0."""
        if delivery.digest is None and self._offered - self._taken > limits.BACKLOG_READINGS:
            self._count("dropped")
            log.warning("Dropping QoS 0 messages, which come faster than they can be stored")
            return
        self._offered += len(delivery.values)
        self._queue.put(delivery)

    def start_session(self) -> None:
        """Packet numbers start again, so no later message can be a duplicate of an earlier one."""
        self._queue.put(None)

    def run(self) -> None:
        self._doubted = dict.fromkeys(self._doubted_at_start(), 0.0)
        while not self._stopping.is_set():
            with suppress(Refusal):  # it is stopping, or a jump could not be believed just now
                group, session_ends = self._next_group()
                started = time.monotonic()
                self._commit(group)
                if session_ends:
                    self._persist(lambda: self._engine.forget_deliveries().result())
                    self._recent.clear()
                    self._unsaved.clear()
                if time.monotonic() - started > STALL_SECONDS:
                    self._stalled_at = time.monotonic()
                self._settle_doubted()

    def _next_group(self) -> tuple[list[Delivery], bool]:
        group: list[Delivery] = []
        most = self._taken + GROUP_READINGS
        with suppress(queue.Empty):
            while self._taken < most and len(group) < GROUP_READINGS:
                if (delivery := self._queue.get(block=not group, timeout=0.1)) is None:
                    return group, True
                group.append(delivery)
                self._taken += len(delivery.values)
        return group, False

    def _commit(self, group: list[Delivery]) -> None:
        fresh = []
        for delivery in group:
            if delivery.is_resent and delivery.values and delivery.digest in self._recent:
                self._count("duplicate")
                continue
            if delivery.values:
                fresh.append(delivery)
            elif delivery.digest:
                self._unsaved.append(delivery.digest)
            if delivery.digest:
                self._recent[delivery.digest] = None
                self._recent.move_to_end(delivery.digest)
        if fresh:
            self._store(fresh)
        while len(self._recent) > receipts.KEEP_DELIVERIES:
            self._recent.popitem(last=False)
        for delivery in group:
            delivery.acknowledge()

    def _store(self, group: list[Delivery]) -> None:
        batch = Batch.of_rows(
            [name for delivery in group for name in delivery.values],
            [delivery.time for delivery in group for _ in delivery.values],
            [value for delivery in group for value in delivery.values.values()],
        )
        digests = [*self._unsaved, *(delivery.digest for delivery in group if delivery.digest)]
        messages = [len(delivery.values) for delivery in group]

        def attempt() -> None:
            write = Write(batch, None, digests, messages, lenient=True)
            rows = self._engine.writer.submit(write).result()
            self._watch(write.batch, rows)
            if write.left_out:
                log.warning("Refused readings from MQTT: %s", write.left_out[0])
            self._count("refused", refused := write.messages.count(0))
            self._count("stored", len(group) - refused)

        self._persist(attempt)
        self._unsaved.clear()

    def _persist(self, attempt: Callable[[], object]) -> None:
        """Wait out whatever goes wrong. Meanwhile the broker keeps what is unacknowledged."""
        while True:
            try:
                attempt()
                return
            except Refusal:
                if self._stopping.wait(0.5):
                    raise

    def _watch(self, batch: Batch, rows: Rows) -> None:
        for code in batch.codes[rows["status"] == OUTLIER].tolist():
            self._doubted[batch.names[code]] = time.monotonic() + 0.5

    def _settle_doubted(self) -> None:
        now, connected_at = time.monotonic(), self.connected_at
        if connected_at is None or now - max(connected_at, self._stalled_at) < CATCH_UP_SECONDS:
            return  # the silence is not the sensor's
        due = {name: self._engine.settle(name) for name, moment in self._doubted.items() if moment <= now}
        for name, future in due.items():
            if (left := future.result()) is None:
                del self._doubted[name]
            else:
                self._doubted[name] = now + left

    def _doubted_at_start(self) -> Iterator[str]:
        for stream in self._engine.registry.each():
            if stream.readings and unpack(stream.latest)["status"][0] == OUTLIER:
                topic = stream.name.rpartition("/")[0]  # if the stream is a field of JSON
                if self._options.wants(stream.name) or self._options.wants(topic):
                    yield stream.name

    def _count(self, outcome: str, messages: int = 1) -> None:
        self._engine.metrics.mqtt_messages.labels(outcome).inc(messages)
