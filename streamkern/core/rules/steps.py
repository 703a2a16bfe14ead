"""One reading through the Smoother: the single step behind `update` and `update_many`."""

import math

from streamkern.core.adaptive.outlook import present, within_readings
from streamkern.core.adaptive.tracker import CODE
from streamkern.core.jit import Codes, Wholes, compiled, inlined, spliced
from streamkern.core.objects import Object, record, whole
from streamkern.core.packs import lane
from streamkern.core.rules import journal, order
from streamkern.core.rules import model as interface
from streamkern.core.rules.answers import (
    BRIDGED,
    Answer,
    Due,
    answer,
    enqueue,
    next_open_time,
    readings_after,
    reported,
    settle_before,
    settle_gaps,
    settle_next,
    take_due,
)
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import ALL, BACKLOG, NOT_WHOLE, PAUSED, REFUSED, Rules
from streamkern.core.rules.teaching import teach
from streamkern.core.sensor.options import COUNTER, is_code
from streamkern.core.statuses import LATE, MISSING, OUTLIER, RESET, STEP
from streamkern.core.structs import Floats
from streamkern.core.window import LARGEST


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
    teach(model, rules, time)
    return status


@spliced
def _take(rules: Rules, model: Model, time: float, value: float) -> int:
    """Change the state for a reading that is not missing, and return its status."""
    if not rules.options.lowest <= value <= rules.options.highest:
        return OUTLIER
    reset = False
    if not order.is_routine(rules, time):
        reset = order.is_late(rules, time, interface.span(model))
        if reset and (order.joins_backlog(rules, time, value) or not order.shows_reset(rules, time)):
            return LATE
        if reset or order.returns_to_former(rules, time):
            settle_before(rules, model, math.inf)
            order.change_track(rules, not reset)
            interface.restart(model)
        order.make_way(rules, time)
    status = _admit(rules, model, time, value)
    return RESET if reset else status


@inlined
def _step(rules: Rules, model: Model, time: float, value: float, stamp: int, asked: int) -> Answer:
    """With a lag, the answer is queued, and what is returned is only a first one."""
    options, aside = rules.options, rules.aside[0]
    if rules.paused_status:
        status, rules.paused_status = rules.paused_status - 1, 0
    elif asked:
        status = MISSING
    else:
        rules.outcome, rules.near = CODE, rules.tracker[0].count - 1
        status = (
            _take(rules, model, time, value)
            if abs(value) <= LARGEST and not is_code(options, value)
            else MISSING
        )
        rules.readings, rules.troubles = (
            rules.readings + 1,
            rules.troubles << 1 | (status in (OUTLIER, MISSING)),
        )
        if status != MISSING and (rules.cycles.wanted or interface.needs_maintenance(model)):
            rules.paused_status = status + 1
            return 0.0, 0.0, 0.0, PAUSED
    near = rules.tracker[0].count - 1 if asked else rules.near
    if status == LATE and rules.aside_is == BACKLOG and time == lane(aside.recent.times, 0):
        found = reported(rules, within_readings(aside, options, present(aside, options)), LATE)
    else:  # a forecast might be more than a counter's next reading
        holds = options.kind == COUNTER and not asked
        found = answer(
            rules, model, min(time, journal.newest_time(rules)) if holds else time, status, near, asked
        )
    if rules.lag:
        judged = status <= STEP and rules.outcome != CODE and options.robust != 0
        enqueue(rules, model, stamp, time, value, found, near, judged)
        if rules.cycles.exist and rules.lag > BRIDGED:
            settle_gaps(rules, model)
    return found


@compiled
def step(
    rules: Rules,
    model: Model,
    time: float,
    value: float,
    given_time: Object,
    raw: Object,
    kind: Object,
    statuses: Object,
) -> Object:
    """One reading, without a lag. Gives its estimate as a `kind`, or else PAUSED or REFUSED."""
    if not abs(time) <= LARGEST:  # looked for here, where that costs nothing
        return whole(REFUSED)
    smooth, std, slope, status = _step(rules, model, time, value, 0, 0)
    if status == PAUSED:
        return whole(PAUSED)
    return record(kind, (given_time, raw), (smooth, std, slope), statuses, status)


@compiled
def step_lagged(rules: Rules, model: Model, time: float, value: float, stamp: int) -> Due:
    """One reading, and then the next estimate that is due."""
    if _step(rules, model, time, value, stamp, 0)[3] == PAUSED:
        return 0, 0.0, 0.0, 0.0, 0.0, 0.0, PAUSED
    return take_due(rules)


@inlined
def _put(results: Floats, codes: Codes, row: int, found: Answer) -> None:
    results[row], results[len(codes) + row], results[2 * len(codes) + row], codes[row] = found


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
    for row in range(start, end):
        stamp = stamps[row] if len(stamps) else NOT_WHOLE
        found = _step(rules, model, times[row], values[row], stamp, int(asked[row]) if len(asked) else 0)
        if found[3] == PAUSED:
            return row
        if len(results):
            _put(results, codes, row, found)
    return end


@compiled
def answer_rows(
    rules: Rules, model: Model, times: Floats, results: Floats, codes: Codes, start: int, end: int
) -> None:
    """Answer questions, and change nothing."""
    for row in range(start, end):
        _put(results, codes, row, answer(rules, model, times[row], MISSING, ALL, 1))


@compiled
def believe(rules: Rules, model: Model) -> None:
    """Take the doubted readings as real."""
    _admit(rules, model, journal.newest_time(rules), math.nan)
