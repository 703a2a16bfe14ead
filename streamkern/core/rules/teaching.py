"""A model with its own state cannot unlearn, so it gets a reading only once the tracker is sure of it."""

from streamkern.core.adaptive.tracker import COPY, NEWS
from streamkern.core.adaptive.trail import find, status_at
from streamkern.core.adaptive.verdicts import is_in_question
from streamkern.core.jit import inlined, per_model
from streamkern.core.packs import LANES, lane, lane_numbers, shifted, total, where
from streamkern.core.rules import model as interface
from streamkern.core.rules.answers import settle_before
from streamkern.core.rules.journal import oldest_point
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import Rules
from streamkern.core.statuses import OK, STEP

_CYCLES, _UNFORESEEN = 1.5, 4.0  # that it takes to know one; and deviations
_LEFT_BEHIND = 20.0  # noise deviations


@inlined
def _verdict(rules: Rules, time: float, age: int) -> int:
    tracker = rules.tracker[0]
    if not (rules.options.robust and is_in_question(tracker)):
        return OK
    oldest = oldest_point(rules)
    index = find(rules.trail, oldest, tracker.count, time, tracker.count - 1 - age)
    return status_at(rules.trail, oldest, index) if index >= oldest else OK


@inlined
def _began_with_glitch(rules: Rules) -> bool:
    """The first readings are taught before there is a measure of noise to doubt them by."""
    tracker = rules.tracker[0]
    taught = where(
        lane_numbers() < tracker.count, where(lane_numbers() < rules.untaught.count, 0.0, 1.0), 0.0
    )
    return tracker.count <= LANES and total(where(tracker.recent.verdicts > 0.0, taught, 0.0)) > 0.0


@inlined
def _is_left_behind(model: Model, rules: Rules, time: float) -> bool:
    if rules.options.period or not interface.may_fall_behind(model, rules):
        return False
    apart = interface.predict(model, rules, time)[0] - rules.tracker[0].posterior.level
    return bool(abs(apart) > _LEFT_BEHIND * rules.tracker[0].noise)


@inlined
def _begin_at_step(rules: Rules, model: Model, time: float, value: float) -> None:
    """What came before a step says nothing about what comes after, unless the model has a cycle.

    That one keeps its readings, and is moved by as much as it did not foresee, once it can foresee anything.
    """
    if rules.options.period:
        level, variance, _, noise = interface.predict(model, rules, time)
        miss = value - level
        if time - rules.began > _CYCLES * rules.options.period and miss * miss > _UNFORESEEN**2 * (
            variance + noise
        ):
            rules.offset, rules.restarted, rules.restarted_at = rules.offset + miss, 1, time
    else:
        interface.restart(model)
        rules.restarted, rules.restarted_at = 1, time
    interface.learn(model, time, value - rules.offset)


@per_model
def teach(model: Model, rules: Rules, time: float) -> None:
    """After a reading has entered the journal."""
    untaught, tracker = rules.untaught, rules.tracker[0]
    if rules.outcome == NEWS or (rules.outcome == COPY and not untaught.count and not tracker.doubted):
        untaught.times, untaught.values = (
            shifted(untaught.times, time),
            shifted(untaught.values, rules.unwrap_near),
        )
        untaught.count += 1
    if rules.outcome == NEWS and _began_with_glitch(rules):
        interface.restart(model)
        untaught.times, untaught.values, untaught.count = (
            tracker.recent.times,
            tracker.recent.values,
            tracker.count,
        )
    unsure = rules.leapt or (rules.options.robust and (tracker.excursions.is_open or tracker.doubted))
    for age in range(untaught.count - 1, LANES - 2 if unsure else -1, -1):
        when, what = lane(untaught.times, age), lane(untaught.values, age)
        status = _verdict(rules, when, age) if rules.outcome == NEWS else OK
        if status == OK:
            interface.learn(model, when, what - rules.offset)
        if status == STEP or (status == OK and age == 0 and _is_left_behind(model, rules, when)):
            settle_before(rules, model, when)
            _begin_at_step(rules, model, when, what)
        untaught.count = age
