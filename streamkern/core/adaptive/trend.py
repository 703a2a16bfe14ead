"""The straight run that a stream is on, and how far it strays at each scale of time.

Both come from marks of its past level. At the n-th tick, the mark whose place is the number of zeros at the
end of n is renewed. So their ages double from one to the next, up to half a million readings.
"""

import math
from typing import Annotated

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, Pack, PackType, constant, lane, least, total, where
from streamkern.core.structs import Struct, struct

TICK, _SCALES = LANES, 16  # readings; marks
FIRST_SCALE = 2.0 * TICK  # readings for which the first mark stands
_CROOKED, _STRAIGHT = 0.1, 0.03  # the distance of the marks from a run's line, as a share of its rise
_FEWEST, FEWEST_TICKS = 3.0, 5  # marks along a run, and the ticks that are sure to give so many
_LEAST_REACH, _MOST_REACH = 0.3, 3.0  # times what a run has lasted
_MEMORY, _BORROWED = 32.0, 2.0  # strays at one scale; and those that the scale below is worth
TO_DEVIATION = 1.35  # from a mean miss; real ones have heavier tails than normal ones
_STALLED = 3.0  # deviations by which the level has fallen behind its run

Marks = Annotated[Pack, PackType(_SCALES)]
_places = constant(range(_SCALES))


@struct
class Trend(Struct):
    times: Marks
    levels: Marks
    strays: Marks  # the mean size of the level's change in a mark's lifetime, less that of its run
    ticks: int
    began: float  # the time of the first mark
    start_time: float  # of the run
    start_level: float
    lasted: float  # 0 if there is none
    slope: float
    reach: float  # how much longer it is expected to last
    largest_rise: float  # of the runs that have ended
    largest_fall: float


@compiled
def _crookedness(trend: Trend, start_time: float, start_level: float, time: float, level: float) -> float:
    along = where(trend.times > start_time, where(trend.times < time, 1.0, 0.0), 0.0)
    if total(along) < _FEWEST or level == start_level:
        return math.inf
    shares = (trend.levels - start_level) * (1.0 / (level - start_level))
    return float(-least(-abs(shares - (trend.times - start_time) * (1.0 / (time - start_time))) * along))


@inlined
def _end_run(trend: Trend) -> None:
    rise, trend.lasted, trend.slope = trend.slope * trend.lasted, 0.0, 0.0
    if rise > 0.0:
        trend.largest_rise = max(rise, trend.largest_rise - 0.25 * rise)
    else:
        trend.largest_fall = max(-rise, trend.largest_fall + 0.25 * rise)


@inlined
def _find_run(trend: Trend, time: float, level: float) -> None:
    """The longest stretch up to now that is straight."""
    crooked = _crookedness(trend, trend.start_time, trend.start_level, time, level) if trend.lasted else 1.0
    if not crooked < _CROOKED:
        _end_run(trend)
        trend.start_time, crooked = time, _CROOKED
    for place in range(_SCALES):
        start_time, start_level = lane(trend.times, place), lane(trend.levels, place)
        if start_time < trend.start_time:
            own = _crookedness(trend, start_time, start_level, time, level)
            if own < max(crooked, _STRAIGHT):
                trend.start_time, trend.start_level, crooked = start_time, start_level, own
    if trend.start_time < time:
        rise, trend.lasted = level - trend.start_level, time - trend.start_time
        # It may go on if the stream has done nothing else, or if it is very straight and others went further.
        always = (trend.lasted / (time - min(trend.began, trend.start_time))) ** 4
        earlier = (trend.largest_rise if rise > 0.0 else trend.largest_fall) / abs(rise) - 1.0
        earlier = min(earlier, _MOST_REACH) * (_STRAIGHT / max(crooked, _STRAIGHT)) ** 3
        trend.slope = rise / trend.lasted
        trend.reach = trend.lasted * (_LEAST_REACH + max(always, earlier))


@compiled
def note(trend: Trend, time: float, level: float, usual_gap: float) -> None:
    """Take the level at a tick."""
    if trend.ticks == 0:
        trend.times, trend.levels, trend.began = 0.0 * _places() + time, 0.0 * _places() + level, time
    trend.ticks, place = trend.ticks + 1, 0
    while place < _SCALES - 1 and trend.ticks >> place & 1 == 0:
        place += 1
    _find_run(trend, time, level)
    own, passed = _places() == place, time - lane(trend.times, place)
    if trend.ticks >> place > 1 and passed > 0.0:
        stray = level - lane(trend.levels, place) - trend.slope * min(passed, trend.lasted)
        size = abs(stray) * math.sqrt(min(FIRST_SCALE * (1 << place) * usual_gap / passed, 1.0))
        rate = 1.0 / min(trend.ticks >> (place + 1), _MEMORY)
        trend.strays = where(own, trend.strays + rate * (size - trend.strays), trend.strays)
    trend.times, trend.levels = where(own, time, trend.times), where(own, level, trend.levels)


@compiled
def stray_variance(trend: Trend, readings: float) -> float:
    """Over so many readings, at least `FIRST_SCALE`. A scale that is little known is a random walk."""
    variance, scale = (TO_DEVIATION * lane(trend.strays, 0)) ** 2, FIRST_SCALE
    for place in range(1, _SCALES):
        seen = min(max(((trend.ticks >> place) - 1) >> 1, 0), _MEMORY)
        larger = max(
            (seen * (TO_DEVIATION * lane(trend.strays, place)) ** 2 + _BORROWED * 2.0 * variance)
            / (seen + _BORROWED),
            variance,
        )
        if readings <= 2.0 * scale:
            return float(variance + (larger - variance) * (readings / scale - 1.0))
        variance, scale = larger, 2.0 * scale
    return float(variance * readings / scale)


@compiled
def carried(
    trend: Trend, time: float, level: float, ahead: float, usual_gap: float
) -> tuple[float, float, float]:
    """The run's rise from a level at a time, and its slopes at both ends. It stops softly at its reach."""
    if trend.lasted == 0.0:
        return 0.0, 0.0, 0.0
    slope, ages = trend.slope, time - trend.times
    age = least(where(ages < max(ahead, FIRST_SCALE * usual_gap), math.inf, ages))
    if age < trend.lasted:  # a run that has stalled goes on only as it has done lately
        kept = (level - least(where(ages == age, trend.levels, math.inf))) / (slope * age)
        if kept < 1.0 and ((1.0 - kept) * slope * age) ** 2 > _STALLED**2 * stray_variance(
            trend, age / usual_gap
        ):
            slope *= max(kept, 0.0)
    fading = 1.0 / (1.0 + min(ahead / trend.reach, 1e30) ** 8)
    share = math.sqrt(math.sqrt(math.sqrt(fading)))
    return slope * ahead * share, slope, slope * share * fading
