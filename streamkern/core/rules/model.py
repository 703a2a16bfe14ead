"""What the rules ask of a model. Each model's own module registers its versions for its struct.

The tracker judges every reading first, and a model learns only what the tracker believes. A new model
registers `predict`, `learn` and `restart`; the other defaults suit one that keeps its own state.
"""

from typing import Any

from streamkern.core.adaptive.beliefs import Outlook, look_back
from streamkern.core.adaptive.tracker import within_reason
from streamkern.core.jit import inlined, per_model, spliced
from streamkern.core.rules.state import DISORDER, Rules

Model = Any  # the struct of any model
Prediction = tuple[float, float, float, float]
LOOK_BACK = DISORDER + 8  # beliefs that the trail keeps beyond the lag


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
    return hindsight(rules, time, 0)


@per_model
def keeps_own_state(model: Model) -> bool:
    """If not, it answers from the tracker, and is taught nothing."""
    return True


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
def hindsight(rules: Rules, time: float, lag: int) -> Outlook:
    """The tracker's estimate of a past time."""
    tracker = rules.tracker[0]
    # Without a lag, beliefs from before the checkpoint are not saved.
    oldest = max(tracker.beliefs - lag - LOOK_BACK, 0 if rules.lag else rules.checkpoint[0].beliefs - 1, 0)
    return within_reason(tracker, look_back(rules.trail, oldest, tracker.beliefs, time), False)


@spliced
def outlook(model: Model, rules: Rules, time: float) -> Outlook:
    if time < rules.tracker[0].belief.time and not remembers(model, rules, time):
        found: Outlook = smooth_back(model, rules, time)
        return found
    level, variance, slope, _ = predict(model, rules, time)
    return level, variance, slope
