"""The window's points as arrays, and the checks on the columns that come with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamkern.core.structs import Floats
from streamkern.core.window import HEAVIEST, LIGHTEST
from streamkern.models.features import as_floats, refuse_large


@dataclass(frozen=True)
class Points:
    """The window's points, oldest first."""

    x: Floats  # features × points
    y: Floats
    w: Floats
    t: Floats

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, some: Any) -> "Points":
        return Points(self.x[:, some], self.y[some], self.w[some], self.t[some])

    def newest(self, count: int) -> "Points":
        return self[max(len(self) - count, 0) :]

    def without_copies(self) -> "Points":
        """Bagging learns a row several times running. To a search, the copies would pass for no noise."""
        first = np.r_[True, (self.x[:, 1:] != self.x[:, :-1]).any(axis=0) | (self.y[1:] != self.y[:-1])]
        return self if first.all() else self[first]

    def feature_scales(self) -> Floats:
        """Each feature's standard deviation, less what far tails add; for a constant one its size, or 1."""
        ordered, spread = np.sort(self.x, axis=1), (self.x - self.x[:, :1]).std(axis=1)
        # A code such as -999 can be too common to be a tail, but it is only one of the distinct values.
        for bulk in _bulk(ordered), 3.0 * _distinct_bulk(ordered):
            spread = np.where(bulk > 1e-9 * spread, np.minimum(spread, bulk), spread)
        return np.where(
            spread > 1e-100, spread, np.where(np.abs(self.x[:, 0]) > 1e-100, np.abs(self.x[:, 0]), 1.0)
        )

    def feature_steps(self) -> Floats:
        """The mean step between a feature's values if they repeat, as codes and counts do; else infinity."""
        ordered = np.sort(self.x, axis=1)
        steps = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
        size = (ordered[:, -1] - ordered[:, 0]) / np.maximum(steps, 1)
        return np.where((steps > 0) & (2 * steps < len(self)), size, np.inf)


def _bulk(ordered: Floats) -> Floats:
    """Half the range of each sorted row, without the outer 5% at either end."""
    tail = ordered.shape[-1] // 20
    return 0.5 * (ordered[..., -1 - tail] - ordered[..., tail])


def _distinct_bulk(ordered: Floats) -> Floats:
    """The same, with a repeated value counted once."""
    is_first = np.diff(ordered, prepend=-np.inf) > 0
    return np.array([_bulk(row[first]) for row, first in zip(ordered, is_first, strict=True)])


def _column(values: Any, name: str, rows: int) -> Floats:
    array = as_floats(values, name)
    if array.shape != (rows,):
        raise ValueError(f"{name} must have one value for each of the {rows:,} rows, not shape {array.shape}")
    return array


def checked_targets(y: Any, rows: int) -> Floats:
    targets = _column(y, "y", rows)
    if np.isnan(targets).any():
        raise ValueError(f"y must be a number, not NaN or None (row {np.isnan(targets).argmax()})")
    refuse_large(targets, "y")
    return targets


def checked_weights(w: Any, rows: int) -> Floats:
    weights = _column(np.full(rows, 1.0 if w is None else w) if np.ndim(w) == 0 else w, "w", rows)
    if (bad := ~((weights == 0) | ((weights >= LIGHTEST) & (weights <= HEAVIEST)))).any():
        raise ValueError(f"w must be 0, or from 1e-50 to 1e50, not {weights[bad][0]}")
    return weights


def window_runs(features: int, capacity: int) -> dict[str, int]:
    return {"window.x": features * capacity, "window.y": capacity, "window.w": capacity, "window.t": capacity}
