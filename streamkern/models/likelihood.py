"""The cost of a Gaussian process's settings."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from streamkern import kernels
from streamkern.core import process
from streamkern.core.evidence import differentiate
from streamkern.core.jit import entry
from streamkern.core.structs import Floats
from streamkern.models.points import Points
from streamkern.models.tuning import Objective

if TYPE_CHECKING:
    from streamkern.models.process import ProcessState

_LEAPS = (3.0, -2.5)  # as z


class Evidence(Objective):
    """Minus the log marginal likelihood, worked out in a block of its own."""

    _PRIORS = (("variance", 2.0, -14.0, 9.0), ("lengthscale", 1.0, -12.0, 8.0), ("noise", 3.0, -18.0, 5.0))

    def __init__(self, state: "ProcessState", points: Points) -> None:
        self._state, self._learnt, self._settings = state, state.learnt, state.settings.copy()
        self._block = state.lay(points, compute=False, room=len(points))
        self._points, self._factorised = points, False
        names = [label[0] for label, learnt in zip(state.given, self._learnt, strict=True) if learnt]
        priors = {name: values for name, *values in self._PRIORS}
        self.shared = 1.0
        self._noisy = np.array([{"variance": -1.5, "noise": 2.0}.get(name, 0.0) for name in names])
        # A factorisation, and the Python around it, which counts in a small window.
        self.price = state.count / 8 + 200_000 / (state.count**2 + 1000)
        self.prior_std, self.lowest, self.highest = np.array([priors[name] for name in names]).T
        self.scales, self.lengths = (
            state.scales(points)[self._learnt],
            np.array([name == "lengthscale" for name in names], float),
        )
        least = self._as_lengths(state.slips.least_lengths(len(points.x)), 0.0)
        self.scales, self.lowest = np.maximum(self.scales, least), np.where(least > 0, 0.0, self.lowest)

    def _as_lengths(self, by_feature: Floats, other: float) -> Floats:
        """For each learnt setting, its feature's value if it is a distance along one."""
        values = np.full(len(self._settings), other)
        for part, row in zip(self._state.parts, self._state.by_part(values), strict=True):
            row[1:] = other if isinstance(part, kernels.Periodic) else by_feature
        return values[self._learnt]

    def starts(self) -> list[Floats]:
        """Also one where most is noise, lest a very short lengthscale be left to stand in for it; and for
        each of several parts, one where that part is faint and slow."""
        starts, parts = [*super().starts(), self._noisy], len(self._state.parts)
        for part in range(parts if parts > 1 else 0):
            z = np.zeros(len(self._settings))
            row = self._state.by_part(z)[part]
            row[0], row[1:] = -3.0, 1.0
            starts.append(z[self._learnt])
        return starts

    def leaps(self, z: Floats) -> list[Floats]:
        """Of several parts, any may have taken another's role: make each in turn far slower, or faster."""
        parts, leaps = len(self._state.parts), []
        for part, length in product(range(parts if parts > 1 else 0), _LEAPS):
            chosen = np.zeros(len(self._settings), bool)
            self._state.by_part(chosen)[part, 1:] = True
            if (np.abs(z - length)[chosen[self._learnt]] > 1.0).any():
                leaps.append(np.where(chosen[self._learnt], length, z))
        return leaps

    def resolution(self) -> Floats:
        return self._as_lengths(0.7 * self._points.feature_steps(), np.inf)

    def cost(self, settings: Floats) -> float:
        if not (self._factorised and np.array_equal(self._settings[self._learnt], settings)):
            self._settings[self._learnt], self._factorised = settings, True
            self._state.write_settings(self._block, self._settings)
            self._state.rebuild(self._block)
        return -float(entry(process.log_evidence)(self._block.address))

    def derivatives(self, settings: Floats) -> tuple[float, Floats, Floats]:
        cost, gradient = self.cost(settings), np.zeros(len(self._settings))
        whitened = np.zeros((len(gradient), self._block.head.window.capacity))
        entry(differentiate)(self._block.address, gradient, whitened.ravel())
        whitened = whitened[self._learnt]
        # einsum, unlike BLAS, gives the same bits on any number of threads.
        return cost, gradient[self._learnt], 0.5 * np.einsum("ji,ki", whitened, whitened)
