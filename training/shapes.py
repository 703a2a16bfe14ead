"""True signals. `flowing` ones have unit variance; `eventful` ones are at rest between events of about 1."""

import numpy as np
from scipy.signal import lfilter


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standard(x):
    return (x - x.mean()) / (x.std() + 1e-9)


def one_of(rng, shares):
    weights = np.array(list(shares.values()), float)
    return list(shares)[rng.choice(len(shares), p=weights / weights.sum())]


def matern(rng, n, length, order):
    size = 2 ** (2 * n - 1).bit_length()
    frequency = np.fft.rfftfreq(size)
    white = rng.normal(size=len(frequency)) + 1j * rng.normal(size=len(frequency))
    return standard(np.fft.irfft(white * (1 + (2 * np.pi * frequency * length) ** 2) ** (-order / 2))[:n])


def impulses(rng, n, closest=15):
    happens = rng.random(n) < 1 / log_uniform(rng, closest, 1200)
    happens[rng.integers(n)] = True
    sizes = rng.normal(size=n) * np.exp(rng.normal(size=n) * rng.random())
    return happens * (sizes if rng.random() < 0.7 else np.sign(sizes) * rng.uniform(0.4, 1, n))


def wander(rng, n):
    return matern(rng, n, log_uniform(rng, 1.5, 3000), rng.choice([1, 1, 1, 1.3, 1.6, 2, 2, 3, 5]))


def cycle(rng, n):
    speed = np.exp(1.5 * rng.random() ** 3 * matern(rng, n, log_uniform(rng, 50, 3000), 2))
    period = log_uniform(rng, 12, 3000) if rng.random() < 0.85 else rng.uniform(4.7, 12)
    phase = np.cumsum(speed if period > 12 else np.ones(n)) / period + rng.random()
    sine = np.sin(2 * np.pi * phase)
    match rng.choice(7, p=[0.3, 0.2, 0.15, 0.1, 0.08, 0.07, 0.1]) if period > 12 else 0:
        case 0:
            return sine
        case 1:
            fall = rng.uniform(0.3, 2)
            return sum(
                rng.normal() / k**fall * np.sin(2 * np.pi * (k * phase + rng.random())) for k in range(1, 6)
            )
        case 2:
            widths = (max(log_uniform(rng, 0.01, 0.2), 1.2 / period) for _ in range(rng.integers(1, 5)))
            return sum(
                rng.normal() * np.exp(-(((phase % 1 - rng.uniform(0.3, 0.7)) / w) ** 2)) for w in widths
            )
        case 3:
            return np.maximum(sine, rng.uniform(-0.5, 0.5))
        case 4:
            return phase % 1
        case 5:
            return np.abs(phase % 1 - 0.5)
    return 1.0 * (phase % 1 < rng.uniform(0.2, 0.8))


def steps(rng, n):
    jumps = impulses(rng, n)
    if rng.random() < 0.5:
        return np.cumsum(jumps)
    return jumps[np.maximum.accumulate(np.where(jumps != 0, np.arange(n), 0))]


def slopes(rng, n):
    changes = impulses(rng, n, 30)
    return np.cumsum(changes[np.maximum.accumulate(np.where(changes != 0, np.arange(n), 0))])


def response(rng, n):
    pole, turn = np.exp(-1 / log_uniform(rng, 1, 200)), log_uniform(rng, 0.01, 0.7) * (rng.random() < 0.6)
    poles = [1, -2 * pole * np.cos(turn), pole * pole] if rng.random() < 0.6 else [1, -pole]
    drives = np.cumsum(impulses(rng, n, 30)), impulses(rng, n), rng.normal(size=n)
    drive = drives[rng.choice(3, p=[0.45, 0.25, 0.3])]
    return lfilter([1], poles, drive) if pole > 0.7 else lfilter([1], poles, drives[0])


def peaks(rng, n):
    u, heights = np.arange(-300, 301) / log_uniform(rng, 2, 100), impulses(rng, n)
    shape = np.exp(-u * u) if rng.random() < 0.55 else (1 + abs(u) / 3) ** -4.0
    return np.convolve(abs(heights) if rng.random() < 0.6 else heights, shape)[300 : 300 + n]


def rough_walk(rng, n):
    return lfilter([1], [1, -rng.uniform(0, 0.9)], np.cumsum(rng.standard_t(rng.uniform(2, 6), n)))


def volatile(rng, n):
    """Pushes of every size, in calm and lively spells, which soon fade."""
    spells = np.exp(rng.random() * matern(rng, n, log_uniform(rng, 3, 60), 2))
    return lfilter([1], [1, log_uniform(rng, 0.02, 0.6) - 1], spells * rng.standard_t(rng.uniform(2.5, 8), n))


