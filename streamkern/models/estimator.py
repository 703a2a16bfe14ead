"""The river interface of the windowed models."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, KeysView, Mapping
from threading import RLock
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from river import base

from streamkern.core.windowed import MEAN, NEEDS_MAINTENANCE, REFUSED, VARIANCE
from streamkern.models.batches import estimate_rows, learn_table
from streamkern.models.features import Features, as_float, as_frame
from streamkern.models.model import arguments_of, parameters
from streamkern.models.pickling import Learnt, Persistent
from streamkern.models.tables import many_queries, many_rows, one_row
from streamkern.models.windowed import WindowedState
from streamkern.stored.migration import Part

if TYPE_CHECKING:
    from river import proba

S = TypeVar("S", bound=WindowedState)


class WindowedEstimator(Persistent, base.Estimator, Generic[S]):
    """Changing a setting keeps the window and works the rest out anew.

    Even a prediction writes to the state, so every call takes the lock.
    """

    __slots__ = ("_state",)
    _state: S

    @abstractmethod
    def new_state(self) -> S: ...

    def _start(self) -> None:
        super()._start()
        self._state = self.new_state()

    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        features = self._state.features
        return {"features": (features.names, features.sequence, features.positional)}, self._state.save()

    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None:
        self._state.load(parts, Features(*learnt["features"]))

    def _with(self, settings: dict[str, Any]) -> Self:
        """One with these settings changed, and as yet no state."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self) | settings)
        return twin

    def showing(self, state: S, lock: RLock, tracker: Callable[[], Any]) -> Self:
        twin = self._with({})
        twin._state, twin._lock, state.in_smoother = state, lock, True
        return twin

    @property
    def tuned(self) -> dict[str, Any]:
        """The settings in force, given or learnt, in the data's units."""
        with self._lock:
            return self._state.tuned()

    @property
    def features(self) -> KeysView[Any]:
        """The names of the features that it has learnt."""
        return self._state.features.kinds.keys()

    def tune(self) -> None:
        """Optimise the learnt settings on the present window, at once and to convergence.

        Examples
        --------
        >>> from streamkern import NadarayaWatson
        >>> model = NadarayaWatson()
        >>> model.learn_many(range(50), [x**2 for x in range(50)])
        >>> model.tune()
        >>> abs(model.predict_one(20) - 400) < 20
        True
        """
        with self._lock:
            self._state.tune()

    def learn_one(self, x: Any, y: Any, w: float = 1.0, t: Any = None) -> None:
        """Learn one point. If the window is full, its oldest point leaves.

        Parameters
        ----------
        x
            The features: a dict, a number or a sequence.
        y
            The target.
        w
            The point's weight. It multiplies the kernel weight, or divides a Gaussian process's noise. With 0
            the point is skipped.
        t
            The point's time, which `span` needs.

        Examples
        --------
        >>> from streamkern import NadarayaWatson
        >>> model = NadarayaWatson(bandwidth=1.0)
        >>> model.learn_one({"speed": 1.0}, 4.0)
        >>> model.learn_one({"speed": 1.0}, 8.0, w=3.0)
        >>> round(model.predict_one({"speed": 1.0}), 9)
        7.0
        """
        if type(y) is not float or type(w) is not float:
            y, w = as_float(y, "y"), as_float(w, "w")
        try:
            self._lock.acquire()
            state = self._state
            if state.is_plain and state.take(x):
                outcome = state.learn_point(state.address, y, w, 0.0)
            elif t is not None and state.clock is not None and state.take(x):
                outcome = state.learn_point(state.address, y, w, state.clock.read(t)[0])
            else:
                outcome = REFUSED
            if not outcome:
                return
            if outcome == NEEDS_MAINTENANCE:
                state.maintain()
            else:  # the quick way takes only a good point that is like those before
                learn_table(state, one_row(x), [y], [w], None if t is None else [t])
        finally:
            self._lock.release()

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(parameters(type(self)))

    def _change(self, settings: dict[str, Any]) -> None:
        with self._lock:
            state = self._with(settings).new_state()
            state.take_over(self._state)
            vars(self).update(settings)
            self._state = state

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and hasattr(self, "_state") and name in self._mutable_attributes:
            self._change({name: value})
        else:
            super().__setattr__(name, value)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change settings in place. The window is kept, and everything else is worked out anew.

        Parameters
        ----------
        new_attrs
            The new values, under the names of the constructor's parameters.

        Examples
        --------
        >>> from streamkern import NadarayaWatson
        >>> model = NadarayaWatson(bandwidth=1.0)
        >>> model.learn_many([1.0, 3.0], [4.0, 8.0])
        >>> model.mutate({"window": 1})
        >>> round(model.predict_one(2.0), 9)
        8.0
        """
        if unknown := set(new_attrs) - self._mutable_attributes:
            raise ValueError(f"{unknown.pop()!r} is not a setting of {type(self).__name__}")
        self._change(new_attrs)

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """Make another model like this one.

        Parameters
        ----------
        new_params
            Settings to change, by name.
        include_attributes
            Whether to copy the points too. If not, it starts empty.

        Returns
        -------
        model
            Of the same class, and independent of this one.

        Examples
        --------
        >>> from streamkern import NadarayaWatson
        >>> NadarayaWatson(bandwidth=1.0).clone({"window": 50}).window
        50
        """
        if not include_attributes:
            return type(self)(**copy.deepcopy(arguments_of(self) | (new_params or {})))
        twin = copy.deepcopy(self)
        if new_params:
            twin.mutate(new_params)
        return twin


class WindowedRegressor(WindowedEstimator[S], base.Regressor):
    def predict_one(self, x: Any, t: Any = None) -> float:
        """Predict one target. It never changes the model.

        Parameters
        ----------
        x
            The features: a dict, a number or a sequence.
        t
            Ignored; river passes it.

        Returns
        -------
        float
            The fit at `x`, or 0.0 before any data.

        Examples
        --------
        >>> from streamkern import NadarayaWatson
        >>> model = NadarayaWatson(bandwidth=1.0)
        >>> model.learn_many([1.0, 3.0], [4.0, 8.0])
        >>> round(model.predict_one(2.0), 9)
        6.0
        """
        try:
            self._lock.acquire()
            state = self._state
            if state.take(x) and (mean := state.mean_at_point(state.address)) == mean:
                return mean  # type: ignore[no-any-return]
            return state.estimate_one(x, MEAN)[0]
        finally:
            self._lock.release()

    def predict_dist_one(self, x: Any, t: Any = None) -> "proba.Gaussian":
        """Predict one target, with its uncertainty.

        Parameters
        ----------
        x, t
            As for `predict_one`.

        Returns
        -------
        river.proba.Gaussian
            The distribution of the next observation at `x`, noise included.

        Examples
        --------
        >>> from streamkern import GaussianProcess, kernels
        >>> model = GaussianProcess(kernels.RBF(1.0, 1.0), noise=0.5, mean=0.0)
        >>> model.learn_many([4.0, 4.0], [1.0, 3.0])
        >>> found = model.predict_dist_one(4.0)
        >>> round(found.mu, 9), round(found.sigma**2, 9)
        (1.6, 0.7)
        """
        with self._lock:
            mean, variance, noise = self._state.estimate_one(x, VARIANCE)
            unknown = self._state.knows_no_spread()
        return gaussian(mean, 1e300 if unknown else min(variance + noise, 1e300))

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Learn rows in order, exactly as `learn_one` would.

        Parameters
        ----------
        X
            The features: an array, or a frame of pandas or Polars. One dimension is one feature.
        y
            A target for each row.
        w, t
            A weight and a time for each row, as for `learn_one`.

        Examples
        --------
        >>> from streamkern import NadarayaWatson
        >>> model = NadarayaWatson(bandwidth=1.0)
        >>> model.learn_many([[0.0, 1.0], [2.0, 1.0]], [4.0, 8.0])
        >>> round(model.predict_one([1.0, 1.0]), 9)
        6.0
        """
        with self._lock:
            learn_table(self._state, many_rows(X), y, w, t)

    def predict_many(self, X: Any, return_std: bool = False, include_noise: bool = False) -> Any:
        """Predict a target for each row.

        Parameters
        ----------
        X
            As for `learn_many`.
        return_std
            Whether to give each fit's standard deviation too.
        include_noise
            Whether that includes the noise of an observation.

        Returns
        -------
        array or series
            The fits, or with `return_std` a pair of the fits and their deviations. A frame or a series gives
            series of its own kind, with its index. Anything else gives arrays.

        Examples
        --------
        >>> from streamkern import NadarayaWatson
        >>> model = NadarayaWatson(bandwidth=1.0)
        >>> model.learn_many([1.0, 3.0], [4.0, 8.0])
        >>> model.predict_many([2.0, 50.0]).round(9).tolist()
        [6.0, 8.0]
        """
        with self._lock:
            state = self._state
            rows = many_queries(state.features, X)
            means, variances, noises = estimate_rows(state, rows, VARIANCE if return_std else MEAN)
            if state.knows_no_spread():
                variances[:] = np.inf
        if not return_std:
            return like_rows(X, means)
        return like_rows(X, means), like_rows(X, np.sqrt(variances + noises if include_noise else variances))


