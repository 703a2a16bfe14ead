"""Simulated sensors, whose truth, noise and glitches are known. A new kind of fault is a few lines here."""

import numpy as np
import recordings
import shapes
from scipy.ndimage import median_filter
from shapes import log_uniform, matern, one_of, standard

TIME, READING, TRUTH, NOISE, GLITCH = range(COLUMNS := 5)  # of a sensor


def _clock(rng, n):
    """Times, about one apart."""
    match one_of(rng, {"regular": 54, "jittery": 14, "Poisson": 27, "bursts": 5}):
        case "regular":
            gaps = np.ones(n)
        case "jittery":
            gaps = 1 + rng.uniform(-0.5, 0.5, n) * rng.random()
        case "Poisson":
            gaps = rng.exponential(size=n)
        case _:
            gaps = np.where(np.arange(n) % rng.integers(2, 12), 1, log_uniform(rng, 10, 5000))
            gaps /= gaps.mean()
    if rng.random() < 0.3:
        dropouts = rng.random(n) < log_uniform(rng, 0.001, 0.02)
        gaps = np.where(dropouts, np.exp(rng.uniform(0.7, rng.choice([3.5, 5.5]), n)), gaps)
    return np.cumsum(gaps)


def _spells(rng, n):
    if rng.random() < 0.5:
        return matern(rng, n, log_uniform(rng, 6, 40), 3) > rng.uniform(0.6, 1.5)
    length = rng.integers(8, 40)
    return np.arange(n)[::-1] % (length * rng.uniform(3, 12)) < length


def _noise_sizes(rng, n):
    twist = rng.random()
    if twist < 0.1:  # changes once
        return np.where(np.arange(n) < rng.integers(n), 1, log_uniform(rng, 0.1, 10))
    if twist < 0.18:  # drifts
        return np.exp(rng.uniform(0.1, 0.7) * matern(rng, n, log_uniform(rng, 30, 1000), 2))
    if twist < 0.21:
        return 0.6 * np.where(_spells(rng, n), log_uniform(rng, 2, 6), 1)
    return np.ones(n)


def _noise(rng, n):
    kind = rng.random()
    if kind < 0.03:  # a hum, which zigzags
        patterns = (
            standard(rng.normal(size=rng.integers(2, 5))),
            standard(rng.uniform(0.4, 1, 6) * [1, -1, 1, -1, 1, -1]),
        )
        zigzag = standard(np.array([0, 1, -0.5, 0.5, -1]) + 0.15 * rng.normal(size=5))
        return np.resize([*patterns, zigzag][rng.choice(3, p=[0.6, 0.1, 0.3])], n) + log_uniform(
            rng, 0.01, 0.5
        ) * rng.normal(size=n)
    if kind < 0.07:
        return rng.uniform(-1.73, 1.73, n)
    return rng.normal(size=n) if kind < 0.77 else 0.75 * rng.standard_t(rng.uniform(2.5, 6), n)


