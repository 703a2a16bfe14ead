"""Class probabilities from kernel weights."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from river import base

from streamkern.declarations.times import Duration
from streamkern.models.batches import learn_table
from streamkern.models.estimator import WindowedEstimator, like_rows, like_table
from streamkern.models.features import PerFeature, is_absent
from streamkern.models.pickling import Learnt
from streamkern.models.regression import RegressionState
from streamkern.models.tables import many_queries, many_rows
from streamkern.stored.migration import Part

_FEWEST_CLASSES_KEPT = 1000


def _check_label(label: Any) -> None:
    if not isinstance(label, Hashable):
        raise TypeError(f"y must be a class label, which is hashable, not {label!r}")
    if is_absent(label) or label != label:
        raise ValueError(f"y must be a class label, not {label!r}")


def _labels(y: Any) -> Iterable[Any]:
    if isinstance(y, str | bytes) or not isinstance(y, Iterable):
        raise TypeError(f"y must have a class label for each row, not be {y!r}")
    if len(shape := getattr(y, "shape", ())) > 1:
        raise ValueError(f"y must have one class label for each row, not shape {shape}")
    return y.to_list() if hasattr(y, "to_list") else y.tolist() if hasattr(y, "tolist") else y


class KernelClassifier(WindowedEstimator[RegressionState], base.Classifier):
    """The Nadaraya-Watson estimate of each class's probability, over the latest points.

    P(c | x) = Σ K(x, xᵢ) [yᵢ = c] / Σ K(x, xᵢ). One sweep of the window serves all classes, however many.
    Where a truncated kernel reaches no point, each class has its share of the window.

    Parameters
    ----------
    bandwidth
        One number, or one for each feature. None learns them by the leave-one-out Brier score.
    kernel, window, span
        As for `NadarayaWatson`.

    Examples
    --------
    >>> model = KernelClassifier(bandwidth=1.0)
    >>> model.learn_many([1.0, 3.0], ["low", "high"])
    >>> model.predict_proba_one(2.0), model.predict_one(2.5)
    ({'low': 0.5, 'high': 0.5}, 'high')
    """

    __slots__ = ("_numbers",)

    def __init__(
        self,
        bandwidth: PerFeature | None = None,
        *,
        kernel: str = "gaussian",
        window: int | None = 1000,
        span: Duration | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.window = window
        self.span = span
        self._start()

    def new_state(self) -> RegressionState:
        return RegressionState(self.bandwidth, self.kernel, self.window, self.span, classifies=True)

    def _start(self) -> None:
        super()._start()
        self._numbers: dict[Hashable, int] = {}  # by label, counting from 0 in the dict's order

    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        learnt, parts = super()._save()
        return learnt | {"classes": list(self._numbers)}, parts

    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None:
        super()._load(learnt, parts)
        self._numbers = {label: number for number, label in enumerate(learnt["classes"])}

    @property
    def _multiclass(self) -> bool:
        return True

    def _number(self, label: Any) -> int:
        try:
            return self._numbers[label]
        except (KeyError, TypeError):
            pass
        _check_label(label)
        self._numbers[label] = len(self._numbers)
        self._state.block.head.classes = len(self._numbers)
        return self._numbers[label]

    @contextmanager
    def _admitting_classes(self) -> Iterator[None]:
        """Take back the new classes of a call that learns nothing."""
        known, seen = len(self._numbers), self._state.block.head.window.seen
        try:
            yield
        finally:
            while len(self._numbers) > known and self._state.block.head.window.seen == seen:
                self._numbers.popitem()
            if len(self._numbers) > max(_FEWEST_CLASSES_KEPT, 2 * self._state.count):
                self._forget_absent_classes()
            self._state.block.head.classes = len(self._numbers)

    def _forget_absent_classes(self) -> None:
        """Bounds the memory where new classes never stop coming."""
        labels, targets, slots = list(self._numbers), self._state.block["window.y"], self._state.slots()
        present, targets[slots] = np.unique(targets[slots], return_inverse=True)
        self._numbers = {labels[int(old)]: new for new, old in enumerate(present)}

    def learn_one(self, x: Any, y: Any, w: float = 1.0, t: Any = None) -> None:
        """Learn one point.

        Parameters
        ----------
        x, w, t
            As for `NadarayaWatson.learn_one`.
        y
            Its class: any hashable label.

        Examples
        --------
        >>> model = KernelClassifier(bandwidth=1.0)
        >>> model.learn_one({"level": 1.0}, "low")
        >>> model.classes
        ['low']
        """
        with self._lock:
            try:
                number = self._numbers.get(y)
            except TypeError:  # unhashable, which `_number` explains
                number = None
            if number is not None:
                WindowedEstimator.learn_one(self, x, float(number), w, t)
            else:
                with self._admitting_classes():
                    super().learn_one(x, self._number(y), w, t)

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Learn rows in order, as `learn_one` would.

        Parameters
        ----------
        X, w, t
            As for `NadarayaWatson.learn_many`.
        y
            A label for each row.

        Examples
        --------
        >>> model = KernelClassifier(bandwidth=1.0)
        >>> model.learn_many([1.0, 3.0], ["low", "high"])
        >>> model.classes
        ['low', 'high']
        """
        with self._lock, self._admitting_classes():
            learn_table(self._state, many_rows(X), [self._number(label) for label in _labels(y)], w, t)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Give the probability of each class. river's `predict_one(x)` gives the likeliest.

        Parameters
        ----------
        x
            The features: a dict, a number or a sequence.
        **kwargs
            Ignored; river passes them.

        Returns
        -------
        dict
            A probability for each class seen. It is empty before any data.

        Examples
        --------
        >>> model = KernelClassifier(bandwidth=1.0)
        >>> model.learn_many([1.0, 3.0], ["low", "high"])
        >>> model.predict_proba_one(2.0)
        {'low': 0.5, 'high': 0.5}
        """
        try:
            self._lock.acquire()
            if not self._numbers:
                return {}
            return dict(zip(self._numbers, self._state.class_shares(x).tolist(), strict=True))
        finally:
            self._lock.release()

    def _shares(self, X: Any) -> tuple[list[Any], Any]:
        """The labels, and each row's share of each."""
        with self._lock:
            features = self._state.features
            rows = many_queries(features, X)
            shares = np.empty((len(rows), len(self._numbers)))
            for index, row in enumerate(rows.tolist() if self._numbers else ()):
                shares[index] = self._state.class_shares(dict(zip(features.names, row, strict=True)))
            return self.classes, shares

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of the columns of `predict_proba_many`."""
        with self._lock:
            return list(self._numbers)

    def predict_proba_many(self, X: Any) -> Any:
        """Give the probability of each class, for each row.

        Parameters
        ----------
        X
            As for `learn_many`.

        Returns
        -------
        array or frame
            A column for each of `classes`: a frame of X's kind, with its index, or else an array.

        Examples
        --------
        >>> model = KernelClassifier(bandwidth=1.0)
        >>> model.learn_many([1.0, 3.0], ["low", "high"])
        >>> model.predict_proba_many([1.0, 2.0]).round(2).tolist()
        [[0.88, 0.12], [0.5, 0.5]]
        """
        return like_table(X, *self._shares(X))

    def predict_many(self, X: Any) -> Any:
        """Give the likeliest class of each row.

        Parameters
        ----------
        X
            As for `learn_many`.

        Returns
        -------
        array or series
            A series of X's kind, with its index, or else an array.

        Examples
        --------
        >>> model = KernelClassifier(bandwidth=1.0)
        >>> model.learn_many([1.0, 3.0], ["low", "high"])
        >>> model.predict_many([0.0, 2.5]).tolist()
        ['low', 'high']
        """
        labels, shares = self._shares(X)
        best = [labels[number] for number in shares.argmax(axis=1)] if labels else [None] * len(shares)
        alike = len(set(map(type, labels))) == 1 and np.isscalar(labels[0])
        return like_rows(X, np.array(best) if alike else np.fromiter(best, object, len(best)))
