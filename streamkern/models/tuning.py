"""Searching for the settings that suit a window best."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from streamkern.core.structs import Floats

_LONGEST_STEP = 2.0
_WORTH_A_STEP = 0.1  # in nats, like every cost here
_WORTH_GOING_ON, _MOST_STEPS = 10.0, 6
_SCOUTING_STEPS, _FINALISTS = 8, 2
_MOST_TRIED_ALONE = 12  # lengths
_cost_of = attrgetter("cost")


class Objective(ABC):
    """The cost of the learnt settings, as a function of z = log(setting / its scale in the data).

    z has a weak prior. Under it the lengths stretch together by a shared amount, and each departs from that
    with a heavy tail: few points cannot tell features apart, while many can single out those that matter.
    """

    scales: Floats
    prior_std: Floats
    shared: float  # and the prior's standard deviation of the lengths' shared stretch
    lowest: Floats
    highest: Floats
    lengths: Floats  # 1 where the setting is a bandwidth or a lengthscale, else 0
    price: float  # of one evaluation of the cost, in points learnt and predicted
    has_kinks = False  # or flats, which only trying values gets past
    evaluations = 0  # so far; derivatives count as three

    @abstractmethod
    def cost(self, settings: Floats) -> float: ...

    @abstractmethod
    def derivatives(self, settings: Floats) -> tuple[float, Floats, Floats]:
        """The cost, its gradient by z, and a positive semi-definite stand-in for its Hessian."""

    def sketch(self) -> "Objective":
        """A cheaper version, good enough to tell one basin from another."""
        return self

    def starts(self) -> list[Floats]:
        """The data's own scales, with the lengths stretched and shrunk; far more if features are few."""
        shifts = (0.0, -1.2, -2.4, -3.6, 1.2) if self.lengths.sum() <= 3 else (0.0, -0.8, 0.8)
        return [self.lengths * shift for shift in shifts] if self.lengths.any() else [self.lengths]

    def lone_starts(self) -> list[Floats]:
        """One length short and the others long. From equal lengths, one feature's wiggles pass for noise."""
        lone = np.diag(self.lengths)[self.lengths > 0]
        return list(self.lengths - 3.0 * lone) if 1 < len(lone) <= _MOST_TRIED_ALONE else []

    @abstractmethod
    def resolution(self) -> Floats:
        """For each length, one that just tells its feature's values apart; infinity for other settings."""

    def fine_starts(self) -> list[Floats]:
        """A feature such as an identifier matters only at its finest scale, which no descent would reach."""
        z = np.log(self.resolution() / self.scales)
        return [np.where(z < -2.0, np.maximum(z, self.lowest), 0.0)] if (z < -2.0).any() else []

    def leaps(self, z: Floats) -> list[Floats]:
        """Places that differ from z in one setting, but beyond a ridge that no descent would cross."""
        return []

    def place(self, settings: Floats) -> Floats:
        return np.clip(np.log(np.maximum(settings / self.scales, 1e-300)), self.lowest, self.highest)

    def settings(self, z: Floats) -> Floats:
        return self.scales * np.exp(np.maximum(z, self.lowest))

    def _split(self, z: Floats) -> tuple[Floats, float, Floats, Floats]:
        """The shared stretch's derivative by z and its value; departures from it, and their tails' relief."""
        pull = self.lengths * (self.shared / self.prior_std) ** 2
        pull /= 1.0 + pull.sum()
        stretch = float((pull * z).sum())
        apart = (z - stretch * self.lengths) / self.prior_std
        return pull, stretch, apart, np.sqrt(1.0 + self.lengths * apart * apart)

    def prior(self, z: Floats) -> float:
        _, stretch, apart, relief = self._split(z)
        return float((apart * apart / (1.0 + relief)).sum()) + 0.5 * (stretch / self.shared) ** 2

    def precision(self, z: Floats) -> Floats:
        """P such that P z is the prior's gradient. It stands in for the Hessian too."""
        pull, _, _, relief = self._split(z)
        weights = 1.0 / (self.prior_std * self.prior_std * relief)
        tied = weights * self.lengths
        cross = pull[:, None] * (0.5 * (tied.sum() + self.shared**-2) * pull - tied)
        return np.asarray(np.diag(weights) + cross + cross.T)

    def total(self, z: Floats) -> float:
        self.evaluations += 1
        cost = self.cost(self.settings(z)) + self.prior(z)
        return cost if cost == cost else math.inf


