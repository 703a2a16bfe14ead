"""When a forecast first reaches a level."""

from collections.abc import Callable

import numpy as np

from streamkern.core.structs import Floats

_EVEN, _WITHIN_CYCLE, _FINER, _ROUNDS = (
    1024,
    2048,
    32,
    4,
)  # times that are tried, and how often they are refined


def first_crossing(
    forecast: Callable[[Floats], Floats],
    level: float,
    now: float,
    horizon: float,
    period: float,
    wrap: float | None,
) -> float | None:
    """`period` is that of the forecast's longest cycle, or 0."""
    cycle = np.linspace(0, min(period, horizon), _WITHIN_CYCLE if period else 0)
    early = horizon * np.geomspace(1e-6, 1 / _EVEN, _FINER)
    times = now + np.unique(np.r_[np.linspace(0, horizon, _EVEN), early, cycle])
    for _ in range(_ROUNDS):
        offsets = forecast(times) - level
        if wrap:
            offsets = (offsets + wrap / 2) % wrap - wrap / 2
        if offsets[0] == 0:
            break
        signs = np.sign(offsets)
        crossed = np.flatnonzero(
            (signs[1:] * signs[:-1] <= 0) & (np.abs(np.diff(offsets)) < (wrap or np.inf) / 2)
        )
        if len(crossed) == 0:
            return None
        times = np.linspace(times[crossed[0]], times[crossed[0] + 1], _FINER)
    else:
        return float(times[-1])
    return float(times[0])
