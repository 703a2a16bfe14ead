import csv
import gzip
import json
import subprocess
from urllib.parse import quote

import numpy as np
import pytest
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from streamkern.service.client import Client, ServiceError
from streamkern.smoother.settings import Settings

from .harness import FIELDS, START, command, environment, free_port, library, numbers, signal


def test_every_shape_of_request_gives_the_librarys_estimates(server, name):
    times, values = signal(3000)
    items = [{"stream": name, "time": t, "value": v} for t, v in zip(times, values, strict=True)]
    replies = [server.post(item).json() for item in items[:20]]
    replies += server.post(items[20:400]).json()
    columns = server.post({"stream": name, "time": times[400:], "value": values[400:]}).json()
    assert columns["stream"] == name
    replies += [{field: columns[field][i] for field in FIELDS} for i in range(2600)]

    assert numbers(replies) == library(times, values)
    stored = server.estimates(name, limit=700)
    assert numbers(stored) == numbers(replies)
    assert stored[:400] == replies[:400]
    assert stored[1] == {"stream": name, "time": "2027-01-01T00:00:01Z"} | stored[1]


def test_a_list_may_mix_streams_and_shapes(server, name):
    items = [
        {"stream": f"{name}a", "time": [1, 2], "value": [5, None]},
        {"stream": f"{name}b", "value": []},
        {"stream": f"{name}c", "time": 1, "value": 7},
    ]
    assert [item["raw"] for item in server.post(items).json()] == [[5, None], [], 7]
    assert list(server.streams(name)) == [f"{name}a", f"{name}c"]
    assert server.post([]).json() == []


@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.parametrize(
    ("time", "precision", "expected"),
    [
        (START, "s", "2027-01-01T00:00:00Z"),
        (START + 0.1, "s", "2027-01-01T00:00:00.1Z"),
        (0, "s", "1970-01-01T00:00:00Z"),
        (-1.5, "s", "1969-12-31T23:59:58.5Z"),
        (START * 1000 + 250, "ms", "2027-01-01T00:00:00.25Z"),
        (START * 10**6 + 1, "us", "2027-01-01T00:00:00.000001Z"),
        (START * 10**9 + 1, "ns", "2027-01-01T00:00:00.000000001Z"),
        (str(START), "s", "2027-01-01T00:00:00Z"),
        ("2027-01-01T02:00:00.123456789+02:00", "s", "2027-01-01T00:00:00.123456789Z"),
        ("2027-01-01 00:00:10", "ms", "2027-01-01T00:00:10Z"),
    ],
)
def test_times(server, name, time, precision, expected, copies):
    reply = server.post([{"stream": name, "time": time, "value": 1}] * copies, precision=precision)
    assert [record["time"] for record in reply.json()] == [expected] * copies


def test_no_time_is_the_time_of_arrival(server, name):
    before = np.datetime64("now")
    stamp = np.datetime64(server.post({"stream": name, "value": 1}).json()["time"][:-1])
    assert before <= stamp <= np.datetime64("now") + 1


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"value": "warm"}, "$[12].value"),
        ({"value": True}, "$[12].value"),
        ({"time": "yesterday"}, "$[12].time"),
        ({"time": "9999-01-01T00:00:00Z"}, "$[12].time"),
        ({"time": START * 1000}, "precision"),
        ({"time": 10**30}, "$[12].time"),
        ({"time": [1, "x"], "value": [1, 2]}, "$[12].time[1]"),
        ({"time": [1], "value": [1, 2]}, "one length - at `$[12]`"),
        ({"time": [1]}, "$[12]"),
        ({"timestamp": 5}, "timestamp"),
        ({"stream": ""}, "$[12].stream"),
        ({"stream": "a\nb"}, "$[12].stream"),
        ({"stream": "a" * 1025}, "1024"),
    ],
)
def test_a_request_is_refused_whole_naming_the_bad_item(server, name, bad, words):
    good = {"stream": name, "time": "2027-01-01T00:00:00Z", "value": 1}
    reply = server.post([good] * 12 + [good | bad])
    assert reply.status_code == 400
    assert words in reply.json()["detail"]
    assert not server.streams(name)


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[" * 100_000, b'{"stream": "\xff", "value": 1}', b'{"value": NaN}']
)
def test_what_is_not_json_is_refused(server, body):
    assert server.http.post("/v1/readings", content=body).status_code == 400


