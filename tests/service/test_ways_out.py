"""Export, and the two-sided curve of a stored history."""

import io
import json
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest

import streamkern as sk
from streamkern.declarations.times import FARTHEST, SECOND
from streamkern.service import export
from streamkern.service.engine import resmoothing
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.history import Position
from streamkern.service.limits import Refusal

from .harness import FIELDS, ROOT, START, command, environment, numbers, signal
from .test_engine import batch


def run(*arguments):
    return subprocess.run(command(*arguments), env=environment(), capture_output=True)


def two_sided(times, values, **settings):
    return sk.smooth(
        np.array(times, "M8[s]").astype("M8[ns]"), np.array(values, float), lag="all", **settings
    )


def test_export_over_http_and_from_the_command_line_running_or_not(serve, tmp_path):
    server, (times, values) = serve(), signal(40_100)
    for name in "tank/a", "tank/b/c", "other", "=cmd()", "t[1]":
        for part in (
            slice(0, 40_000 if name == "tank/a" else 600),
            slice(40_000, None),
        ):  # chunks and the journal
            server.send(name, times[part], values[part])
    query = {"stream": ["tank/*", "t[1]"], "from": START + 5}
    expected = pd.DataFrame(r for name in ("t[1]", "tank/a", "tank/b/c") for r in server.estimates(name)[5:])
    text = server.http.get("/v1/export", params=query).content
    table = pd.read_csv(io.BytesIO(text))
    pd.testing.assert_frame_equal(table, expected)
    table = pd.read_parquet(
        io.BytesIO(server.http.get("/v1/export", params=query | {"format": "parquet"}).content)
    )
    pd.testing.assert_frame_equal(table[["stream", *FIELDS]], expected[["stream", *FIELDS]])
    assert table["time"][0] == pd.Timestamp("2027-01-01T00:00:05Z")

    header = run("replay", "--sample").stdout.splitlines()[0]
    assert server.http.get("/v1/export?to=0").content.splitlines() == [header]
    assert server.http.get("/v1/export").text.splitlines()[1].startswith("'=cmd(),")
    assert server.http.get("/v1/export?stream=tank/*&stream=tnak/*").status_code == 404

    options = ["export", "--data", server.data, "--stream", "tank/*", "--stream", "t[1]", "--from", START + 5]
    assert run(*options).stdout == text
    server.kill()
    assert run(*options, "-o", tmp_path / "out.csv").returncode == 0
    assert (tmp_path / "out.csv").read_bytes() == text
    assert b"no stream matches 'x'" in run(*options, "--stream", "x").stderr
    assert b"--data" in run("export", "--data", tmp_path / "absent").stderr


def test_a_database_of_the_first_release_is_exported_as_it_is(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/stored/samples/1.zip") as archive:
        before = archive.read("streamkern.db")
    (tmp_path / "streamkern.db").write_bytes(before)
    export.export(tmp_path, [], -FARTHEST, FARTHEST, tmp_path / "old.csv")
    assert (tmp_path / "streamkern.db").read_bytes() == before
    with Engine(tmp_path) as engine:
        count = sum(stream.readings for stream in engine.registry.each())
    assert export.export(tmp_path, [], -FARTHEST, FARTHEST, tmp_path / "new.csv")[1] == count > 0
    assert (tmp_path / "old.csv").read_bytes() == (tmp_path / "new.csv").read_bytes()


def test_the_two_sided_curve_is_the_librarys_with_the_present_settings(server, name):
    times, values = signal(2500)
    times = [START + (time - START) // 2 for time in times]  # so that pages end between rows of one time
    server.send(name, times, values)
    before = server.estimates(name)
    server.http.put(f"/v1/streams/{name}", json={"bounds": [0, 22]})
    expected = two_sided(times, values, bounds=(0, 22)).smooth.tolist()
    assert [r["smooth"] for r in server.estimates(name, lag="all", limit=701)] == expected
    query = {"stream": name, "lag": "all", "from": START + 50, "to": START + 100}
    assert server.http.get("/v1/chart", params=query).json()["smooth"] == expected[100:200]
    tried = server.http.get("/v1/chart", params=query | {"settings": json.dumps({"robust": False})})
    assert tried.json()["smooth"] == two_sided(times, values, robust=False).smooth[100:200].tolist()
    assert numbers(server.estimates(name)) == numbers(before)


def test_a_long_history_is_smoothed_again_with_a_margin_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(resmoothing, "WHOLE_SECONDS", 0)
    monkeypatch.setattr(resmoothing, "MARGIN_SECONDS", 0)
    times, values = signal(20_000)
    with Engine(tmp_path) as engine:
        engine.write(batch("a", times, values)).result()
        rows = engine.page("a", Position(times[12_000] * SECOND), FARTHEST, 500, "all")[0]
        assert (
            np.abs(rows["smooth"] - two_sided(times, values).smooth[12_000:12_500]).max() < 0.1
        )  # noise is 0.3
        rows = engine.chart("a", -FARTHEST, FARTHEST, 50, "all")
        assert (rows["time"][[0, -1]] // SECOND).tolist() == [times[0], times[-1]]
        monkeypatch.setattr(resmoothing, "CHART_SECONDS", 0)
        with pytest.raises(Refusal, match="shorter range"):
            engine.chart("a", -FARTHEST, FARTHEST, 50, "all")


def test_a_thinned_chart_keeps_the_steps(server, name):
    random, count = np.random.default_rng(0), 20_000
    values = random.normal(size=count) + 30 * (np.arange(count) // 3001)
    server.send(name, (START + np.arange(count)).tolist(), values.tolist())
    steps = {record["time"] for record in server.estimates(name) if record["status"] == "step"}
    chart = server.http.get("/v1/chart", params={"stream": name, "width": 100}).json()
    assert len(steps) >= 6 and steps <= set(chart["time"])
