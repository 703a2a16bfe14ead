"""Estimates at any time, and the ones that a lag holds back."""

import math

from streamkern.core.adaptive.outlook import clamped
from streamkern.core.adaptive.tracker import unwrapped
from streamkern.core.adaptive.trail import Outlook, find, point_at, status_at
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import lane, lane_numbers, least, where
from streamkern.core.rules import model as interface
from streamkern.core.rules.estimating import from_tracker, is_shaped
from streamkern.core.rules.journal import at, newest_time, oldest_point
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import DISORDER, JOURNAL, NONE_DUE, Pending, Rules
from streamkern.core.sensor.kind import kind_of
from streamkern.core.sensor.options import AMOUNT, HELD, LEVEL
from streamkern.core.statuses import LATE, MISSING, OK, STALE, STEP

Answer = tuple[float, float, float, int]  # smooth, std, slope and status
Due = tuple[int, float, float, float, float, float, int]  # a stamp, a time, a raw value and their answer
BRIDGED = 2 * DISORDER  # readings after a gap
_STALE_AFTER = 1000.0  # usual gaps


@inlined
def _is_stale(rules: Rules, span: float, time: float, asked: int) -> bool:
    """A question may reach as far ahead as the stream is old."""
    tracker = rules.tracker[0]
    pace, ahead = tracker.pace, time - newest_time(rules)
    horizon = max(_STALE_AFTER * pace.usual, 3 * pace.pause * pace.routine) if pace.usual else math.inf
    if ahead > min(max(horizon, asked * (newest_time(rules) - rules.began)), span):
        return kind_of(tracker.traits, tracker.repeats, rules.options) != HELD
    return rules.journaled <= JOURNAL and at(rules, 0).time - time > horizon


@inlined
def _tracker_knows_better(rules: Rules, time: float) -> bool:
    """Than another model: for a kind of its own, or if the model has yet to learn a believed reading."""
    tracker, untaught = rules.tracker[0], rules.untaught
    if rules.options.kind > LEVEL:
        return True
    if untaught.count == 0 or not rules.tracked:
        return False
    believed = where(lane_numbers() < untaught.count, tracker.recent.verdicts, 1.0) <= 0.0
    return bool(time >= least(where(believed, untaught.times, math.inf)))


@inlined
def _with_leap(rules: Rules, model: Model) -> Outlook:
    """Weigh a reading that the model has not learnt against its forecast, as it would."""
    level, variance, _, noise = interface.predict(model, rules, newest_time(rules))
    value = unwrapped(lane(rules.untaught.values, 0), level, rules.options.wrap)
    shrinkage = noise / (variance + noise) if noise > 0 else 0.0
    return value + shrinkage * (level - value) if shrinkage > 0 else value, (1 - shrinkage) * noise, 0.0


@inlined
def reported(rules: Rules, outlook: Outlook, status: int) -> Answer:
    """As the user's settings have it. MISSING turns to STALE where nothing is known."""
    (level, variance, slope), options = outlook, rules.options
    if not abs(level) < math.inf:
        return math.nan, math.nan, math.nan, STALE if status == MISSING else status
    if options.wrap:
        level %= options.wrap
        level = 0.0 if level == options.wrap else level
    lowest = max(options.lowest, 0.0) if options.kind == AMOUNT else options.lowest
    level, variance, slope = clamped((level, variance, slope), lowest, options.highest)
    return (
        level,
        math.sqrt(variance if variance < 1e300 else 1e300),
        slope if abs(slope) < math.inf else 0.0,
        status,
    )


@compiled
def answer(rules: Rules, model: Model, time: float, status: int, near: int, asked: int) -> Answer:
    """The best estimate at a time. `near` tells apart the readings that have that very time."""
    rules.trail.revision[0].near, own = near, interface.keeps_own_state(model)
    if rules.journaled == 0 or (status >= MISSING and _is_stale(rules, interface.span(model), time, asked)):
        found = math.nan, math.nan, math.nan
    elif own and _tracker_knows_better(rules, time):
        found = from_tracker(rules, time)
    elif own and rules.leapt and not rules.tracked and time >= newest_time(rules):
        found = _with_leap(rules, model)
    else:
        found = interface.outlook(model, rules, time)
    return reported(rules, found, status)