def test_a_body_may_be_packed_or_start_with_a_byte_order_mark(server, name):
    body = gzip.compress(json.dumps({"stream": name, "value": 4}).encode("utf-8-sig"))
    assert (
        server.http.post("/v1/readings", content=body, headers={"Content-Encoding": "gzip"}).json()["raw"]
        == 4
    )


def test_from_is_inclusive_and_to_is_exclusive(server, name):
    server.send(name, *signal(1500))
    found = server.estimates(name, **{"from": START + 10, "to": "2027-01-01T01:00:13+01:00"})
    assert [record["time"][-3:] for record in found] == ["10Z", "11Z", "12Z"]
    unescaped = server.http.get(f"/v1/estimates?stream={name}&to=2027-01-01T01:00:02+01:00")
    assert len(unescaped.json()["estimates"]) == 2


@pytest.mark.parametrize(
    "query",
    ["limit=0", "limit=100001", "cursor=x", "from=soon", "precision=h", "form=1", "stream=b", "lag=3"],
)
def test_bad_parameters_are_refused(server, name, query):
    server.send(name, [1], [1])
    assert server.http.get(f"/v1/estimates?stream={name}&{query}").status_code == 400


@pytest.mark.parametrize("query", ["percision=ms", "quiet=1&quiet=0"])
def test_a_write_with_a_misspelt_parameter_is_refused(server, name, query):
    reply = server.http.post(f"/v1/readings?{query}", json={"stream": name, "value": 1})
    assert (reply.status_code, query[:5] in reply.text, server.count(name)) == (400, True, 0)


def test_predict_is_the_librarys_and_changes_nothing(server, name):
    times, values = signal(200)
    server.send(name, times[:100], values[:100])
    smoother = Settings().build()
    smoother.update_many(np.array(times[:100], "datetime64[s]"), np.array(values[:100], float))
    expected = smoother.predict(np.datetime64(START + 110, "s"))
    found = server.http.get("/v1/predict", params={"stream": name, "time": START + 110}).json()
    assert (found["smooth"], found["std"]) == (expected.smooth, expected.std)
    server.send(name, times[100:], values[100:])
    assert numbers(server.estimates(name)) == library(times, values)


def test_a_forecast_and_when_it_reaches_a_level(server, name):
    def forecast(**query):
        return server.http.get("/v1/forecast", params={"stream": name, **query})

    assert server.http.put(f"/v1/streams/{name}", json={"period": ["1h", 7200]}).status_code == 200
    assert forecast().json() == {"estimates": [], "reaches": None}
    times, values = START + 60 * np.arange(500), 100 - np.arange(500) / 10
    server.send(name, times.tolist(), values.tolist())
    smoother = Settings(period=[3600, 7200]).build()
    smoother.update_many(times.astype("M8[s]"), values)
    found = forecast(horizon="1h", every="10min", level=40).json()
    expected = smoother.predict_many((times[-1] + 600 * np.arange(1, 7)).astype("M8[s]"))
    assert [record["smooth"] for record in found["estimates"]] == expected.smooth.tolist()
    assert np.datetime64(found["reaches"].removesuffix("Z")).astype("M8[s]").astype(int) == pytest.approx(
        START + 36_000, abs=9
    )
    assert len(forecast(horizon=3600).json()["estimates"]) == 60
    assert forecast(level=200).json()["reaches"] is None
    for wrong in {"horizon": "-1"}, {"horizon": "1e12"}, {"every": "1ms"}, {"level": "low"}, {"level": "nan"}:
        assert forecast(**wrong).status_code == 400


def test_what_a_sensor_is_reaches_its_smoother(server, name):
    settings = {"kind": "amount", "bounds": [None, 100], "missing": [-127, 85]}
    assert (
        server.http.put(f"/v1/streams/{name}", json=settings).json()["settings"].items() >= settings.items()
    )
    server.send(name, list(range(START, START + 4)), [1, 85, 101, 0])
    assert [record["status"] for record in server.estimates(name)] == ["ok", "missing", "outlier", "ok"]
    assert server.http.put(f"/v1/streams/{name}", json={"bounds": [5, 1]}).status_code == 400


