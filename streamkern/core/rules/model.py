"""What the rules ask of a model. Each model's own module registers its versions for its struct.

The tracker judges every reading first, and a model learns only what the tracker believes. A new model
registers `predict`, `learn` and `restart`; the other defaults suit one that keeps its own state.
"""

import math
from typing import Any

from streamkern.core.adaptive.trail import Outlook
from streamkern.core.jit import inlined, per_model
from streamkern.core.rules.estimating import from_tracker
from streamkern.core.rules.journal import newest_time
from streamkern.core.rules.state import Rules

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


@inlined
def outlook(model: Model, rules: Rules, time: float) -> Outlook:
    if time < newest_time(rules) and not remembers(model, rules, time):
        found: Outlook = smooth_back(model, rules, time)
        return found
    level, variance, slope, _ = predict(model, rules, time)
    return level, variance, slope
