"""Learning a model's settings while the stream runs.

Tuning comes in rounds, each a few Gauss-Newton steps on the present window. Rounds thin out while they find
nothing, and come back when they do or when prediction errors change size. A challenger, started from the
data's own scales and advanced a few steps a round, keeps the search out of poor local optima.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from streamkern.core.structs import Floats

_LONGEST_STEP = 2.0
_WORTH_A_STEP = 0.1  # in nats, like every cost here
_SMALL_WINDOW = 48  # up to here a search is cheap enough to finish in one round
_STEPS, _MANY_STEPS = 2, 10


class Objective(ABC):
    """The cost of the learnt settings, as a function of z = log(setting / its scale in the data)."""

    scales: Floats
    doubt: Floats  # the standard deviation of a weak prior on z
    lowest: Floats
    highest: Floats
    lengths: Floats  # 1 where the setting is a bandwidth or a lengthscale, else 0

    @abstractmethod
    def cost(self, settings: Floats) -> float: ...

    @abstractmethod
    def derivatives(self, settings: Floats) -> tuple[float, Floats, Floats]:
        """The cost, its gradient by z, and a positive semi-definite stand-in for its Hessian."""

    def place(self, settings: Floats) -> Floats:
        return np.clip(np.log(settings / self.scales), self.lowest, self.highest)

    def settings(self, z: Floats) -> Floats:
        return self.scales * np.exp(z)

    def prior(self, z: Floats) -> float:
        return 0.5 * float(((z / self.doubt) ** 2).sum())

    def total(self, z: Floats) -> float:
        cost = self.cost(self.settings(z)) + self.prior(z)
        return cost if cost == cost else math.inf


@dataclass
class Descent:
    z: Floats
    cost: float
    gain: float = 0.0
    converged: bool = False


def descend(objective: Objective, z: Floats, steps: int, tolerance: float = _WORTH_A_STEP) -> Descent:
    found, precision = Descent(z, math.inf), objective.doubt**-2.0
    for _ in range(steps):
        cost, gradient, curvature = objective.derivatives(objective.settings(found.z))
        found.cost, gradient = cost + objective.prior(found.z), gradient + found.z * precision
        gradient[np.where(gradient > 0, found.z <= objective.lowest, found.z >= objective.highest)] = 0.0
        found.converged = True
        if not np.isfinite(curvature.sum() + gradient.sum()):
            break
        step = -np.linalg.solve(curvature + np.diag(precision + 1e-9 * curvature.diagonal()), gradient)
        if -0.5 * (step * gradient).sum() < tolerance:
            break
        step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
        for share in 1.0, 0.3, 0.05:
            trial = np.clip(found.z + share * step, objective.lowest, objective.highest)
            if (cost := objective.total(trial)) < found.cost:
                found = Descent(trial, cost, found.gain + found.cost - cost, found.cost - cost < tolerance)
                break
        if found.converged:
            break
    return found


def _starts(objective: Objective) -> list[Floats]:
    """The data's own scales, with the lengths stretched and shrunk; far more if features are few."""
    shifts = (0.0, -1.2, -2.4, -3.6, 1.2) if objective.lengths.sum() <= 3 else (0.0, -0.8, 0.8)
    return [objective.lengths * shift for shift in shifts] if objective.lengths.any() else [objective.lengths]


def optimise(objective: Objective, settings: Floats) -> Floats:
    """Search to convergence from every start, with next to no prior."""
    objective.doubt = 30.0 * objective.doubt
    starts = [objective.place(settings), *_starts(objective)]
    best = min((descend(objective, start, 60, 1e-3) for start in starts), key=lambda found: found.cost)
    # A truncated kernel's cost has kinks and flats, which only trying values gets past.
    directions = [objective.lengths, *np.eye(len(settings))] if len(settings) <= 4 else [objective.lengths]
    for stride in 0.4, 0.2, 0.1, 0.05:
        for direction in directions:
            for trial in best.z + stride * direction, best.z - stride * direction:
                if (trial >= objective.lowest).all() and (cost := objective.total(trial)) < best.cost:
                    best = Descent(trial, cost)
    return objective.settings(best.z)


@dataclass
class Tuner:
    """What one round leaves for the next."""

    interval: int = 1
    count: int = 0  # of the window at the last round
    challenged_at: int = 0  # in points seen
    challenger: list[float] | None = None

    def round(self, objective: Objective, settings: Floats, count: int, seen: int, drifted: bool) -> Floats:
        """Better settings, or the same array if there are none to speak of."""
        small = count <= _SMALL_WINDOW and (seen <= _SMALL_WINDOW or drifted)
        steps = _MANY_STEPS if small else _STEPS
        z = objective.place(settings)
        best = descend(objective, z, steps)
        start = None if self.challenger is None else objective.place(np.array(self.challenger))
        if start is None and (
            small or drifted or seen - self.challenged_at >= min(seen // 2, 8 * max(count, self.interval))
        ):
            start, self.challenged_at = min(_starts(objective), key=objective.total), seen
        self.challenger = None
        if start is not None:
            rival = descend(objective, start, steps)
            if rival.cost < best.cost:
                best = Descent(rival.z, rival.cost, best.gain + best.cost - rival.cost)
            elif not rival.converged and np.abs(rival.z - best.z).max() > 0.5:
                self.challenger = objective.settings(rival.z).tolist()
        # Fitting a fresh window gains about a nat for each setting by chance alone.
        self.schedule(count, seen, busy=drifted or best.gain > len(z) + 4.0)
        at_a_bound = ((z == objective.lowest) | (z == objective.highest)).any()
        return objective.settings(best.z) if best.gain > 0 or at_a_bound else settings

    def schedule(self, count: int, seen: int, busy: bool) -> None:
        soonest = max(1, count // 4, min(seen // 4, 16))
        latest = max(soonest, count // 2) if count > self.count else max(4 * count, 2048)
        wanted = self.interval // 4 if busy else self.interval if self.challenger else 2 * self.interval
        self.interval, self.count = min(max(wanted, soonest), latest), count
