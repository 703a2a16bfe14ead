"""Publishes estimates, and announces them to Home Assistant."""

import hashlib
import threading
from contextlib import suppress

import msgspec
from paho.mqtt.client import Client, MQTTMessageInfo

from streamkern.service.engine.engine import Engine
from streamkern.service.engine.hub import Piece, Subscription
from streamkern.service.formats.records import records_of
from streamkern.service.log import log
from streamkern.service.mqtt.options import MqttOptions

_WILDCARDS = str.maketrans({"%": "%25", "+": "%2B", "#": "%23"})
MOST_LEVELS = 200  # mosquitto hangs up on a deeper topic


class Publisher:
    def __init__(
        self, engine: Engine, options: MqttOptions, client: Client, stopping: threading.Event
    ) -> None:
        self._engine, self._options, self._client, self._stopping = engine, options, client, stopping
        self._node = f"streamkern_{engine.database.identity}"
        self._announced: set[str] = set()
        self.news = threading.Event()
        if options.ha_discovery:
            client.will_set(self._availability, "offline", qos=1, retain=True)

    def connected(self) -> None:
        self._announced = set()  # the broker may have lost what it retained
        if self._options.ha_discovery:
            self._client.publish(self._availability, "online", retain=True)
        self.news.set()

    def leaving(self) -> None:
        if self._options.ha_discovery:
            self._client.publish(self._availability, "offline", retain=True)

    def run(self, subscription: Subscription) -> None:
        while not self._stopping.is_set():
            self.news.wait(0.1)
            self.news.clear()
            while (
                self._client.is_connected()
                and not self._stopping.is_set()
                and (pieces := subscription.take())
            ):
                self._publish(pieces)
            if subscription.overflowed:
                subscription.overflowed = False
                self._engine.metrics.slow_readers.inc()
                log.warning("Some estimates were not published: the broker is away or too slow")

    def _publish(self, pieces: list[Piece]) -> None:
        last: MQTTMessageInfo | None = None
        retain = self._options.ha_discovery  # so that Home Assistant has a value when it starts
        for record in records_of(pieces):
            if retain and record.stream not in self._announced:
                self._announce(record.stream)
            last = self._client.publish(
                self._topic(record.stream), msgspec.json.encode(record), retain=retain
            )
        for name, rows in dict(pieces).items():
            if retain and not rows:
                self._withdraw(name)
        with suppress(RuntimeError, ValueError):  # the connection has just dropped
            # The client queues without limit, so go no faster than it sends.
            while last and not last.is_published() and self._client.is_connected():
                last.wait_for_publish(0.1)
                if self._stopping.is_set():
                    return

    def _announce(self, name: str) -> None:
        config = {
            "name": name,
            "unique_id": f"{self._node}_{_slug(name)}",
            "state_topic": self._topic(name),
            "value_template": "{{ value_json.smooth }}",
            "state_class": "measurement",
            "availability_topic": self._availability,
            "device": {"identifiers": [self._node], "name": "streamkern"},
        }
        self._client.publish(self._config_topic(name), msgspec.json.encode(config), retain=True)
        self._announced.add(name)

    def _withdraw(self, name: str) -> None:
        for topic in (self._config_topic(name), self._topic(name)):
            self._client.publish(topic, b"", retain=True)
        self._announced.discard(name)

    def _topic(self, name: str) -> str:
        topic = f"{self._options.prefix}/{name.translate(_WILDCARDS)}"
        return "%2F".join(topic.rsplit("/", max(topic.count("/") + 1 - MOST_LEVELS, 0)))

    def _config_topic(self, name: str) -> str:
        return f"homeassistant/sensor/{self._node}/{_slug(name)}/config"

    @property
    def _availability(self) -> str:
        """Outside the prefix, where every topic is a stream's."""
        return f"homeassistant/sensor/{self._node}/availability"


def _slug(name: str) -> str:
    """Home Assistant allows only letters, digits, _ and - here."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]
