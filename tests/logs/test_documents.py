"""JSON documents that hold several series."""

import json

import pytest

from streamkern.logs import LogError, read

SERIES = {
    "a": [(1705320001, 1.5), (1705320061, 2.5)],
    "b": [(1705320001, 7), (1705320061, 8), (1705320121, 9)],
}


def records(points):
    return [{"ts": time, "value": str(value)} for time, value in points]


@pytest.mark.parametrize(
    ("document", "by"),
    [
        ({name: records(points) for name, points in SERIES.items()}, "series"),
        (SERIES, "series"),
        ([{"id": name, "points": records(points)} for name, points in SERIES.items()], "id"),
        (
            [{"id": name, "points": [point[::-1] for point in points]} for name, points in SERIES.items()],
            "id",
        ),
        ({"data": [{"tags": {"host": name}, "values": points} for name, points in SERIES.items()]}, "host"),
        (
            {
                "results": [
                    {"series": [{"id": n, "columns": ["time", "v"], "values": p} for n, p in SERIES.items()]}
                ]
            },
            "id",
        ),
    ],
)
def test_no_series_is_lost(saved, document, by):
    streams = read(saved(json.dumps(document)), by=by).to_dict()
    found = {
        name[0]: list(zip(times.astype("datetime64[s]").astype(int), values, strict=True))
        for name, (times, values) in streams.items()
    }
    assert found == SERIES


def test_records_under_identifiers(values_of):
    document = {f"-N{n}x": {"ts": 1705320000 + n, "v": n % 3} for n in range(12)}
    assert values_of(json.dumps(document)) == {"v": [0, 1, 2] * 4}


def test_a_record_with_its_own_time_is_no_series(values_of):
    links = [{"time": 1705320000, "rssi": -80}] * 3
    document = [{"v": n, "meta": {"time": 1705320000 + n, "links": links}} for n in (4, 6)]
    assert values_of(json.dumps(document)) == {"v": [4, 6]}


def test_records_with_a_rare_list_of_events_are_no_series(values_of):
    document = [{"v": 4, "events": [{"time": 1705320000}]}, {"v": 9, "events": []}, {"v": 6, "events": []}]
    assert values_of(json.dumps(document)) == {"v": [4, 9, 6]}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_long_list_of_records_is_read_in_parts(values_of, small_blocks, monkeypatch, indent, wrapped):
    for module in ("documents", "lines"):
        monkeypatch.setattr(f"streamkern.logs.formats.{module}.MAX_DOCUMENT_BYTES", 8192)
    rows = [{"ts": 1705320000 + n, "v": n % 7, "links": [{"a": "},{"}, {"a": ""}]} for n in range(2000)]
    document = {"site": {"id": 4}, "feeds": rows, "count": 2000} if wrapped else rows
    assert values_of(json.dumps(document, indent=indent)) == {"v": [n % 7 for n in range(2000)]}
    with pytest.raises(LogError, match=r"limit.*JSON Lines"):
        values_of(json.dumps({"ts": list(range(3000)), "v": [1.5] * 3000}, indent=indent))
    with pytest.raises(LogError, match="JSON Lines"):
        values_of(json.dumps({"a": rows, "b": rows[:9]}, indent=indent))
