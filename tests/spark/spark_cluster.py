"""Runs a batch job and a stream on two executors, and kills one in the middle of each.

It is a program of its own because a process can have only one Spark. Its argument is an empty folder.
"""

import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

import pyspark
from spark_fleet import COLUMNS, SCHEMA, START, Feed, expected, found, readings, start_spark

import streamkern
from streamkern.spark import smooth


def killing_once(estimates, marker):
    """Kill the first executor that has smoothed some late rows, and has more to pass on."""

    def parent_of(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])

    def pass_on(batches):
        for number, batch in enumerate(batches):
            if number >= 2 and max(batch["time"].to_pylist()) >= late:
                executor = parent_of(os.getppid())  # worker, daemon, executor
                assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
                try:
                    marker.symlink_to(str(executor))
                except FileExistsError:
                    pass
                else:
                    os.kill(executor, signal.SIGKILL)
                    os._exit(1)
            yield batch

    late = START + timedelta(minutes=50)
    return estimates.mapInArrow(pass_on, estimates.schema)


def assert_killed(marker):
    assert not Path("/proc", marker.readlink()).exists()


def main(folder):
    # The cluster keeps its work inside Spark's home.
    (home := folder / "home").mkdir()
    for part in "bin", "jars", "python":
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    os.environ["SPARK_HOME"] = str(home)
    settings = {
        "spark.executorEnv.PYTHONPATH": str(Path(streamkern.__file__).parents[1]),
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    batches = [readings("abcdefgh", range(start, start + 50), seed=start) for start in (0, 50, 100)]
    with start_spark("local-cluster[2,1,1024]", folder, **settings) as spark:
        feed = Feed(spark, folder)
        feed.add(*batches)
        feed.run(killing_once(smooth(feed.stream(), **COLUMNS), folder / "stream"))
        assert_killed(folder / "stream")
        assert feed.results() == expected(*batches)

        archive = spark.read.schema(SCHEMA).parquet(str(feed.inbox))
        estimates = found(killing_once(smooth(archive, **COLUMNS), folder / "batch"))
        assert_killed(folder / "batch")
        assert estimates == expected(*batches)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
