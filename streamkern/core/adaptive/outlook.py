"""The estimate at the latest reading, and the limits that it keeps to."""

import math

from streamkern.core.adaptive.state import Tracker, believed_range
from streamkern.core.adaptive.trail import Outlook
from streamkern.core.jit import inlined
from streamkern.core.packs import LANES
from streamkern.core.sensor import kind
from streamkern.core.sensor.options import COUNTER, HELD, Options

_WIDEST = 3.0  # the most that std can be, over the range of the readings; a few readings understate that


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
    is_held_up = options.kind == COUNTER and level == tracker.shown  # by a reading that was once believed
    if options.wrap or is_held_up or traits.lowest <= level <= traits.highest:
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