def gaussian(mean: float, variance: float) -> "proba.Gaussian":
    """river's Gaussian can only be taught. Two light points far out give it a variance, and move no mean."""
    from river import proba  # takes a second to import

    found = proba.Gaussian()
    found.update(mean, 2.0)  # its variance divides by the weight less 1
    if variance > 0:
        reach = max(math.sqrt(variance) * 2.0**500, abs(mean))
        for offset in reach, -reach:
            found.update(mean + offset, 0.5 * (variance / reach) / reach)
    return found


def like_rows(rows: Any, values: Any) -> Any:
    """One value a row, as the kind of column that goes with `rows`."""
    if (frame := as_frame(rows, or_series=True)) is None:
        return values
    import narwhals

    if frame.implementation.is_pandas_like():
        return narwhals.get_native_namespace(frame).Series(values, index=rows.index)
    return narwhals.new_series("", values, backend=frame.implementation).to_native()


def like_table(rows: Any, names: list[Any], values: Any) -> Any:
    """Named columns, as the kind of table that goes with `rows`. Only pandas keeps names as they are."""
    if (frame := as_frame(rows, or_series=True)) is None:
        return values
    import narwhals

    if frame.implementation.is_pandas_like():
        return narwhals.get_native_namespace(frame).DataFrame(values, index=rows.index, columns=names)
    columns = dict(zip(map(str, names), values.T, strict=True))
    if len(columns) < len(names):
        raise ValueError(f"the columns {names} do not all differ as text: ask with pandas or an array")
    return narwhals.from_dict(columns, backend=frame.implementation).to_native()
