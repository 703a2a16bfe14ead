"""What a stream has shown of its sensor."""

import math

from streamkern.core.jit import compiled
from streamkern.core.rules import model as interface
from streamkern.core.rules.journal import newest_time
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import Rules
from streamkern.core.sensor.kind import is_stuck, kind_of
from streamkern.declarations.sensors import HEALTHS

_OK, _STUCK, _FAULTY = range(len(HEALTHS))
_RECENT, _FEWEST = 32, 8  # readings that health is judged by, and that it takes
_MOST = 0.6  # of them. A real sensor that turns restless has half of its readings doubted for a while


@compiled
def describe(rules: Rules, model: Model) -> tuple[int, float, int]:
    """Its kind, the standard deviation of its noise, and its health."""
    tracker, noise, troubles = rules.tracker[0], math.nan, 0
    if rules.journaled > 1:
        exact = rules.tracked and tracker.shown_variance == 0.0 and tracker.shown == tracker.shown
        noise = (
            tracker.steady_noise
            if rules.tracked
            else math.sqrt(interface.predict(model, rules, newest_time(rules))[3])
        )
        noise = 0.0 if exact else noise
    for age in range(_RECENT):
        troubles += rules.troubles >> age & 1
    health = _STUCK if is_stuck(tracker.traits, tracker.repeats, rules.options) else _OK
    faulty = troubles > _MOST * max(min(rules.readings, _RECENT), _FEWEST)
    return kind_of(tracker.traits, tracker.repeats, rules.options), noise, _FAULTY if faulty else health
