"""Train the default model's two networks, and write their weights into the package.

python training/train.py [--updates N] [--seed N] [--start FILE] [--output FILE]
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the matrices are small, and each worker has a thread of its own

import argparse
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path

import backward
import judging
import numpy as np
import objective
import recordings
import sensors
from rollout import Rollout
from soap import Soap

from streamkern.core.adaptive.network import MEMORY, SHAPES, WEIGHTS_FILE

UPDATES, SENSORS = 150_000, 60_000
WORKERS, GROUP = 6, 8  # each plays one group of sensors for an update, which fits in the processor's cache
WAITING = 64  # groups that each has under way
RATE, WARM_UP, COOLING = 3e-3, 200, 0.8  # it rises for so many updates, and falls for this share of them


def matrices_of(numbers):
    """Those of `SHAPES`, with the gates and the outputs side by side."""
    parts = np.split(numbers, np.cumsum([rows * columns for rows, columns in SHAPES.values()])[:-1])
    first, gates, outputs, *judges = map(np.reshape, parts, SHAPES.values())
    return [first, np.hstack([gates, outputs]), *judges]


def numbers_of(matrices):
    """The other way, in single precision, and starting at a cache line."""
    first, second, *judges = matrices
    numbers = np.concatenate([part.ravel() for part in (first, *np.hsplit(second, [2 * MEMORY]), *judges)])
    room = np.empty(len(numbers) + 16, "f4")
    aligned = room[-room.ctypes.data % 64 // 4 :][: len(numbers)]
    aligned[:] = numbers
    return aligned


def first_matrices(rng):
    """They make a plain Kalman filter that believes every reading."""
    matrices = matrices_of(rng.normal(0, 0.12, sum(rows * columns for rows, columns in SHAPES.values())))
    second, verdicts = matrices[1], matrices[-1]
    second[:, :MEMORY] = second[:, 2 * MEMORY :] = verdicts[:] = 0
    second[-1, :MEMORY], verdicts[-1] = -np.linspace(0.5, 7, MEMORY), -4
    second[-1, 2 * MEMORY :] = [*np.repeat([0, -6, -11], 8), 0, -5, -8, 0, 0, -12, -9, -2]
    return matrices


class Worker:
    """Plays some of the sensors."""

    def __init__(self, table, ends, rng):
        self._rollout, self._cases = Rollout(table, ends, GROUP, WAITING, rng), judging.Cases(rng)
        self._usual = np.zeros((WAITING * GROUP, 2, 3))

    def gradients(self, numbers, matrices):
        """By each matrix; and the parts of the loss."""
        rollout, parts = self._rollout, np.zeros(6)
        places, fresh = rollout.advance(numbers)
        self._usual[places][fresh] = 0, 0, 0.3
        objective.differentiate(rollout.steps, rollout.starts, self._usual[places], parts)
        found = backward.gradients(rollout, *matrices[:2])
        self._cases.add(rollout.steps)
        by_judge, parts[objective.MISJUDGED] = judging.gradients(*self._cases.draw(), matrices[2:])
        return *found, *by_judge, parts


def simulate(rng):
    """The rows of all the sensors, and where each one's begin."""
    sensor = partial(sensors.sensor, series=recordings.load())
    with ProcessPoolExecutor() as processes:
        pool = list(processes.map(sensor, rng.integers(2**40, size=SENSORS), chunksize=500))
    return np.concatenate(pool), np.cumsum([0, *map(len, pool)])


def train(updates, seed, start, output):
    rng, began = np.random.default_rng(seed), time.time()
    table, ends = simulate(rng)
    matrices = matrices_of(np.load(start).astype(float)) if start else first_matrices(rng)
    workers = [Worker(table, ends, own) for own in rng.spawn(WORKERS)]
    optimisers, losses = [Soap(matrix.shape) for matrix in matrices], 0
    print("updates, seconds; error now, error with hindsight, verdicts, noise, misses of the band")
    with ThreadPoolExecutor(min(WORKERS, os.cpu_count())) as threads:
        for done in range(1, updates + 1):
            given = repeat(numbers_of(matrices)), repeat([matrix.astype("f4") for matrix in matrices])
            *found, parts = map(sum, zip(*threads.map(Worker.gradients, workers, *given), strict=True))
            rate = RATE * min(1, done / WARM_UP, (1 - done / updates) / COOLING + 0.003)
            list(threads.map(Soap.step, optimisers, matrices, found, repeat(rate)))
            losses = losses + parts
            if done % max(updates // 20, 1) == 0 or done == updates:
                print(done, round(time.time() - began), (losses[:-1] / losses[-1]).round(4), flush=True)
                losses = 0
                np.save(f"{output}.partial.npy", numbers_of(matrices))
    Path(f"{output}.partial.npy").replace(output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--updates", type=int, default=UPDATES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", help="weights to go on from, to try a change quickly")
    parser.add_argument("--output", default=WEIGHTS_FILE)
    train(**vars(parser.parse_args()))
