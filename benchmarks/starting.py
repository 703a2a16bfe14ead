"""How long the command line takes to start, with a warm cache and with none.

python benchmarks/starting.py
"""

import os
import subprocess
import sys
import tempfile
import time

from timing import heading, row

COMMAND = [sys.executable, "-m", "streamkern"]
SAMPLE = [*COMMAND, "replay", "--sample"]


def seconds(command, repeats=9, **environment):
    durations = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        durations.append(time.perf_counter() - began)
    return min(durations)


if __name__ == "__main__":
    heading("Work", "Seconds", "Against", "Seconds", "Result", "Target")
    for work, command, imports, target in (
        ("`--help`", [*COMMAND, "--help"], "numpy", 3),
        ("replay of a small log", SAMPLE, "numba, pyarrow", 3),
    ):
        ours, theirs = seconds(command), seconds([sys.executable, "-c", f"import {imports}"])
        row(work, ours, f"`import {imports}`", theirs, f"{ours / theirs:.2f}x the time", f"within {target}x")
    for method in "auto", "nw", "gp":
        with tempfile.TemporaryDirectory() as empty:
            row(
                f"first run ever, `--method {method}`",
                seconds([*SAMPLE, "--method", method], 1, NUMBA_CACHE_DIR=empty),
                "",
                "",
                "",
                "20 s",
            )
