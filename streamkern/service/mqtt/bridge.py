"""The connection to the broker: a persistent session, with each message acknowledged once it is on disk."""

import hashlib
import logging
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
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from streamkern.declarations.checks import quoted
from streamkern.service.engine.engine import Engine
from streamkern.service.formats.times import arrival
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.mqtt import payloads
from streamkern.service.mqtt.intake import Delivery, Intake
from streamkern.service.mqtt.options import MqttOptions
from streamkern.service.mqtt.publisher import Publisher
from streamkern.service.storage.receipts import KEEP_DELIVERIES

_FOR_EVER = 0xFFFFFFFF
_paho_log = logging.getLogger("streamkern.mqtt")  # it alone learns why a broker hung up
_paho_log.setLevel(logging.ERROR)


class Bridge:
    def __init__(self, engine: Engine, options: MqttOptions) -> None:
        self._engine, self._options = engine, options
        self._address = f"{options.host}:{options.port}"
        self._wants = lru_cache(maxsize=100_000)(options.wants)
        self._subscriptions = options.subscriptions
        self._earlier: list[str] = []  # the subscriptions of earlier runs
        with suppress(Refusal):  # a full disk must not keep the service from starting
            self._earlier = engine.keep_subscriptions(self._subscriptions).result()
        self._tls = _tls(options) if options.is_tls else None
        self._stopping, self._misunderstood = threading.Event(), threading.Event()
        self._connection = 0  # counts them
        self._had_session, self._answered = bool(self._earlier), False
        self._intake = Intake(engine, options, self._stopping)
        self._publisher = Publisher(engine, options, self._stopping)
        self._use(MQTTProtocolVersion.MQTTv5)
        engine.metrics.gauge("mqtt_connected", "1 while connected to the broker.").set_function(
            lambda: self._client.is_connected()
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._engine.hub.subscribe(None, self._publisher.news.set) as subscription:
            publisher = self._publisher
            work = (
                self._intake.run,
                partial(publisher.publish_estimates, subscription),
                publisher.publish_health,
            )
            threads = [
                threading.Thread(target=part, name="streamkern-mqtt", daemon=True)
                for part in (*work, self._find_version)
            ]
            self._client.loop_start()
            for thread in threads:
                thread.start()
            self._engine.trouble.threads += threads
            try:
                yield
            finally:
                self._stopping.set()
                for thread in threads:
                    thread.join()
                publisher.leaving()
                self._client.disconnect()
                self._client.loop_stop()

    def _use(self, version: MQTTProtocolVersion) -> None:
        options, is_5 = self._options, version == MQTTProtocolVersion.MQTTv5
        identity, clean = f"streamkern-{self._engine.database.identity}", None if is_5 else False
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, identity, clean, protocol=version, manual_ack=True
        )
        client.reconnect_delay_set(1, 15)
        client.enable_logger(_paho_log)
        if options.login:
            client.username_pw_set(*options.login)
        if self._tls:
            client.tls_set_context(self._tls)
        client.on_socket_open, client.on_message = _send_at_once, self._received
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_connect_fail, client.on_subscribe = self._unreachable, self._subscribed
        self._publisher.use(client)
        session: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        # The broker may send that many before any is acknowledged, so a burst need not fit in its queue.
        session.SessionExpiryInterval, session.ReceiveMaximum = _FOR_EVER, KEEP_DELIVERIES
        newer: dict[str, Any] = {"clean_start": False, "properties": session} if is_5 else {}
        client.connect_async(options.host, options.port, keepalive=30, **newer)

    def _find_version(self) -> None:
        """Take turns with MQTT 5 and 3.1.1, for as long as the broker refuses the version or hangs up."""
        while not self._stopping.wait(0.5):
            if self._misunderstood.is_set():
                self._client.loop_stop()
                self._client.disconnect()
                self._misunderstood.clear()
                was_5 = self._client.protocol == MQTTProtocolVersion.MQTTv5
                self._stopping.wait(0 if was_5 else 5)
                self._use(MQTTProtocolVersion.MQTTv311 if was_5 else MQTTProtocolVersion.MQTTv5)
                self._client.loop_start()

    def _connected(self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, *__: Any) -> None:
        self._answered = reason != "Unsupported protocol version"
        if reason.is_failure:
            log.error("The MQTT broker at %s refused the connection: %s", self._address, reason)
            return
        if not flags.session_present:
            self._intake.start_session()
            if self._had_session:
                log.warning("The MQTT broker has lost our session, and any messages that it kept for us")
        elif outdated := [topic for topic in self._earlier if topic not in self._subscriptions]:
            client.unsubscribe(outdated)
        self._had_session = True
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
        answered, self._answered = self._answered, False
        if self._stopping.is_set():
            return
        log.warning("No connection to the MQTT broker at %s; trying again", self._address)
        if not answered:
            self._misunderstood.set()
            if self._tls and not self._options.cert_file:
                log.warning("The broker hung up at once. If it wants a client certificate, give --mqtt-cert")

    def _unreachable(self, *_: Any) -> None:
        cause = sys.exception()  # paho calls this while it handles the error
        log.warning("Cannot reach the MQTT broker at %s (%s); trying again", self._address, cause)

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        arrived = arrival()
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


def _tls(options: MqttOptions) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.ca_file)
    except ssl.SSLError as error:
        raise OSError(f"--mqtt-ca needs a PEM certificate: {error}") from None
    try:
        if options.cert_file:
            context.load_cert_chain(options.cert_file, options.key_file, password="")  # never ask for one
    except ssl.SSLError as error:
        raise OSError(
            f"--mqtt-cert needs a PEM certificate, and its unencrypted key there or in --mqtt-key: {error}"
        ) from None
    return context


def _send_at_once(_: Client, __: Any, connection: Any) -> None:
    """The broker waits for acknowledgements, so the system must not hold them back to fill a packet."""
    connection.setsockopt(IPPROTO_TCP, TCP_NODELAY, True)
