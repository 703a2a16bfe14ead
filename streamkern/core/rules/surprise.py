"""How unlikely a reading is."""

import math

from streamkern.core.adaptive.tracker import unwrapped
from streamkern.core.jit import compiled
from streamkern.core.rules import model as interface
from streamkern.core.rules.answers import answer
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import ALL, Rules
from streamkern.core.sensor.options import is_code
from streamkern.core.statuses import MISSING
from streamkern.core.window import LARGEST

_FEWEST = 8  # readings that it takes to know the noise


@compiled
def surprise(rules: Rules, model: Model, time: float, value: float) -> float:
    """P(|T| < z), for a reading z standard deviations from its forecast and T Student's t of 4 degrees.

    A normal distribution would round to 1 from z = 8 on, and could not rank spikes.
    """
    level, std, _, _ = answer(rules, model, time, MISSING, ALL, 0)
    if (
        rules.journaled < _FEWEST
        or not abs(value) <= LARGEST
        or is_code(rules.options, value)
        or level != level
    ):
        return 0.0
    offset = abs(unwrapped(value, level, rules.options.wrap) - level)
    if offset <= 1e-12 * abs(value):
        return 0.0
    noise: float = interface.predict(model, rules, time)[3]
    sine = offset / math.sqrt(offset * offset + 4.0 * (std * std + noise))
    return min(0.5 * sine * (3.0 - sine * sine), 1.0)