def _component(rng, n):
    shares = {wander: 25, cycle: 27, steps: 14, slopes: 9, response: 14, peaks: 8, rough_walk: 3, volatile: 4}
    x, twist = standard(one_of(rng, shares)(rng, n)), rng.random()
    if twist < 0.17:  # calm and lively spells
        x *= np.exp(rng.uniform(0.3, 1.5) * matern(rng, n, log_uniform(rng, 15, 600), 2))
    elif twist < 0.27:  # at rest between bursts
        x *= np.maximum(matern(rng, n, log_uniform(rng, 30, 600), 3) - rng.uniform(-0.5, 1), 0)
    elif twist < 0.33:  # skewed
        x = np.exp(np.clip(x, -4, 4) * rng.uniform(0.3, 1))
    return standard(x)


def flowing(rng, times):
    n, sizes = int(times[-1]) + 2, [1, log_uniform(rng, 0.03, 1), log_uniform(rng, 0.03, 1)]
    mixed = sum(size * _component(rng, n) for size in sizes[: rng.choice([1, 2, 3], p=[0.6, 0.28, 0.12])])
    return standard(np.interp(times, np.arange(n), mixed))


def _onsets(rng, n, closest):
    spacing = log_uniform(rng, closest, 200)
    gaps = np.full(n, spacing) if rng.random() < 0.5 else closest + rng.exponential(spacing, n)
    places = rng.uniform(5, 5 + spacing) + np.cumsum(gaps) - gaps[0]
    return places[places < n]


def switching(rng, n):
    """A load that goes on and off, for any length of time."""
    if rng.random() < 0.6:
        return np.cumsum(rng.random(n) < log_uniform(rng, 0.005, 0.08)) % 2.0
    period = 7 if rng.random() < 0.3 else int(log_uniform(rng, 6, 50))
    return 1.0 * ((np.arange(n) + rng.integers(period)) % period < rng.integers(2, period // 2 + 1))


def pulses(rng, n):
    """Short, and all of one size."""
    x, length = np.zeros(n), rng.integers(2, 8)
    for start in _onsets(rng, n, 12).astype(int):
        x[start : start + max(2, length + rng.integers(-1, 2) * (length > 3))] = 1 + 0.01 * rng.normal()
    return x


def narrow_peaks(rng, n):
    """Each swells and fades within a few readings."""
    x, width, variety = np.zeros(n), rng.uniform(1.0, 2.5), rng.random() ** 2 * 0.4
    centres = _onsets(rng, n, 15)
    for centre in centres.round() if rng.random() < 0.4 else centres:
        near = np.arange(max(int(centre) - 9, 0), min(int(centre) + 10, n))
        x[near] += np.exp(variety * rng.normal() - ((near - centre) / width) ** 2)
    return x


def setpoints(rng, n):
    starts = np.isin(np.arange(n), _onsets(rng, n, 8).astype(int))
    return rng.uniform(0, 2, n)[np.cumsum(starts)]


def few_steps(rng, n):
    return np.cumsum(np.isin(np.arange(n), rng.integers(3, n, rng.integers(1, 6))) * rng.normal(size=n))


def floods(rng, n):
    """Each rises ever faster, and then stands, falls back or drains."""
    x = np.zeros(n)
    for start in rng.integers(10, n, 1 + n // 300):
        length = rng.integers(2, 16)
        u = np.arange(1, length + 1) / length
        rise = u ** rng.uniform(1, 3) if rng.random() < 0.6 else rng.uniform(1.4, 2.5) ** (length * (u - 1))
        after = np.exp(-np.arange(1, n) / (log_uniform(rng, 0.7, 100) if rng.random() < 0.7 else 1e9))
        x[start:] += np.exp(0.5 * rng.normal()) * np.r_[rise, after][: n - start]
    return x


def surges(rng, n):
    """Short and ragged, as jams on a road are. Their size is in noise deviations."""
    x, size = np.zeros(n), log_uniform(rng, 6, 60)
    for start in _onsets(rng, n, 20).astype(int)[:: rng.integers(1, 5)]:
        run = x[start : start + 2 + int(rng.exponential(4))]
        run += size * np.exp(0.6 * rng.normal() + 0.3 * rng.normal(size=len(run)))
    return x


def wrapping(rng, n):
    rises = (rng.exponential(size=n), np.ones(n), rng.poisson(1, n), rng.integers(3, size=n))[rng.integers(4)]
    return np.cumsum(rises) / int(log_uniform(rng, 20, 300)) % 1


def clouds(rng, n):
    """Sudden dips of any depth, under an envelope."""
    dips = np.clip(2.5 * matern(rng, n, log_uniform(rng, 1, 8), 1.5) + rng.uniform(0, 3), 0, 1)
    return dips * (1 + 0.3 * matern(rng, n, 300, 3))


def eventful(rng, n):
    shares = {
        switching: 18,
        pulses: 14,
        narrow_peaks: 14,
        setpoints: 12,
        few_steps: 20,
        floods: 12,
        wrapping: 7,
        clouds: 5,
    }
    return one_of(rng, shares)(rng, n)
