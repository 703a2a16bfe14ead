"""One reading through the Smoother: the single step behind `update` and `update_many`."""

import math

from streamkern.core.adaptive.learning import FAR
from streamkern.core.adaptive.tracker import unwrapped
from streamkern.core.jit import Codes, Wholes, compiled, spliced
from streamkern.core.packs import lane
from streamkern.core.rules import journal, opening
from streamkern.core.rules import model as interface
from streamkern.core.rules.answers import (
    Answer,
    Due,
    answer,
    belongs_to_leap,
    enqueue,
    next_open_time,
    readings_after,
    settle_before,
    settle_next,
    take_due,
)
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import NOT_WHOLE, PAUSED, REFUSED, Rules
from streamkern.core.statuses import LATE, MISSING, OK, RESET, STEP
from streamkern.core.structs import Floats
from streamkern.core.window import LARGEST

_LEFT_BEHIND = 20.0  # noise deviations


@spliced
def _is_left_behind(model: Model, rules: Rules, time: float) -> bool:
    if not interface.may_fall_behind(model, rules):
        return False
    apart = interface.predict(model, rules, time)[0] - rules.tracker[0].belief.level
    return bool(abs(apart) > _LEFT_BEHIND * rules.tracker[0].deviation)


@spliced
def _pass_on(rules: Rules, model: Model, time: float) -> None:
    """Teach the model what the tracker has just believed."""
    outcome = rules.outcome[0]
    run = outcome.closed
    for index in range(run.length + 1):
        if index < run.length:
            believed, jumped = outcome.closed_as == STEP, index == 0
            when, what = lane(run.times, index), lane(run.values, index)
        else:
            believed, jumped, when, what = outcome.believed != 0, outcome.afresh != 0, time, outcome.value
        if believed and not jumped:
            interface.learn(model, when, what)
            jumped = when == rules.tracker[0].belief.time and _is_left_behind(model, rules, when)
        if believed and jumped:  # what came before a step says nothing about what comes after
            settle_before(rules, model, when)
            interface.restart(model)
            rules.restarted, rules.restarted_at = 1, when
            interface.learn(model, when, what)


@spliced
def _teach_opening(rules: Rules, model: Model, spike: int) -> None:
    """Start the model again, without the spike that it has learnt."""
    interface.restart(model)
    near = rules.tracker[0].belief.level
    for index in range(rules.journaled):
        reading = journal.at(rules, index)
        if index != spike:
            interface.learn(model, reading.time, unwrapped(reading.value, near, rules.options.wrap))


@compiled
def _admit(rules: Rules, model: Model, time: float, value: float) -> int:
    """Give a reading to the tracker, and whatever that believes to the model."""
    while interface.keeps_own_state(model) and rules.settled < rules.queued:
        if not interface.must_settle(
            model, rules, readings_after(rules, rules.settled), time - next_open_time(rules)
        ):
            break
        settle_next(rules, model)
    status = journal.enter(rules, time, value)
    if interface.keeps_own_state(model):
        spike = opening.early_spike(rules) if opening.is_telling(rules) else -1
        if spike < 0:
            _pass_on(rules, model, time)
        else:
            _teach_opening(rules, model, spike)
    return status


@spliced
def _hold_leap(rules: Rules, model: Model, time: float, value: float) -> None:
    """Keep the reading aside. Its estimate weighs it against the forecast, as the model would."""
    leap = rules.leap
    level, variance, _ = interface.outlook(model, rules, time)
    noise = interface.predict(model, rules, time)[3]
    near = unwrapped(value, level, rules.options.wrap)
    shrinkage = noise / (variance + noise) if noise > 0 else 0.0
    leap.far = rules.tracked != 0 and (near - level) * (near - level) > FAR * (variance + noise)
    if leap.far:
        shrinkage = 0.0
    leap.level = near + shrinkage * (level - near) if shrinkage > 0 else near
    leap.held, leap.time, leap.value, leap.variance, leap.serial = (
        1,
        time,
        value,
        (1 - shrinkage) * noise,
        rules.queued,
    )


