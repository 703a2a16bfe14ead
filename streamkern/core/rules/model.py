"""What the rules ask of a model. Each model's own module registers its versions for its struct.

The tracker judges every reading first, and a model learns only what the tracker believes. A new model
registers `predict`, `learn` and `restart`; the other defaults suit one that keeps its own state.
"""

import math
from typing import Any

from streamkern.core.adaptive.hindsight import look_back
from streamkern.core.adaptive.outlook import forecast, present, within_readings
from streamkern.core.adaptive.trail import Outlook, point_at
from streamkern.core.jit import compiled, inlined, per_model, spliced
from streamkern.core.packs import lane
from streamkern.core.rules.journal import newest_time, oldest_point
from streamkern.core.rules.state import Rules
from streamkern.core.sensor.kind import kind_of
from streamkern.core.sensor.options import HELD

Model = Any  # the struct of any model
Prediction = tuple[float, float, float, float]


@per_model
def predict(model: Model, rules: Rules, time: float) -> Prediction:
    """The level at a time, its variance, its slope, and the variance of a reading about it."""
    raise NotImplementedError("the model registers no `predict`")


@per_model
def learn(model: Model, time: float, value: float) -> None:
    raise NotImplementedError("the model registers no `learn`")


@per_model
def restart(model: Model) -> None:
    """Forget the readings, at a step or a reset, and keep the settings."""
    raise NotImplementedError("the model registers no `restart`")


@per_model
def remembers(model: Model, rules: Rules, time: float) -> bool:
    """Whether `predict` also serves for this time before the latest reading."""
    return not (rules.restarted and time < rules.restarted_at)


@per_model
def smooth_back(model: Model, rules: Rules, time: float) -> Outlook:
    """The estimate at a past time that it does not remember."""
    return from_tracker(rules, time)


@per_model
def keeps_own_state(model: Model) -> bool:
    """If not, it answers from the tracker, and is taught nothing."""
    return True


@per_model
def span(model: Model) -> float:
    """How long it keeps a reading. One that is older than that is late, and a forecast beyond it is stale."""
    return math.inf


@per_model
def must_settle(model: Model, rules: Rules, readings_after: int, age: float) -> bool:
    """Whether a pending estimate has to be made before the model learns more."""
    return False


@per_model
def may_fall_behind(model: Model, rules: Rules) -> bool:
    """Whether it should restart, should it prove far from the reading just learnt."""
    return False


@per_model
def needs_maintenance(model: Model) -> bool:
    """Whether Python must call its state's `maintain` before the step goes on."""
    return False


@compiled
def _hindsight(rules: Rules, time: float) -> Outlook:
    tracker, oldest = rules.tracker[0], oldest_point(rules)
    held = kind_of(tracker.traits, tracker.repeats, rules.options) == HELD
    start = point_at(rules.trail, 0).time if oldest == 0 else -math.inf
    level, variance, slope = look_back(rules.trail, oldest, tracker.count, max(time, start), held)
    if time < start:  # as unsure as a forecast that far ahead
        ahead = forecast(tracker, rules.options, lane(tracker.recent.times, 0) + start - time)
        variance, slope = variance + ahead[1], 0.0
    return level, variance, slope


@inlined
def from_tracker(rules: Rules, time: float) -> Outlook:
    """The tracker's estimate. Up to the newest reading, it lies within those that are believed."""
    tracker, near = rules.tracker[0], rules.trail.revision[0].near
    latest = lane(tracker.recent.times, 0)
    if time > latest:  # a value that is sent again and again has stopped moving
        standing = tracker.repeats.run and time <= newest_time(rules)
        found = forecast(tracker, rules.options, min(time, latest + tracker.pace.usual) if standing else time)
    elif time == latest and (near >= tracker.count - 1 or oldest_point(rules) == tracker.count):
        found = present(tracker, rules.options)
    else:
        found = _hindsight(rules, time)
    return (
        within_readings(tracker, rules.options, found)
        if time <= newest_time(rules) and found[0] == found[0]
        else found
    )


@spliced
def outlook(model: Model, rules: Rules, time: float) -> Outlook:
    if time < newest_time(rules) and not remembers(model, rules, time):
        found: Outlook = smooth_back(model, rules, time)
        return found
    level, variance, slope, _ = predict(model, rules, time)
    return level, variance, slope
