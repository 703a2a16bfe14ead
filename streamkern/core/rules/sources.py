"""Where estimates come from: the tracker, or a windowed model that learns what the tracker believes."""

from streamkern.core import windowed
from streamkern.core.adaptive.beliefs import Outlook, forecast, look_back
from streamkern.core.adaptive.tracker import within_reason
from streamkern.core.jit import by_model, inlined
from streamkern.core.packs import Operation
from streamkern.core.process import Process
from streamkern.core.regression import MEAN, SLOPE, Regression
from streamkern.core.rules.state import ALL, DISORDER, NoModel, Rules
from streamkern.core.windowed import Windowed

Model = Windowed | NoModel
LOOK_BACK = DISORDER + 8  # beliefs that the trail keeps beyond the lag
_LEFT_BEHIND = 20.0  # noise deviations


@inlined
def _hindsight(rules: Rules, time: float, lag: int) -> Outlook:
    tracker = rules.tracker[0]
    # Without a lag, beliefs from before the checkpoint are not saved.
    oldest = max(tracker.beliefs - lag - LOOK_BACK, 0 if rules.lag else rules.checkpoint[0].beliefs - 1, 0)
    return within_reason(tracker, look_back(rules.trail, oldest, tracker.beliefs, time), False)


@inlined
def _tracker_outlook(_: NoModel, rules: Rules, time: float) -> Outlook:
    tracker = rules.tracker[0]
    if time < tracker.belief.time:
        return _hindsight(rules, time, rules.lag)
    return within_reason(tracker, forecast(tracker.belief, time), True)


@inlined
def _model_outlook(model: Windowed, rules: Rules, time: float) -> Outlook:
    if rules.emptied and time < min(rules.emptied_at, rules.tracker[0].belief.time):
        return _hindsight(rules, time, 0)  # the window holds only what came after the step
    model.window.point[0] = time
    level, variance, _noise, slope = windowed.estimate(model, SLOPE)
    return level, variance, slope


@inlined
def _tracker_noise(_: NoModel, rules: Rules, _time: float) -> float:
    return rules.tracker[0].noise.variance


@inlined
def _model_noise(model: Windowed, _: Rules, time: float) -> float:
    model.window.point[0] = time
    return float(windowed.estimate(model, SLOPE)[2])


@inlined
def _teach(model: Windowed, time: float, value: float) -> None:
    model.window.point[0] = time
    windowed.learn(model, value, 1.0, time)


@inlined
def _must_settle(model: Windowed, rules: Rules, readings_after: int, age: float) -> bool:
    """Whether an estimate has to be made before the window moves on. Offline, that is at its centre."""
    window = model.window
    if rules.lag == ALL:
        return age > 0.5 * window.span or readings_after >= window.limit >> 1
    return age > window.span


@inlined
def _nothing(_: NoModel) -> bool:
    return False


@inlined
def _nothing_to_teach(_: NoModel, _time: float, _value: float) -> None:
    pass


@inlined
def _never(_: NoModel, _rules: Rules, _readings_after: int, _age: float) -> bool:
    return False


@inlined
def _always(_: Windowed) -> bool:
    return True


@inlined
def _empty(model: Windowed) -> None:
    windowed.empty(model)


@inlined
def _wants_care(model: Windowed) -> bool:
    return bool(windowed.wants_care(model))


@inlined
def _strays(model: Windowed, rules: Rules, time: float) -> bool:
    """Whether a surge has left a self-tuning model behind. With a lag, hindsight will make up for that."""
    tracker = rules.tracker[0]
    surging = tracker.surge != 0 or (rules.emptied != 0 and model.window.count < 8)
    if rules.lag or not (surging and rules.tracked and model.window.watching):
        return False
    model.window.point[0] = time
    apart = windowed.estimate(model, MEAN)[0] - tracker.belief.level
    return bool(abs(apart) > _LEFT_BEHIND * tracker.deviation)


@inlined
def _never_strays(_: NoModel, _rules: Rules, _time: float) -> bool:
    return False


def _either(without_model: Operation, with_model: Operation) -> Operation:
    return by_model({NoModel: without_model, Regression: with_model, Process: with_model})


is_windowed = _either(_nothing, _always)
outlook = _either(_tracker_outlook, _model_outlook)
noise = _either(_tracker_noise, _model_noise)
teach = _either(_nothing_to_teach, _teach)
empty = _either(_nothing, _empty)
must_settle = _either(_never, _must_settle)
strays = _either(_never_strays, _strays)
wants_care = _either(_nothing, _wants_care)
