import json
import math
import re
import signal as signals
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from paho.mqtt import subscribe

from streamkern.service.engine.engine import Engine
from streamkern.service.mqtt.intake import Delivery, Intake
from streamkern.service.mqtt.options import MqttOptions
from streamkern.service.mqtt.payloads import readings
from streamkern.service.storage import receipts

from .broker import Broker
from .harness import START, certificate, eventually, library, numbers, paused, program, signal

TASMOTA = (
    b'{"Time":"2027-01-01T09:00:00","AM2301":{"Temperature":21.5},"ENERGY":{"Power":[3,4]},"TempUnit":"C"}'
)
ZIGBEE = b'{"battery":97,"occupancy":true,"action":null,"temperature":20.1,"last_seen":1798761600500}'
SHELLY = b'{"src":"s","params":{"ts":1798761600.5,"switch:0":{"apower":8.9,"minute_ts":1798761600}}}'
THINGS = b"""{"end_device_ids": {"dev_addr": "26011234"}, "received_at": "2027-01-01T00:00:00.000000000Z",
    "uplink_message": {"decoded_payload": {"v": 7}, "settings": {"timestamp": 2463457000}}}"""
RTL_433 = b'{"time":"1798761600","model":"Nexus-TH","id":57,"channel":2,"temperature_C":-18.5}'


@pytest.fixture
def broker(tmp_path):
    running = Broker(tmp_path).start()
    yield running
    running.stop()


def announcements(broker):
    """The topic of each stream's."""
    pattern = re.compile(r"homeassistant/sensor/[\w-]+/[\w-]+/config", re.ASCII)
    return {
        json.loads(text)["name"]: topic for topic, text in broker.heard if text and pattern.fullmatch(topic)
    }


def connected(server, times=1):
    eventually(lambda: server.log.count("Connected to the MQTT broker") == times)
    return server


@pytest.mark.parametrize(
    ("payload", "fields", "moment", "expected"),
    [
        (b" 21.5\r\n", ["ignored"], None, {"t": 21.5}),
        (b'"-3"', [], None, {"t": -3}),
        (b"21.5\0", [], None, {"t": 21.5}),
        (b'\xef\xbb\xbf{"v": 1}\n\0', [], None, {"t/v": 1}),
        (b'{"v": 21.5, "unit": "\xb0C", "note": "a\nb"}', [], None, {"t/v": 21.5}),
        (b"ON", [], None, {}),
        (b"", [], None, {}),
        (TASMOTA, [], None, {"t/AM2301.Temperature": 21.5, "t/ENERGY.Power.0": 3, "t/ENERGY.Power.1": 4}),
        (TASMOTA, ["Temperature", "ENERGY.*.1"], None, {"t/AM2301.Temperature": 21.5, "t/ENERGY.Power.1": 4}),
        (ZIGBEE, [], START + 0.5, {"t/battery": 97, "t/temperature": 20.1}),
        (b'{"time": "2027-01-01T01:00:00+01:00", "v": 1}', [], START, {"t/v": 1}),
        (b'{"time": "2027-01-01T01:00:00", "v": 1}', [], None, {"t/v": 1}),
        (b'{"ts": 5000, "v": 1}', [], None, {"t/v": 1}),
        (b'{"Time": "2027-01-01T01:00:00+01:00", "v": "21.5"}', [], START, {"t/v": 21.5}),
        (SHELLY, [], START + 0.5, {"t/params.switch:0.apower": 8.9}),
        (THINGS, [], START, {"t/uplink_message.decoded_payload.v": 7}),
        (b'{"version": "1.2", "code": "007", "dev_eui": "1234", "hex": "12e4"}', [], None, {}),
        (RTL_433, [], START, {"t/Nexus-TH/2/57/temperature_C": -18.5}),
        (b'{"model": "LYWSD02", "id": "t", "v": 1}', [], None, {"t/v": 1}),
    ],
)
def test_payloads(payload, fields, moment, expected):
    assert readings("t", payload, fields) == (moment and int(moment * 10) * 10**8, expected)


def test_esphomes_nan_is_a_missing_reading():
    assert math.isnan(readings("t", b"nan", [])[1]["t"])


def test_a_failed_sensor_in_printed_json_is_missing_and_costs_no_other():
    values = readings("t", b'{"a":nan,"b":-nan,"c":inf,"\\" nan":3}', [])[1]
    assert values.pop('t/" nan') == 3
    assert [name for name, value in values.items() if math.isnan(value)] == ["t/a", "t/b", "t/c"]


