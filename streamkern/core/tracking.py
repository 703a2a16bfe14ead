"""The default model, whose estimates are the tracker's own."""

from streamkern.core.jit import inlined
from streamkern.core.rules import model as interface
from streamkern.core.rules.estimating import from_tracker
from streamkern.core.rules.state import Rules
from streamkern.core.rules.teaching import teach
from streamkern.core.structs import Struct, struct

_SURELY_NOISE = 0.8


@struct
class Tracking(Struct):
    """It needs no fields, since the rules hold the tracker."""


@interface.predict.register(Tracking)
@inlined
def _predict(_: Tracking, rules: Rules, time: float) -> interface.Prediction:
    level, variance, slope = from_tracker(rules, time)
    noise = rules.tracker[0].steady_noise ** 2
    # The band allows for some of the noise being signal, which must not count twice.
    return level, variance, slope, max(noise - rules.tracker[0].live_variance, _SURELY_NOISE * noise)


@interface.remembers.register(Tracking)
@inlined
def _remembers(_: Tracking, _rules: Rules, _time: float) -> bool:
    return True


@interface.keeps_own_state.register(Tracking)
@inlined
def _keeps_own_state(_: Tracking) -> bool:
    return False


@teach.register(Tracking)
@inlined
def _teach(_: Tracking, _rules: Rules, _time: float) -> None:
    """The tracker has learnt it already."""


@interface.restart.register(Tracking)
@inlined
def _restart(_: Tracking) -> None:
    """The rules restart the tracker."""
