"""The river interface of the windowed models."""

import copy
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from river import base

from streamkern.core.regression import MEAN, VARIANCE
from streamkern.models.engine import Engine
from streamkern.models.features import as_frame, many_rows

if TYPE_CHECKING:
    from river import proba

E = TypeVar("E", bound=Engine)


class Windowed(base.Estimator, Generic[E]):
    """An estimator over an `Engine`. Changing a setting keeps the window and works the rest out anew."""

    _engine: E

    @abstractmethod
    def _new_engine(self) -> E:
        """An empty engine with the estimator's settings. Raises if one is wrong."""

    @property
    def tuned(self) -> dict[str, Any]:
        """The settings in force, given or learnt, in the data's units."""
        return self._engine.tuned()

    def tune(self) -> None:
        """Optimise the learnt settings on the present window, at once and to convergence."""
        self._engine.tune()

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(self._get_params())

    def _change(self, settings: dict[str, Any]) -> None:
        trial = copy.copy(self)
        vars(trial).update(settings)
        engine = trial._new_engine()
        engine.take_over(self._engine)
        vars(self).update(settings, _engine=engine)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and "_engine" in vars(self) and name in self._mutable_attributes:
            self._change({name: value})
        else:
            super().__setattr__(name, value)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        if unknown := set(new_attrs) - self._mutable_attributes:
            raise ValueError(f"{unknown.pop()!r} is not a setting of {type(self).__name__}")
        self._change(new_attrs)

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        if not include_attributes:
            return type(self)(**copy.deepcopy(self._get_params() | (new_params or {})))
        twin = copy.deepcopy(self)
        if new_params:
            twin.mutate(new_params)
        return twin


class WindowedRegressor(Windowed[E], base.Regressor):
    def learn_one(self, x: Any, y: float, w: float = 1.0, t: Any = None) -> None:
        """Learn a point: `x` is a dict, a number or a sequence, `w` its weight, `t` its time (for `span`)."""
        self._engine.learn_one(x, y, w, t)

    def predict_one(self, x: Any, t: Any = None) -> float:
        """The fit at `x`. `t` is ignored; river passes it."""
        return self._engine.estimate_one(x, MEAN)[0]

    def predict_dist_one(self, x: Any, t: Any = None) -> "proba.Gaussian":
        """The distribution of the next observation at `x`, noise included."""
        from river import proba  # takes a second to import

        mean, variance, noise = self._engine.estimate_one(x, VARIANCE)
        unknown = self._engine.knows_no_spread()
        return proba.Gaussian._from_state(
            n=1, m=mean, var=1e300 if unknown else min(variance + noise, 1e300), ddof=0
        )

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Learn the rows of an array or a data frame in order, exactly as `learn_one` would."""
        self._engine.learn_table(many_rows(X), y, w, t)

    def predict_many(self, X: Any, return_std: bool = False, include_noise: bool = False) -> Any:
        """The fit at each row, and with `return_std` its standard deviation too.

        A data frame or a series gives series of its own kind, with its index. Anything else gives arrays.
        """
        means, variances, noises = self._engine.estimate_many(X, VARIANCE if return_std else MEAN)
        if not return_std:
            return like_rows(X, means)
        if self._engine.knows_no_spread():
            variances[:] = np.inf
        return like_rows(X, means), like_rows(X, np.sqrt(variances + noises if include_noise else variances))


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
