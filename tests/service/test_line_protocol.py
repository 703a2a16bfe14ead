import asyncio

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from streamkern.service import limits
from streamkern.service.engine.engine import Engine
from streamkern.service.formats.line_protocol import decode
from streamkern.service.web.app import App

from .harness import PATIENCE, START, library, numbers, signal


def readings(text):
    batch, faults = decode(text.encode(), 1)
    assert not faults.count
    return [(batch.names[code], value) for code, value in zip(batch.codes, batch.values, strict=True)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("m,b=2,a=1 f=1.5\nm,a=1,b=2 f=2 5", {("m,a=1,b=2/f", 1.5), ("m,a=1,b=2/f", 2)}),
        ('m i=-2i,u=3u,on=true,s="4"', {("m/i", -2), ("m/u", 3)}),
        ("\ufeff# note\r\n\r\n  \r\nm f=1\r\n", {("m/f", 1)}),
        ('m s="one\nm f=9\\"",f=1\n# a="\nm g=2', {("m/f", 1), ("m/g", 2)}),
        ('m,a="x f=1\nm,a="y f=2', {('m,a="x/f', 1), ('m,a="y/f', 2)}),
        ("m,room=living\\ room f=1", {("m,room=living room/f", 1)}),
        ("m,a=1\\,b\\=2 f=1\nm,a=1,b=2 f=2", {("m,a=1\\,b\\=2/f", 1), ("m,a=1,b=2/f", 2)}),
        ("", set()),
    ],
)
def test_a_stream_for_each_series_and_numeric_field(text, expected):
    assert sorted(readings(text)) == sorted(expected)


@pytest.mark.parametrize(("precision", "packed"), [("s", True), ("ms", False), ("us", True), ("ns", False)])
def test_the_official_client_needs_only_the_url(guarded, name, precision, packed):
    times, values = signal(40)
    scale = 1000 ** ["s", "ms", "us", "ns"].index(precision)
    points = [
        Point(name).tag("site", "a").field("flow", value).field("note", "x\ny").time(time * scale, precision)
        for time, value in zip(times, values, strict=True)
    ]
    with InfluxDBClient(
        guarded.url, token=guarded.token, org="any", enable_gzip=packed, timeout=1000 * PATIENCE
    ) as client:
        assert client.ping()
        client.write_api(SYNCHRONOUS).write("any", record=points)
    found = guarded.estimates(f"{name},site=a/flow")
    assert numbers(found) == library(times, values)
    assert found[0]["time"] == "2027-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("token", "status", "code"), [("wrong", 401, "unauthorized"), (None, 400, "invalid")]
)
def test_version_2_refuses_all_lines_with_influxdbs_codes(guarded, name, token, status, code):
    client = InfluxDBClient(guarded.url, token=token or guarded.token, org="any", timeout=1000 * PATIENCE)
    with client, pytest.raises(ApiException) as raised:
        client.write_api(SYNCHRONOUS).write("any", record=[f"{name} f=1", f"{name} f=oops"])
    assert (raised.value.status, guarded.streams(name)) == (status, {})
    assert f'"code":"{code}"' in raised.value.body


def test_version_1_keeps_the_good_lines(server, name):
    lines = (
        f"{name} f=1 {START // 3600}\n{name} f=é\n{name} {'x' * 2000}=1,f=9\n{name} f=2 {START // 3600 + 1}"
    )
    reply = server.http.post("/write?db=any&precision=h", content=lines)
    assert reply.status_code == 400
    assert all(words in reply.json()["error"] for words in ("partial write", "line 2", "dropped=2"))
    assert [(r["time"][11:16], r["raw"]) for r in server.estimates(f"{name}/f")] == [
        ("00:00", 1),
        ("01:00", 2),
    ]


@pytest.mark.parametrize("path", ["/write", "/api/v2/write"])
def test_text_that_is_not_utf_8_costs_neither_the_service_nor_a_reading(server, name, path):
    lines = f'{name},room=Küche f=21.5,unit="°C"\n{name},room=Köche f=7'
    assert server.http.post(path, content=lines.encode("latin-1")).status_code == 204
    assert {stream: found["latest"]["raw"] for stream, found in server.streams(name).items()} == {
        rf"{name},room=K\xfcche/f": 21.5,
        rf"{name},room=K\xf6che/f": 7,
    }


def test_a_line_may_be_long_but_its_tags_may_not():
    many = ",".join(f"k{i}=1" for i in range(20_000))
    batch, faults = decode(f"#{many}\n m,a=b\\ c,{many} f=1\nm {many}".encode(), 1)
    assert batch.size == 20_000
    assert faults.count == 1
    assert faults.first.endswith("line 2: the measurement and tags are over 8,192 bytes")