def _glitches(rng, n, readings):
    """Offsets in noise deviations, given the readings in those."""
    offsets, way = (
        np.zeros(n),
        rng.choice([-1, 1], n) if rng.random() < 0.6 else np.full(n, rng.choice([-1, 1])),
    )
    sizes = (
        rng.uniform(6, 32, n)
        if rng.random() < 0.55
        else log_uniform(rng, 8, 3000) * rng.uniform(1, log_uniform(rng, 1.5, 12), n)
    )
    kinds = {
        "none": 50,
        "lone": 19,
        "short": 16,
        "long": 6,
        "echoes": 8,
        "codes": 2,
        "alike": 2,
        "spells": 2.5,
    }
    kind = one_of(rng, kinds)
    rate = (
        rng.uniform(0.05, 0.36)
        if kind == "echoes"
        else log_uniform(rng, 0.002, 0.015 if kind == "long" else 0.05)
    )
    if kind == "echoes" and rng.random() < 0.5:  # so many come first that they pass for noise
        rate = np.where(np.arange(n) < rng.integers(4, 20), 0.6, rate)
    starts = np.flatnonzero(rng.random(n) < rate * (kind != "none"))
    if kind == "codes":
        offsets[starts] = (
            readings.mean()
            + rng.choice((way * (sizes + np.ptp(readings)))[:2], len(starts))
            - readings[starts]
        )
    elif kind == "spells":
        offsets = _spells(rng, n) * rng.normal(size=n) * log_uniform(rng, 10, 40)
    elif kind in ("short", "long"):
        sizes = rng.uniform(1, log_uniform(rng, 1.6, 5), n) * sizes[0] if kind == "long" else sizes
        sizes *= log_uniform(rng, 1, 30) * 8 if kind == "long" and rng.random() < 0.9 else 1
        shortest, longest = (
            (1, rng.choice([2, 3, 3, 4])) if kind == "short" else (rng.integers(1, 6), rng.integers(5, 8))
        )
        ragged = rng.choice([0, 0, 0, 0.1, 1])
        for start in starts:
            run = slice(start, start + rng.integers(shortest, longest + 1))
            offsets[run] = way[start] * (ragged * sizes[run] + (1 - ragged) * sizes[start])
    else:
        offsets[starts] = (way * (sizes[0] if kind == "alike" else sizes))[starts]
    rare = rng.integers(n, size=rng.choice(4, p=[0.55, 0.25, 0.12, 0.08]))
    early = np.array([rng.integers(8), rng.integers(min(n, 150))])[rng.random(2) < 0.15]
    for place in (*rare, *early):
        offsets[place] = rng.choice([-1, 1]) * log_uniform(rng, 8, 100 if rng.random() < 0.4 else 1e6)
    return offsets


def _truth(rng, times, series):
    """The true signal, and the size of the noise on it."""
    kind, n = one_of(rng, {"flowing": 58, "real": 22, "steady": 10, "eventful": 18}), len(times)
    if kind == "flowing":
        size = log_uniform(rng, 0.04, 1.2) if rng.random() < 0.84 else log_uniform(rng, 3e-4, 0.04)
        truth = shapes.flowing(rng, times)
        if rng.random() < 0.4 and np.median(np.abs(np.diff(truth, 2))) > 0.05 * size:
            truth += size * rng.uniform(0.15, 0.6) * rng.normal(size=n)  # a rough signal is so at every scale
        return truth + (size * shapes.surges(rng, n) if rng.random() < 0.06 else 0), size
    if kind == "real":
        truth = recordings.excerpt(rng, series, times)
        roughness = max(np.median(np.abs(np.diff(truth, 2))) / 1.65, 0.04)
        return truth, roughness * (
            log_uniform(rng, 1.2, 7) if rng.random() < 0.8 else log_uniform(rng, 0.05, 1)
        )
    drift = (
        standard(times)
        if rng.random() < 0.6
        else np.interp(times, np.linspace(0, times[-1], n), matern(rng, n, n / 5, 3))
    )
    if kind == "steady":
        return log_uniform(rng, 1e-4 * n, 30 * n) * drift * (rng.random() < 0.77), 1.0
    size = log_uniform(rng, 2e-4, 0.12)
    return shapes.eventful(rng, n) + size * log_uniform(rng, 0.1, 0.03 * n) * drift * (
        rng.random() < 0.35
    ), size


