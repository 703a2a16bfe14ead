"""Which profiles a stream gets, given its periods and its pace."""

import math
from collections.abc import Sequence

from streamkern.core.adaptive.state import Tracker
from streamkern.core.cycles.profile import Profile
from streamkern.core.cycles.state import (
    DETAIL,
    FINER,
    LATEST,
    MAIN,
    PROFILES,
    SECOND,
    THIRD,
    TICKS,
    Learnt,
)
from streamkern.declarations.times import DAY, UNITS

_FEWEST = 1.9  # readings in a cycle that can be learnt
_MOST_BINS = {MAIN: TICKS, DETAIL: 288, SECOND: 7 * TICKS, THIRD: 7 * TICKS, LATEST: TICKS}
# Hourly bins blur how a weekend's morning differs from a weekday's, so readings that allow it get more,
# unless they fill the fine profile, which then takes the room.
_MOST_BINS_IF_DENSE = _MOST_BINS | {MAIN: 2 * TICKS, SECOND: 14 * TICKS}
_NEARLY = 0.85
_MEMORY = {MAIN: 20.0, DETAIL: 20.0, SECOND: 6.0, THIRD: 6.0, LATEST: 1.5}  # cycles
_DAY, _HOUR = DAY / UNITS["s"], UNITS["h"] / UNITS["s"]


def _spacing(tracker: Tracker) -> float:
    return max(tracker.pace.usual, tracker.pace.pause * tracker.pace.routine)


def learnable(periods: Sequence[float], tracker: Tracker) -> list[float]:
    return [period for period in periods if 0.0 < _FEWEST * _spacing(tracker) < period]


def is_finer(period: float, tracker: Tracker, rate: float) -> bool:
    """Whether cycles that began now would have far more ticks to a unit of time than this."""
    return _bins(period / _spacing(tracker), TICKS) / period >= (1 - 1e-9) * FINER * rate


def first_state(periods: Sequence[float], tracker: Tracker, calendar: bool) -> tuple[Learnt, list[Profile]]:
    """From the tracker's latest reading on."""
    shortest, *longer = periods
    by_profile = {MAIN: shortest, LATEST: shortest} | dict(zip((SECOND, THIRD), longer, strict=False))
    readings = shortest / _spacing(tracker)
    is_dense = _MOST_BINS_IF_DENSE[MAIN] < readings / _NEARLY < _MOST_BINS[DETAIL]
    most = _MOST_BINS_IF_DENSE if is_dense else _MOST_BINS
    if readings > 1.25 * most[MAIN]:
        by_profile[DETAIL] = shortest
    profiles, first = [Profile() for _ in range(PROFILES)], 0
    for number, period in sorted(by_profile.items()):
        profile = profiles[number]
        profile.first, profile.size = first, _bins(period / _spacing(tracker), most[number])
        profile.rate, profile.memory, first = profile.size / period, _MEMORY[number], first + profile.size
        profile.usual_miss, profile.slots = tracker.habits.spread + tracker.unit, profile.size / 2
    learnt = Learnt()
    learnt.origin = learnt.time = tracker.recent.times[0]
    learnt.means.recent = learnt.means.slow = tracker.habits.centre
    learnt.period, learnt.guidance.lift = shortest, tracker.lift
    learnt.hour = _HOUR if calendar and shortest == _DAY and profiles[LATEST].size == _DAY / _HOUR else 0.0
    learnt.trials.dues[:] = [-math.inf] * len(learnt.trials.dues)
    return learnt, profiles


def _bins(readings: float, most: int) -> int:
    """One for each reading of a cycle. Nearly the most becomes the most: dropouts lengthen the usual gap."""
    return most if readings > _NEARLY * most else max(round(readings), 2)
