import shutil
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    "options", [[], ["--lag", 4], ["--rate", 2], ["--every", "7min"], ["--every", 45, "--lag", 2]]
)
def test_two_runs_give_what_one_gives(replay, noisy, options):
    header, *lines = noisy[0]
    Path("yesterday.csv").write_text(header + "".join(lines[:150]))
    Path("today.csv").write_text(header + "".join(lines[150:]))
    options = ["--value", "temp", *options]
    first, second = (
        replay(name, "--state", "kept", *options).records for name in ("yesterday.csv", "today.csv")
    )
    assert first + second == replay("log.csv", "--state", "other", *options).records


def test_the_order_of_day_and_month_is_remembered(replay):
    Path("a.csv").write_text("date,v\n31/01/2024,1\n")
    Path("b.csv").write_text("date,v\n01/02/2024,1\n")
    replay("a.csv", "--state", "kept")
    assert replay("b.csv", "--state", "kept").records[0]["time"] == "2024-02-01T00:00:00"


def test_a_state_that_does_not_fit_is_refused_and_kept(replay, noisy):
    replay("log.csv", "--state", "kept")
    saved = Path("kept").read_bytes()
    assert "other options" in replay("log.csv", "--state", "kept", "--timescale", "1h").err
    assert "times were dates" in replay("log.csv", "--state", "kept", "--rate", 1).err
    assert Path("kept").read_bytes() == saved
    Path("kept").write_bytes(saved[:-9])
    assert "is damaged" in replay("log.csv", "--state", "kept").err
    shutil.copy("log.csv", "kept")
    assert "not a state file" in replay("log.csv", "--state", "kept").err


@pytest.mark.parametrize("length", [60, 9000])
@pytest.mark.parametrize("first", [0, 1705320000])
@pytest.mark.parametrize("options", [[], ["--wide"], ["--every", 7]])
def test_rows_already_seen_are_passed_over(replay, length, first, options):
    values = np.random.default_rng(0).normal(size=length).round(2)
    rows = [f"{first + n // 4},{'ab'[n % 2]},{value}\n" for n, value in enumerate(values)]
    third = length // 3 + 2  # in the middle of a second
    for name, part in {
        "a": rows[:third],
        "grown": rows[: 2 * third],
        "rolled": rows[third:],
        "all": rows,
    }.items():
        Path(name).write_text("time,sensor,v\n" + "".join(part))
    runs = [replay(name, "--state", "kept", *options) for name in ("a", "a", "grown", "rolled", "a")]
    assert f"passed over {third:,} rows" in runs[1].err
    if "--every" not in options:
        assert [record for run in runs for record in run.records] == replay("all", *options).records
    assert runs[1].records == runs[4].records == []
    assert replay("a", "grown", "a", "rolled", *options).records == replay("all", *options).records


def test_other_readings_at_the_same_times_are_not_passed_over(replay):
    for seed in (0, 1):
        values = np.random.default_rng(seed).integers(0, 3, 50)
        Path("boot.csv").write_text("millis,v\n" + "".join(f"{10 * n},{v}\n" for n, v in enumerate(values)))
        assert replay("boot.csv", "--state", "kept").column("raw").tolist() == values.tolist()


def test_keys_and_codes_are_remembered(replay):
    Path("a.csv").write_text("t,sensor,v\n1,a,1\n1,b,2\n2,a,999\n2,b,3\n")
    Path("b.csv").write_text("t,sensor,v\n3,a,999\n")
    replay("a.csv", "--state", "kept")
    assert [(row["stream"], row["raw"]) for row in replay("b.csv", "--state", "kept").records] == [
        ("a/v", "")
    ]
    replay("b.csv", "--state", "unsplit")
    assert "--by 'sensor'" in replay("a.csv", "--state", "unsplit").err


@pytest.mark.parametrize("options", [[], ["--lag", 2], ["--wide"], ["--every", 3], ["--forecast", 2]])
def test_streams_that_wait_on_disk_give_the_same(replay, monkeypatch, options):
    values = np.random.default_rng(0).normal(size=(60, 11)).round(2)
    for name, times in {"a": range(30), "b": range(30, 60)}.items():
        rows = (f"{t},s{k},{values[t, k]}\n" for t in times for k in range(11))
        Path(name).write_text("time,sensor,v\n" + "".join(rows))

    def runs(state):
        found = [replay(name, "--state", state, *options).records for name in "ab"] + [
            replay("a", *options).records
        ]
        return [sorted(map(str, records)) if "--lag" in options else records for records in found]

    expected = runs("in memory")
    monkeypatch.setattr("streamkern.logs.replay.parking.RESIDENT", 4)
    monkeypatch.setattr("streamkern.logs.replay.parking._GROUP", 2)
    assert runs("on disk") == expected
