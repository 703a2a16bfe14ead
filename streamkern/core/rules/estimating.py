"""The tracker's estimate at any time, with what the cycles add to it."""

import math

from streamkern.core.adaptive.forecasting import limited, rise_ahead, variance_gained
from streamkern.core.adaptive.hindsight import look_back
from streamkern.core.adaptive.outlook import present, within_readings
from streamkern.core.adaptive.trail import Outlook, find, point_at
from streamkern.core.cycles.forecasting import cyclic_rise, cyclic_variance, shape_at
from streamkern.core.cycles.state import finest
from streamkern.core.jit import inlined, separate
from streamkern.core.packs import lane
from streamkern.core.rules.journal import newest_time, oldest_point
from streamkern.core.rules.state import Rules
from streamkern.core.sensor.kind import kind_of
from streamkern.core.sensor.options import COUNTER, HELD

_LONG_GAP = 1.5  # slots
_INSTANT = 1e-3  # of a slot


@inlined
def _share(rules: Rules) -> float:
    return rules.cycles.learnt[0].trials.share if rules.cycles.exist else 0.0


@separate
def with_cycles(rules: Rules, now: Outlook, ahead: float, gained: float, is_counter: bool) -> Outlook:
    """The rise, the variance gained and the slope."""
    cycles, tracker, width = rules.cycles, rules.tracker[0], 1.0 / finest(rules.cycles).rate
    learnt = cycles.learnt[0]
    rise = cyclic_rise(cycles, tracker, rules.options, now, ahead)
    slope = (cyclic_rise(cycles, tracker, rules.options, now, ahead + _INSTANT * width) - rise) / (
        _INSTANT * width
    )
    if is_counter:  # it stays at the highest that the last cycle reached
        earlier = ahead - (learnt.time + ahead - learnt.origin) % width
        for _ in range(int(min(ahead, learnt.period) / width) + 1):
            higher = cyclic_rise(cycles, tracker, rules.options, now, max(earlier, 0.0))
            rise, slope, earlier = max(rise, higher), slope if rise >= higher else 0.0, earlier - width
    return rise, cyclic_variance(cycles, ahead, gained), slope


@separate
def forecast(rules: Rules, time: float) -> Outlook:
    tracker, options = rules.tracker[0], rules.options
    now, ahead = present(tracker, options), time - lane(tracker.recent.times, 0)
    sort = kind_of(tracker.traits, tracker.repeats, options)
    rise, by_run, slope = rise_ahead(tracker, options, now, ahead) if sort != HELD else (0.0, 0.0, 0.0)
    gained = variance_gained(tracker, ahead, by_run)
    if _share(rules) and sort != HELD:
        rise, gained, slope = with_cycles(rules, now, ahead, gained, sort == COUNTER)
    if sort == COUNTER:
        rise, slope = max(rise, 0.0), max(slope, 0.0) if rise >= 0.0 else 0.0
    return limited(tracker, (now[0] + rise, now[1] + gained, slope), by_run)


@inlined
def is_shaped(rules: Rules, index: int) -> bool:
    """Whether the cycles have anything to say about the gap after a point."""
    gap = point_at(rules.trail, index + 1).time - point_at(rules.trail, index).time
    return _share(rules) > 0.0 and gap > _LONG_GAP / finest(rules.cycles).rate


@inlined
def forecast_variance(rules: Rules, ahead: float) -> float:
    return cyclic_variance(rules.cycles, ahead, variance_gained(rules.tracker[0], ahead, 0.0))


@separate
def across_gap(rules: Rules, index: int, time: float, straight: Outlook) -> Outlook:
    """Add how the cycles differ from a straight line between the gap's ends."""
    cycles, (level, _, slope), instant = rules.cycles, straight, _INSTANT / finest(rules.cycles).rate
    start, end = point_at(rules.trail, index).time, point_at(rules.trail, index + 1).time
    first, here = shape_at(cycles, start), shape_at(cycles, time)
    chord = (shape_at(cycles, end) - first) / (end - start)
    level += here - first - chord * (time - start)
    slope += (shape_at(cycles, time + instant) - here) / instant - chord
    from_start, from_end = forecast_variance(rules, time - start), forecast_variance(rules, end - time)
    return level, from_start * from_end / (from_start + from_end + 1e-300), slope


@separate
def hindsight(rules: Rules, time: float) -> Outlook:
    tracker, oldest = rules.tracker[0], oldest_point(rules)
    sort = kind_of(tracker.traits, tracker.repeats, rules.options)
    start = point_at(rules.trail, 0).time if oldest == 0 else -math.inf
    level, variance, slope = look_back(rules.trail, oldest, tracker.count, max(time, start), sort == HELD)
    if time < start:  # as unsure as a forecast that far ahead
        return level, variance + forecast(rules, lane(tracker.recent.times, 0) + start - time)[1], 0.0
    if _share(rules) and level == level and sort != HELD and sort != COUNTER:
        index = find(rules.trail, oldest, tracker.count, time, rules.trail.revision[0].near)
        if time > point_at(rules.trail, index).time and is_shaped(rules, index):
            return across_gap(rules, index, time, (level, variance, slope))
    return level, variance, slope


@inlined
def from_tracker(rules: Rules, time: float) -> Outlook:
    """Up to the newest reading, it lies within those that are believed."""
    tracker, near = rules.tracker[0], rules.trail.revision[0].near
    latest = lane(tracker.recent.times, 0)
    if time > latest:  # a value that is sent again and again has stopped moving
        standing = tracker.repeats.run and time <= newest_time(rules)
        found = forecast(rules, min(time, latest + tracker.pace.usual) if standing else time)
    elif time == latest and (near >= tracker.count - 1 or oldest_point(rules) == tracker.count):
        found = present(tracker, rules.options)
        if lane(tracker.recent.lifts, 1) and tracker.shown != tracker.shown:
            found = (
                found[0],
                found[1],
                found[2] + lane(tracker.recent.lifts, 1) / lane(tracker.recent.gaps, 0),
            )
    else:
        found = hindsight(rules, time)
    return (
        within_readings(tracker, rules.options, found)
        if time <= newest_time(rules) and found[0] == found[0]
        else found
    )