@pytest.mark.parametrize(
    "payload",
    [
        b"{",
        b"\xff",
        b"[" * 99_999,
        b"[" * 20 + b"]" * 20,
        b"1" * 300_000,
        b'{"a\\n": 1}',
        b"[%d]" % 10**400,
        str([1] * 1001).encode(),
        b'{"\xb0C": 1}',
    ],
    ids=range(9),
)
def test_bad_payloads_are_refused(payload):
    with pytest.raises(ValueError, match=r"\w"):
        readings("t", payload, [])


@pytest.mark.parametrize(
    ("url", "topic", "prefix"),
    [
        ("http://h", "a", "p"),
        ("mqtt://u:se/cret@h", "a", "p"),
        ("h", "a/#/b", "p"),
        ("h", "a+", "p"),
        ("h", "a", "p/#"),
        ("h", "p/a", "p"),
    ],
)
def test_bad_options_are_refused_without_the_password(url, topic, prefix):
    with pytest.raises(ValueError, match=r"^--") as raised:
        MqttOptions(url, [topic], prefix=prefix)
    assert "se/" not in str(raised.value)


def test_estimates_are_published_and_announced_but_never_fed_on(broker, serve):
    broker.publish("old/value", "5", retain=True)
    server = connected(serve("--mqtt", broker.url, "--topic", "#", "--ha-discovery"))
    broker.publish("tele/plug/SENSOR", b"{not json")
    broker.publish("zigbee2mqtt/hall", ZIGBEE, qos=0)
    broker.publish("esp/sensor/t/state", "21.5", retain=True)
    server.send("a+b/#", [1], [2])
    published = eventually(lambda: broker.json_on("streamkern/esp/sensor/t/state"))
    assert published == server.estimates("esp/sensor/t/state")
    assert eventually(lambda: broker.json_on("streamkern/a%2Bb/%23"))[0]["stream"] == "a+b/#"
    broker.publish("homeassistant/sensor/streamkern_esp_sensor_t_state/state", "21.5")  # by statestream
    broker.publish("last", "1")
    eventually(lambda: broker.json_on("streamkern/last"))
    names = {
        "zigbee2mqtt/hall/battery",
        "zigbee2mqtt/hall/temperature",
        "esp/sensor/t/state",
        "a+b/#",
        "last",
    }
    assert set(server.streams()) == names

    eventually(lambda: set(announcements(broker)) == names)
    announced = announcements(broker)
    (config,) = broker.json_on(announced["last"])
    assert config["state_topic"] == "streamkern/last"
    assert config["value_template"] == "{{ value_json.smooth if value_json.status != 'late' else '' }}"
    assert (config["availability"][0]["topic"], b"online") in broker.heard
    server.http.delete("/v1/streams/last")
    eventually(lambda: {(announced["last"], b""), ("streamkern-health/last", b"")} <= set(broker.heard))
    server.kill()
    eventually(lambda: (config["availability"][0]["topic"], b"offline") in broker.heard)


def test_a_late_estimate_is_published_but_not_retained(broker, serve):
    server = connected(serve("--mqtt", broker.url, "--topic", "a", "--ha-discovery"))
    times, values = signal(200)
    server.send("meter", [*times, START - 500], [*values, 1.0])
    eventually(lambda: [one for one in broker.json_on("streamkern/meter") if one["status"] == "late"])
    retained = subscribe.simple("streamkern/meter", hostname="127.0.0.1", port=broker.port)
    assert json.loads(retained.payload) == server.estimates("meter")[-1]


def test_a_name_deeper_than_the_broker_allows_does_not_break_the_connection(broker, serve):
    server, name = connected(serve("--mqtt", broker.url, "--topic", "a")), "/".join("x" * 300)
    server.send(name, [1], [2])
    topic = "streamkern" + "/x" * 199 + "%2Fx" * 101
    assert eventually(lambda: broker.json_on(topic)) == server.estimates(name)
    assert "No connection" not in server.log


