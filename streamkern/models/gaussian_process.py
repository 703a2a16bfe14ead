"""Gaussian process regression over a sliding window."""

from typing import Any, Self

from streamkern.declarations.times import Duration
from streamkern.kernels import RBF, Kernel
from streamkern.models.estimator import WindowedRegressor
from streamkern.models.model import Model
from streamkern.models.process import ProcessState


class GaussianProcess(WindowedRegressor[ProcessState], Model):
    """The exact Gaussian process on the latest points.

    The mean is m + k*ᵀ (K + noise·I)⁻¹ (y − m), and the variance k** − k*ᵀ (K + noise·I)⁻¹ k*. A point that
    arrives extends the Cholesky factor, and one that leaves is removed by a rank-one update, so each costs
    O(window²).

    Parameters
    ----------
    kernel
        One of `streamkern.kernels`. None is `RBF()`, which learns all its settings.
    noise
        The variance of the noise on an observation of weight 1. None learns it.
    mean
        The prior mean m. None uses the window's mean.
    window
        How many of the latest points are kept, up to 8,192. None keeps all, up to the same limit.
    span
        Also drops points older than this duration. Each point then needs its time `t`.

    Examples
    --------
    >>> from streamkern.kernels import RBF
    >>> model = GaussianProcess(RBF(1.0, 1.0), noise=0.5, mean=0.0)
    >>> model.learn_many([4.0, 4.0], [1.0, 3.0])
    >>> round(model.predict_one(4.0), 9)
    1.6
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        noise: float | None = None,
        mean: float | None = None,
        window: int | None = 256,
        span: Duration | None = None,
    ) -> None:
        self.kernel = kernel
        self.noise = noise
        self.mean = mean
        self.window = window
        self.span = span
        self._start()

    @classmethod
    def from_settings(cls, **settings: Any) -> Self:
        return cls(RBF(settings.pop("bandwidth", None)), **settings)

    def new_state(self) -> ProcessState:
        return ProcessState(self.kernel, self.noise, self.mean, self.window, self.span)

    def log_marginal_likelihood(self) -> float:
        """log p(y | x) of the window under the settings in force."""
        with self._lock:
            return self._state.log_evidence()