@dataclass
class Descent:
    z: Floats
    cost: float
    gain: float = 0.0
    converged: bool = False


def descend(objective: Objective, z: Floats, steps: int, tolerance: float = _WORTH_A_STEP) -> Descent:
    """Take up to `steps` Gauss-Newton steps, and a few more while each still gains much."""
    found = Descent(z, math.inf)
    for taken in range(1, max(steps, _MOST_STEPS) + 1):
        before = found.gain
        cost, gradient, curvature = objective.derivatives(objective.settings(found.z))
        objective.evaluations += 3
        precision = objective.precision(found.z)
        found.cost, gradient = cost + objective.prior(found.z), gradient + (precision * found.z).sum(axis=1)
        gradient[np.where(gradient > 0, found.z <= objective.lowest, found.z >= objective.highest)] = 0.0
        found.converged = True
        if not np.isfinite(curvature.sum() + gradient.sum()):
            break
        step = -np.linalg.solve(curvature + precision + np.diag(1e-9 * curvature.diagonal()), gradient)
        if -0.5 * (step * gradient).sum() < tolerance:
            break
        step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
        for share in 1.0, 0.3, 0.05:
            trial = np.clip(found.z + share * step, objective.lowest, objective.highest)
            if (cost := objective.total(trial)) < found.cost:
                found = Descent(trial, cost, found.gain + found.cost - cost, found.cost - cost < tolerance)
                break
        if found.converged or (taken >= steps and found.gain - before < _WORTH_GOING_ON):
            break
    return found


def leap(objective: Objective, best: Descent, steps: int) -> Descent:
    """Descend from the best of the leaps, if it is better as it stands."""
    leaps = [Descent(z, objective.total(z)) for z in objective.leaps(best.z)]
    if (start := min([best, *leaps], key=_cost_of)) is best:
        return best
    found = descend(objective, start.z, steps)
    return Descent(found.z, found.cost, best.gain + best.cost - found.cost)


def _follow_ridge(objective: Objective, best: Descent) -> Descent:
    """Along a curved ridge steps are short and gain next to nothing. Carry on the way that they went."""
    for _ in range(20):
        start, best = best, descend(objective, best.z, 4, 1e-5)
        way = best.z - start.z
        while way.any():
            trial = np.clip(best.z + way, objective.lowest, objective.highest)
            if not (cost := objective.total(trial)) < best.cost:
                break
            best, way = Descent(trial, cost), 2.0 * way
        if not start.cost - best.cost > 1e-3:
            break
    return best


def optimise(objective: Objective, settings: Floats, hints: Sequence[Floats] = ()) -> Floats:
    """Search to convergence, with next to no prior: from every start, or else from the best of the hints."""
    objective.prior_std, objective.shared = 30.0 * objective.prior_std, 30.0 * objective.shared
    if hints:
        start = min(map(objective.place, [settings, *hints]), key=objective.total)
        return objective.settings(descend(objective, start, 60, 0.01).z)
    places = [objective.place(settings), *objective.starts(), *objective.fine_starts()]
    finalists: list[Descent] = []
    for scout in sorted((descend(objective, start, _SCOUTING_STEPS) for start in places), key=_cost_of):
        if len(finalists) < _FINALISTS and all(
            scout.cost - one.cost > 2 * _WORTH_A_STEP for one in finalists
        ):
            finalists.append(scout)
    found = (descend(objective, leap(objective, one, _SCOUTING_STEPS).z, 60, 1e-3) for one in finalists)
    best = _follow_ridge(objective, min(found, key=_cost_of))
    return objective.settings((_try_strides(objective, best) if objective.has_kinks else best).z)


def _try_strides(objective: Objective, best: Descent) -> Descent:
    directions = [objective.lengths, *np.eye(len(best.z))] if len(best.z) <= 4 else [objective.lengths]
    for stride in 0.4, 0.2, 0.1, 0.05:
        for direction in directions:
            for trial in best.z + stride * direction, best.z - stride * direction:
                if (trial >= objective.lowest).all() and (cost := objective.total(trial)) < best.cost:
                    best = Descent(trial, cost)
    return best