@spliced
def _resolve_leap(rules: Rules, model: Model, time: float) -> None:
    leap, followed = rules.leap, belongs_to_leap(rules, time)
    leap.held = 0
    if followed:
        if leap.far and interface.keeps_own_state(model):
            settle_before(rules, model, leap.time)
            interface.restart(model)
        _admit(rules, model, leap.time, leap.value)
    elif rules.lag and leap.serial >= rules.settled:
        rules.pending[leap.serial & rules.pending_mask].settled = 1


@spliced
def _take(rules: Rules, model: Model, time: float, value: float) -> int:
    """Change the state for a reading that is not missing, and return its status."""
    if rules.leap.held and not journal.is_late(rules, time):
        _resolve_leap(rules, model, time)
    reset = False
    if journal.is_late(rules, time):
        if time > rules.late_time:
            rules.lates += 1
        elif time < rules.late_time or rules.lates == 0:  # a repeated time neither adds to a row nor ends it
            rules.lates = 1
        rules.late_time = time
        if rules.lates < 3:
            return LATE
        settle_before(rules, model, math.inf)
        journal.clear(rules)
        interface.restart(model)
        reset = True
    rules.lates = 0
    if rules.journaled and journal.is_leap(rules, time - journal.newest_time(rules)):
        _hold_leap(rules, model, time, value)
        return OK
    status = _admit(rules, model, time, value)
    return RESET if reset else status


@spliced
def _step(rules: Rules, model: Model, time: float, value: float, stamp: int, asked: int) -> Answer:
    """With a lag, the answer is queued, and what is returned is only a first one."""
    if rules.paused_status:
        status, rules.paused_status = rules.paused_status - 1, 0
    else:
        status = _take(rules, model, time, value) if abs(value) <= LARGEST and not asked else MISSING
        rules.readings += 1 - asked
        if status != MISSING and interface.needs_maintenance(model):
            rules.paused_status = status + 1
            return 0.0, 0.0, 0.0, PAUSED
    found = answer(rules, model, time, status)
    if rules.lag:
        enqueue(rules, model, stamp, time, value, found, status == LATE)
    return found


@compiled
def step(rules: Rules, model: Model, time: float, value: float) -> Answer:
    """One reading, without a lag. A time out of range is looked for here, where that costs nothing."""
    if not abs(time) <= LARGEST:
        return 0.0, 0.0, 0.0, REFUSED
    return _step(rules, model, time, value, 0, 0)


@compiled
def step_lagged(rules: Rules, model: Model, time: float, value: float, stamp: int) -> Due:
    """One reading, and then the next estimate that is due."""
    if _step(rules, model, time, value, stamp, 0)[3] == PAUSED:
        return 0, 0.0, 0.0, 0.0, 0.0, 0.0, PAUSED
    return take_due(rules)


@compiled
def step_rows(
    rules: Rules,
    model: Model,
    times: Floats,
    values: Floats,
    stamps: Wholes,
    asked: Codes,
    results: Floats,
    codes: Codes,
    start: int,
    end: int,
) -> int:
    """Step from row `start` up to `end`, or until the model needs maintenance. Returns the next row.

    `results` has a row for each computed field. It, `stamps` and `asked` may be empty.
    """
    rows = len(times)
    for row in range(start, end):
        stamp = stamps[row] if len(stamps) else NOT_WHOLE
        smooth, std, slope, status = _step(
            rules, model, times[row], values[row], stamp, int(asked[row]) if len(asked) else 0
        )
        if status == PAUSED:
            return row
        if len(results):
            results[row], results[rows + row], results[2 * rows + row], codes[row] = (
                smooth,
                std,
                slope,
                status,
            )
    return end


@compiled
def believe(rules: Rules, model: Model) -> None:
    """Take the run that is held back as real."""
    _admit(rules, model, journal.newest_time(rules), math.nan)