@inlined
def _final_status(rules: Rules, pending: Pending) -> int:
    if not pending.judged:
        return MISSING if pending.status == STALE else pending.status
    oldest, count = oldest_point(rules), rules.tracker[0].count
    index = find(rules.trail, oldest, count, pending.time, pending.near)
    status = status_at(rules.trail, oldest, index) if oldest <= index < count else pending.status
    return OK if status == STEP and point_at(rules.trail, index).time != pending.time else status


@compiled
def _settle(rules: Rules, model: Model, pending: Pending) -> None:
    """Without hindsight to offer, it keeps its first answer."""
    smooth, std, slope, status = answer(
        rules, model, pending.time, _final_status(rules, pending), pending.near, 0
    )
    if smooth == smooth:
        pending.smooth, pending.std, pending.slope, pending.status = smooth, std, slope, status


@inlined
def settle_next(rules: Rules, model: Model) -> None:
    """Make the oldest estimate that is still open."""
    pending = rules.pending[rules.settled & rules.pending_mask]
    if not pending.settled:
        _settle(rules, model, pending)
    rules.settled += 1


@inlined
def settle_gaps(rules: Rules, model: Model) -> None:
    """Fill a gap soon after it, with the cycles of its own season. Later readings would add little."""
    rules.bridged, oldest = max(rules.bridged, rules.settled), oldest_point(rules)
    while rules.bridged < rules.queued and not interface.keeps_own_state(model):
        pending = rules.pending[rules.bridged & rules.pending_mask]
        if pending.near + BRIDGED > rules.tracker[0].count:
            break
        if pending.status >= MISSING and pending.near >= oldest and is_shaped(rules, pending.near):
            _settle(rules, model, pending)
            pending.settled = 1
        rules.bridged += 1


@inlined
def readings_after(rules: Rules, serial: int) -> int:
    return rules.readings - rules.pending[serial & rules.pending_mask].readings


@inlined
def next_open_time(rules: Rules) -> float:
    """The time of the oldest estimate that is still open; NaN if none is."""
    if rules.settled == rules.queued:
        return math.nan
    pending = rules.pending[rules.settled & rules.pending_mask]
    return -math.inf if pending.settled else pending.time


@inlined
def settle_before(rules: Rules, model: Model, time: float) -> None:
    while next_open_time(rules) < time:
        settle_next(rules, model)


@compiled
def settle_some(rules: Rules, model: Model, most: int) -> None:
    for _ in range(min(most, rules.queued - rules.settled)):
        settle_next(rules, model)


@inlined
def enqueue(
    rules: Rules, model: Model, stamp: int, time: float, raw: float, first: Answer, near: int, judged: bool
) -> None:
    """Queue an estimate. Those that now have `lag` readings after them fall due."""
    pending = rules.pending[rules.queued & rules.pending_mask]
    pending.stamp, pending.time, pending.raw, pending.readings = stamp, time, raw, rules.readings
    pending.settled, pending.near, pending.judged = first[3] == LATE, near, judged
    pending.smooth, pending.std, pending.slope, pending.status = first
    rules.queued += 1
    while rules.due < rules.queued and readings_after(rules, rules.due) >= rules.lag:
        if rules.settled == rules.due:
            settle_next(rules, model)
        rules.due += 1


@compiled
def take_due(rules: Rules) -> Due:
    """The next estimate that is due, if one is."""
    pending, status = rules.pending[rules.delivered & rules.pending_mask], NONE_DUE
    if rules.delivered < rules.due:
        rules.delivered, status = rules.delivered + 1, pending.status
    return pending.stamp, pending.time, pending.raw, pending.smooth, pending.std, pending.slope, status
