"""What the two windowed models have in common, for Python and for the Smoother's rules to call."""

from streamkern.core import process, regression
from streamkern.core.jit import by_model, compiled
from streamkern.core.process import Process
from streamkern.core.regression import Regression
from streamkern.core.structs import Floats
from streamkern.core.window import complete_point

Windowed = Regression | Process
LEARNT, WANTS_CARE, REFUSED = range(3)

learn = by_model({Regression: regression.learn, Process: process.learn})
empty = by_model({Regression: regression.empty, Process: process.empty})
estimate = by_model({Regression: regression.estimate, Process: process.estimate})
wants_care = by_model({Regression: regression.wants_care, Process: process.wants_care})


@compiled
def learn_point(model: Windowed, y: float, w: float, t: float) -> int:
    if not complete_point(model.window):
        return REFUSED
    learn(model, y, w, t)
    return WANTS_CARE if wants_care(model) else LEARNT


@compiled
def estimate_point(model: Windowed, detail: int) -> tuple[float, float, float]:
    """The mean, its variance and the noise variance. The noise is negative if the point is refused."""
    if not complete_point(model.window):
        return 0.0, 0.0, -1.0
    mean, variance, noise, _ = estimate(model, detail)
    return mean, variance, noise


@compiled
def learn_rows(model: Windowed, x: Floats, y: Floats, w: Floats, t: Floats, start: int) -> int:
    """Learn from row `start` until the model wants care, and return the next row. `x` goes row by row."""
    window = model.window
    for row in range(start, len(y)):
        for feature in range(window.features):
            window.point[feature] = x[row * window.features + feature]
        if learn_point(model, y[row], w[row], t[row]) == WANTS_CARE:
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
