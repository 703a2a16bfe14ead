import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow
import pytest

pytest.importorskip("pyspark", reason='the Spark tests need the extra: pip install ".[spark]"')

from spark_fleet import COLUMNS, SCHEMA, expected, found, readings

import streamkern as sk
from streamkern.spark import smooth, tasks

pytestmark = pytest.mark.xdist_group("spark")
PACKAGE = Path(sk.__file__).parent


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the executor through /proc")
def test_no_row_is_lost_doubled_or_changed_when_an_executor_is_killed(tmp_path):
    sk.Smoother().prepare()
    program = [sys.executable, Path(__file__).with_name("spark_cluster.py"), tmp_path]
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    run = subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr[-5000:]
    assert run.stderr.count("Lost executor") >= 2


def read_only_install(folder, log):
    """A copy that logs each compilation. Files stand where caches would go, which stops even root."""
    copy = shutil.copytree(PACKAGE, folder / "streamkern", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(copy.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    with (copy / "core/jit.py").open("a") as source:
        source.write(f"on_compile(lambda: print('compiling', file=open({str(log)!r}, 'a'), flush=True))\n")
    nowhere = str(copy / "__pycache__")
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    return blocked | {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}


def test_an_executor_compiles_once_even_with_a_read_only_install(spark, tmp_path, monkeypatch):
    rows, log, logs = readings("a", range(20)), tmp_path / "log", []
    df, install = spark.createDataFrame(rows, SCHEMA), read_only_install(tmp_path, log)
    for attempt in "12":  # Spark starts new Python workers for each new environment
        environment = spark.sparkContext.environment | install | {"ATTEMPT": attempt}
        monkeypatch.setattr(spark.sparkContext, "environment", environment)
        assert found(smooth(df, **COLUMNS)) == expected(rows)
        logs.append(log.read_text())
    assert "compiling" in logs[0]
    assert logs[1] == logs[0]


# A column of all the rows would take 8e6 bytes, and the Smoothers of all the keys 2e8.
@pytest.mark.parametrize(("rows_of_a_key", "limit"), [(10**9, 4e6), (100, 4e7)], ids=["one key", "many keys"])
def test_a_partition_needs_the_memory_of_one_arrow_batch(rows_of_a_key, limit):
    def rows_smoothed(count):
        numbers = (np.arange(start, start + 5000) for start in range(0, count, 5000))
        batches = (
            pyarrow.record_batch([n // rows_of_a_key, n, np.sin(n)], ["key", "time", "raw"]) for n in numbers
        )
        for batch in tasks.smooth_partition(sk.Smoother().to_bytes(), False, batches):
            assert pyarrow.total_allocated_bytes() - before < 2e6
            yield len(batch)

    before = pyarrow.total_allocated_bytes()
    list(rows_smoothed(5000))  # loads the compiled code
    tracemalloc.start()
    try:
        assert sum(rows_smoothed(10**6)) == 10**6
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()
