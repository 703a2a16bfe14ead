"""Estimates at any time, and the ones that a lag holds back."""

import math

from streamkern.core.adaptive.tracker import MISSING, STALE, follows_run, run_outlook
from streamkern.core.jit import compiled, inlined
from streamkern.core.rules import sources
from streamkern.core.rules.journal import at, newest_time
from streamkern.core.rules.sources import Model
from streamkern.core.rules.state import JOURNAL, Rules

Answer = tuple[float, float, float, int]  # smooth, std, slope and status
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
        level, variance, slope = sources.outlook(model, rules, time)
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
    owed = rules.owed[rules.settled & rules.owed_mask]
    if not owed.settled:
        smooth, std, slope, status = answer(
            rules, model, owed.time, MISSING if owed.status == STALE else owed.status
        )
        if smooth == smooth:
            owed.smooth, owed.std, owed.slope, owed.status = smooth, std, slope, status
    rules.settled += 1


@inlined
def readings_after(rules: Rules, serial: int) -> int:
    return rules.readings - rules.owed[serial & rules.owed_mask].readings


@inlined
def next_open_time(rules: Rules) -> float:
    """The time of the oldest estimate that is still open; NaN if none is."""
    if rules.settled == rules.queued:
        return math.nan
    owed = rules.owed[rules.settled & rules.owed_mask]
    return -math.inf if owed.settled else owed.time


@compiled
def settle_before(rules: Rules, model: Model, time: float) -> None:
    while next_open_time(rules) < time:
        settle_next(rules, model)


@compiled
def owe(rules: Rules, model: Model, stamp: int, time: float, raw: float, first: Answer, final: bool) -> None:
    """Queue an estimate. Those that now have `lag` readings after them fall due."""
    owed = rules.owed[rules.queued & rules.owed_mask]
    owed.stamp, owed.time, owed.raw, owed.readings, owed.settled = stamp, time, raw, rules.readings, final
    owed.smooth, owed.std, owed.slope, owed.status = first
    rules.queued += 1
    while rules.due < rules.queued and readings_after(rules, rules.due) >= rules.lag:
        if rules.settled == rules.due:
            settle_next(rules, model)
        rules.due += 1


@compiled
def take_due(rules: Rules) -> tuple[int, float, float, float, float, float, int]:
    """The stamp, time, raw value and answer of the next estimate that is due. The status is −1 if none is."""
    owed, status = rules.owed[rules.delivered & rules.owed_mask], -1
    if rules.delivered < rules.due:
        rules.delivered, status = rules.delivered + 1, owed.status
    return owed.stamp, owed.time, owed.raw, owed.smooth, owed.std, owed.slope, status
