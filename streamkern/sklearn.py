"""The windowed models as scikit-learn regressors. `fit` learns every row, and tunes to convergence."""

from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, overload

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from streamkern.core.structs import Floats
from streamkern.declarations.times import Duration
from streamkern.kernels import Kernel
from streamkern.models.features import PerFeature, as_frame
from streamkern.models.gaussian_process import GaussianProcess
from streamkern.models.nadaraya_watson import NadarayaWatson

__all__ = ["GaussianProcessRegressor", "KernelRegressor"]

M = TypeVar("M", NadarayaWatson, GaussianProcess)


class _Regressor(RegressorMixin, BaseEstimator, Generic[M]):  # type: ignore[misc]
    _kind: ClassVar[type[Any]]
    model_: M

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """A frame stays one, with its text and times, if that is what the model learnt."""
        frame = as_frame(X)
        if frame is not None and min(frame.shape) and (reset or hasattr(self, "feature_names_in_")):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")

    def fit(self, X: Any, y: Any, t: Any = None) -> Self:
        """Learn the rows afresh, and tune every setting left at None to convergence.

        Parameters
        ----------
        X
            The features: a 2-D array, or a frame, which may hold text, times and gaps.
        y
            A target for each row.
        t
            A time for each row, which `span` needs.

        Returns
        -------
        self
            With the fitted model as `model_`.

        Examples
        --------
        >>> fitted = KernelRegressor(1.0).fit([[1.0], [3.0]], [4.0, 8.0])
        >>> type(fitted.model_).__name__
        'NadarayaWatson'
        """
        targets, rows = validate_data(self, y=y, y_numeric=True), self._rows(X, reset=True)
        model = self._kind(**self.get_params(deep=False))
        model.learn_many(rows, targets, t=t)
        model.tune()
        self.model_ = model
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._rows(X, reset=False)

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict a target for each row.

        Parameters
        ----------
        X
            As for `fit`.
        return_std
            Whether to give each fit's standard deviation too, without the noise.

        Returns
        -------
        array
            The fits, or with `return_std` a pair of the fits and their deviations.

        Examples
        --------
        >>> KernelRegressor(1.0).fit([[1.0], [3.0]], [4.0, 8.0]).predict([[2.0], [50.0]]).round(9)
        array([6., 8.])
        """
        rows = self._queries(X)
        found = self.model_.predict_many(rows, return_std)
        return tuple(map(np.array, found)) if return_std else np.array(found)


class KernelRegressor(_Regressor[NadarayaWatson]):
    """Nadaraya-Watson or local polynomial regression, with a bandwidth learnt for each feature.

    Parameters
    ----------
    bandwidth, kernel, cutoff, degree, window, span
        As for `streamkern.NadarayaWatson`. After `fit`, `model_` is that model.

    Examples
    --------
    >>> KernelRegressor(1.0).fit([[1.0], [3.0]], [4.0, 8.0]).predict([[2.0]]).round(9)
    array([6.])
    """

    _kind = NadarayaWatson

    def __init__(
        self,
        bandwidth: PerFeature | None = None,
        *,
        kernel: str = "gaussian",
        cutoff: float | None = None,
        degree: int = 0,
        window: int | None = None,
        span: Duration | None = None,
    ) -> None:
        self.bandwidth, self.kernel, self.cutoff, self.degree = bandwidth, kernel, cutoff, degree
        self.window, self.span = window, span


class GaussianProcessRegressor(_Regressor[GaussianProcess]):
    """The exact Gaussian process, on up to 8,192 rows.

    Parameters
    ----------
    kernel, noise, mean, window, span
        As for `streamkern.GaussianProcess`. After `fit`, `model_` is that model.

    Examples
    --------
    >>> from streamkern.kernels import RBF
    >>> model = GaussianProcessRegressor(RBF(1.0, 1.0), noise=0.5, mean=0.0)
    >>> model.fit([[4.0], [4.0]], [1.0, 3.0]).predict([[4.0]]).round(9)
    array([1.6])
    """

    _kind = GaussianProcess

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        noise: float | None = None,
        mean: float | None = None,
        window: int | None = None,
        span: Duration | None = None,
    ) -> None:
        self.kernel, self.noise, self.mean, self.window, self.span = kernel, noise, mean, window, span

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """Predict a target for each row.

        Parameters
        ----------
        X
            As for `fit`.
        return_std, return_cov
            Whether to give the standard deviations, or else the covariances, too. Neither has the noise.

        Returns
        -------
        array
            The means, or a pair of the means and what was asked for.

        Examples
        --------
        >>> from streamkern.kernels import RBF
        >>> model = GaussianProcessRegressor(RBF(1.0, 1.0), noise=0.5, mean=0.0)
        >>> _ = model.fit([[4.0], [4.0]], [1.0, 3.0])
        >>> [found.round(9) for found in model.predict([[4.0]], return_cov=True)]
        [array([1.6]), array([[0.2]])]
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if not return_cov:
            return super().predict(X, return_std)  # type: ignore[call-overload]
        rows = self._queries(X)
        return np.array(self.model_.predict_many(rows)), self.model_.covariance(rows)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Draw functions that could have given the data, from the posterior.

        Parameters
        ----------
        X
            The rows to evaluate them at.
        n_samples
            How many functions.
        random_state
            A seed, a `numpy.random.RandomState`, or None.

        Returns
        -------
        array
            A row for each of `X`, and a column for each function.

        Examples
        --------
        >>> model = GaussianProcessRegressor().fit([[1.0], [2.0], [3.0]], [4.0, 5.0, 8.0])
        >>> model.sample_y([[1.5], [2.5]], n_samples=3).shape
        (2, 3)
        """
        mean, covariance = self.predict(X, return_cov=True)
        return np.asarray(check_random_state(random_state).multivariate_normal(mean, covariance, n_samples).T)
