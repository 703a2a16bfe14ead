"""The cost of a kernel regression's bandwidths."""

import copy
import math

import numpy as np

from streamkern.core.blocks import Block
from streamkern.core.jit import entry
from streamkern.core.leave_one_out import leave_one_out
from streamkern.core.regression import Regression
from streamkern.core.structs import Floats
from streamkern.models.points import Points
from streamkern.models.tuning import Objective

_FEWEST_PROBES, _FOR_EACH_LENGTH = 64, 16  # fewer would fit even a sketch to its noise


class CrossValidation(Objective):
    """n/2 · log of the mean squared leave-one-out error: a Gaussian likelihood at its best variance.

    Between rounds, a few wild targets would throw the bandwidths about. So unless the search is thorough,
    an error past three times the median counts by its size, not its square (the pseudo-Huber loss).
    """

    has_kinks = True

    def __init__(self, block: Block[Regression], points: Points, scales: Floats, thorough: bool) -> None:
        features, count = points.x.shape
        self.scales, self.lengths = scales, np.ones(features)
        self.prior_std, self.shared = np.full(features, 0.7), 2.0 if features == 1 else 1.0
        self.lowest, self.highest = np.full(features, -12.0), np.full(features, 6.0)
        sweep = count * (features + block.head.terms**2)
        probes = min(count, 5000 if thorough else min(1000, max(_FEWEST_PROBES, 30_000_000 // sweep)))
        # A prediction is a sweep like a probe's, unless it reads cells. The constants stand for Python.
        self.price = (probes * sweep + 200_000) / (1000 + (0 if block.head.cells.capacity else sweep))
        self._block, self._points, self._errors = block, points, np.empty(probes)
        self._knee = math.inf if thorough or block.head.classes else None  # squared
        # Below this the errors are rounding, and not worth chasing.
        self._floor = 1e-20 * float(points.w.mean() * points.y.var()) + 1e-300

    def sketch(self) -> Objective:
        if 2 * (probes := _FEWEST_PROBES + _FOR_EACH_LENGTH * len(self.scales)) > len(self._errors):
            return self
        sketch = copy.copy(self)
        sketch._errors, sketch.evaluations = np.empty(probes), 0
        sketch.price *= probes / len(self._errors)
        return sketch

    def resolution(self) -> Floats:
        return 0.3 * self._points.feature_steps()

    def _leave_one_out(self, settings: Floats, jacobian: Floats) -> None:
        bandwidth, inverse = self._block["weighting.bandwidth"], self._block["weighting.inverse"]
        in_force, per_class = bandwidth.copy(), np.empty(self._block.head.classes)
        try:
            bandwidth[:], inverse[:] = settings, 1 / settings
            entry(leave_one_out)(self._block.address, self._errors, jacobian, per_class)
        finally:
            bandwidth[:], inverse[:] = in_force, 1 / in_force

    def _loss(self) -> tuple[float, Floats]:
        """The mean loss, and the weight that each squared error has in its derivatives."""
        squares = self._errors**2
        if self._knee is None:  # set once, so that costs can be compared
            median = np.sort(squares)[len(squares) // 2]
            self._knee = float(9.0 * median + 0.01 * squares.mean()) + self._floor
        relief = np.sqrt(1.0 + squares / self._knee)
        return float((2.0 * squares / (1.0 + relief)).mean()) + self._floor, 1.0 / relief

    def cost(self, settings: Floats) -> float:
        self._leave_one_out(settings, np.empty(0))
        return 0.5 * len(self._errors) * math.log(self._loss()[0])

    def derivatives(self, settings: Floats) -> tuple[float, Floats, Floats]:
        jacobian = np.empty((len(self._errors), len(settings)))
        self._leave_one_out(settings, jacobian.ravel())
        loss, weights = self._loss()
        weighted = jacobian * (weights / loss)[:, None]
        # einsum, unlike BLAS, gives the same bits on any number of threads.
        gradient, curvature = (
            np.einsum("i,ij", self._errors, weighted),
            np.einsum("ij,ik", jacobian, weighted),
        )
        return 0.5 * len(self._errors) * math.log(loss), gradient, curvature
