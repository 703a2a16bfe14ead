"""The linear effect of known inputs on a series whose remainder has cycles and memory of its own."""

import math
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from streamkern.core.structs import Floats

Inputs = dict[Hashable, float]
MOST_INPUTS = 100
_ROWS_AN_INPUT, _SIGNIFICANT = 3, 2.0  # the last in standard errors


def as_inputs(x: Mapping[Any, Any] | None) -> Inputs:
    """Numbers stand as they are, and each text is an input of its own. Dates and the like are left out."""
    if x is not None and not isinstance(x, Mapping):
        raise TypeError(f"x must be a dict of features, not {type(x).__name__}")
    inputs: Inputs = {}
    for name, value in (x or {}).items():
        if isinstance(value, str):
            inputs[name, value] = 1.0
        elif (
            isinstance(value, Real | np.bool_)
            and not isinstance(value, np.timedelta64)
            and math.isfinite(value)
        ):
            inputs[name] = float(value)
    return inputs


class Effect:
    """A weight for each input, and the value that stands in where it is absent."""

    def __init__(self, weights: Mapping[Hashable, tuple[float, float]] | None = None) -> None:
        self.weights = dict(weights or {})

    def of(self, inputs: Inputs) -> float:
        return sum(
            (weight * (inputs.get(name, usual) - usual) for name, (weight, usual) in self.weights.items()),
            0.0,
        )

    @classmethod
    def fitted(cls, values: Floats, rows: list[Inputs], period: float | None) -> "Effect":
        """Regression on what the cycle and the value before leave unexplained, after Cochrane and Orcutt."""
        counts: dict[Hashable, int] = {}
        for row in rows:
            for name in row:
                counts[name] = counts.get(name, 0) + 1
        most = min(MOST_INPUTS, len(rows) // _ROWS_AN_INPUT)
        names = sorted((name for name in counts if counts[name] > 1), key=counts.__getitem__, reverse=True)[
            :most
        ]
        known = np.isfinite(values)
        pairs = known[1:] & known[:-1]
        if not names or pairs.sum() < _ROWS_AN_INPUT * len(names):
            return cls()
        x = np.array([[row.get(name, math.nan) for name in names] for row in rows])
        usual = np.where([isinstance(name, tuple) for name in names], 0.0, np.nanmean(x, axis=0))
        table = _less_cycle(np.c_[values, np.where(np.isnan(x), usual, x)], known, period)
        weights, memory = np.zeros(len(names)), 0.9
        for _ in range(4):
            weights = _ridge((table[1:] - memory * table[:-1])[pairs])
            rest = table[:, 0] - table[:, 1:] @ weights
            earlier, later = rest[:-1][pairs], rest[1:][pairs]
            memory = float(np.clip(earlier @ later / (earlier @ earlier + 1e-300), 0, 1))
        found = zip(names, weights.tolist(), usual.tolist(), strict=True)
        return cls({name: (weight, mean) for name, weight, mean in found if weight})


def _less_cycle(table: Floats, known: Any, period: float | None) -> Floats:
    """Each column less its line and its mean at each phase. Rows with no value become 0."""
    steps = np.flatnonzero(known)
    kept = table[steps] - table[steps].mean(axis=0)
    spread, centred = np.abs(kept).max(axis=0), steps - steps.mean()
    kept -= np.outer(centred, centred @ kept / (centred @ centred))
    if period and len(steps) > _ROWS_AN_INPUT * period:
        phases = (steps % period).astype(int)
        sums = np.zeros((phases.max() + 1, table.shape[1]))
        np.add.at(sums, phases, kept)
        kept -= sums[phases] / np.bincount(phases)[phases, None]
    result = np.zeros_like(table)
    result[steps] = kept * (np.abs(kept).max(axis=0) > 1e-9 * spread)  # or rounding errors would be fitted
    return result


def _ridge(table: Floats) -> Floats:
    """Of the first column on the others. Inputs whose weight may be chance are left out."""
    y, sizes = table[:, 0], np.linalg.norm(table[:, 1:], axis=0) + 1e-300
    x, weights = table[:, 1:] / sizes, np.zeros(len(sizes))
    gram, moments = x.T @ x, x.T @ y
    chosen = np.flatnonzero(np.diag(gram) > 0.5)
    while len(chosen):
        inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)] + 1e-4 * np.eye(len(chosen)))
        own = inverse @ moments[chosen]
        noise = np.sum((y - x[:, chosen] @ own) ** 2) / max(len(y) - len(chosen), 1)
        evidence = own**2 / np.diag(inverse)
        if evidence.min() > (_SIGNIFICANT**2 + 2 * np.log(len(sizes))) * noise:
            weights[chosen] = own
            break
        chosen = np.delete(chosen, evidence.argmin())
    return np.asarray(weights / sizes)
