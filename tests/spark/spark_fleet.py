"""Readings for the Spark tests, and what the library makes of them one by one."""

import math
import os
import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow
import pyarrow.parquet
from pyspark.sql import SparkSession

import streamkern as sk

COLUMNS = {"time": "at", "value": "level", "by": "sensor"}
SCHEMA = "sensor string, at timestamp, level double"
# The session's zone has its hour from 00:00 UTC twice on this night.
START = datetime(2024, 10, 26, 23, 30, tzinfo=UTC)


def start_spark(master, folder, **settings):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts sooner
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Europe/Berlin",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",  # so that sensors span batches
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    } | settings
    return SparkSession.builder.master(master).config(map=settings).getOrCreate()


def readings(sensors, ticks, seed=0):
    """Shuffled rows of (key, time, value), with spikes, a step, missing values and tied times."""
    rng, rows = np.random.default_rng(seed), []
    for number, sensor in enumerate(sensors):
        for tick in ticks:
            time = START + timedelta(minutes=tick, microseconds=number)
            for _ in range(1 + 2 * (tick % 17 == 3)):
                value = number + math.sin(tick / 20) + 9 * (tick >= 70) + rng.normal(0, 0.1)
                odd = [None, math.nan, math.inf, value + 50]
                rows.append((sensor, time, odd[pick] if (pick := rng.integers(50)) < 4 else value))
    return [rows[index] for index in rng.permutation(len(rows))]


def _null_for_nan(number):
    return None if number is None or math.isnan(number) else number


def _time_then_value(row):
    value = _null_for_nan(row[2])
    return row[1], value is None, value or 0


def expected(*batches, make=sk.Smoother):
    smoothers, rows = defaultdict(make), Counter()
    for batch in batches:
        for key, time, value in sorted(batch, key=_time_then_value):
            _, *numbers, status = smoothers[key].update(time, value)
            rows[(key, time, *map(_null_for_nan, numbers), str(status))] += 1
    return rows


def found(df):
    return Counter(tuple(row.values()) for row in df.toArrow().to_pylist())


class Feed:
    """A folder of Parquet files, each a micro-batch, with a checkpoint and a folder of results."""

    def __init__(self, spark, folder, schema=SCHEMA):
        self.spark, self.folder, self.schema = spark, folder, schema
        self.inbox = folder / "in"
        self.inbox.mkdir(parents=True)

    def add(self, *batches):
        for batch in batches:
            number = len(list(self.inbox.iterdir()))
            table = pyarrow.table(list(zip(*batch, strict=True)), names=["sensor", "at", "level"])
            pyarrow.parquet.write_table(table, draft := self.folder / "draft")
            os.utime(draft, (1e9 + number, 1e9 + number))  # Spark takes files in order of age
            draft.rename(self.inbox / f"{number}.parquet")

    def stream(self):
        return (
            self.spark.readStream.schema(self.schema).option("maxFilesPerTrigger", 1).parquet(str(self.inbox))
        )

    def start(self, estimates, **trigger):
        writer = estimates.writeStream.option("checkpointLocation", str(self.folder / "checkpoint"))
        return writer.trigger(**trigger).start(str(self.folder / "out"), format="parquet")

    def run(self, estimates):
        """Start from the checkpoint, take all that is waiting, and stop."""
        query = self.start(estimates, availableNow=True)
        try:
            assert query.awaitTermination(240)
        finally:
            query.stop()
        return query

    def results(self):
        return found(self.spark.read.parquet(str(self.folder / "out")))
