import csv
import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as parquet
import pytest

import streamkern as sk

FIELDS = ["stream", "time", "raw", "smooth", "std", "slope", "status"]


@pytest.mark.parametrize(
    ("options", "make"),
    [
        ([], dict),
        (["--timescale", "30min", "--no-robust"], lambda: {"model": sk.Adaptive("30min"), "robust": False}),
        (["--lag", 5], lambda: {"lag": 5}),
        (["--kind", "amount", "--bounds", "temp=:21"], lambda: {"kind": "amount", "bounds": (None, 21)}),
        (["--lag", "all", "--wrap", 360], lambda: {"lag": "all", "wrap": 360}),
        (
            ["--method", "nw", "--bandwidth", "10min", "--degree", 1, "--window", 50],
            lambda: {"model": sk.NadarayaWatson(600, degree=1, window=50)},
        ),
        (["--method", "gp", "--window", 32], lambda: {"model": sk.GaussianProcess(window=32)}),
    ],
)
def test_estimates_are_the_librarys_to_the_bit(replay, noisy, options, make):
    _, times, temp = noisy
    result, expected = replay("log.csv", "--value", "temp", *options), sk.smooth(times, temp, **make())
    for field in ("raw", "smooth", "std", "slope"):
        np.testing.assert_array_equal(result.column(field), getattr(expected, field))
    assert [record["status"] for record in result.records] == list(expected.status)


def test_codes_for_one_column_and_what_the_summary_finds(replay):
    rng = np.random.default_rng(0)
    rows = [f"{k},{20 + rng.normal() if k < 70 else 85 * (k % 2)},{k * k},0" for k in range(100)]
    Path("own.csv").write_text("\n".join(["time,temp,meter,valve", *rows]))
    result = replay("own.csv", "--missing", "temp=85", "--missing", "temp=0")
    assert [record["stream"] for record in result.records if record["status"] == "missing"] == ["temp"] * 30
    assert "faulty at the end" in result.err
    assert "taken as counter" in result.err


def test_one_record_a_reading_in_input_order(replay, noisy):
    records = replay("log.csv").records
    assert list(records[0]) == FIELDS
    assert [record["stream"] for record in records] == ["temp", "hum"] * 400
    assert [record["time"] for record in records[::2]] == [line[:19] for line in noisy[0][1:]]


def test_the_summary_says_what_was_chosen_and_found(replay, noisy):
    Path("log.csv").write_text("".join(noisy[0]) + "the end\n")
    summary = replay("log.csv").err
    for part in (
        "time: time",
        "values: temp and hum",
        "800 readings",
        "outlier",
        "1 missing",
        "taken as level",
        "line 402",
    ):
        assert part in summary


def test_hints(replay):
    Path("wave.csv").write_text("".join(f"{np.sin(n / 8) + 5 * (n > 150):.4f}\n" for n in range(300)))
    hints = replay("wave.csv").err
    assert "--timescale" in hints
    assert "--lag all" not in hints  # a curve that keeps to the readings does not trail them
    assert "--lag all" in replay("wave.csv", "--timescale", 20).err
    assert "hint" not in replay("wave.csv", "--timescale", 20, "--lag", "all").err


def test_keys_have_their_own_smoothers(replay):
    values = np.random.default_rng(1).normal([0, 100], size=(50, 2)).round(2)
    rows = (
        f"{n},{key},{value}\n" for n, row in enumerate(values) for key, value in zip("ab", row, strict=True)
    )
    Path("long.csv").write_text("t,id,v\n" + "".join(rows))
    result = replay("long.csv", "--by", "id")
    assert [record["stream"] for record in result.records[:2]] == ["a/v", "b/v"]
    np.testing.assert_array_equal(
        result.column("smooth")[1::2], sk.smooth(np.arange(50.0), values[:, 1]).smooth
    )


def test_an_option_for_one_column(replay, noisy):
    plain, own = (
        replay("log.csv").column("smooth"),
        replay("log.csv", "--timescale", "hum=2h").column("smooth"),
    )
    np.testing.assert_array_equal(plain[::2], own[::2])
    np.testing.assert_array_equal(own[1::2], replay("log.csv", "--timescale", "2h").column("smooth")[1::2])


def test_durations_on_a_numeric_clock(replay):
    Path("n.csv").write_text("tick,v\n" + "".join(f"{n * 10},{n * 7 % 5}\n" for n in range(60)))
    assert "--time-unit" in replay("n.csv", "--timescale", "2s").err
    assert (
        replay("n.csv", "--timescale", "2s", "--time-unit", "ms").out
        == replay("n.csv", "--timescale", 2000).out
    )


