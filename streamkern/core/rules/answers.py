"""Estimates at any time, and the ones that a lag holds back."""

import math

from streamkern.core.adaptive.tracker import follows_run, run_outlook
from streamkern.core.jit import compiled, inlined, spliced
from streamkern.core.rules import model as interface
from streamkern.core.rules.journal import at, newest_time
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import JOURNAL, NONE_DUE, Rules
from streamkern.core.statuses import MISSING, STALE

Answer = tuple[float, float, float, int]  # smooth, std, slope and status
Due = tuple[int, float, float, float, float, float, int]  # a stamp, a time, a raw value and their answer
_STALE_AFTER = 1000.0  # usual gaps


@inlined
def belongs_to_leap(rules: Rules, time: float) -> bool:
    return rules.leap.held != 0 and rules.leap.time - time < time - newest_time(rules)


@compiled
def answer(rules: Rules, model: Model, time: float, status: int) -> Answer:
    """The best estimate at a time. MISSING turns to STALE where nothing is known."""
    tracker, level, variance, slope = rules.tracker[0], math.nan, math.nan, math.nan
    pace = tracker.pace
    horizon = max(_STALE_AFTER * pace.usual, 3 * pace.pause * pace.routine) if pace.usual else math.inf
    if belongs_to_leap(rules, time):
        if abs(time - rules.leap.time) <= horizon:
            level, variance, slope = rules.leap.level, rules.leap.variance, 0.0
    elif rules.journaled == 0 or time - newest_time(rules) > horizon:
        pass
    elif follows_run(tracker, time):
        level, variance, slope = run_outlook(tracker, time)
    elif status < MISSING or rules.journaled > JOURNAL or at(rules, 0).time - time <= horizon:
        level, variance, slope = interface.outlook(model, rules, time)
    if not abs(level) < math.inf:
        return math.nan, math.nan, math.nan, STALE if status == MISSING else status
    if rules.options.wrap:
        level %= rules.options.wrap
        level = 0.0 if level == rules.options.wrap else level
    return (
        level,
        math.sqrt(variance if variance < 1e300 else 1e300),
        slope if abs(slope) < math.inf else 0.0,
        status,
    )


@compiled
def settle_next(rules: Rules, model: Model) -> None:
    """Make the oldest estimate that is still open. Without hindsight to offer, it keeps its first answer."""
    pending = rules.pending[rules.settled & rules.pending_mask]
    if not pending.settled:
        smooth, std, slope, status = answer(
            rules, model, pending.time, MISSING if pending.status == STALE else pending.status
        )
        if smooth == smooth:
            pending.smooth, pending.std, pending.slope, pending.status = smooth, std, slope, status
    rules.settled += 1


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


@spliced
def settle_before(rules: Rules, model: Model, time: float) -> None:
    while next_open_time(rules) < time:
        settle_next(rules, model)


@compiled
def settle_some(rules: Rules, model: Model, most: int) -> None:
    for _ in range(min(most, rules.queued - rules.settled)):
        settle_next(rules, model)


@spliced
def enqueue(
    rules: Rules, model: Model, stamp: int, time: float, raw: float, first: Answer, final: bool
) -> None:
    """Queue an estimate. Those that now have `lag` readings after them fall due."""
    pending = rules.pending[rules.queued & rules.pending_mask]
    pending.stamp, pending.time, pending.raw, pending.readings, pending.settled = (
        stamp,
        time,
        raw,
        rules.readings,
        final,
    )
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
