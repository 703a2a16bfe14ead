"""The connection to the broker: a persistent session, with each message acknowledged once it is on disk."""

import hashlib
import ssl
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from socket import IPPROTO_TCP, TCP_NODELAY
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from streamkern.declarations.checks import quoted
from streamkern.service.engine.engine import Engine
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.mqtt import payloads
from streamkern.service.mqtt.intake import Delivery, Intake
from streamkern.service.mqtt.options import MqttOptions
from streamkern.service.mqtt.publisher import Publisher


class Bridge:
    def __init__(self, engine: Engine, options: MqttOptions) -> None:
        self._engine, self._options = engine, options
        self._address = f"{options.host}:{options.port}"
        self._wants = lru_cache(maxsize=100_000)(options.wants)
        self._subscriptions = options.subscriptions
        self._outdated: list[str] = []
        with suppress(Refusal):  # a full disk must not keep the service from starting
            self._outdated = engine.keep_subscriptions(self._subscriptions).result()
        self._stopping = threading.Event()
        self._connection = 0  # counts them
        self._client = client = _client(options, f"streamkern-{engine.database.identity}")
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_connect_fail, client.on_subscribe = self._unreachable, self._subscribed
        client.on_message = self._received
        self._intake = Intake(engine, options, self._stopping)
        self._publisher = Publisher(engine, options, client, self._stopping)
        engine.metrics.gauge("mqtt_connected", "1 while connected to the broker.").set_function(
            client.is_connected
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._engine.hub.subscribe(None, self._publisher.news.set) as subscription:
            work = (self._intake.run, partial(self._publisher.run, subscription))
            threads = [threading.Thread(target=part, name="streamkern-mqtt", daemon=True) for part in work]
            for thread in threads:
                thread.start()
            self._client.connect_async(self._options.host, self._options.port, keepalive=30)
            self._client.loop_start()
            try:
                yield
            finally:
                self._stopping.set()
                for thread in threads:
                    thread.join()
                self._publisher.leaving()
                self._client.disconnect()
                self._client.loop_stop()

    def _connected(self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, *__: Any) -> None:
        if reason.is_failure:
            log.error("The MQTT broker at %s refused the connection: %s", self._address, reason)
            return
        if not flags.session_present:
            self._intake.start_session()
        elif self._outdated:
            client.unsubscribe(self._outdated)
        if self._subscriptions:
            client.subscribe([(topic, 1) for topic in self._subscriptions])
        self._intake.connected_at = time.monotonic()
        self._publisher.connected()

    def _subscribed(self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], *____: Any) -> None:
        for topic, reason in zip(self._subscriptions, reasons, strict=False):
            if reason.is_failure:
                log.error("The MQTT broker refused the subscription to %s", topic)
        log.info("Connected to the MQTT broker at %s", self._address)

    def _disconnected(self, *_: Any) -> None:
        self._connection += 1
        self._intake.connected_at = None
        if not self._stopping.is_set():
            log.warning("No connection to the MQTT broker at %s; trying again", self._address)

    def _unreachable(self, *_: Any) -> None:
        cause = sys.exception()  # paho calls this while it handles the error
        log.warning("Cannot reach the MQTT broker at %s (%s); trying again", self._address, cause)

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        arrived = time.time_ns()
        stated, values = self._readings(message)
        digest = None
        if message.qos:
            content = f"{message.mid} {message.topic}\0".encode() + message.payload
            digest = hashlib.blake2b(content, digest_size=12).digest()
        if values or digest:
            acknowledge = partial(self._acknowledge, self._connection, message.mid, message.qos)
            self._intake.offer(Delivery(stated or arrived, values, digest, message.dup, acknowledge))

    def _readings(self, message: MQTTMessage) -> tuple[int | None, dict[str, float]]:
        if not self._wants(message.topic):
            return None, {}
        outcome = "retained"  # an old value, which the broker repeats to each new subscriber
        if not message.retain:
            try:
                stated, values = payloads.readings(message.topic, message.payload, self._options.fields)
                if values:
                    return stated, values
                outcome = "no_number"
            except ValueError as error:
                log.warning("Cannot read a message on %s: %s", quoted(message.topic), error)
                outcome = "refused"
        self._engine.metrics.mqtt_messages.labels(outcome).inc()
        return None, {}

    def _acknowledge(self, connection: int, packet: int, qos: int) -> None:
        # On a later connection the broker sends the message again, or the number means another message.
        if connection == self._connection:
            self._client.ack(packet, qos)


def _client(options: MqttOptions, identity: str) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, identity, clean_session=False, manual_ack=True)
    client.reconnect_delay_set(1, 15)
    client.on_socket_open = _send_at_once
    if options.login:
        client.username_pw_set(*options.login)
    if options.is_tls:
        try:
            client.tls_set_context(ssl.create_default_context(cafile=options.ca_file))
        except ssl.SSLError as error:
            raise OSError(f"--mqtt-ca needs a PEM certificate: {error}") from None
    return client


def _send_at_once(_: Client, __: Any, connection: Any) -> None:
    """The broker waits for acknowledgements, so the system must not hold them back to fill a packet."""
    connection.setsockopt(IPPROTO_TCP, TCP_NODELAY, True)
