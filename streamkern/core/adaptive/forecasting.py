"""Forecasts from the tracker alone: its straight run, and the slope that it has besides for the moment."""

import math

from streamkern.core.adaptive.habits import usual_shortfall
from streamkern.core.adaptive.outlook import clamped
from streamkern.core.adaptive.state import Tracker, believed_range
from streamkern.core.adaptive.trail import Outlook
from streamkern.core.adaptive.trend import FEWEST_TICKS, FIRST_SCALE, carried, stray_variance
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import lane
from streamkern.core.sensor.options import Options

_BEYOND, _NOISE_MARGIN = 0.2, 12.0  # of the stream's range; and noise deviations
_PAUSES = 2  # a run that has gone on from so many rests is only pausing
_LASTING = 0.5  # the share of the changes in the slope that is not soon undone
_DOUBT = 2.0  # far ahead, a slope is halved if its square is this many times that of its usual change
_CHANCE_OF_STEP, _CHANCE_OF_END = 0.3, 0.3  # that a doubted jump is real, and that a run is misjudged
_LONGEST = 16.0  # usual gaps for which a slope lasts that is no run
_SOON = 4.0  # usual gaps for which the filter knows its own errors best


@inlined
def _is_young(tracker: Tracker) -> bool:
    """Whether it has too few marks to show a run."""
    return tracker.trend.ticks < FEWEST_TICKS


@inlined
def limited(tracker: Tracker, outlook: Outlook, by_run: float) -> Outlook:
    """To where the stream has rested. Else to a little beyond its extremes but not past 0, plus its run."""
    (lowest, highest), traits = believed_range(tracker, 0), tracker.traits
    beyond = (1.0 if _is_young(tracker) else _BEYOND) * (highest - lowest) + _NOISE_MARGIN * tracker.noise
    falls, rises = min(by_run, 0.0), max(by_run, 0.0)
    floor = lowest - (min(beyond, lowest) if lowest >= 0.0 else beyond) + falls
    ceiling = highest + (min(beyond, -highest) if highest <= 0.0 else beyond) + rises
    return clamped(
        outlook,
        lowest if lowest == traits.floor and not (falls and traits.floors > _PAUSES) else floor,
        highest if highest == traits.ceiling and not (rises and traits.ceilings > _PAUSES) else ceiling,
    )


@inlined
def variance_ahead(tracker: Tracker, ahead: float) -> float:
    """What the filter expects the level's variance to gain in so much time."""
    posterior, gaps = tracker.posterior, ahead / tracker.pace.usual if tracker.pace.usual else 0.0
    by_slope = abs(2.0 * posterior.covariance) + ahead * (posterior.slope_variance + gaps * tracker.drift / 3)
    return ahead * by_slope + gaps * tracker.diffusion


@compiled
def variance_gained(tracker: Tracker, ahead: float, by_run: float) -> float:
    """At first by the filter, and then by how far the stream has strayed in such a time."""
    trend, usual, gained = tracker.trend, tracker.pace.usual, variance_ahead(tracker, ahead)
    if ahead > usual > 0.0 and trend.ticks > 2:
        scales = ahead / (FIRST_SCALE * usual)
        strayed = stray_variance(trend, FIRST_SCALE * max(scales, 1.0))
        lately = variance_ahead(tracker, _SOON * usual) * max(min(ahead / (_SOON * usual), _SOON), 1.0)
        gained = max(min(gained, max(strayed, lately)), strayed * min(scales, 1.0) ** 2)
        if trend.lasted:
            otherwise = 1.0 - trend.lasted / (lane(tracker.recent.times, 0) - trend.began)
            wrong = max(otherwise * abs(by_run), min(abs(trend.slope * ahead - by_run), abs(by_run)))
            gained += strayed * min(ahead, trend.reach) / trend.lasted + _CHANCE_OF_END * wrong * wrong
    if tracker.doubted > 1:
        gained += _CHANCE_OF_STEP * (lane(tracker.recent.values, 0) - tracker.posterior.level) ** 2
    return gained


@compiled
def rise_ahead(tracker: Tracker, options: Options, now: Outlook, ahead: float) -> tuple[float, float, float]:
    """The rise in so much time, the part of it that is the run's, and the slope by then.

    The rest of the present slope is trusted until it will have changed by as much as its own size.
    """
    (level, _, slope), trend, usual = now, tracker.trend, tracker.pace.usual
    by_run, first_slope, last_slope = carried(trend, lane(tracker.recent.times, 0), level, ahead, usual)
    further, share = max(ahead - usual, 0.0), 1.0
    slope -= first_slope
    if slope and further and usual:
        by_square = 1.0 / slope / slope
        changed = further / usual * (_LASTING * tracker.drift * by_square + 0.5 / tracker.count)
        if not _is_young(tracker):  # a slope that has lasted would be a run by now
            changed += further / usual * (tracker.diffusion / usual / usual * by_square + 1.0 / _LONGEST)
        share = 1.0 / math.sqrt(1.0 + changed * changed)
        slope /= 1.0 + (1.0 - share) * min(_DOUBT * tracker.drift * by_square, 1e30)
    rise = by_run + (ahead - further + further * share) * slope
    if tracker.shown != tracker.shown and not options.timescale and usual:
        rise += (ahead - further) / usual * usual_shortfall(tracker.habits, tracker.noise)
    return rise, by_run, last_slope + slope * share * share * share
