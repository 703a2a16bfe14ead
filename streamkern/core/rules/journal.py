"""The latest readings in time order, and the tracker run over them as if they had come in that order."""

import math

import numpy as np

from streamkern.core.adaptive.network import Layers, trained
from streamkern.core.adaptive.state import NOTHING_EXPECTED, Expected, Tracker
from streamkern.core.adaptive.tracker import CODE, COPY, NEWS, absorb, unwrapped
from streamkern.core.adaptive.trail import Trail, point_at, status_at
from streamkern.core.adaptive.verdicts import is_in_question
from streamkern.core.cycles import learning
from streamkern.core.cycles.state import Expectation, is_coarse
from streamkern.core.jit import compiled, inlined, separate
from streamkern.core.packs import LANES
from streamkern.core.rules.state import DISORDER, JOURNAL, Entry, Rules
from streamkern.core.sensor.options import Options
from streamkern.core.sensor.pace import keep_pace
from streamkern.core.statuses import OK, OUTLIER, STEP
from streamkern.core.structs import copy_struct, local

LOOK_BACK = DISORDER + LANES  # points that the trail keeps beyond the lag
_layers = local(Layers)


@inlined
def at(rules: Rules, index: int) -> Entry:
    return rules.journal[index & (JOURNAL - 1)]


@inlined
def expectation(rules: Rules, index: int) -> Expectation:
    return rules.cycles.expectations[index & (JOURNAL - 1)]


@inlined
def newest_time(rules: Rules) -> float:
    return at(rules, rules.journaled - 1).time


@inlined
def oldest_point(rules: Rules) -> int:
    """That hindsight may use. Without a lag the trail is not saved, but written again from the checkpoint."""
    count, start = rules.tracker[0].count, rules.trail.first if rules.lag else rules.checkpoint[0].count
    return max(start - (LANES - 1) if count > start else count, count - rules.lag - LOOK_BACK, 0)


@separate
def take(
    tracker: Tracker, options: Options, trail: Trail, time: float, value: float, expected: Expected
) -> tuple[int, int]:
    """Give a tracker a reading. Returns what it took it for, and its status."""
    was_doubted = tracker.doubted > 0
    outcome = absorb(tracker, options, trained(), _layers(), trail, time, value, expected)
    if outcome == CODE or tracker.doubted:
        return outcome, OUTLIER
    if outcome == COPY or not (options.robust and is_in_question(tracker)):
        return outcome, OK
    taken_back = was_doubted and point_at(trail, tracker.count - 2).precision != 0.0
    return outcome, STEP if taken_back else status_at(trail, 0, tracker.count - 1)


@compiled
def track(rules: Rules, start: int, wanted: int) -> int:
    """Run the tracker over the journal from `start` on. Returns the status of the reading at `wanted`."""
    tracker, result = rules.tracker[0], OK
    for index in range(start, rules.journaled):
        reading, expected = at(rules, index), NOTHING_EXPECTED
        if rules.cycles.exist:
            expected = expectation(rules, index).lift, np.float64(expectation(rules, index).leeway)
        outcome, status = take(tracker, rules.options, rules.trail, reading.time, reading.value, expected)
        if index == wanted:
            result, rules.outcome, rules.near = status, outcome, tracker.count - 1
            rules.unwrap_near = tracker.repeats.value
        if index + 1 == rules.base + JOURNAL:
            copy_struct(rules.checkpoint[0], rules.midway[0])
            rules.base += DISORDER
        if index + 1 == rules.base + DISORDER:
            copy_struct(rules.midway[0], tracker)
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
    """Work out what is not saved, after loading or after the journal has been cut."""
    start = rewind(rules, rules.base)
    if rules.tracked:
        track(rules, start, -1)


@inlined
def place_of(rules: Rules, time: float) -> int:
    position = rules.journaled
    while position > 0 and at(rules, position - 1).time > time:
        position -= 1
    return position


@inlined
def _track_with_cycles(rules: Rules, position: int) -> int:
    """They learn from readings that come in order. Any other is expected between its neighbours."""
    cycles, tracker, own, newest = (
        rules.cycles,
        rules.tracker[0],
        expectation(rules, position),
        rules.journaled - 1,
    )
    reading = at(rules, position)
    if position == newest:
        (own.lift, own.leeway), is_slot = learning.expect(cycles, tracker, rules.options, reading.time)
        status = track(rules, position, position)
        if rules.outcome != CODE:
            learning.learn(cycles, tracker, rules.options, rules.trail, rules.outcome == NEWS, is_slot)
        return status
    for index in range(newest, position, -1):
        copy_struct(expectation(rules, index), expectation(rules, index - 1))
    if position > 0:
        before, after = at(rules, position - 1).time, at(rules, position + 1).time
        own.lift += (expectation(rules, position - 1).lift - own.lift) * (
            (after - reading.time) / (after - before)
        )
    return track(rules, rewind(rules, position), position)


@inlined
def _may_start_cycles(rules: Rules, age: float) -> bool:
    """For the first time; or again, if readings now come far more often than when they began."""
    if rules.cycles.exist and not is_coarse(rules.cycles, rules.tracker[0].pace.usual):
        return False
    return age >= max(rules.options.period or math.inf, rules.cycles.postponed)


@compiled
def enter(rules: Rules, time: float, value: float) -> int:
    """Put a reading in its place, and return its status."""
    position, end = place_of(rules, time), rules.journaled
    for index in range(end, position, -1):
        copy_struct(at(rules, index), at(rules, index - 1))
    reading = at(rules, position)
    reading.time, reading.value, rules.journaled = time, value, end + 1
    rules.began = rules.began if position else time
    if rules.tracked and _may_start_cycles(rules, time - rules.began):
        rules.cycles.wanted = position == end and end >= LANES and not rules.leapt
    if rules.cycles.exist:
        return _track_with_cycles(rules, position)
    if rules.tracked:
        return track(rules, end if position == end else rewind(rules, position), position)
    if 0 < position == end:
        keep_pace(rules.tracker[0].pace, time - at(rules, end - 1).time)
        copy_struct(rules.checkpoint[0].pace, rules.tracker[0].pace)
    rules.outcome, rules.unwrap_near = NEWS, unwrapped(value, rules.unwrap_near, rules.options.wrap)
    return OK
