"""A curve that goes through the readings: for a sensor without noise, and for counters and amounts."""

import math

from streamkern.core.adaptive.state import Tracker
from streamkern.core.adaptive.trail import Trail, point_at
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, lane
from streamkern.core.sensor import kind
from streamkern.core.sensor.options import COUNTER, Options
from streamkern.core.sensor.repeats import has_rested

_RESET, _LASTING_FALL = 0.5, 0.99  # a counter has been set back if it is under these shares of its height
_SLIGHT = 5.0  # times the noise plus the usual innovation: a counter does not fall by so little
_UNSURE = 16.0  # times the last change, over the square of the count: any early change may be noise


@inlined
def _variance(tracker: Tracker, options: Options) -> float:
    traits, count = tracker.traits, tracker.count
    if tracker.repeats.quantum == 0.0 and count < LANES:  # the value itself is all that there is to go by
        return ((abs(tracker.shown) or 1.0) / math.exp2(2.0 * (count - 1))) ** 2
    if tracker.doubted:
        return tracker.posterior.level_variance * tracker.band
    if tracker.repeats.value == 0.0 and kind.rests_at_zero(traits, options) and has_rested(tracker.repeats):
        return tracker.repeats.quantum**2 / 12.0  # a dry spell has none of the last shower's noise
    moves = traits.rose or traits.fell or tracker.repeats.crossing
    unsure = _UNSURE * (abs(tracker.repeats.change) + tracker.noise) / (count * count)
    return tracker.noise * tracker.noise + unsure * unsure if moves else 0.0


@compiled
def show(tracker: Tracker, options: Options, trail: Trail, earlier: float) -> None:
    """Give each recent point the latest reading that is believed. `earlier` was shown at the last one."""
    shown, highest = tracker.shown_before, kind.recent_range(tracker.traits)[1]
    for age in range(min(LANES, tracker.count) - 1, -1, -1):
        if lane(tracker.recent.verdicts, age) <= 0.0:
            value = lane(tracker.unrounded, age)
            holds = options.kind == COUNTER and value >= _RESET * shown and highest >= _LASTING_FALL * shown
            shown = max(value, shown) if holds else value
        point_at(trail, tracker.count - 1 - age).shown = shown
        tracker.shown_before = shown if age == LANES - 1 else tracker.shown_before
    is_slight = 0.0 < earlier - shown < _SLIGHT * (tracker.unit + tracker.habits.scatter)
    tracker.shown = earlier if options.kind == COUNTER and is_slight else shown
    variance = tracker.shown_variance = _variance(tracker, options)
    for age in range(LANES):
        point_at(trail, tracker.count - 1 - age).band = variance