@pytest.mark.parametrize(
    ("given", "written"),
    [
        (["10", "10.5", "12345678901234"], None),
        (["2024-01-15T12:00:00.000", "2024-01-15T12:00:00.250"], None),
        (["2024-01-15T12:00:00.000000001Z"], None),
        (["2024-01-15 13:00:00+01:00"], ["2024-01-15T12:00:00Z"]),
    ],
)
def test_times_come_out_as_they_went_in(replay, given, written):
    Path("t.csv").write_text("time,v\n" + "".join(f"{time},1\n" for time in given))
    assert [record["time"] for record in replay("t.csv").records] == (written or given)


def test_every_format_holds_the_same(replay, noisy):
    expected = replay("log.csv")
    for name in ("o.jsonl", "o.parquet", "o.tsv", "o.csv.gz"):
        assert replay("log.csv", "-o", name).out == ""
    assert gzip.decompress(Path("o.csv.gz").read_bytes()).decode() == expected.out
    assert Path("o.tsv").read_text() == expected.out.replace(",", "\t")
    for records in (
        [json.loads(line) for line in Path("o.jsonl").read_text().splitlines()],
        parquet.read_table("o.parquet").to_pylist(),
    ):
        assert list(records[0]) == FIELDS
        assert (records[400]["raw"], records[400]["status"]) == (None, "missing")
        assert [record["smooth"] for record in records] == expected.column("smooth").tolist()


@pytest.mark.parametrize("lag", [0, "temp=7", "all"])
def test_wide_keeps_the_rows(replay, noisy, lag):
    wide, long = replay("log.csv", "--wide", "--lag", lag), replay("log.csv", "--lag", lag).records
    assert [",".join(line.split(",")[:3]) + "\n" for line in wide.out.splitlines()] == noisy[0]
    for name in ("temp", "hum"):
        for field in FIELDS[3:]:
            expected = [record[field] for record in long if record["stream"] == name]
            assert [record[f"{name}_{field}"] for record in wide.records] == expected


def test_wide_has_a_key_that_json_shows_late(replay):
    Path("a.jsonl").write_text('{"t":1,"a":1,"n":1}\n')
    Path("b.jsonl").write_text('{"t":2,"a":2.5,"b":3,"n":"x"}\n')
    assert replay("a.jsonl", "b.jsonl", "--wide", "-o", "o.parquet").code == 0
    assert parquet.read_table("o.parquet")["b_status"].to_pylist()[1] == "ok"


def test_names_stay_text(replay):
    names = ["=1+1", "@SUM(A1)", "-2+3", '+a,"b"', "x;=2+y", "\x1b[2Jplain"]
    with Path("n.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["t", "key", "=v"], *([1, name, -1.5] for name in names)])
    result = replay("n.csv", "--by", "key")
    assert [record["stream"][:2] for record in result.records] == ["'=", "'@", "'-", "'+", "x;", "pl"]
    assert ";=" not in result.out
    wide = replay("n.csv", "--by", "key", "--wide").records
    assert (wide[0]["key"], wide[0]["'=v"]) == ("'=1+1", "-1.5")
    replay("n.csv", "--by", "key", "-o", "o.jsonl")
    assert json.loads(Path("o.jsonl").read_text().splitlines()[3])["stream"] == '+a,"b"/=v'


def test_an_input_is_never_replaced(replay, noisy):
    Path("link.csv").symlink_to("log.csv")
    for option in ("-o", "--state", "--plot"):
        assert "is an input" in replay("log.csv", option, "link.csv").err
    assert Path("log.csv").read_text() == "".join(noisy[0])


def test_a_failed_run_leaves_the_old_file(replay, noisy):
    Path("out.csv").write_text("old")
    Path("later.csv").write_text("other;columns\n1;2\n")
    assert replay("log.csv", "later.csv", "-o", "out.csv", "--plot", "p.png", "--state", "s").code == 1
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["later.csv", "log.csv", "out.csv"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("", "name a LOG"),
        ("absent.csv", "absent.csv: No such file"),
        (".", "is a folder"),
        ("log.csv --value tmp", "did you mean temp"),
        ("log.csv --wrap wind=360", "no column 'wind'"),
        ("log.csv --method best", "method"),
        ("log.csv --lag soon", "--lag takes N|all"),
        ("log.csv --timescale quick", "timescale"),
        ("log.csv --every 0", "--every"),
        ("log.csv --max-gap 5", "goes with --every"),
        ("log.csv --lag all --state s", "--lag all needs the whole log"),
        ("log.csv -o out.docx", "must end in .csv"),
        ("log.csv -o absent/out.csv", "absent/out.csv: No such file"),
        ("log.csv --plot out.gif", "must end in .png"),
        ("log.csv --rate 5 --time 1", "not both"),
        ("log.csv --time-format %Q", "does not know %Q"),
        ("log.csv --to http://127.0.0.1 --lag 1", "the service smooths"),
        ("log.csv --colour", "No such option"),
    ],
)
def test_a_mistake_gets_one_line(replay, noisy, args, cause):
    result = replay(*args.split())
    assert result.code != 0
    assert cause in result.err
    assert (result.err.count("\n"), result.out) == (1, "")


