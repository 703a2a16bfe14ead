"""Test signals with a known truth, and the ways that sensors spoil them."""

import itertools
import zlib
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

READINGS, WARM_UP = 6000, 200
# Donoho and Johnstone's positions, heights and widths
_AT = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
_JUMPS = np.array([4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2])
_PEAKS = np.array([4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2])
_WIDTHS = np.array([0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005])


def _responses(u, rng):
    starts, sizes = rng.uniform(0, 1, 14), rng.normal(size=14)
    return (1 - np.exp(-np.maximum(u[:, None] - starts, 0) / 0.006)) @ sizes


def _bursts(u, rng):
    signal = np.zeros_like(u)
    for start in np.arange(0.08, 0.95, 0.18) + rng.uniform(-0.03, 0.03, 5):
        phase = np.clip((u - start) / 0.05, 0, 1)
        signal += (
            rng.uniform(0.5, 1.5) * np.sin(np.pi * phase) * np.sin(2 * np.pi * rng.uniform(2, 6) * phase)
        )
    return signal


def _walk(u, rng):
    return np.cumsum(rng.normal(size=len(u)) * np.sqrt(np.diff(u, prepend=0)))


def _resonance(u, rng):
    fine = lfilter([1], [1, -2 * 0.998 * np.cos(0.012), 0.998**2], rng.normal(size=4 * READINGS))
    return np.interp(u, np.linspace(0, 1, len(fine)), fine)


def _heartbeat(u, rng):
    phase = (40 * u + 0.3 * np.sin(17 * u)) % 1
    heights, places = np.array([0.15, -0.15, 1, -0.25, 0.3]), np.array([0.2, 0.37, 0.4, 0.43, 0.65])
    return np.exp(-(((phase[:, None] - places) / [0.04, 0.012, 0.015, 0.012, 0.07]) ** 2)) @ heights


FAMILIES = {
    "Doppler": lambda u, rng: np.sqrt(u * (1 - u)) * np.sin(2.1 * np.pi / (u + 0.05)),
    "HeaviSine": lambda u, rng: 4 * np.sin(4 * np.pi * u) - np.sign(u - 0.3) - np.sign(0.72 - u),
    "Blocks": lambda u, rng: (u[:, None] > _AT) @ _JUMPS,
    "Bumps": lambda u, rng: (1 + np.abs((u[:, None] - _AT) / _WIDTHS)) ** -4 @ _PEAKS,
    "sines": lambda u, rng: np.sin(2 * np.pi * 5 * u) + 0.5 * np.sin(2 * np.pi * 23 * u + rng.uniform(0, 6)),
    "random walk": _walk,
    "step responses": _responses,
    "bursts": _bursts,
}
OTHER_FAMILIES = {
    "triangle": lambda u, rng: np.abs((9 * u + rng.uniform()) % 1 - 0.5),
    "sawtooth": lambda u, rng: (7 * u + rng.uniform()) % 1,
    "fast sine": lambda u, rng: np.sin(2 * np.pi * 90 * u),
    "slow drift": lambda u, rng: u + 0.3 * np.sin(5 * u),
    "resonance": _resonance,
    "switching": lambda u, rng: rng.normal(size=61)[np.searchsorted(np.sort(rng.uniform(size=60)), u)],
    "beats": lambda u, rng: np.exp(6 * np.cos(2 * np.pi * 50 * u + 2 * np.sin(20 * u))),
    "heartbeat": _heartbeat,
    "short cycle": lambda u, rng: np.sin(2 * np.pi * 500 * u),
    "walk with jumps": lambda u, rng: (
        _walk(u, rng) + np.cumsum(rng.normal(size=len(u)) * (rng.random(len(u)) < 0.002)) / 3
    ),
}


def spikes(rng, longest=1):
    offsets = np.zeros(READINGS)
    for start in np.flatnonzero(rng.random(READINGS) < 0.04 / (1 + longest)):
        offsets[start : start + rng.integers(1, longest + 1)] = rng.choice([-1, 1]) * rng.uniform(8, 30)
    return offsets


# Each takes the truth, unit Gaussian noise, the noise level and a generator, and gives the readings.
FAULTS = {
    "clean": lambda f, e, s, rng: f + s * e,
    "spikes": lambda f, e, s, rng: f + s * (e + spikes(rng)),
    "heavy tails": lambda f, e, s, rng: f + s * rng.standard_t(3, READINGS) / np.sqrt(3),
    "rounding": lambda f, e, s, rng: np.round((f + s * e) / (3 * s)) * (3 * s),
    "growing noise": lambda f, e, s, rng: f + s * e * np.where(np.arange(READINGS) < READINGS // 2, 1, 5),
    "glitches": lambda f, e, s, rng: f + s * (e + spikes(rng, 3)),
    "held": lambda f, e, s, rng: np.repeat((f + s * e)[::5], 5),
}


class Stream(NamedTuple):
    family: str
    fault: str
    times: np.ndarray
    readings: np.ndarray
    truth: np.ndarray

    def error(self, estimates):
        return float(np.sqrt(np.mean((estimates - self.truth)[WARM_UP:] ** 2)))


def streams(faults, families=FAMILIES, clocks=("regular", "Poisson"), seed=0):
    for fault, family, clock, noise in itertools.product(faults, families, clocks, (0.1, 0.4)):
        rng = np.random.default_rng([seed, zlib.crc32(f"{fault} {family} {clock} {noise}".encode())])
        gaps = rng.exponential(size=READINGS) if clock == "Poisson" else np.ones(READINGS)
        if clock == "gaps":
            gaps[rng.integers(READINGS, size=8)] = rng.uniform(20, 300, 8)
        times = np.cumsum(gaps)
        truth = families[family](times / times[-1], rng)
        truth = truth / truth.std()
        yield Stream(family, fault, times, FAULTS[fault](truth, rng.normal(size=READINGS), noise, rng), truth)
