"""Kernel regression over a sliding window."""

from typing import Any

from streamkern.core.structs import Floats
from streamkern.declarations.times import Duration
from streamkern.models.estimator import WindowedRegressor
from streamkern.models.features import PerFeature
from streamkern.models.model import Model
from streamkern.models.regression import RegressionState


class NadarayaWatson(WindowedRegressor[RegressionState], Model):
    """Nadaraya-Watson regression, y(x) = Σ K(x, xᵢ) yᵢ / Σ K(x, xᵢ), over the latest points.

    With one feature and the Gaussian kernel, learning a point and predicting near the data take constant
    time. Otherwise a prediction is one vectorised sweep of the window.

    Parameters
    ----------
    bandwidth
        One number or duration, or one for each feature. None learns them by leave-one-out cross-validation.
    kernel
        With d the distance in bandwidths: "gaussian", exp(−d²/2); "exponential", exp(−d); and, zero beyond
        d = 1, "epanechnikov", 1 − d²; "tricube", (1 − d³)³; "uniform", 1.
    cutoff
        Truncates the kernel at this many bandwidths.
    degree
        The order of the local polynomial, up to 5. A lower one is used where the fit is ill-conditioned.
    window
        How many of the latest points are kept. None keeps all.
    span
        Also drops points older than this duration. Each point then needs its time `t`.
    grid
        Fixed points at which `predict_grid` reads the fit from running sums.

    Examples
    --------
    >>> model = NadarayaWatson(bandwidth=1.0)
    >>> model.learn_many([1.0, 3.0], [4.0, 8.0])
    >>> round(model.predict_one(2.0), 9)
    6.0
    """

    def __init__(
        self,
        bandwidth: PerFeature | None = None,
        *,
        kernel: str = "gaussian",
        cutoff: float | None = None,
        degree: int = 0,
        window: int | None = 1000,
        span: Duration | None = None,
        grid: Any = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.cutoff = cutoff
        self.degree = degree
        self.window = window
        self.span = span
        self.grid = grid
        self._start()

    def new_state(self) -> RegressionState:
        return RegressionState(
            self.bandwidth, self.kernel, self.window, self.span, self.cutoff, self.degree, self.grid
        )

    def predict_grid(self) -> Floats:
        """Read the whole curve at the fixed points `grid`, from running sums.

        Returns
        -------
        array
            The fit at each of them.

        Examples
        --------
        >>> model = NadarayaWatson(bandwidth=1.0, grid=[1.0, 2.0, 3.0])
        >>> model.learn_many([1.0, 3.0], [4.0, 8.0])
        >>> model.predict_grid().round(1).tolist()
        [4.5, 6.0, 7.5]
        """
        with self._lock:
            return self._state.estimate_grid()
