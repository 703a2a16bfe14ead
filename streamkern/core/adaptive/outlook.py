"""The estimate at the latest reading, forecasts from there, and the limits that both keep to."""

import math

from streamkern.core.adaptive.habits import usual_shortfall
from streamkern.core.adaptive.state import Tracker, believed_range
from streamkern.core.adaptive.trail import Outlook
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, lane
from streamkern.core.sensor import kind
from streamkern.core.sensor.options import COUNTER, HELD, Options

_NEAR_EXTREME, _BEYOND_EXTREME = 0.05, 0.2  # shares of the stream's range
_LASTING = 0.125  # the share of the changes in the slope that is not soon undone
_WIDEST = 3.0  # the most that std can be, over the range of the readings; a few readings understate that
_CHANCE_OF_STEP = 0.3
_NOISE_MARGIN = 3.0  # deviations


@inlined
def clamped(outlook: Outlook, lowest: float, highest: float) -> Outlook:
    """A curve that is stopped at a limit is level there."""
    level, variance, slope = outlook
    return min(max(level, lowest), highest), variance, slope if lowest <= level <= highest else 0.0


@inlined
def within_readings(tracker: Tracker, options: Options, outlook: Outlook) -> Outlook:
    """The level lies among the readings, so how far apart they are limits its uncertainty."""
    (level, variance, slope), traits = outlook, tracker.traits
    low, high = kind.recent_range(traits)
    spread = _WIDEST * (max(high, traits.highest) - min(low, traits.lowest))
    if spread > 0.0:
        variance = min(variance, spread * spread)
    if options.wrap or traits.lowest <= level <= traits.highest:
        return level, variance, slope
    lowest, highest = believed_range(tracker, 0)
    return min(max(level, lowest), highest), variance, slope


@inlined
def _shown(tracker: Tracker, options: Options) -> Outlook:
    """The curve goes through the readings."""
    repeats, sort = tracker.repeats, kind.kind_of(tracker.traits, tracker.repeats, options)
    moving = not repeats.run and sort != HELD and tracker.shown != 0.0 and not tracker.excursions.is_open
    onward = tracker.doubted or tracker.slope * math.copysign(1.0, repeats.change) > 0.0
    slope = tracker.slope if moving and onward else 0.0
    if repeats.crossing and sort != HELD:
        slope = math.copysign(repeats.quantum / repeats.crossing, repeats.climb)
    return tracker.shown, tracker.shown_variance, max(slope, 0.0) if sort == COUNTER else slope


@inlined
def present(tracker: Tracker, options: Options) -> Outlook:
    if tracker.shown == tracker.shown:
        return _shown(tracker, options)
    level, variance = tracker.posterior.level, tracker.posterior.level_variance * tracker.band
    if tracker.repeats.run >= LANES:  # a value that stands still says no more than it did at first
        variance = max(variance, tracker.noise * tracker.noise, tracker.live_variance)
    if not options.timescale:  # whatever the network says, a lasting level is followed
        lowest, highest = kind.recent_range(tracker.traits)
        level = min(max(level, lowest - (highest - lowest)), highest + (highest - lowest))
    return level, variance, tracker.slope


@inlined
def _limits_ahead(tracker: Tracker, start: float) -> tuple[float, float]:
    """Where the stream has rested; else a little beyond its extremes, unless the forecast starts from one."""
    lowest, highest = believed_range(tracker, 0)
    near = _NEAR_EXTREME * (highest - lowest) + _NOISE_MARGIN * tracker.noise
    beyond = near * (_BEYOND_EXTREME / _NEAR_EXTREME)
    floor = (
        lowest if lowest == tracker.traits.floor else -math.inf if start < lowest + near else lowest - beyond
    )
    ceiling = (
        highest
        if highest == tracker.traits.ceiling
        else math.inf
        if start > highest - near
        else highest + beyond
    )
    return floor, ceiling


@inlined
def variance_ahead(tracker: Tracker, ahead: float) -> float:
    """What the level's variance gains in so much time."""
    posterior, gaps = tracker.posterior, ahead / tracker.pace.usual if tracker.pace.usual else 0.0
    by_slope = abs(2.0 * posterior.covariance) + ahead * (posterior.slope_variance + gaps * tracker.drift / 3)
    return ahead * by_slope + gaps * tracker.diffusion


@compiled
def forecast(tracker: Tracker, options: Options, time: float) -> Outlook:
    """A slope is trusted until it will have changed by as much as its own size."""
    level, variance, slope = present(tracker, options)
    ahead = time - lane(tracker.recent.times, 0)
    further, share = max(ahead - tracker.pace.usual, 0.0), 1.0
    if slope and further and tracker.pace.usual:
        changed = further / tracker.pace.usual * (_LASTING * tracker.drift / slope / slope)
        share = 1.0 / math.sqrt(1.0 + changed * changed)
    if tracker.shown != tracker.shown and not options.timescale and tracker.pace.usual:
        level += (ahead - further) / tracker.pace.usual * usual_shortfall(tracker.habits, tracker.noise)
    variance += variance_ahead(tracker, ahead)
    if tracker.doubted > 1:  # it may yet prove a step
        variance += _CHANCE_OF_STEP * (lane(tracker.recent.values, 0) - level) ** 2
    floor, ceiling = _limits_ahead(tracker, level)
    return clamped(
        (level + (ahead - further + further * share) * slope, variance, slope * share * share * share),
        floor,
        ceiling,
    )
