"""The periods of an evenly spaced series, from the peaks of its periodogram.

Each frequency's power is divided by that of its neighbourhood, which leaves about 1 wherever there is no
cycle. A period scores the excess at its first few harmonics.
"""

from typing import Any

import numpy as np

from streamkern.core.structs import Floats

FEWEST_VALUES = 16
_FEWEST_CYCLES, _HARMONICS, _FINER = 2.5, 8, 16  # the last: frequencies that are tried for each one resolved
_COST, _CHANCE = 2.5, 6.0  # of a harmonic; and the score that noise seldom passes, less the log of the length
_NEARLY = 0.9  # of the best score, at which a rounder period is preferred
_MINUTES_A_DAY, _DAYS_A_WEEK, _HOURS_A_DAY = 1440, 7, 24


def find_periods(values: Floats) -> tuple[float, ...]:
    """In steps, from the shortest on. NaN stands for a missing value."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) < FEWEST_VALUES:
        return ()
    changes = np.diff(np.interp(np.arange(known[0], known[-1] + 1), known, values[known]))
    changes = np.clip(changes, *np.quantile(changes, [0.002, 0.998], method="nearest"))
    if not np.ptp(changes) > 1e-9 * np.abs(changes).max():
        return ()
    ratios = _power_ratios((changes - changes.mean()) / np.ptp(changes))
    if (first := _best_period(ratios, len(changes))) is None:
        return ()
    is_its_own = _is_harmonic(np.linspace(0, 0.5, len(ratios)), first, len(changes))
    second = _best_period(np.where(is_its_own, _COST, ratios), len(changes))
    return _with_week(
        [first]
        if second is None or _is_harmonic(1 / second, first, len(changes))
        else sorted([first, second])
    )


def _is_harmonic(frequencies: Any, period: float, count: int) -> Any:
    turns = frequencies * period
    return (np.abs(turns - np.round(turns)) < 2.5 * period / count + 0.02 * turns) & (turns > 0.5)


def _power_ratios(changes: Floats) -> Floats:
    count = len(changes)
    power = np.abs(np.fft.rfft(changes * np.kaiser(count, 4), _FINER * count)) ** 2
    edges = [0]
    while len(power) - edges[-1] > 2 * (width := max(12 * _FINER, edges[-1] // 4)):
        edges.append(edges[-1] + width)
    bands = np.split(power, edges[1:])
    centres = [start + len(band) / 2 for start, band in zip(edges, bands, strict=True)]
    # The lower third is spared by the peaks, and is 0.4 of the mean where there is none.
    usual = [np.log(np.quantile(band, 1 / 3) / 0.4 + 1e-5 * power.max()) for band in bands]
    return np.asarray(power / np.exp(np.interp(np.arange(len(power)), centres, usual)))


def _scores(ratios: Floats, periods: Floats) -> Floats:
    places = np.outer(1 / periods, np.arange(1, _HARMONICS + 1)) * (2 * len(ratios) - 2)
    excess = np.interp(places, np.arange(len(ratios)), ratios, right=0) - _COST
    return np.asarray(excess.cumsum(axis=1).max(axis=1))


def _best_period(ratios: Floats, count: int) -> float | None:
    periods = 1 / np.arange(_FEWEST_CYCLES / count, 0.5 + 1e-9, 1 / (_FINER * count))
    scores = _scores(ratios, periods)
    if scores.max() < _CHANCE + np.log(count):
        return None
    # A multiple of a period has its harmonics too, so the shortest that does as well is taken.
    good = scores > _NEARLY * scores.max()
    near = np.abs(periods / periods[good].min() - 1) < 0.15
    best = float(periods[near][scores[near].argmax()])
    whole = np.arange(max(np.floor(0.97 * best), 2), 1.03 * best + 1)
    good_whole = whole[_scores(ratios, whole) > _NEARLY * scores[near].max()]
    of_clock = good_whole[_DAYS_A_WEEK * _MINUTES_A_DAY % good_whole == 0]
    rounder = of_clock if len(of_clock) else good_whole
    return float(rounder[np.abs(rounder - best).argmin()]) if len(rounder) else round(best, 3)


def _with_week(periods: list[float]) -> tuple[float, ...]:
    """A week takes long to show, and does no harm unused. So what looks like a day brings one along."""
    for period in periods:
        for day in period, period / _DAYS_A_WEEK:
            if day >= _HOURS_A_DAY and _MINUTES_A_DAY % day == 0:
                others = [one for one in periods if one > day and _DAYS_A_WEEK * day / one < 0.7]
                return tuple(sorted({day, _DAYS_A_WEEK * day, *others}))
    return tuple(periods)
