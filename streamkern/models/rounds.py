"""Learning a model's settings while the stream runs.

Tuning comes in rounds, each a few Gauss-Newton steps on the present window. Rounds thin out while they find
nothing, and come back when they do or when prediction errors change size. A challenger, started from the
data's own scales and advanced a few steps a round, keeps the search out of poor local optima.
So do leaps, which change one part of a kernel at a time.

Once the window has filled, each round runs up a debt, counted in the work of learning and predicting one
point, and each point pays off one. So on any long stream, tuning costs no more than the model itself.
"""

from dataclasses import dataclass

import numpy as np

from streamkern.core.structs import Floats
from streamkern.models.tuning import Descent, Objective, descend, leap

_SMALL_WINDOW = 48  # up to here a search is cheap enough to finish in one round
_STEPS, _STEPS_ON_A_SKETCH, _MANY_STEPS = 2, 5, 10


def _rival(objective: Objective, sketch: Objective, start: Floats, steps: int) -> Descent:
    """A descent on a sketch ends in its round, since the next sketch would have other points."""
    if sketch is objective:
        return descend(objective, start, steps)
    z = descend(sketch, start, _STEPS_ON_A_SKETCH).z
    objective.evaluations += int(sketch.evaluations * sketch.price / objective.price)
    return Descent(z, objective.total(z), converged=True)


@dataclass
class Tuner:
    """What one round leaves for the next. Moments are counted in points seen."""

    interval: int = 1
    count: int = 0  # of the window at the last round
    due: int = 0
    earliest: int = 0  # for a round that is brought forward
    paid_at: int = 0
    drifted: bool = False
    renewed_at: int = 0  # when the points from before the latest drift will have left the window
    challenged_at: int = 0
    challenges: int = 0
    leaps: int = 0
    challenger: list[float] | None = None

    def alarm(self) -> None:
        """Prediction errors have changed size."""
        self.drifted, self.due = True, min(self.due, self.earliest)

    def round(self, objective: Objective, settings: Floats, count: int, seen: int) -> Floats:
        """Better settings, or the same array if there are none to speak of."""
        small = count <= _SMALL_WINDOW and (seen <= _SMALL_WINDOW or self.drifted)
        steps, z = _MANY_STEPS if small else _STEPS, objective.place(settings)
        best = leap(objective, descend(objective, z, steps), steps)
        sketch, start = objective.sketch(), None
        if self.challenger is not None:
            start = objective.place(np.array(self.challenger))
        elif (
            small
            or self.drifted
            or seen - self.challenged_at >= min(seen // 2, 8 * max(count, self.interval))
        ):
            self.challenged_at, self.challenges = seen, self.challenges + 1
            start = self._next_start(sketch)
        elif leaps := objective.leaps(best.z):  # each in turn, since one may be better only after some steps
            self.leaps += 1
            start = leaps[self.leaps % len(leaps)]
        if start is not None:
            best = self._challenge(objective, best, _rival(objective, sketch, start, steps))
        if self.drifted:
            self.renewed_at = seen + count
        # Fitting a fresh window gains about a nat for each setting by chance alone.
        busy = best.gain > len(z) + 4.0 or seen < self.renewed_at
        self.schedule(count, seen, busy)
        if seen > max(2 * count, 256):
            self._charge(objective, seen, busy or self.challenger is not None)
        at_a_bound = ((z == objective.lowest) | (z == objective.highest)).any()
        return objective.settings(best.z) if best.gain > 0 or at_a_bound else settings

    def _next_start(self, objective: Objective) -> Floats:
        """By turns the one that looks best, which mostly leads to the same optimum, and another."""
        starts, (turn, other) = objective.starts(), divmod(self.challenges, 2)
        if not other:
            return min([*starts, *objective.lone_starts()], key=objective.total)
        return (objective.fine_starts() or [starts[turn % len(starts)]])[0]

    def _challenge(self, objective: Objective, best: Descent, rival: Descent) -> Descent:
        self.challenger = None
        if rival.cost < best.cost:
            return Descent(rival.z, rival.cost, best.gain + best.cost - rival.cost)
        if not rival.converged and np.abs(rival.z - best.z).max() > 0.5:
            self.challenger = objective.settings(rival.z).tolist()
        return best

    def schedule(self, count: int, seen: int, busy: bool) -> None:
        young = seen <= 512  # while settings move most, and rounds are cheap
        soonest = max(1, count // (8 if young else 4), min(seen // 4, 16))
        latest = max(soonest, count // (4 if young else 2)) if count > self.count else max(4 * count, 2048)
        wanted = min(self.interval, count) // 4 if busy else self.interval * (1 if self.challenger else 2)
        self.interval, self.count, self.drifted = min(max(wanted, soonest), latest), count, False
        self.due, self.earliest = seen + self.interval, seen + min(soonest, 16)

    def _charge(self, objective: Objective, seen: int, pressing: bool) -> None:
        """Past half the debt's limit, more and more of a round's cost is paid before the next."""
        cost, limit = (objective.evaluations + 1) * objective.price, 30_000 + 100 * objective.price
        debt = max(self.paid_at - seen, 0)
        self.paid_at = seen + debt + int(cost)
        self.earliest = max(self.earliest, seen + int(cost * (2 * debt / limit - 1)))
        self.due = max(self.due, self.earliest, 0 if pressing else seen + int(1.5 * cost))