def test_a_description(server, name):
    server.send(name, [START], [20])
    found = server.http.get("/v1/describe", params={"stream": name}).json()
    assert found == dict.fromkeys(["noise", "usual_gap", "unit"]) | {
        "kind": "level",
        "periods": [],
        "health": "ok",
    }


@pytest.mark.parametrize(
    "path", ["/v1/estimates?stream=no", "/v1/predict?stream=no", "/v1/describe?stream=no", "/v1/streams/no"]
)
def test_an_unknown_stream_is_404(server, path):
    assert server.http.get(path).status_code == 404


def test_streams_are_listed_in_pages(server, name):
    names = [f"{name}/é{i:03}" for i in range(300)]
    server.post([{"stream": each, "value": 3} for each in reversed(names)])
    found, query = [], {"search": name.upper(), "limit": 100}
    for _ in range(3):
        page = server.http.get("/v1/streams", params=query).json()
        found += page["streams"]
        query["cursor"] = page["next"]
    assert page["next"] is None
    assert [(s["name"], s["readings"], s["latest"]["raw"]) for s in found] == [(each, 1, 3) for each in names]


@pytest.mark.parametrize("settings", [{"method": "nw", "bandwidth": "5s"}, {"method": "gp", "window": 32}])
def test_put_keeps_the_history_and_warms_the_new_smoother_from_it(server, name, settings):
    times, values = signal(900)
    server.send(name, times[:100], values[:100])
    assert (
        server.http.put(f"/v1/streams/{name}", json=settings).json()["settings"]["method"]
        == settings["method"]
    )
    server.send(name, times[100:], values[100:])
    expected = library(times[:100], values[:100]) + library(times, values, **settings)[100:]
    assert numbers(server.estimates(name)) == expected


def test_settings_can_come_before_the_first_reading_and_be_put_back_as_read(server, name):
    made = server.http.put(f"/v1/streams/{name}", json={"wrap": 360}).json()
    assert (made["readings"], made["latest"], made["settings"]["wrap"]) == (0, None, 360)
    assert (
        server.http.put(f"/v1/streams/{name}", json=made["settings"]).json()["settings"] == made["settings"]
    )
    assert server.estimates(name) == []


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"lag": 3}, "lag"),
        ({"method": "magic"}, "method"),
        ({"method": "gp", "window": 10**6}, "window"),
        ({"method": "nw", "window": 10**12}, "window"),
        ({"method": "nw", "degree": 1000}, "degree"),
        ({"method": "nw", "bandwidth": "soon"}, "bandwidth"),
        ({"robust": "no"}, "robust"),
        ({"colour": 1}, "colour"),
        ([1], "object"),
    ],
)
def test_bad_settings_are_refused_by_name(server, name, settings, word):
    reply = server.http.put(f"/v1/streams/{name}", json=settings)
    assert (reply.status_code, server.streams(name)) == (400, {})
    assert word in reply.json()["detail"]


def test_a_deleted_stream_starts_afresh(server, name):
    server.send(name, *signal(700))
    assert server.http.delete(f"/v1/streams/{name}").status_code == 204
    assert server.http.delete(f"/v1/streams/{name}").status_code == 404
    server.send(name, *signal(30, seed=1))
    assert numbers(server.estimates(name)) == library(*signal(30, seed=1))


def test_a_retry_with_the_same_key_is_answered_again_and_counted_once(server, name):
    body, key = {"stream": name, "value": [1, 2]}, {"Idempotency-Key": name}
    assert server.post(body, key).json() == server.post(body, key).json()
    assert server.post(body | {"value": [3]}, key).status_code == 422
    assert server.count(name) == 2


def test_names_stay_text(server, name):
    hostile = name + """/'); DROP TABLE streams; --"} 1\\n<b>%_?#é/"""
    server.send(hostile, [1], [5])
    assert server.http.get(f"/v1/streams/{quote(hostile)}").json()["name"] == hostile
    assert list(server.streams("%_?")) == [hostile]


