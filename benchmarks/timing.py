"""Timing beside a peer. Import this first: it holds BLAS to one thread."""

import gc
import os
import time

for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS":
    os.environ[variable] = "1"


def per_item(start, warm, items, repeats=5):
    """Microseconds of processor time an item, the best of several stretches of one stream.

    `start()` gives a function that processes the items from one index up to another.
    """
    work, best = start(), float("inf")
    work(0, warm)
    for first in range(warm, warm + repeats * items, items):
        began = time.process_time()
        work(first, first + items)
        best = min(best, time.process_time() - began)
    return 1e6 * best / items


def slowest(start, items):
    """The longest step in microseconds. Each counts at the better of two runs, to leave out stalls."""
    best = [float("inf")] * items
    gc.disable()
    for work in start(), start():
        for index in range(items):
            began = time.perf_counter()
            work(index, index + 1)
            best[index] = min(best[index], time.perf_counter() - began)
    gc.enable()
    return 1e6 * max(best)


def heading(*columns):
    print("\n| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))


def row(*cells):
    print(
        "| "
        + " | ".join(
            f"{cell:,.0f}"
            if isinstance(cell, float) and cell >= 100
            else f"{cell:.3g}"
            if isinstance(cell, float)
            else cell
            for cell in cells
        )
        + " |",
        flush=True,
    )
