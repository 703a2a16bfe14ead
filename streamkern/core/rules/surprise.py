"""Showing a reading to its stream's monitor, beside its forecast."""

from streamkern.core.adaptive.tracker import unwrapped
from streamkern.core.cycles.forecasting import shape_at
from streamkern.core.jit import compiled
from streamkern.core.monitor import SPIKE, Monitor, watch
from streamkern.core.packs import lane
from streamkern.core.rules import model as interface
from streamkern.core.rules.answers import answer
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import ALL, Rules
from streamkern.core.sensor.options import is_code
from streamkern.core.statuses import MISSING
from streamkern.core.window import LARGEST

_FEWEST = 8  # readings that it takes to know the noise


@compiled
def surprise(
    rules: Rules, model: Model, monitor: Monitor, time: float, value: float, learn: int
) -> tuple[float, int]:
    """What `watch` gives; odds of 0 if there is no reading or no forecast."""
    level, std, _, _ = answer(rules, model, time, MISSING, ALL, 0)
    if (
        rules.journaled < _FEWEST
        or not abs(value) <= LARGEST
        or is_code(rules.options, value)
        or level != level
    ):
        return 0.0, SPIKE
    level = unwrapped(level, lane(monitor.means, 0), rules.options.wrap)
    noise: float = interface.predict(model, rules, time)[3]
    variance = std * std + (noise if noise < 1e300 else 0.0)
    cycle = shape_at(rules.cycles, time) if rules.cycles.exist else 0.0
    return watch(monitor, unwrapped(value, level, rules.options.wrap), level, variance, cycle, learn)
