"""How much each part of a `BlendedRegressor` counts."""

from dataclasses import dataclass

import numpy as np

from streamkern.core.structs import Floats

_KEPT, _REFIT_EVERY = 768, 16  # rows
_RIDGE = 5.0  # rows' worth of belief that the Gaussian process needs no correction
_FEWEST_PASSED_OVER = 6  # rows, which a wild target among the first few spoils
_WILD = 10.0  # times the size of error that all but one row in 50 stay under
_MOST_LEAD, _RAMP = 20.0, 10.0  # usual errors
_MEMORY = 200  # rows
_MOST_JUMPS = 3


class Corrections:
    """Weights for three corrections to a prediction, by least absolute error over the latest rows."""

    def __init__(self) -> None:
        self.rows = np.zeros((_KEPT, 4))  # the corrections, and the error that they were to make up
        self.count, self.weights, self.wild = 0, [0.0, 0.0, 0.0], float("inf")

    def apply(self, mean: float, corrections: tuple[float, float, float]) -> float:
        (first, second, third), weights = corrections, self.weights
        return mean + weights[0] * first + weights[1] * second + weights[2] * third

    def add(self, corrections: tuple[float, float, float], error: float) -> None:
        self.rows[self.count % _KEPT] = *corrections, error
        self.count += 1
        if self.count % _REFIT_EVERY == 0:
            self._refit(self.rows[: self.count])

    def _refit(self, rows: Floats) -> None:
        """One step of iteratively reweighted least squares, without the rows that a wild target touched."""
        sizes = np.abs(rows)
        rank = len(rows) - max(len(rows) // 50, _FEWEST_PASSED_OVER) - 1
        self.wild = _WILD * float(np.partition(sizes[:, 3], rank)[rank]) or float("inf")
        rows = rows[sizes.max(axis=1) <= self.wild]
        misses = np.abs(rows[:, 3] - (rows[:, :3] * self.weights).sum(axis=1))
        if len(rows) and (usual := misses.mean()) > 0:
            rows = rows / usual
            # einsum, unlike BLAS, gives the same bits on any number of threads.
            moments = np.einsum("ij,ik", rows / np.maximum(misses / usual, 1.0)[:, None], rows)
            ridge = _RIDGE + 1e-9 * moments[:3, :3].trace()
            self.weights = np.linalg.solve(moments[:3, :3] + ridge * np.eye(3), moments[:3, 3]).tolist()


@dataclass
class Fallback:
    """Turns to the last target while that predicts better. Unlike the corrections, it does so at once."""

    lead: float = 0.0  # of the blend, in usual errors
    usual: float = 0.0
    count: int = 0
    jumps: int = 0  # doubted targets that lasted, less those that did not
    doubted: float | None = None  # the last target, if it is

    def apply(self, blended: float, last: float) -> float:
        if self.doubted is not None and self.jumps > 0:
            return self.doubted
        return last + min(max(1.0 + self.lead / _RAMP, 0.0), 1.0) * (blended - last)

    def add(self, blended: float, last: float, y: float) -> None:
        by_blend, by_last = abs(y - blended), abs(y - last)
        if self.doubted is not None:
            lasted = abs(y - self.doubted) < by_last
            self.jumps = min(max(self.jumps + (1 if lasted else -1), -_MOST_JUMPS), _MOST_JUMPS)
            by_last = abs(y - self.doubted) if lasted else by_last
        self.count = min(self.count + 1, _MEMORY)
        self.usual += (min(by_blend, by_last) - self.usual) / self.count
        self.lead = min(
            max(self.lead + (by_last - by_blend) / (self.usual + 1e-200), -_MOST_LEAD), _MOST_LEAD
        )
