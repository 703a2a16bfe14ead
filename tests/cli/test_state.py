import shutil
from pathlib import Path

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
