"""Wild targets, which a Gaussian process that learns its noise gives a noise of their own.

Compiled code doubts a target that is far from its prediction, by lowering its weight. A doubted point stays
in the window and out of tuning. It is believed again once others bear it out, or the model predicts it.
"""

import weakref
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from streamkern.core.process import FAINTEST
from streamkern.core.windowed import VARIANCE
from streamkern.models.batches import estimate_rows
from streamkern.models.points import Points

if TYPE_CHECKING:
    from streamkern.models.process import ProcessState

_WILD = 10.0  # standard deviations
GATE = _WILD**2
FIRST_GATED = 32  # points; until then predictions are too sure of themselves. So too after a change of rule
_FEWEST_SCREENED, _MOST_SCREENED = 5, 48
_WITNESSES = 2
_ONE_IN = 16  # points may be doubted. What is commoner is noise

Ages = NDArray[np.int64]


class Doubts:
    """`weights` has the weight that each doubted point was given, by the number of points seen before it."""

    def __init__(self, state: "ProcessState") -> None:
        self._state: ProcessState = weakref.proxy(state)
        self.weights: dict[int, float] = {}

    def _oldest(self) -> int:
        return int(self._state.block.head.window.seen) - self._state.count

    def _ages(self) -> Ages:
        oldest = self._oldest()
        self.weights = {serial: w for serial, w in sorted(self.weights.items()) if serial >= oldest}
        return np.array(list(self.weights), np.int64) - oldest

    def believed(self, points: Points) -> Points:
        return points[np.delete(np.arange(len(points)), self._ages())] if self.weights else points

    def _weigh(self, ages: Ages, weights: NDArray[np.float64]) -> None:
        state = self._state
        state.block["window.w"][state.slots()[ages]] = np.maximum(weights, FAINTEST)
        state.rebuild(state.block)

    def _believe(self, ages: Ages) -> None:
        if len(ages):
            self._weigh(ages, np.array([self.weights.pop(age + self._oldest()) for age in ages.tolist()]))
            self._state.block.head.window.drifted = 1

    def believe_all(self) -> None:
        self._believe(self._ages())

    def note_arrival(self) -> None:
        """Take over the newest point, if compiled code has doubted it."""
        model = self._state.block.head
        if not model.doubted_weight:
            return
        self.weights[model.window.seen - 1], model.doubted_weight = model.doubted_weight, 0.0
        points, ages = self._state.points(), self._ages()
        newest = np.arange(len(points) - 1, -1, -1)
        distances = (((points.x.T - points.x[:, -1]) / points.feature_scales()) ** 2).sum(axis=1)
        nearest = newest[np.argsort(distances[newest], kind="stable")]
        if np.isin(newest[: _WITNESSES + 1], ages).all():
            self._believe(newest[: _WITNESSES + 1])
            model.gate_from = model.window.seen + FIRST_GATED
        elif np.isin(nearest[: _WITNESSES + 1], ages).all():
            self._believe(nearest[: _WITNESSES + 1])
        elif len(ages) > 1 + len(points) // _ONE_IN:
            self._believe(ages[[points.w[ages].argmax()]])

    def screen(self) -> None:
        """Among few points, doubt a target that lies far outside the range of the others."""
        if not _FEWEST_SCREENED <= self._state.count - len(self.weights) <= _MOST_SCREENED:
            return
        points, doubted = self._state.points(), self._ages()
        ages = np.delete(np.arange(len(points)), doubted)
        distances = np.abs(points.y[ages] - np.median(points.y[ages]))
        worst = distances.argmax()
        spread, age = np.ptp(points.y[np.delete(ages, worst)]), ages[[worst]]
        if distances[worst] > _WILD * spread > 0 and len(doubted) <= 1 + len(points) // _ONE_IN:
            self.weights[int(age[0]) + self._oldest()] = float(points.w[age[0]])
            self._weigh(age, points.w[age] * (0.01 * spread / distances[worst]) ** 2)
            self._state.block.head.window.drifted = 1

    def reconsider(self) -> bool:
        """Judge the doubted points by the present settings. Returns whether any is now believed."""
        if not self.weights or not len(ages := self._ages()):
            return False
        points, given = self._state.points()[ages], np.array(list(self.weights.values()))
        means, variances, noises = estimate_rows(self._state, np.ascontiguousarray(points.x.T), VARIANCE)
        squares = (points.y - means) ** 2
        tame = squares <= GATE * (variances + np.maximum(noises / given, self._state.block.head.floor))
        self._believe(ages[tame])
        wanted = noises[~tame] / squares[~tame]
        if (points.w[~tame] > 4 * np.maximum(wanted, FAINTEST)).any():
            self._weigh(ages[~tame], wanted)
        return bool(tame.any())
