"""Times `streamkern replay` as a whole process against pandas and Polars, and measures its memory.

    python benchmarks/replay.py [--quick]

A full run needs 3 GB of temporary space.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPLAY = [sys.executable, "-m", "streamkern", "replay"]
PYTHON = [sys.executable, "-c"]

# Every job is a child process, the making of logs too: a child's peak memory starts at its parent's.
MAKE = """
import sys, numpy as np, polars as pl
path, rows, sensors = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng = np.random.default_rng(0)
with open(path, "wb") as file:
    for start in range(0, rows, 5_000_000):
        row = np.arange(start, min(start + 5_000_000, rows))
        tick = row // sensors
        time = np.datetime64("2024-01-01", "ms") + tick * 1000 + rng.integers(0, 500, len(row))
        value = 20 + 3 * np.sin(tick / 300 + row % sensors) + rng.normal(0, 0.3, len(row))
        value += 30 * (rng.random(len(row)) < 1e-3)
        frame = pl.DataFrame({"time": time, "value": value.round(3)})
        if sensors > 1:
            frame = frame.with_columns(sensor="s" + pl.Series(row % sensors).cast(pl.String))
        if path.endswith(".csv"):
            frame.write_csv(file, include_header=start == 0)
        elif path.endswith(".xlsx"):
            frame.to_pandas().to_excel(file, index=False, engine="openpyxl")
        else:
            frame.write_parquet(file) if path.endswith(".parquet") else frame.write_ndjson(file)
"""
# The peers write the same seven columns, with plain arithmetic in place of the estimates that they lack.
PANDAS = """
import sys, pandas as pd
read = {"csv": pd.read_csv, "jsonl": lambda path: pd.read_json(path, lines=True), "parquet": pd.read_parquet}
read["xlsx"] = lambda path: pd.read_excel(path, engine="calamine")
log = read[sys.argv[1].rpartition(".")[2]](sys.argv[1])
time = pd.to_datetime(log["time"], format="ISO8601")
smooth = log["value"].ewm(halflife="30s", times=time).mean()
columns = dict(stream="value", time=time, raw=log["value"], smooth=smooth)
columns |= dict(std=(log["value"] - smooth).abs(), slope=smooth.diff(), status="ok")
pd.DataFrame(columns).to_csv(sys.argv[2], index=False)
"""
POLARS = """
import sys, polars as pl
smooth = pl.col("value").ewm_mean_by("time", half_life="30s")
pl.scan_csv(sys.argv[1], schema_overrides={"time": pl.Datetime("ms")}).with_columns(smooth=smooth).select(
    stream=pl.lit("value"), time="time", raw="value", smooth="smooth",
    std=(pl.col("value") - pl.col("smooth")).abs(), slope=pl.col("smooth").diff(), status=pl.lit("ok"),
).collect().write_csv(sys.argv[2])
"""


def measure(*command, repeats=1):
    """The least seconds, and the most megabytes, of a process."""
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            messages = process.stderr.read().decode()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(messages)
        runs.append(
            (time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
        )
    return min(seconds for seconds, _ in runs), max(megabytes for _, megabytes in runs)


def made(path, rows, sensors=1):
    measure(*PYTHON, MAKE, path, rows, sensors)
    return path


def row(job, ours, baseline, theirs, target, *, faster):
    ratio = f"{theirs / ours:.2f}x as fast" if faster else f"{ours / theirs:.2f}x the time"
    print(f"| {job} | {ours:.2f} s | {baseline} | {theirs:.2f} s | {ratio} | {target} |", flush=True)


def starting(repeats):
    measure(*REPLAY, "--sample")  # compiles, if it must
    for job, args, imports, target in (
        ("`--help`", [*REPLAY[:-1], "--help"], "import numpy", "at most 3x"),
        ("a small log", [*REPLAY, "--sample"], "import numba, pyarrow", "at most 2x"),
    ):
        ours, theirs = measure(*args, repeats=repeats)[0], measure(*PYTHON, imports, repeats=repeats)[0]
        row(job, ours, f"`{imports}`", theirs, target, faster=False)


def throughput(folder, rows, repeats):
    log, out = made(folder / "one.csv", rows), folder / "out.csv"
    ours, memory = measure(*REPLAY, log, "-o", out, repeats=repeats)
    job = f"{rows:,} rows, CSV to CSV"
    row(job, ours, "pandas", measure(*PYTHON, PANDAS, log, out)[0], "at least 4x", faster=True)
    row(job, ours, "Polars", measure(*PYTHON, POLARS, log, out, repeats=repeats)[0], "none", faster=True)
    many, many_memory = measure(*REPLAY, made(log, rows, 1000), "-o", out, repeats=repeats)
    row("1,000 interleaved sensors", many, "one sensor", ours, "at most 2x", faster=False)
    for kind, length in ("jsonl", rows // 5), ("parquet", rows // 5), ("xlsx", rows // 25):
        other = made(folder / f"one.{kind}", length)
        ours, theirs = measure(*REPLAY, other, "-o", out)[0], measure(*PYTHON, PANDAS, other, out)[0]
        row(f"{length:,} rows, {kind} to CSV", ours, "pandas", theirs, "at least 2x", faster=True)
    most = measure(*REPLAY, made(log, rows, 20_000), "-o", out)[1]
    longer = measure(*REPLAY, made(log, 10 * rows), "-o", os.devnull)[1]
    peaks = {f"{rows:,} rows": memory, "1,000 interleaved sensors": many_memory}
    return peaks | {"20,000 interleaved sensors": most, f"{10 * rows:,} rows": longer}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a small run")
    quick = parser.parse_args().quick
    print("| Job | streamkern | Against | Its time | Ratio | Target |\n|---|---|---|---|---|---|")
    starting(1 if quick else 7)
    with tempfile.TemporaryDirectory() as folder:
        peaks = throughput(Path(folder), 100_000 if quick else 5_000_000, 1 if quick else 2)
    print("\n| Job | Peak memory | Target |\n|---|---|---|")
    for job, megabytes in peaks.items():
        print(f"| {job} | {megabytes:.0f} MB | under 500 MB, and the same at ten times the rows |")


if __name__ == "__main__":
    main()
