"""Many streams at once, by the wall clock, beside polars-online and beside one stream.

python benchmarks/fleet.py    polars-online needs Python 3.12
"""

import time

import numpy as np
import polars as pl
import polars_online as po

import streamkern as sk

ROWS = 2_000_000


def readings(streams, rows=ROWS):
    """Interleaved: every stream has a reading each second, of a noisy wave of its own phase."""
    random = np.random.default_rng(0)
    codes, times = np.arange(rows) % streams, (np.arange(rows) // streams).astype(float)
    return codes, times, np.sin(times / 80 + codes) + random.normal(0, 0.1, rows)


def alternately(*works, repeats=5):
    """The best seconds of each, taken in turns so that all meet the same machine."""
    best = [np.inf] * len(works)
    for _ in range(repeats):
        for place, work in enumerate(works):
            started = time.perf_counter()
            work()
            best[place] = min(best[place], time.perf_counter() - started)
    return best


def holt(frame, **grouping):
    spec = po.spec.holt("holt", targets=["y"], clock="t", half_life=5.0, gap_cap=1e9, **grouping)
    return po.ModelBank([spec]).fit_predict(frame)


def row(work, rows, ours, peer, theirs):
    print(f"| {work} | {1e6 * ours / rows:.2f} | {peer} | {1e6 * theirs / rows:.2f} | {theirs / ours:.2f} |")


print("| Work | µs a reading | Peer | Its µs | Our speed over its |\n|---|---|---|---|---|")
_, times, values = readings(1)
frame = pl.DataFrame({"t": times, "y": values})
ours, theirs = alternately(lambda: sk.smooth(times, values), lambda: holt(frame))
row("one stream, arrays", ROWS, ours, "polars-online `holt`", theirs)

frame = pl.DataFrame(dict(zip(("key", "t", "y"), readings(1000), strict=True)))
ours, theirs = alternately(lambda: sk.smooth(frame, time="t", by="key"), lambda: holt(frame, group="key"))
row("a frame of 1,000 streams", ROWS, ours, "the same with `group=`", theirs)

keys, streams = [f"sensor/{number}" for number in range(10_000)], sk.Streams()
batches = zip(*(column.reshape(-1, len(keys)) for column in readings(len(keys), 3 * ROWS)), strict=True)


def take(count=100):
    for _ in range(count):
        streams.update_many(keys, *next(batches))


take()
ours, theirs = alternately(take, lambda: sk.smooth(times[: ROWS // 2], values[: ROWS // 2]))
row("`Streams`, 10,000 with one reading each", ROWS // 2, ours, "one stream, arrays", theirs)