def test_metrics_count_readings_and_quote_names(guarded):
    hostile = '!"} 1\\n'
    before = guarded.metric('readings_total{status="missing"}')
    guarded.send(hostile, [1, 2], [5, None])
    assert guarded.metric('readings_total{status="missing"}') == before + 1
    families = {
        family.name: family for family in text_string_to_metric_families(guarded.http.get("/metrics").text)
    }
    assert {"stream": hostile} in [sample.labels for sample in families["streamkern_smooth"].samples]


def test_the_schema_is_valid_and_true_of_the_replies(server, name):
    schema = server.http.get("/openapi.json").json()
    validate(schema)
    body = {"stream": name, "time": [1, 2], "value": [1, None]}
    calls = [
        ("post", "/v1/readings", "", body),
        ("post", "/v1/readings", "", [{"stream": name, "value": 2}, body]),
        ("put", "/v1/streams/{name}", "", {"timescale": "5min"}),
        ("get", "/v1/streams/{name}", "", None),
        ("get", "/v1/streams", f"?search={name}", None),
        ("get", "/healthz", "", None),
        ("get", "/v1/health", "", None),
        ("get", "/v1/estimates", "", None),
        ("post", "/write", "?precision=x", None),
        ("post", "/api/v2/write", "?precision=x", None),
        *[
            ("get", f"/v1/{path}", f"?stream={name}", None)
            for path in ("estimates", "predict", "forecast", "chart")
        ],
    ]

    def check(value, part):
        described = part["content"]["application/json"]["schema"]
        assert described
        OAS31Validator(described | {"components": schema["components"]}).validate(value)

    for method, path, query, sent in calls:
        operation = schema["paths"][path][method]
        reply = server.http.request(method, path.format(name=name) + query, json=sent)
        check(reply.json(), operation["responses"]["200" if reply.is_success else "default"])
        if sent:
            check(sent, operation["requestBody"])


def test_the_client_sends_many_streams_in_order(guarded, name):
    times, values = signal(12_000)
    with Client(guarded.url, token=guarded.token) as client:
        stamps = np.repeat(np.array(times, "datetime64[s]"), 2)
        client.send([f"{name}a", f"{name}b"], [0, 1] * 12_000, stamps, np.repeat(np.array(values, float), 2))
    assert numbers(guarded.estimates(f"{name}b")) == library(times, values)


def test_replay_to_the_service_gives_what_replay_gives(guarded):
    def replay(*options):
        variables = environment(STREAMKERN_TOKEN=guarded.token)
        return subprocess.run(
            command("replay", "--sample", *options), env=variables, capture_output=True, check=True
        )

    replay("--to", guarded.url)
    expected = list(csv.DictReader(replay().stdout.decode().splitlines()))
    found = guarded.estimates(expected[0]["stream"])
    assert [record["smooth"] for record in found] == [
        float(row["smooth"]) for row in expected if row["stream"] == expected[0]["stream"]
    ]


def test_the_client_says_why_it_could_not_send(guarded):
    for url, words in [(guarded.url, "token"), (f"127.0.0.1:{free_port()}", "cannot send")]:
        with pytest.raises(ServiceError, match=words), Client(url, token="wrong", patience=0.1) as client:
            client.send(["a"], [0], [0], [1.0])


def test_parameters_left_empty_take_their_defaults(server, name):
    server.send(name, [1, 2], [3, 4])
    page = server.http.get(f"/v1/estimates?stream={name}&from=&to=&limit=&cursor=").json()
    assert page == {"estimates": server.estimates(name), "next": None}
    assert len(server.http.get(f"/v1/streams?search={name}&limit=").json()["streams"]) == 1


def test_search_ignores_case_accents_and_the_order_of_words(server, name):
    server.send(f"{name}/Küche/Été", [1], [2])
    for search in f"{name}/KÜCHE/été", f"ete {name} kuche":
        assert list(server.streams(search)) == [f"{name}/Küche/Été"]


def test_settings_may_come_from_a_file_with_a_byte_order_mark(server, name):
    reply = server.http.put(f"/v1/streams/{name}", content='{"wrap": 360}'.encode("utf-8-sig"))
    assert reply.json()["settings"]["wrap"] == 360
