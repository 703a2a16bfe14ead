"""Publishes estimates and health, and announces streams to Home Assistant."""

import threading
from contextlib import suppress
from typing import NamedTuple

import msgspec
from paho.mqtt.client import Client, MQTTMessageInfo

from streamkern.declarations.estimates import Status
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.health import Surveyed
from streamkern.service.engine.hub import Subscription
from streamkern.service.formats.records import records_of
from streamkern.service.log import log
from streamkern.service.mqtt.home_assistant import Announcements, decimals_for
from streamkern.service.mqtt.options import MqttOptions

_WILDCARDS = str.maketrans({"%": "%25", "+": "%2B", "#": "%23"})
MOST_LEVELS = 200  # mosquitto hangs up on a deeper topic
WATCH_SECONDS = 0.5


class _Told(NamedTuple):
    health: str = ""
    kind: str = ""
    unit: str | None = None
    decimals: int | None = None


class Publisher:
    client: Client

    def __init__(self, engine: Engine, options: MqttOptions, stopping: threading.Event) -> None:
        self._engine, self._options, self._stopping = engine, options, stopping
        self._home = Announcements(engine.database.identity) if options.ha_discovery else None
        self._told: dict[str, _Told] = {}
        self._telling = threading.Lock()
        self.news = threading.Event()

    def use(self, client: Client) -> None:
        self.client = client
        if self._home:
            client.will_set(self._home.availability, "offline", qos=1, retain=True)

    def connected(self) -> None:
        self._told = {}  # the broker may have lost what it retained
        if self._home:
            self.client.publish(self._home.availability, "online", retain=True)
        self.news.set()

    def leaving(self) -> None:
        if self._home:
            self.client.publish(self._home.availability, "offline", retain=True)

    def publish_estimates(self, subscription: Subscription) -> None:
        retain = self._home is not None  # so that Home Assistant has a value when it starts
        while not self._stopping.is_set():
            self.news.wait(0.1)
            self.news.clear()
            while (
                self.client.is_connected() and not self._stopping.is_set() and (pieces := subscription.take())
            ):
                sent = [
                    self.client.publish(
                        self._estimates(record.stream),
                        msgspec.json.encode(record),
                        retain=retain and record.status != Status.LATE,
                    )
                    for record in records_of(pieces)
                ]
                for name in (name for name, rows in dict(pieces).items() if not rows):
                    self._withdraw(name)
                self._wait(sent)
            if subscription.overflowed:
                subscription.overflowed = False
                self._engine.metrics.slow_readers.inc()
                log.warning("Some estimates were not published: the broker is away or too slow")

    def publish_health(self) -> None:
        while not self._stopping.wait(WATCH_SECONDS):
            try:
                told = self._told
                for stream in self._engine.health.survey() if self.client.is_connected() else ():
                    if stream.arrived:
                        self._wait(self._tell(stream, told))
            except Exception as error:
                self._engine.trouble.refusal(error)

    def _tell(self, stream: Surveyed, told: dict[str, _Told]) -> list[MQTTMessageInfo]:
        before, name, sent = told.get(stream.name, _Told()), stream.name, []
        now = _Told(
            stream.health, stream.vitals.kind, stream.unit, decimals_for(stream.vitals.noise, before.decimals)
        )
        if now == before:
            return []
        with self._telling:
            if not self._engine.registry.exists(name):  # deleted since the survey, and perhaps withdrawn
                return []
            if self._home and now[1:] != before[1:]:
                config = self._home.config(stream, now.decimals, self._estimates(name), self._health(name))
                sent.append(
                    self.client.publish(self._home.topic(name), msgspec.json.encode(config), retain=True)
                )
            if now.health != before.health:
                sent.append(self.client.publish(self._health(name), now.health, retain=True))
            told[name] = now
        return sent

    def _withdraw(self, name: str) -> None:
        announced = [self._home.topic(name), self._estimates(name)] if self._home else []
        with self._telling:
            for topic in [*announced, self._health(name)]:
                self.client.publish(topic, b"", retain=True)
            self._told.pop(name, None)

    def _wait(self, sent: list[MQTTMessageInfo]) -> None:
        """The client queues without limit, so go no faster than it sends."""
        with suppress(RuntimeError, ValueError):  # the connection has just dropped
            while sent and not sent[-1].is_published() and self.client.is_connected():
                sent[-1].wait_for_publish(0.1)
                if self._stopping.is_set():
                    return

    def _estimates(self, name: str) -> str:
        return _topic(self._options.prefix, name)

    def _health(self, name: str) -> str:
        return _topic(self._options.health_prefix, name)


def _topic(prefix: str, name: str) -> str:
    topic = f"{prefix}/{name.translate(_WILDCARDS)}"
    return "%2F".join(topic.rsplit("/", max(topic.count("/") + 1 - MOST_LEVELS, 0)))