def sensor(seed, series):
    """A row for each reading."""
    rng = np.random.default_rng(seed)
    n = int(log_uniform(rng, 40, 500) if rng.random() < 0.5 else log_uniform(rng, 600, 6000))
    times = _clock(rng, max(n, 400))
    truth, size = (part[:n] if np.ndim(part) else part for part in _truth(rng, times, series))
    times = times[:n]
    if rng.random() < 0.14:  # is moved, or set to another range
        truth = truth + size * log_uniform(rng, 10, 3000) * shapes.few_steps(rng, n)
    if rng.random() < 0.1 * (jumped := np.abs(np.diff(truth, prepend=truth[0])) > 30 * size).any() * (
        np.mean(jumped) < 0.1
    ):
        gaps = np.where(jumped, rng.uniform(0.1, 1, n), np.ceil(rng.exponential(0.5, n)))  # reports on change
        times = np.cumsum(
            gaps
            * np.where(
                np.roll(jumped, 1) & ~jumped & (rng.random(n) < 0.7), np.exp(rng.uniform(1.5, 4, n)), 1
            )
        )
    if rng.random() < 0.025:  # a load is reported as it goes on, perhaps half way, and as it goes off
        on = rng.random(n) < log_uniform(rng, 0.005, 0.03)
        rising, height = np.roll(on, -1) * (rng.random(n) < 0.6), size * log_uniform(rng, 20, 1000)
        truth = truth + height * np.where(on, rng.uniform(0.9, 1.1, n), rising * rng.uniform(0.1, 0.9, n))
        gaps = np.where(np.roll(on, 1), rng.uniform(4, 15, n), np.ceil(rng.exponential(0.4, n)))
        times = np.cumsum(np.where(on & np.roll(rising, 1), rng.uniform(0.1, 1, n), gaps))
    noise = size * _noise_sizes(rng, n) * (rng.random() < (0.97 if size > 0.02 else 0.8))
    errors = noise * _noise(rng, n)
    readings, glitch = truth + errors, np.abs(errors) > 6 * noise
    if rng.random() < 0.05:  # rests at a limit
        limit = np.quantile(truth, rng.uniform(0.1, 0.6))
        readings, truth = (
            np.maximum(np.where(truth > limit, readings, limit), limit),
            np.maximum(truth, limit),
        )
    if rng.random() < 0.02:  # freezes
        frozen = slice(start := rng.integers(n), start + int(log_uniform(rng, 10, 300)))
        readings[frozen] = truth[frozen] = readings[start]
        glitch[frozen] = False
    offsets = size * _glitches(rng, n, readings / size)
    if np.mean(np.diff(truth) >= 0) > 0.9 and rng.random() < 0.5:  # a counter with a bit that flips
        offsets += (
            (rng.random(n) < log_uniform(rng, 0.003, 0.02)) * np.ptp(truth) * rng.choice([0.25, 0.5, -0.5])
        )
    step = (
        size * rng.uniform(0.3, 4)
        if rng.random() < 0.8
        else min(size * log_uniform(rng, 4, 12), max(0.3 * np.ptp(truth), 4 * size))
    )
    step *= rng.random() < 0.23 and (noise[0] > 0 or np.ptp(truth) > 5 * step)
    base = rng.choice([0, 1], p=[0.3, 0.7]) * (step or size) * log_uniform(rng, 25, 3000) + rng.uniform(
        0, step
    )
    readings, truth = readings + offsets + base, truth + base
    if step:
        readings, noise = np.round(readings / step) * step, np.sqrt(noise**2 + step**2 / 12)
        if rng.random() < 0.2:  # a correction for temperature, say, comes after the rounding
            readings += (
                log_uniform(rng, 1e-4, 0.05)
                * step
                * (rng.normal(size=n) if rng.random() < 0.5 else matern(rng, n, 30, 1))
            )
    glitch = (glitch | (np.abs(offsets) > 3.5 * size)) & (np.abs(readings - truth) > 1.6 * step)
    roughness = median_filter(np.abs(np.diff(truth, 2, prepend=truth[0], append=truth[-1])), 31)
    table = np.stack([times, readings, truth, np.maximum(noise, 0.03 * roughness + 0.01 * size), glitch], 1)
    if rng.random() < 0.06 and noise[0] > step:  # values are sent again
        copies = rng.integers(1, 6, n) if rng.random() < 0.4 else np.full(n, int(log_uniform(rng, 2, 32)))
        rows, firsts = np.arange(min(copies.sum(), 3 * n)), np.cumsum(copies) - copies
        table = np.repeat(table, copies, 0)[rows]
        table[:, TIME] = np.interp(rows, [*firsts, copies.sum()], [*times, times[-1] + 1])
    if rng.random() < 0.06:  # sleeps for long, and wakes at another level or the same
        wake = rng.integers(1, len(table))
        table[wake:, TIME] += log_uniform(rng, 100, 1e6)
        table[wake:, [READING, TRUTH]] += (
            rng.choice([0, 1, 1]) * (step or size) * round(log_uniform(rng, 1, 300) * rng.normal())
        )
    if rng.random() < 0.04:  # a coarse clock
        table[:, TIME] //= log_uniform(rng, 1.2, 100)
    return table
