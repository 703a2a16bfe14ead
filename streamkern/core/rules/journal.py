"""The latest readings in time order, and the tracker run over them as if they had come in that order."""

import math

from streamkern.core.adaptive.learning import shorten
from streamkern.core.adaptive.noise import keep_pace
from streamkern.core.adaptive.tracker import absorb, unwrapped
from streamkern.core.jit import compiled, inlined, spliced
from streamkern.core.packs import lane, zeros
from streamkern.core.rules import opening
from streamkern.core.rules.state import DISORDER, JOURNAL, Entry, Rules
from streamkern.core.statuses import OK, OUTLIER, STEP
from streamkern.core.structs import clear_struct, copy_struct

_LEAP = 256.0  # usual gaps
_STRANDED = 8  # the most readings beyond a gulf that can be given up


@inlined
def at(rules: Rules, index: int) -> Entry:
    return rules.journal[index & (JOURNAL - 1)]


@inlined
def newest_time(rules: Rules) -> float:
    return at(rules, rules.journaled - 1).time


@inlined
def is_leap(rules: Rules, gap: float) -> bool:
    pace = rules.tracker[0].pace
    if pace.routine and gap < 2 * pace.pause:  # only the usual wait between bursts
        return False
    # A few gaps say little about what is usual.
    return pace.gaps > 0 and gap > pace.usual * (pace.ties + 1) * (_LEAP if pace.gaps >= 8 else 1e6)


@inlined
def is_late(rules: Rules, time: float) -> bool:
    if rules.journaled == 0 or time >= newest_time(rules):
        return False
    if rules.journaled > DISORDER:
        return time < at(rules, max(rules.journaled - DISORDER, rules.base) - 1).time
    return is_leap(rules, at(rules, 0).time - time)


@compiled
def _relabel(rules: Rules) -> None:
    """Give the pending estimates of a run the statuses that hindsight gives them."""
    outcome = rules.outcome[0]
    start, end = lane(outcome.closed.times, 0), lane(outcome.closed.times, outcome.closed.length - 1)
    first = rules.queued
    while first > rules.settled and rules.pending[(first - 1) & rules.pending_mask].time >= start:
        first -= 1
    if first == rules.queued or rules.pending[first & rules.pending_mask].time != start:
        return
    for serial in range(first, rules.queued):
        pending = rules.pending[serial & rules.pending_mask]
        if pending.status <= STEP and not pending.settled and pending.time <= end:
            pending.status = OUTLIER if outcome.closed_as == OUTLIER else STEP if serial == first else OK


@compiled
def track(rules: Rules, start: int, wanted: int) -> int:
    """Run the tracker over the journal from `start` on. Returns the status of the reading at `wanted`."""
    tracker, outcome, result = rules.tracker[0], rules.outcome[0], OK
    value, believed, spike = 0.0, 0, opening.early_spike(rules) if start == 0 else -1
    for index in range(start, rules.journaled):
        reading = at(rules, index)
        if index == spike:
            status, outcome.believed, outcome.closed_as = OUTLIER, 0, OUTLIER
            outcome.closed.times, outcome.closed.length = zeros() + reading.time, 1
        else:
            status = absorb(tracker, rules.options, rules.trail, outcome, reading.time, reading.value)
        if outcome.closed.length and rules.lag and wanted >= 0:
            _relabel(rules)
        if index == wanted:
            result, value, believed = status, outcome.value, outcome.believed
        if index + 1 == rules.base + JOURNAL:
            copy_struct(rules.checkpoint[0], rules.midway[0])
            rules.base += DISORDER
        if index + 1 == rules.base + DISORDER:
            shorten(tracker)
            copy_struct(rules.midway[0], tracker)
    if start + 1 < rules.journaled:  # the model has already been told about the other readings
        outcome.value, outcome.believed, outcome.afresh, outcome.closed.length = value, believed, 0, 0
    rules.trail.revision[0].valid = 0
    return result


@inlined
def rewind(rules: Rules, position: int) -> int:
    """Take the tracker back to before `position`, and return where it then stands."""
    midway = position >= rules.base + DISORDER
    copy_struct(rules.tracker[0], rules.midway[0] if midway else rules.checkpoint[0])
    return rules.base + DISORDER if midway else rules.base


@compiled
def restore(rules: Rules) -> None:
    """Work out, after loading, what is not saved."""
    start, tracker = rewind(rules, rules.base), rules.tracker[0]
    if rules.tracked:
        if rules.lag == 0 and tracker.beliefs:
            copy_struct(rules.trail.beliefs[(tracker.beliefs - 1) & rules.trail.mask], tracker.belief)
        track(rules, start, -1)


@inlined
def _make_room(rules: Rules, time: float) -> int:
    """Open the place for a reading that is out of order."""
    position = rules.journaled
    while position > 0 and at(rules, position - 1).time > time:
        position -= 1
    # Readings that keep landing just before a gulf show that what lies beyond it had a wrong clock.
    lately = time - at(rules, max(position - _STRANDED, 0)).time
    beyond_gulf = position > 0 and at(rules, position).time - time > _LEAP / _STRANDED * lately
    rules.stranded = rules.stranded + 1 if beyond_gulf else 0
    if rules.stranded > DISORDER and rules.journaled - position <= _STRANDED and lately > 0:
        rules.journaled, rules.stranded = position, 0
    for index in range(rules.journaled, position, -1):
        copy_struct(at(rules, index), at(rules, index - 1))
    return position


@spliced
def enter(rules: Rules, time: float, value: float) -> int:
    """Put a reading in its place. Returns its status, and leaves the rest in `outcome`."""
    position = start = rules.journaled
    gap = time - newest_time(rules) if position else math.nan
    if gap < 0:
        position = _make_room(rules, time)
        start = rewind(rules, position) if rules.tracked else position
    else:
        rules.stranded = 0
    reading = at(rules, position)
    reading.time, reading.value = time, value
    rules.journaled += 1
    if opening.is_telling(rules):
        start = rewind(rules, 0)
    if rules.tracked:
        return track(rules, start, position)
    outcome = rules.outcome[0]
    if gap >= 0:
        keep_pace(rules.tracker[0].pace, gap)
        copy_struct(rules.checkpoint[0].pace, rules.tracker[0].pace)
    outcome.value = rules.unwrap_near = unwrapped(value, rules.unwrap_near, rules.options.wrap)
    outcome.believed = 1
    return OK


@compiled
def clear(rules: Rules) -> None:
    clear_struct(rules.tracker[0])
    clear_struct(rules.checkpoint[0])
    rules.journaled, rules.base, rules.lates, rules.stranded, rules.leap.held = 0, 0, 0, 0, 0
    rules.restarted = 0