def test_killed_again_and_again_it_counts_each_message_once(broker, serve):
    server = connected(serve("--mqtt", broker.url, "--topic", "s/+", "--field", "v", "--no-robust"))
    times, values = signal(50_000)
    values, done = [value or 0.0 for value in values], threading.Event()

    def keep_publishing():
        for count, (moment, value) in enumerate(zip(times, values, strict=True), 1):
            broker.publish("s/a", {"time": moment, "v": value, "other": 1})
            if done.wait(0.001):
                return count
        return len(times)

    with ThreadPoolExecutor() as pool:
        publishing = pool.submit(keep_publishing)
        try:
            for _ in range(4):
                before = server.count("s/a/v")
                eventually(lambda before=before: server.count("s/a/v") > before + 40)
                server.kill()
                server.start()
        finally:
            done.set()
    count = publishing.result()
    eventually(lambda: server.count("s/a/v") >= count)
    assert numbers(server.estimates("s/a/v")) == library(times[:count], values[:count], robust=False)
    assert list(server.streams()) == ["s/a/v"]


def test_only_a_resent_match_of_a_committed_message_is_a_duplicate(tmp_path, monkeypatch):
    def deliver(*messages):
        """Each is a digest and the DUP flag, or None for a new session. Returns the count stored."""
        stopping, acknowledged = threading.Event(), []
        with Engine(tmp_path) as engine, ThreadPoolExecutor() as pool:
            intake = Intake(engine, MqttOptions("h", ["a"]), stopping)
            for message in messages:
                if message:
                    values = {} if message[0].startswith(b"text") else {"a": 1.0}
                    intake.offer(Delivery(time.time_ns(), values, *message, lambda: acknowledged.append(1)))
                else:
                    intake.start_session()
            pool.submit(intake.run)
            try:
                eventually(lambda: len(acknowledged) == len(list(filter(None, messages))))
            finally:
                stopping.set()
            return engine.registry.copy("a").readings

    assert deliver((b"1", False), (b"1", True)) == 1
    assert deliver((b"1", True)) == 1
    assert deliver((b"1", False), (b"2", True)) == 3
    assert deliver(None, (b"2", True)) == 4
    # Messages without a number use up packet numbers too, so an old match is another message.
    monkeypatch.setattr(receipts, "KEEP_DELIVERIES", 3)
    assert deliver((b"text 1", False), (b"text 2", False), (b"3", False)) == 5
    assert deliver((b"2", True)) == 6


def test_overlapping_topics_of_this_run_or_an_earlier_one_count_a_message_once(broker, serve):
    for run, topics in enumerate([["home/#", "home/+/t"], ["home/hall/+", "+/+/t"], ["home/hall/t"]], 1):
        server = connected(serve("--mqtt", broker.url, *(f"--topic={topic}" for topic in [*topics, "end"])))
        for topic in ("home/hall/t", "away/hall/other", "end"):
            broker.publish(topic, "1")
        eventually(lambda: server.count("end") == run)  # noqa: B023
        assert {name: s["readings"] for name, s in server.streams().items()} == {
            "home/hall/t": run,
            "end": run,
        }
        server.stop()


@pytest.mark.parametrize(
    ("topics", "expected"),
    [
        ("a/b a/b a/c a/b/c", "a/b a/b/c a/c"),
        ("a a/b/+ a/#", "a/#"),
        ("a/+ b/c +/b", "+/+"),
        ("# $SYS/load +/load", "# $SYS/load"),
    ],
)
def test_subscriptions_cover_the_topics_and_do_not_overlap(topics, expected):
    assert sorted(MqttOptions("h", topics.split()).subscriptions) == expected.split()


def test_a_spike_is_not_believed_while_the_next_reading_is_held_up(tmp_path):
    stopping = threading.Event()
    with Engine(tmp_path) as engine, ThreadPoolExecutor() as pool:
        intake = Intake(engine, MqttOptions("h", ["#"]), stopping)

        def offer(name, step, value):
            moment = START * 10**9 + step // 2 * 2 * 10**8 + step % 2 * 10**7  # by no clock
            intake.offer(Delivery(moment, {name: value}, None, False, lambda: None))

        def readings_of_a():
            return sum(stream.readings for stream in engine.registry.each(search="a"))

        for step in range(41):
            offer("a", step, 80 if step == 40 else 10 + step % 2 / 10)
        pool.submit(intake.run)
        try:
            eventually(lambda: readings_of_a() == 41)
            with paused(engine):  # as a slow disk would
                offer("other", 0, 1)
                eventually(lambda: engine.writer.queued)
                offer("a", 41, 10)
                intake.connected_at = time.monotonic() - 60  # until now no silence could count
                time.sleep(1.5)  # longer than the jump has to stand
            eventually(lambda: readings_of_a() == 42)
        finally:
            stopping.set()
        assert engine.chart("a", 0, 2**62, 100)["smooth"].max() < 11


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_messages_wait_out_a_full_disk_unacknowledged(broker, serve):
    import resource

    server = connected(serve("--mqtt", broker.url, "--topic", "a"))
    broker.publish("a", "0")
    eventually(lambda: server.count("a"))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
    for value in range(1, 50):
        broker.publish("a", str(value))
    eventually(lambda: "Cannot write" in server.log)
    server.kill()
    server.start()
    eventually(lambda: server.count("a") >= 50)
    assert [record["raw"] for record in server.estimates("a")] == list(range(50))


