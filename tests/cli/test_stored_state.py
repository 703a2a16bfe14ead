"""A --state file of each format version opens and carries on. Run this file to add the present sample."""

import math
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from streamkern.logs.replay.state import FORMAT_VERSION

SAMPLES = Path(__file__).parent / "samples"
OPTIONS = ["--every", "90s", "--lag", "2", "--tz", "Europe/Berlin"]


def write_log(path, minutes):
    rows = (
        f"31/01/2027 {m // 60}:{m % 60:02},{9 * math.sin(m / 15) + math.sin(m * m):.3f}\n" for m in minutes
    )
    path.write_text("time,level\n" + "".join(rows))
    return path


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_sample_carries_on(replay, version):
    shutil.copy(SAMPLES / f"state-{version}.bin", "stored")
    replay(write_log(Path("first.csv"), range(150)), "--state", "fresh", *OPTIONS)
    second = write_log(Path("second.csv"), range(150, 200))
    found, expected = (replay(second, "--state", state, *OPTIONS) for state in ("stored", "fresh"))
    assert [row["time"] for row in found.records] == [row["time"] for row in expected.records]
    assert found.records[0]["time"] < "2027-01-31T01:30"  # owed from the first run
    assert found.column("smooth") == pytest.approx(expected.column("smooth"), abs=0.05)  # machines differ


if __name__ == "__main__":
    SAMPLES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        log, state = write_log(Path(folder, "first.csv"), range(150)), Path(folder, "state")
        command = [sys.executable, "-m", "streamkern", "replay", log, "--state", state, *OPTIONS]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        shutil.copyfile(state, SAMPLES / f"state-{FORMAT_VERSION}.bin")
