"""Gaussian process regression over a sliding window."""

from collections.abc import Callable
from threading import RLock
from typing import Any, Self

from streamkern.core.structs import Floats
from streamkern.declarations.times import Duration
from streamkern.kernels import RBF, Kernel
from streamkern.models.estimator import WindowedRegressor
from streamkern.models.model import Model
from streamkern.models.process import SMOOTHING_KERNEL, ProcessState
from streamkern.models.tables import many_queries


class GaussianProcess(WindowedRegressor[ProcessState], Model):
    """The exact Gaussian process on the latest points.

    The mean is m + k*ᵀ (K + noise·I)⁻¹ (y − m), and the variance k** − k*ᵀ (K + noise·I)⁻¹ k*. A point that
    arrives extends the Cholesky factor, and one that leaves is removed by a rank-one update, so each costs
    O(window²).

    Parameters
    ----------
    kernel
        One of `streamkern.kernels`. None is `Matern()`, or in a Smoother `RBF()`; they learn all settings.
    noise
        The variance of the noise on an observation of weight 1. None learns it, and gives a wild target a
        noise of its own.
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

    def showing(self, state: ProcessState, lock: RLock, tracker: Callable[[], Any]) -> Self:
        twin = super().showing(state, lock, tracker)
        vars(twin)["kernel"] = self.kernel or SMOOTHING_KERNEL
        return twin

    @property
    def noises(self) -> Floats:
        """The noise variance that each point of the window has, oldest first."""
        with self._lock:
            return self._state.noises()

    def covariance(self, X: Any) -> Floats:
        """Say how the fits at several points vary together.

        Parameters
        ----------
        X
            The points, as for `predict_many`.

        Returns
        -------
        array
            A square matrix of covariances, without the noise.

        Examples
        --------
        >>> from streamkern.kernels import RBF
        >>> model = GaussianProcess(RBF(1.0, 1.0), noise=0.5, mean=0.0)
        >>> model.learn_many([4.0, 4.0], [1.0, 3.0])
        >>> model.covariance([4.0, 50.0]).round(9).diagonal().tolist()
        [0.2, 1.0]
        """
        with self._lock:
            return self._state.covariance(many_queries(self._state.features, X))

    def log_marginal_likelihood(self) -> float:
        """Say how well the settings in force explain the window.

        Returns
        -------
        float
            log p(y | x). Higher is better.

        Examples
        --------
        >>> from streamkern.kernels import RBF
        >>> model = GaussianProcess(RBF(1.0, 0.5), noise=0.5, mean=0.0)
        >>> model.learn_one(4.0, 0.0)
        >>> round(model.log_marginal_likelihood(), 3)
        -0.919
        """
        with self._lock:
            return self._state.log_evidence()
