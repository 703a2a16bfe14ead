"""What the windowed models have in common: the calls from Python, and their side of the rules' interface."""

import math
from typing import TYPE_CHECKING

from streamkern.core.adaptive import excursions
from streamkern.core.jit import compiled, inlined, per_model, separate, spliced
from streamkern.core.rules import model as interface
from streamkern.core.rules.model import needs_maintenance
from streamkern.core.rules.state import ALL, Rules
from streamkern.core.structs import Floats, Struct
from streamkern.core.window import HEAVIEST, LARGEST, LIGHTEST, Window, complete_point

MEAN, VARIANCE, SLOPE = 0, 1, 2  # how much a query works out; each includes those before it
LEARNT, NEEDS_MAINTENANCE, REFUSED = range(3)


class Windowed(Struct):
    """Has a `window`, and registers the next two functions, `restart` and `needs_maintenance`."""

    if TYPE_CHECKING:
        window: Window


@per_model
def learn(model: Windowed, y: float, w: float, t: float) -> None:
    """Add `window.point` with target `y`, and evict what that pushes out."""
    raise NotImplementedError


@per_model
def estimate(model: Windowed, detail: int) -> tuple[float, float, float, float]:
    """The mean at `window.point`, its variance, the noise variance, and the slope along the first feature."""
    raise NotImplementedError


@spliced
def learn_point(model: Windowed, y: float, w: float, t: float) -> int:
    if not (abs(y) <= LARGEST and LIGHTEST <= w <= HEAVIEST and complete_point(model.window)):
        return REFUSED
    learn(model, y, w, t)
    return NEEDS_MAINTENANCE if needs_maintenance(model) else LEARNT


@spliced
def estimate_point(model: Windowed, detail: int) -> tuple[float, float, float]:
    """The mean, its variance and the noise variance. The noise is negative if the point is refused."""
    if not complete_point(model.window):
        return 0.0, 0.0, -1.0
    mean, variance, noise, _ = estimate(model, detail)
    return mean, variance, noise


@compiled
def mean_at_point(model: Windowed) -> float:
    """NaN if the point is refused."""
    return estimate(model, MEAN)[0] if complete_point(model.window) else math.nan


@compiled
def learn_rows(model: Windowed, x: Floats, y: Floats, w: Floats, t: Floats, start: int) -> int:
    """Learn from row `start` until the model needs maintenance. Returns the next row. `x` is by rows."""
    window = model.window
    for row in range(start, len(y)):
        for feature in range(window.features):
            window.point[feature] = x[row * window.features + feature]
        if learn_point(model, y[row], w[row], t[row]) == NEEDS_MAINTENANCE:
            return row + 1
    return len(y)


@compiled
def estimate_rows(
    model: Windowed, x: Floats, detail: int, means: Floats, variances: Floats, noises: Floats
) -> None:
    window = model.window
    for row in range(len(means)):
        for feature in range(window.features):
            window.point[feature] = x[row * window.features + feature]
        means[row], variances[row], noises[row] = estimate_point(model, detail)


@separate
def _estimate_at(model: Windowed, time: float) -> tuple[float, float, float, float]:
    model.window.point[0] = time
    return estimate(model, SLOPE)  # type: ignore[no-any-return]


@separate
def _learn_at(model: Windowed, time: float, value: float) -> None:
    model.window.point[0] = time
    learn(model, value, 1.0, time)


@interface.predict.register(Windowed)
@inlined
def _predict(model: Windowed, rules: Rules, time: float) -> interface.Prediction:
    level, variance, noise, slope = _estimate_at(model, time)
    return level + rules.offset, variance, slope, noise


@interface.learn.register(Windowed)
@inlined
def _learn_reading(model: Windowed, time: float, value: float) -> None:
    _learn_at(model, time, value)


@interface.span.register(Windowed)
@inlined
def _span(model: Windowed) -> float:
    return model.window.span


@interface.must_settle.register(Windowed)
@inlined
def _must_settle(model: Windowed, rules: Rules, readings_after: int, age: float) -> bool:
    """Before the window moves past the reading. Offline, when the reading is at its centre."""
    window = model.window
    if rules.lag == ALL:
        return age > 0.5 * window.span or readings_after >= window.limit >> 1
    return age > window.span


@interface.may_fall_behind.register(Windowed)
@inlined
def _may_fall_behind(model: Windowed, rules: Rules) -> bool:
    """A self-tuning model may, in a surge. With a lag, hindsight will make up for it."""
    tracker = rules.tracker[0]
    surging = excursions.is_recent(tracker.excursions, tracker.count) or (
        rules.restarted != 0 and model.window.count < 8
    )
    return surging and rules.lag == 0 and rules.tracked != 0 and model.window.watching != 0
