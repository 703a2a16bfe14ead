"""Keeping a Gaussian process's intervals honest.

Settings fitted to a window are too sure of the points that come after it, most of all when they are many or
the stream drifts. Multiplying the kernel's variance and the noise by one factor widens every interval and
moves no mean. The factor's logarithm is steered as in adaptive conformal inference:
up at each point that falls outside its 95% interval, and a little down at each that falls inside.
That is slow to let go, so the factor is also capped by the size of the latest errors.
"""

import math
from dataclasses import dataclass

REVIEWED_EVERY = 16  # points
_EDGE = 1.96**2
_ALLOWED = 0.08  # misses; a model that is right runs up 0.067, and so is mostly left alone
_SLACK, _MOST = 0.3, 6.0  # pressure that has no effect, and its ceiling
_MEMORY, _MARGIN = 6, 2.7  # points; the factor is at most this many times their mean squared error


@dataclass
class Calibration:
    pressure: float = 0.0
    factor: float = 1.0  # in force
    seen: int = 0  # points, at the last review
    steady: int = 0  # points since errors last changed size; the steering calms down as they add up
    recent: float = 1.0  # mean squared error of late, in the variances that tuning gave

    def _wanted(self) -> float:
        return math.exp(max(self.pressure - _SLACK, 0.0))

    def review(self, squares: list[float]) -> float:
        """Take the latest squared errors, in predicted variances, and return the factor to use from now."""
        rate = 0.1 + 20 / (self.steady + 64)
        self.steady += len(squares)
        for square in squares:
            excess = square * self.factor / (_EDGE * self._wanted())
            missed = min(1.0 + math.log(excess), 3.0) if excess > 1.0 else 0.0  # a wide miss counts more
            self.pressure = min(max(self.pressure + min(rate * missed, 1.0) - rate * _ALLOWED, 0.0), _MOST)
            self.recent += (min(square * self.factor, 30 * self.recent) - self.recent) / _MEMORY
        self.pressure = min(self.pressure, _SLACK + math.log(max(_MARGIN * self.recent, 1.0)))
        return self.factor if self.pressure and 0.9 < self._wanted() / self.factor < 1.1 else self._wanted()

    def misfits(self, squares: list[float]) -> bool:
        """Whether errors are far from the size that tuning expected. By chance, once in 3,000 reviews."""
        return len(squares) == REVIEWED_EVERY and not 0.2 < self.factor * sum(squares) / len(squares) < 3.0
