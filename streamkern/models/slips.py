"""Features whose value changes between the query for a row and the learning of that row.

A running scaler learns between the two calls, and so moves every feature a little. For a date, that little
is more than the scaled date creeps in a whole window. No lengthscale that fits the window would reach from
such a query to any point, and the window alone cannot show it.
"""

from dataclasses import dataclass, field

import numpy as np

from streamkern.core.structs import Floats
from streamkern.models.points import Points

_PACE_FROM = 16  # newest points
_ROUNDING, _SAME_ROW = 1e-9, 0.5  # of a feature's step from row to row
_SURE = 8  # reviews in a row
_SLIPS_TO_A_LENGTH = 30.0


@dataclass
class Slips:
    evidence: int = 0
    sizes: list[float] = field(default_factory=list)  # by feature, once it is sure

    def review(self, points: Points, moves: Floats) -> bool:
        """Take how far the newest point is from the query before it. Returns whether slipping has begun."""
        steps = np.abs(np.diff(points.newest(_PACE_FROM).x)).mean(axis=1)
        slipping = (moves > len(points) * steps) & (steps > 0)
        # The other features tell a row that was rescaled from a query for some other row.
        same = (moves > _ROUNDING * steps) & (moves < _SAME_ROW * steps)
        was_sure = bool(self.sizes)
        if slipping.any() and 2 * same.sum() > (~slipping & (moves > 0)).sum():
            self.evidence = min(self.evidence + 1, _SURE)
            if was_sure or self.evidence == _SURE:
                self.sizes = (moves * slipping).tolist()
        else:
            self.evidence = self.evidence - 1 if was_sure else 0
            self.sizes = self.sizes if self.evidence else []
        return bool(self.sizes) and not was_sure

    def least_lengths(self, features: int) -> Floats:
        return (
            np.multiply(self.sizes, _SLIPS_TO_A_LENGTH) if len(self.sizes) == features else np.zeros(features)
        )