def test_the_sample(replay):
    records = replay("--sample").records
    flow = [record for record in records if not record["stream"].startswith("simulated")]
    assert (len(flow), flow[0]["time"], flow[0]["raw"]) == (1268, "2022-03-20T10:00:00Z", "100.59")
    codes = [r["status"] for r in records if "thermometer" in r["stream"] and r["raw"] in ("85.0", "-127.0")]
    assert codes and set(codes) == {"outlier"}


def test_a_field_that_a_topic_never_has_is_no_stream(replay, tmp_path):
    (tmp_path / "log.txt").write_text('in {"temp":1}\nplug {"watts":5}\n' * 2)
    result = replay("log.txt", "--by", "topic")
    assert [record["stream"] for record in result.records] == ["in/temp", "plug/watts"] * 2
    assert "in/watts" not in result.err


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "start"), [("WDIR", 0), ("vane", 0), ("yaw", -180)])
def test_a_bearing_that_crosses_north_is_wrapped(replay, seed, name, start):
    truth = 25 * np.sin(np.arange(600) / 40)
    values = ((truth + np.random.default_rng(seed).normal(0, 5, 600)) % 360 + start).round()
    Path("wind.csv").write_text(f"t,{name}\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values)))
    result = replay("wind.csv")
    smooth = result.column("smooth") - start
    assert 0 <= smooth.min() < smooth.max() <= 360
    assert np.abs((smooth - truth + 180) % 360 - 180).mean() < 3
    assert f"bearings: {name}" in result.err
    assert "bearings" not in replay("wind.csv", "--kind", "level").err
    straight = replay("wind.csv", "--wrap", f"{name}=none")
    assert (straight.code, "bearings" in straight.err) == (0, False)


def test_a_load_that_switches_is_no_bearing(replay):
    watts = np.tile(np.repeat([0, 352], 20), 9) * np.random.default_rng(0).normal(1, 0.005, 360)
    Path("load.csv").write_text("".join(f"{value:.1f}\n" for value in watts))
    assert "bearings" not in replay("load.csv").err


def test_a_file_of_settings_by_column_and_by_stream(replay):
    Path("long.csv").write_text(
        "t,sensor,Level,v\n" + "".join(f"{n},{key},{n},7\n" for n in range(12) for key in "ab")
    )
    Path("s.toml").write_text(
        '[streams.level]\nbounds = [0, 5]\nunit = "%"\n'
        '[streams."b/*"]\nmissing = [7]\n[streams.pump]\nlag = 0\n'
    )
    result = replay("long.csv", "--config", "s.toml", "--bounds", "a/Level=0:9", "--missing", "x*=1")
    last = {record["stream"]: record for record in result.records}
    assert [float(last[f"{key}/Level"]["smooth"]) <= 5 for key in "ab"] == [False, True]
    assert [last[f"{key}/v"]["status"] for key in "ab"] == ["ok", "stale"]
    assert [line for line in result.err.splitlines() if "matches" in line] == [
        "no stream matches 'pump'",
        "no stream matches 'x*'",
    ]
    assert " % rms" in result.err


@pytest.mark.parametrize("failing", ["flow._memory", "smoothing.Smoothing.finish"])
def test_a_log_too_long_to_hold_gets_one_line(replay, noisy, monkeypatch, failing):
    def run_out(*given):
        if given:
            raise MemoryError
        return 50_000

    monkeypatch.setattr(f"streamkern.logs.replay.{failing}", run_out)
    result = replay("log.csv", "--lag", "all", "-o", "out.csv")
    assert (result.code, result.err.count("\n"), Path("out.csv").exists()) == (1, 1, False)
    assert "give --lag a number" in result.err


def test_a_bearing_that_leaves_its_scale_is_refused(replay):
    Path("a.csv").write_text("t,dir\n" + "".join(f"{n},{n}\n" for n in range(100)))
    Path("b.csv").write_text("t,dir\n" + "".join(f"{n},{5 * n}\n" for n in range(100, 120)))
    assert "--kind 'dir=level'" in replay("a.csv", "b.csv").err
    assert replay("a.csv", "b.csv", "--kind", "dir=level").column("smooth").max() > 500