@pytest.mark.parametrize("crash", [False, True])
def test_a_jump_that_stands_is_published(broker, serve, crash):
    server = connected(serve("--mqtt", broker.url, "--topic", "door/#", "--prefix", "out/smooth"))
    for i in range(41):
        broker.publish(
            "door/a", {"time": START + i // 2 + i % 2 / 10, "v": 80 if i == 40 else 10 + i % 2 / 10}
        )
    eventually(lambda: len(broker.json_on("out/smooth/door/a/v")) >= 41)
    if crash:
        server.kill()
        server.start()
    *_, doubted, believed = eventually(
        lambda: (found := broker.json_on("out/smooth/door/a/v"))[41:] and found
    )
    assert (doubted["status"], believed["status"], believed["time"]) == ("outlier", "step", doubted["time"])
    assert believed["smooth"] == pytest.approx(80, abs=1)
    server.kill()
    server.start()
    assert server.estimates("door/a/v")[40:] == [believed] == [server.streams()["door/a/v"]["latest"]]
    assert server.post({"stream": "door/a/v", "time": START + 21, "value": 80}).json()["status"] == "ok"


def test_it_waits_for_the_broker_and_reconnects(broker, serve):
    broker.stop()
    server = serve("--mqtt", broker.url, "--topic", "a")
    eventually(lambda: "Cannot reach" in server.log)
    for connection in (1, 2):
        if connection == 2:
            broker.stop()
        broker.start()
        connected(server, connection)
        broker.publish("a", "1")
        eventually(lambda: broker.json_on("streamkern/a"))
    assert (server.count("a"), server.metric("mqtt_connected"), server.stop()) == (2, 1, 0)
    assert server.log.count("has lost our session") == 1


def test_login_and_tls(tmp_path, serve):
    cert, key = certificate(tmp_path)
    passwords = tmp_path / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, "ann", "p@ss/w"], check=True)
    broker = Broker(tmp_path, f"certfile {cert}\nkeyfile {key}\npassword_file {passwords}").start()
    address = f"127.0.0.1:{broker.secure_port}"
    try:
        for options, words in [
            ([f"mqtts://ann:p%40ss%2Fw@{address}"], "CERTIFICATE_VERIFY_FAILED"),
            ([f"mqtts://ann:guess@{address}", "--mqtt-ca", cert], "Not authorized"),
            ([f"mqtts://ann:p%40ss%2Fw@{address}", "--mqtt-ca", cert], "Connected"),
        ]:
            server = serve("--topic", "a", "--mqtt", *options)
            eventually(lambda: words in server.log)  # noqa: B023
            assert not re.search("guess|p@ss|p%40ss", server.log)
            server.kill()
        url = f"mqtts://ann@{address}"
        server = connected(
            serve("--topic", "a", "--mqtt", url, "--mqtt-ca", cert, STREAMKERN_MQTT_PASSWORD="p@ss/w")
        )
        broker.publish("a", "1")
        eventually(lambda: server.count("a"))
    finally:
        broker.stop()


def test_a_broker_that_wants_a_client_certificate(tmp_path, serve):
    cert, key = certificate(tmp_path)
    settings = (
        f"certfile {cert}\nkeyfile {key}\ncafile {cert}\nrequire_certificate true\nallow_anonymous true"
    )
    broker = Broker(tmp_path, settings).start()
    options = ["--topic", "a", "--mqtt", f"mqtts://127.0.0.1:{broker.secure_port}", "--mqtt-ca", cert]
    try:
        server = serve(*options)
        eventually(lambda: "give --mqtt-cert" in server.log)
        server.kill()
        server = connected(serve(*options, "--mqtt-cert", cert, "--mqtt-key", key))
        broker.publish("a", "1")
        eventually(lambda: server.count("a"))
    finally:
        broker.stop()


