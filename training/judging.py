"""Training the judge: classification of the recent readings, wherever one was in question."""

import numpy as np

from streamkern.core.adaptive.network import HIDDEN, INPUTS, JUDGE_INPUTS, MEMORY, OUTPUTS
from streamkern.core.packs import LANES

_START = INPUTS + MEMORY + HIDDEN + 2 * MEMORY + OUTPUTS
_KEPT, _DRAWN = 350_000, 512
_CROWDING = INPUTS + 7  # the input that says how many jumps have come lately
_BY_AGE = np.array([2, 1.5, 1, 1, 0.7, 0.7, 0.7, 1.5], "f4")  # how much a verdict counts


class Cases:
    """The latest cases. Those of one stretch of one sensor are much alike, so each update draws from many."""

    def __init__(self, rng):
        self._rows, self._count, self._rng = np.zeros((_KEPT, JUDGE_INPUTS + 2 * LANES), "f4"), 0, rng

    def add(self, steps):
        """Few are taken from among many jumps, so that first ones matter. A large jump counts for more."""
        steps = steps.ravel()
        inputs = steps.view("f4").reshape(len(steps), -1)[:, _START : _START + JUDGE_INPUTS]
        odds = 1 + inputs[:, _CROWDING] ** 2
        chosen = np.flatnonzero(steps["questioned"] > self._rng.random(len(steps)) * odds)
        known = steps["count"][chosen, None] > np.arange(LANES)
        weights = np.clip(steps["jump"][chosen, None] / 10, 1, 4) * known * _BY_AGE
        places = (self._count + np.arange(len(chosen))) % _KEPT
        self._rows[places] = np.hstack([inputs[chosen], steps["glitches"][chosen], weights])
        self._count += len(chosen)

    def draw(self):
        """Inputs, answers, and their weights."""
        rows = self._rows[self._rng.integers(min(self._count, _KEPT), size=_DRAWN)]
        return np.hsplit(rows, [JUDGE_INPUTS, JUDGE_INPUTS + LANES])


def gradients(inputs, answers, weights, matrices):
    """The derivatives of the cross-entropy by each matrix; and that itself."""
    layers = [inputs]
    for matrix in matrices:
        sums = layers[-1] @ matrix[:-1] + matrix[-1]
        layers.append(np.maximum(sums, 0))
    chance, by_sums = 1 / (1 + np.exp2(-np.clip(sums[:, :LANES], -30, 30))), np.zeros_like(sums)
    by_sums[:, :LANES], found = (chance - answers) * weights, []
    for matrix, layer in zip(matrices[::-1], layers[-2::-1], strict=True):
        found.insert(0, np.vstack([layer.T @ by_sums, by_sums.sum(0)]))
        by_sums = by_sums @ matrix[:-1].T * (layer > 0) if layer is not inputs else None
    return found, -(np.log(np.abs(1 - answers - chance) + 1e-9) * weights).sum()
