"""Streams to time on, and ways of feeding them to a model. Each way gives a `start` for `timing.per_item`."""

import functools
import warnings

import numpy as np

warnings.filterwarnings("ignore", "the batch has")


@functools.cache
def sensor(size, dirty=False):
    """Irregular times and noisy values; if `dirty`, with 1% each of late, missing and spiky readings."""
    rng = np.random.default_rng(size)
    times = np.cumsum(rng.exponential(size=size))
    values = np.sin(times / 70) + 0.5 * np.sin(times / 311) + rng.normal(0, 0.2, size)
    if dirty:
        times -= rng.uniform(1, 12, size) * (rng.random(size) < 0.01)
        values += rng.choice([0, np.nan, 5], size, p=[0.98, 0.01, 0.01])
    return times, values


@functools.cache
def table(size, features):
    rng = np.random.default_rng(size + features)
    x = rng.normal(size=(size, features))
    return x, np.sin(2 * x[:, 0]) + 0.5 * x[:, -1] + rng.normal(0, 0.2, size)


def as_dicts(x):
    return [dict(zip((f"x{k}" for k in range(x.shape[1])), row, strict=True)) for row in x.tolist()]


def singly(make, times, values):
    """`make()` gives a function of one time and one value."""
    readings = list(zip(np.asarray(times).tolist(), values.tolist(), strict=True))

    def start():
        update = make()

        def work(first, end):
            for time, value in readings[first:end]:
                update(time, value)

        return work

    return start


def in_arrays(make, times, values):
    """`make()` gives a function of an array of times and one of values."""

    def start():
        update = make()
        return lambda first, end: update(times[first:end], values[first:end])

    return start


def predict_and_learn(make, rows, y, timed=False):
    pairs = list(zip(rows, y.tolist(), strict=True))

    def start():
        model = make()

        def work(first, end):
            for x, target in pairs[first:end]:
                model.predict_one(x)
                model.learn_one(x, target)

        def timed_work(first, end):
            for now, (x, target) in enumerate(pairs[first:end], first):
                model.predict_one(x)
                model.learn_one(x, target, t=now)

        return timed_work if timed else work

    return start