@pytest.mark.parametrize("answer", [b"\x20\x02\x00\x01", b""], ids=["refuses", "hangs up"])
def test_a_broker_without_mqtt_5_is_spoken_to_in_3_1_1(serve, answer):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        serve("--mqtt", f"127.0.0.1:{listener.getsockname()[1]}", "--topic", "a")
        versions = []
        while 4 not in versions and len(versions) < 3:
            with listener.accept()[0] as connection:
                versions.append(connection.recv(1000).partition(b"MQTT")[2][0])
                connection.sendall(answer)
    assert (versions[0], versions[-1]) == (5, 4)


def test_shared_subscriptions_bring_readings():
    assert [MqttOptions("h", [topic]).wants("a/b") for topic in ("$queue/a/#", "$share/g/a/+")] == [
        True,
        True,
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_burst_need_not_fit_in_the_brokers_queue(tmp_path, serve):
    broker = Broker(tmp_path, queued=100).start()
    try:
        server = connected(serve("--mqtt", broker.url, "--topic", "a"))
        server.process.send_signal(signals.SIGSTOP)
        for value in range(500):
            broker.publish("a", str(value))
        server.process.send_signal(signals.SIGCONT)
        eventually(lambda: server.count("a") == 500)
    finally:
        broker.stop()


def test_messages_that_come_again_with_their_times_are_stored_once(broker, serve):
    server = connected(serve("--mqtt", broker.url, "--topic", "#", "--max-streams", 2))
    for step in [*range(30), *range(10, 40)]:
        broker.publish("a", {"ts": START + step, "v": step, "w": 1, "no room": 1})
    eventually(lambda: server.metric("repeats_total") == 40 and server.count("a/v") == 40)
    assert [record["raw"] for record in server.estimates("a/v")] == list(range(40))


def test_health_units_and_counters_reach_mqtt_and_home_assistant(broker, serve, tmp_path):
    (file := tmp_path / "s.toml").write_text('[streams."meter/*"]\nunit = "kWh"')
    connected(serve("--mqtt", broker.url, "--topic", "+", "--ha-discovery", "--config", file))
    freezer = [-18 + (step * 7 % 5 - 2) / 10 for step in range(40)] + [-127]
    for step, value in enumerate(freezer):
        broker.publish("freezer", {"ts": START + step / 2, "v": value})
        broker.publish("meter", {"ts": START + step * 60, "v": 100 + step**1.5})
    eventually(lambda: broker.latest_on("streamkern-health/freezer/v") == b"silent")
    assert broker.latest_on("streamkern-health/meter/v") == b"ok"
    last = broker.json_on("streamkern/freezer/v")[-1]
    assert (last["status"], last["smooth"]) == ("outlier", pytest.approx(-18, abs=0.5))

    cold, meter = (broker.json_on(announcements(broker)[name])[-1] for name in ("freezer/v", "meter/v"))
    assert (meter["state_class"], meter["unit_of_measurement"]) == ("total_increasing", "kWh")
    assert (cold["state_class"], cold["suggested_display_precision"] in (1, 2)) == ("measurement", True)
    assert (cold["availability_mode"], cold["availability"][1]["topic"]) == (
        "all",
        "streamkern-health/freezer/v",
    )
    broker.publish("freezer", {"ts": START + 60, "v": -18})
    eventually(lambda: broker.latest_on("streamkern-health/freezer/v") == b"ok")


def test_nothing_is_acknowledged_into_a_damaged_database(broker, serve):
    server = connected(serve("--mqtt", broker.url, "--topic", "a"))
    server.stop()
    file = server.data / "streamkern.db"
    sound = file.read_bytes()
    with closing(sqlite3.connect(file)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'chunks'").fetchone()
    file.write_bytes(sound[: (page - 1) * 16384] + b"\xff" * 16384 + sound[page * 16384 :])
    connected(server.start())
    for value in range(700):
        broker.publish("a", str(value))
    eventually(lambda: server.http.get("/healthz").status_code == 503)
    assert "damaged" in server.http.get("/healthz").text
    assert server.post({"stream": "b", "value": 1}).status_code == 503
    server.stop()
    with file.open("r+b") as mended:
        mended.seek((page - 1) * 16384)
        mended.write(sound[(page - 1) * 16384 : page * 16384])
    server.start()
    eventually(lambda: server.count("a") >= 700)
    assert [record["raw"] for record in server.estimates("a")] == list(range(700))
