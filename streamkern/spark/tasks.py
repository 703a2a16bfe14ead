"""The part of the job that runs in the executors' Python workers. `job.Job` describes the columns."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray
from pyspark.sql.streaming.state import GroupState

from streamkern.declarations.estimates import NUMBERS
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.streams import Streams
from streamkern.spark.state import Group

_OPEN_AT_ONCE = 64  # few enough that their memory stays in the processor's cache and is used again


def smooth_partition(
    template: bytes, micros: bool, batches: Iterable[pyarrow.RecordBatch]
) -> Iterator[pyarrow.RecordBatch]:
    """Smooth sorted rows. Only the latest sensor can go on into the next batch, so only it is kept."""
    blank = _opened(template)
    latest: tuple[Any, Smoother] = None, blank

    def load(key: Any) -> Smoother:
        return latest[1] if key == latest[0] else blank.fresh()

    def save(key: Any, smoother: Smoother) -> None:
        nonlocal latest
        latest = key, smoother

    for batch in batches:
        runs = pyarrow.compute.run_end_encode(batch["key"])
        times, values = batch["time"].to_numpy(), batch["raw"].to_numpy(zero_copy_only=False)
        counts = np.diff(runs.run_ends.to_numpy(), prepend=0)
        found = _smooth_runs(runs.values.to_pylist(), counts, _on_clock(times, micros), values, load, save)
        results = {name: pyarrow.array(column, from_pandas=True) for name, column in _named(found).items()}
        yield pyarrow.record_batch({"key": batch["key"], "time": batch["time"], **results})


def smooth_group(
    template: bytes, micros: bool, ttl_ms: float | None, _: Any, frames: Iterable[Any], state: GroupState
) -> Iterator[Any]:
    """Smooth one group's share of a micro-batch, which comes as pandas frames, and bring its state along."""
    import pandas  # which a batch job need not load

    group = Group(_opened(template), state.get[0] if state.exists else None)
    now = state.getCurrentProcessingTimeMs()
    if ttl_ms is not None:
        group.forget_before(now - ttl_ms)
    rows = pandas.concat(frames) if len(frames := list(frames)) > 1 else frames[0]
    keys, times, values = rows["key"].array, rows["time"].to_numpy(), rows["raw"].to_numpy()
    codes, distinct = keys.factorize()
    order = _in_order(codes, times, values)
    names, times = list(map(str, distinct.tolist())), times[order]
    save = functools.partial(group.save, now)
    found = _smooth_runs(names, np.bincount(codes), _on_clock(times, micros), values[order], group.load, save)
    state.update((group.to_text(),))
    yield pandas.DataFrame({"key": keys.take(order), "time": times, **_named(found)}, copy=False)


def _in_order(codes: NDArray[Any], times: NDArray[Any], values: NDArray[Any]) -> NDArray[np.intp]:
    """The order by key, time and value. Sorting by value is slow, and is needed only where times tie."""
    order = np.lexsort((times, codes))
    keys, stamps = codes[order], times[order]
    tied = (keys[1:] == keys[:-1]) & (stamps[1:] == stamps[:-1])
    return np.lexsort((values, times, codes)) if tied.any() else order


def _smooth_runs(
    keys: list[Any],
    counts: NDArray[Any],
    times: NDArray[Any],
    values: NDArray[Any],
    load: Callable[[Any], Smoother],
    save: Callable[[Any, Smoother], None],
) -> Estimates:
    """Smooth rows that come as one run for each key, `counts` long."""
    parts, start = [], 0
    for first in range(0, len(keys), _OPEN_AT_ONCE):
        some = slice(first, first + _OPEN_AT_ONCE)
        codes = np.repeat(np.arange(len(counts[some])), counts[some])
        rows, streams = slice(start, start + len(codes)), Streams(load, roll_back=False)
        parts.append(streams.update_many(keys[some], codes, times[rows], values[rows])[1])
        for key in keys[some]:
            save(key, streams[key])
        start = rows.stop
    return Estimates.joined(parts)


def _on_clock(times: NDArray[Any], micros: bool) -> NDArray[Any]:
    return times.view("M8[us]") if micros else times


def _named(found: Estimates) -> dict[str, NDArray[Any]]:
    return {name: getattr(found, name) for name in NUMBERS} | {"status": found.codes.view(np.int8)}


@functools.lru_cache(16)
def _opened(template: bytes) -> Smoother:
    _ensure_cache()
    return Smoother.from_bytes(template)


def _ensure_cache() -> None:
    """Where Numba can write nowhere, give it the executor's scratch folder, or each worker would compile."""
    try:
        numba.njit(cache=True)(_ensure_cache)
    except RuntimeError:
        scratch = os.environ["SPARK_LOCAL_DIRS"].split(",")[0]
        numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, "streamkern"))
