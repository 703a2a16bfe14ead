"""The default model, whose estimates are the tracker's own."""

from streamkern.core.adaptive.beliefs import Outlook, forecast
from streamkern.core.adaptive.tracker import within_reason
from streamkern.core.jit import inlined
from streamkern.core.rules import model as interface
from streamkern.core.rules.state import Rules
from streamkern.core.structs import Struct, struct


@struct
class Tracking(Struct):
    """It needs no fields, since the rules hold the tracker."""


@interface.predict.register(Tracking)
@inlined
def _predict(_: Tracking, rules: Rules, time: float) -> interface.Prediction:
    tracker = rules.tracker[0]
    level, variance, slope = within_reason(tracker, forecast(tracker.belief, time), True)
    return level, variance, slope, tracker.noise.variance


@interface.remembers.register(Tracking)
@inlined
def _remembers(_: Tracking, _rules: Rules, _time: float) -> bool:
    return False


@interface.smooth_back.register(Tracking)
@inlined
def _smooth_back(_: Tracking, rules: Rules, time: float) -> Outlook:
    return interface.hindsight(rules, time, rules.lag)


@interface.keeps_own_state.register(Tracking)
@inlined
def _keeps_own_state(_: Tracking) -> bool:
    return False


@interface.learn.register(Tracking)
@inlined
def _learn(_: Tracking, _time: float, _value: float) -> None:
    """The tracker has learnt it already."""


@interface.restart.register(Tracking)
@inlined
def _restart(_: Tracking) -> None:
    """The rules restart the tracker."""