def test_what_agents_ask_before_they_write(server):
    assert server.http.head("/ping").status_code == 204
    assert server.http.get("/health").json()["status"] == "pass"
    assert server.http.post("/query", data={"q": 'CREATE DATABASE "telegraf"'}).status_code == 200
    assert server.http.post("/query", params={"q": "SELECT * FROM m"}).status_code == 400
    assert server.http.get("/query", params={"q": "create database a"}).status_code == 200
    assert "version" in server.http.get("/ping?verbose=true").raise_for_status().json()


PATHS = ["/write", "/api/v2/write", "/api/v3/write_lp"]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("bad", ["x" * 2000 + " f=1", "m,tag=a\tb f=1"], ids=["long", "tab"])
def test_a_line_that_only_this_service_cannot_take_costs_no_other(server, name, path, bad):
    lines = [f"{name} f=1", *[bad] * 1500, f"{name} f=2"]
    reply = server.http.post(path, content="\n".join(lines))
    assert (reply.is_client_error, "partial write" in reply.text, server.count(f"{name}/f")) == (
        True,
        True,
        2,
    )


def test_lines_past_the_limit_of_streams_cost_no_other(serve):
    server = serve("--max-streams", 3)
    for turn, path in enumerate(PATHS, 1):
        reply = server.http.post(path, content="\n".join(f"m,n={n} f={turn}" for n in range(5)))
        assert "no room for 'm,n=3/f'" in reply.text
        assert [stream["readings"] for stream in server.streams().values()] == [turn] * 3


@pytest.mark.parametrize("path", PATHS[:2])
@pytest.mark.parametrize(("scale", "unit"), [(1, "s"), (10**3, "ms"), (10**6, "us")])
def test_a_time_in_1970_for_want_of_a_precision_is_refused(server, name, path, scale, unit):
    reply = server.http.post(path, content=f"{name} f=1 {START * scale}")
    assert (reply.status_code, f"precision={unit}" in reply.text, server.streams(name)) == (400, True, {})


def test_version_3_tells_the_unit_by_size_and_may_take_all_or_nothing(server, name):
    lines = "\n".join(f"{name} f={n} {(START + n) * 1000**n}" for n in range(4))
    assert server.http.post("/api/v3/write_lp?db=a", content=lines).status_code == 204
    assert server.http.post("/api/v3/write_lp?precision=second", content=f"{name} f=4 {START + 4}").is_success
    assert [r["time"] for r in server.estimates(f"{name}/f")] == [f"2027-01-01T00:00:0{n}Z" for n in range(5)]
    for partial, count in ("false", 5), ("true", 6):
        reply = server.http.post(
            f"/api/v3/write_lp?accept_partial={partial}", content=f"{name} f=9\nnonsense"
        )
        assert (reply.status_code, server.count(f"{name}/f")) == (400, count)


def test_overload_is_answered_so_that_each_agent_tries_again(tmp_path, monkeypatch):
    async def statuses(engine):
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(App(engine)), base_url="http://localhost"
        ) as http:
            return [(await http.post(path, content="m f=1")).status_code for path in PATHS]

    monkeypatch.setattr(limits, "QUEUED_READINGS", 0)
    with Engine(tmp_path) as engine:
        assert asyncio.run(statuses(engine)) == [503, 429, 503]


FIELD = st.builds(
    "{}={}".format, st.sampled_from("fgi"), st.sampled_from(["1", "-2.50", "3i", "0.1", "07", "-0", "1e3"])
)
LINE = st.builds(
    "{} {} {}".format,
    st.sampled_from(["m", "m,a=1,b=2", "m,b=2,a=1", "n,a=x=y", "m,a", "m,"]),
    st.lists(FIELD, min_size=1, max_size=3).map(",".join),
    st.sampled_from([0, 5, START, START * 10**9, 10**19 - 1]),
)


@given(st.lists(LINE, min_size=1, max_size=3), st.sampled_from([-1, 0, 1, 10**9]))
def test_plain_lines_are_read_as_they_would_be_beside_others(lines, unit):
    def read(text):
        batch, faults = decode(text.encode(), unit)
        rows = zip((batch.names[code] for code in batch.codes), batch.times, batch.values, strict=True)
        return sorted(rows, key=lambda row: row[0]), faults

    assert read("\n".join(lines)) == read("\n".join([*lines, "# a comment"]))
