import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from streamkern.service.formats.line_protocol import decode

from .harness import PATIENCE, START, library, numbers, signal


def readings(text):
    batch, faults = decode(text.encode(), 1)
    assert not faults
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
    assert [fault.rpartition(" on ")[2] for fault in faults] == [
        "line 2: the measurement and tags are over 8,192 bytes"
    ]


def test_what_agents_ask_before_they_write(server):
    assert server.http.head("/ping").status_code == 204
    assert server.http.get("/health").json()["status"] == "pass"
    assert server.http.post("/query", data={"q": 'CREATE DATABASE "telegraf"'}).status_code == 200
    assert server.http.post("/query", params={"q": "SELECT * FROM m"}).status_code == 400
