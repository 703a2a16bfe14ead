"""Silent, stuck and faulty, from what each stream has shown of itself."""

import asyncio
import subprocess
import time

import numpy as np
import pytest

from streamkern.service.engine import upkeep
from streamkern.service.engine.engine import Engine
from streamkern.service.formats.batch import Batch

from .harness import ROOT, START, eventually, program


class Sensor:
    """Sends to an engine on a clock that the test moves."""

    def __init__(self, engine, monkeypatch):
        self.engine, self.now, self._random = engine, float(START), np.random.default_rng(0)
        monkeypatch.setattr(time, "time", lambda: self.now)

    def send(self, gaps):
        times = self.now + np.cumsum(gaps)
        self.now, values = times[-1], self._random.normal(size=len(times))
        self.engine.write(Batch.of_rows(["a"] * len(times), (times * 1e9).astype(int), values)).result()

    def after(self, seconds):
        self.now += seconds
        health = self.engine.health.of(self.engine.registry.copy("a")).health
        self.now -= seconds
        return health


@pytest.fixture
def sensor(tmp_path, monkeypatch):
    with Engine(tmp_path) as engine:
        yield Sensor(engine, monkeypatch)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gap", [0.01, 1, 60, 3600])
@pytest.mark.parametrize("past", ["young", "steady", "jitter", "losses", "outages"])
def test_a_clocked_sensor_is_silent_within_ten_gaps_or_ten_seconds(sensor, past, gap, seed):
    random = np.random.default_rng(seed)
    gaps = {
        "young": np.ones(5),
        "steady": np.ones(700),
        "jitter": random.uniform(0.8, 1.2, 700),
        "losses": random.geometric(0.95, 700),
        "outages": np.r_[np.ones(200), 5000, np.ones(300), 90, np.ones(100), 4000, np.ones(20)],
    }[past]
    sensor.send(gap * gaps)
    assert [sensor.after(max(gaps * gap, gaps)) for gaps in (5, 10)] == ["ok", "silent"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("habit", ["random", "heartbeat", "nights", "wakes"])
def test_a_sensor_is_not_silent_in_the_pauses_that_it_is_used_to(sensor, habit, seed):
    random = np.random.default_rng(seed)
    gaps = {
        "random": random.exponential(30, 400),
        "heartbeat": np.tile(np.r_[[300] * 4, 5 * random.geometric(0.8, 90)], 4),
        "nights": np.tile(np.r_[[600] * 70, 44_000], 6),
        "wakes": np.tile([1, 1, 1, 1, 1800], 30),
    }[habit]
    sensor.send(gaps[: (known := len(gaps) * 2 // 3)])
    for gap in gaps[known:]:
        assert sensor.after(gap) == "ok"
        sensor.send([gap])
    assert sensor.after(10 * gaps.max()) == "silent"


def test_an_agent_that_sends_a_minute_at_a_time_is_not_silent_between(sensor):
    for _ in range(3):
        sensor.send(np.ones(60))
    assert [sensor.after(seconds) for seconds in (70, 600)] == ["ok", "silent"]


def test_a_logger_that_uploads_hourly_is_not_silent_once_it_is_idle(sensor):
    for _ in range(3):
        sensor.send(np.ones(3600))
    sensor.now += 3000
    sensor.engine.upkeep.tidy()
    assert not sensor.engine.smoothers.held
    assert [sensor.after(seconds) for seconds in (0, 9000)] == ["ok", "silent"]


def test_a_sensor_that_is_declared_held_is_never_silent(sensor):
    sensor.send(np.ones(60))
    asyncio.run(sensor.engine.configure("a", {"kind": "held"}))
    assert sensor.after(10**6) == "ok"


def readings(count=300):
    noise = 20 + np.random.default_rng(0).normal(size=count + 60)
    return {
        "ok": noise,
        "stuck": np.r_[noise[:count], [20.5] * 60],
        "faulty": np.r_[noise[:count], [np.nan] * 60],
        "silent": noise,
    }


@pytest.mark.parametrize("count", [300, 900])
def test_health_outlives_a_restart_and_the_smoothers_leaving_memory(tmp_path, monkeypatch, count):
    with Engine(tmp_path) as engine:
        for name, values in readings(count).items():
            times = np.arange(len(values)) * (1 if name == "silent" else 60) * 10**9
            engine.write(Batch.of_rows([name] * len(values), times, values)).result()
    later = time.time() + 30
    monkeypatch.setattr(time, "time", lambda: later)
    monkeypatch.setattr(upkeep, "IDLE_SECONDS", -1)
    for _ in range(2):
        with Engine(tmp_path) as engine:
            assert [one.health for one in engine.health.survey()] == sorted(readings())
            engine.upkeep.empty_journal()
            engine.upkeep.tidy()


def test_health_in_the_list_the_counts_and_the_metrics(serve):
    server = serve()
    server.http.put("/v1/streams/ok", json={"unit": "°C"})
    for name, values in readings().items():
        times = START + np.arange(len(values)) * (1 if name == "silent" else 60)
        server.send(name, times.tolist(), [None if value != value else value for value in values])

    def listed(**query):
        found, query = [], query | {"limit": 3}
        while query.get("cursor", "") is not None:
            page = server.http.get("/v1/streams", params=query).raise_for_status().json()
            found, query["cursor"] = found + [stream["name"] for stream in page["streams"]], page["next"]
        return found

    eventually(lambda: listed(health="silent") == ["silent"])
    assert [stream["health"] for stream in server.streams().values()] == sorted(readings())
    assert server.http.get("/v1/describe?stream=silent").json()["health"] == "silent"
    assert listed(health="stuck,faulty", search="u") == ["faulty", "stuck"]
    assert listed(sort="-age") == listed(sort="age")[::-1] == list(readings())
    assert listed(sort="health") == ["silent", "stuck", "faulty", "ok"]
    assert server.http.get("/v1/health").json() == dict.fromkeys(readings(), 1)
    assert server.http.get("/v1/streams?health=dead").status_code == 400

    assert server.metric('health{health="silent",stream="silent"}') == 1
    assert server.metric('stream_info{kind="level",stream="ok",unit="°C"}') == 1
    latest = server.streams()["ok"]["latest"]
    assert [server.metric(f'{field}{{stream="ok"}}') for field in ("std", "slope")] == [
        latest["std"],
        latest["slope"],
    ]
    text = server.http.get("/metrics").content
    subprocess.run([program("promtool"), "check", "metrics"], input=text, check=True)


def test_the_example_alerts_fire_when_they_should():
    subprocess.run([program("promtool"), "check", "rules", ROOT / "deploy/alerts.yml"], check=True)
    subprocess.run([program("promtool"), "test", "rules", ROOT / "tests/service/alerts_test.yml"], check=True)
