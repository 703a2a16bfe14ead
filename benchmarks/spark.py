"""Rows a second on Spark, beside the same job with a function that only passes rows through.

Also estimates what ten million sensors need. Run: python benchmarks/spark.py [--quick]
"""

import argparse
import math
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
from pyspark.sql import SparkSession

import streamkern as sk
from streamkern.spark import smooth
from streamkern.spark.job import GROUPS, Job

COLUMNS = {"time": "time", "value": "value", "by": "sensor"}
SCHEMA = "sensor string, time timestamp, value double"
CORES, TARGET, FLEET = 2, 0.5, 10_000_000
GROWN = 64  # readings after which a sensor's state has its full size


def results_of(raw):
    return {"raw": raw, "smooth": raw, "std": raw, "slope": raw, "status": np.zeros(len(raw), np.int8)}


def pass_batches(batches):
    for batch in batches:
        yield pyarrow.record_batch({"key": batch["key"], "time": batch["time"], **results_of(batch["raw"])})


def pass_frames(_, frames, state):
    for frame in frames:
        columns = {"key": frame["key"].array, "time": frame["time"].to_numpy()}
        yield pandas.DataFrame(columns | results_of(frame["raw"].to_numpy()), copy=False)


def passed(df):
    job = Job(df, **COLUMNS)
    return job.by_group(pass_frames) if df.isStreaming else job.by_partition(pass_batches)


def smoothed(df):
    return smooth(df, **COLUMNS)


def write_files(folder, keys, lengths):
    """One file for each length, with so many seconds of one reading a second from every sensor."""
    folder.mkdir()
    rng, names, start = np.random.default_rng(0), pyarrow.array([f"pump-{key}" for key in range(keys)]), 0
    for number, length in enumerate(lengths):
        second, key = np.divmod(np.arange(start * keys, (start + length) * keys), keys)
        table = {
            "sensor": names.take(key),
            "time": pyarrow.array((1_700_000_000 + second) * 10**6, pyarrow.timestamp("us", "UTC")),
            "value": np.sin(second / 60 + key) + rng.normal(0, 0.1, len(key)),
        }
        path, start = folder / f"{number}.parquet", start + length
        pyarrow.parquet.write_table(pyarrow.table(table), path, row_group_size=2**18)
    return sorted(map(str, folder.iterdir()))


def batch_rate(spark, apply, files):
    df = spark.read.schema(SCHEMA).parquet(*files)
    rows, start = df.count(), time.perf_counter()
    apply(df).write.format("noop").mode("overwrite").save()
    return rows / (time.perf_counter() - start)


def stream_progress(spark, files):
    """For our query and the peer's, the reports of every micro-batch but the first, which fills the state.

    They take each file in turn, so that the machine's changes of pace fall on both alike.
    """
    with tempfile.TemporaryDirectory() as scratch:
        queries = {}
        for apply in smoothed, passed:
            (inbox := Path(scratch, apply.__name__)).mkdir()
            writer = apply(spark.readStream.schema(SCHEMA).parquet(str(inbox))).writeStream.format("noop")
            queries[inbox] = writer.start(checkpointLocation=f"{inbox}-checkpoint")
        for file in map(Path, files):
            for inbox, query in queries.items():
                (inbox / file.name).hardlink_to(file)
                query.processAllAvailable()
        for query in queries.values():
            query.stop()
    return [
        [report for report in query.recentProgress if report.numInputRows][1:] for query in queries.values()
    ]


def stream_rate(progress):
    return median(1000 * report.numInputRows / report.durationMs["triggerExecution"] for report in progress)


def start_spark():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.driver.memory": "8g",
        "spark.sql.streaming.pollingDelay": "500ms",  # so that the idle query stays idle
        "spark.sql.shuffle.partitions": str(2 * CORES),
    }
    return SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()


def print_rates(job, keys, each, ours, peer):
    verdict = "met" if ours / peer >= TARGET else "MISSED"
    cells = f"{keys:,} | {each:,} | {ours:,.0f} | {peer:,.0f} | {ours / peer:.2f} | {TARGET}, {verdict}"
    print(f"| {job} | {cells} |", flush=True)


def print_sizing(keys, interval, progress):
    state, rate = progress[-1].stateOperators[0], stream_rate(progress)
    saved, held = state.customMetrics["stateOnCurrentVersionSizeBytes"] / keys, state.memoryUsedBytes / keys
    print(f"\n{FLEET:,} sensors at one reading a second, in micro-batches of {interval} s,")
    print(f"scaled from streaming {keys:,} on {CORES} cores:\n")
    print("| Quantity | Estimate |\n|---|---|")
    print(f"| state of a sensor, compressed | {saved:,.0f} bytes |")
    print(f"| state of all sensors, rewritten in each micro-batch | {saved * FLEET / 1e9:,.0f} GB |")
    print(f"| state of one of the {GROUPS:,} groups | {saved * FLEET / GROUPS / 1e6:,.0f} MB |")
    print(f"| executors' memory held by Spark's default state store | {held * FLEET / 1e9:,.0f} GB |")
    print(f"| rows a second for each core | {rate / CORES:,.0f} |")
    print(f"| cores, with none to spare | {math.ceil(FLEET * CORES / rate):,} |")


def compare(spark, folder, keys, each):
    """Print the rates for so many keys, and return the reports of the full-sized micro-batches."""
    few = max(each // 10, 1)
    files = write_files(folder, keys, [max(GROWN, each // 4), *[each] * 3, *[few] * 3])
    for apply in smoothed, passed:  # to warm up
        batch_rate(spark, apply, files[4:])
    print_rates(
        "batch", keys, 2 * each, *(batch_rate(spark, apply, files[1:3]) for apply in (smoothed, passed))
    )
    ours, peer = stream_progress(spark, files)
    print_rates("streaming", keys, each, stream_rate(ours[:3]), stream_rate(peer[:3]))
    print_rates("streaming, short micro-batches", keys, few, stream_rate(ours[3:]), stream_rate(peer[3:]))
    return ours[:3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run, whose figures mean little")
    parser.add_argument("--interval", type=int, default=30, help="seconds of readings in a micro-batch")
    options = parser.parse_args()
    fleets = (20, 200) if options.quick else (200, 100_000)
    rows = options.interval * fleets[-1]  # in a micro-batch, at either number of keys
    sk.Smoother().prepare()
    with start_spark() as spark, tempfile.TemporaryDirectory() as scratch:
        print("| Job | Keys | Rows a key in a batch | Rows/s | Passed through | Ratio | Target |")
        print("|---|---|---|---|---|---|---|")
        for keys in fleets:
            progress = compare(spark, Path(scratch, str(keys)), keys, rows // keys)
        print_sizing(fleets[-1], options.interval, progress)


if __name__ == "__main__":
    main()
