"""The kernel regression's state, and its bandwidths by leave-one-out cross-validation."""

import functools
import math
from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from streamkern.core import regression
from streamkern.core.blocks import Block, Layout
from streamkern.core.jit import entry
from streamkern.core.leave_one_out import leave_one_out
from streamkern.core.packs import LANES
from streamkern.core.regression import Regression
from streamkern.core.structs import Floats
from streamkern.core.weights import EPANECHNIKOV, GAUSSIAN, KERNELS, TRICUBE
from streamkern.core.windowed import MEAN
from streamkern.declarations.checks import positive, whole
from streamkern.declarations.times import Duration
from streamkern.models.batches import estimate_rows
from streamkern.models.cross_validation import CrossValidation
from streamkern.models.features import Features, PerFeature, Table, as_floats, per_feature
from streamkern.models.model import Cost
from streamkern.models.points import Points, window_runs
from streamkern.models.tables import many_rows
from streamkern.models.tuning import Objective
from streamkern.models.windowed import Label, WindowedState
from streamkern.stored import layouts

MAX_DEGREE, MAX_TERMS = 5, 500
_FEWEST_CELLS = 32
_WIDTHS = (1.0, 0.7, 2.2, 2.6, 1.7)  # of each kernel, to smooth as much as a Gaussian of width 1


@functools.lru_cache(256)
def _layout(features: int, capacity: int, cells: int, terms: int, grid_packs: int) -> Layout[Regression]:
    pairs = (terms + 1) * (terms + 2) // 2
    kept = window_runs(features, capacity) | {
        "weighting.bandwidth": features,
        "weighting.inverse": features,
        **{f"polynomial.{name}": terms for name in ("parent", "factor", "ends_degree")},
        **{f"totals.{name}_onward": capacity for name in ("weight", "roughness")},
        "cells.cell": cells,
        "cells.bucket": cells,
        "cells.following": capacity if cells else 0,
        "grid.points": grid_packs * features * LANES,
        "grid.sums": grid_packs * pairs * LANES,
        "grid.peaks": grid_packs * (terms + 1) * LANES,
    }
    scratch = {
        "window.point": features,
        "weighting.squares": capacity,
        "weighting.weights": capacity,
        "polynomial.values": (2 + max(terms, features)) * LANES,
        "polynomial.lanes": max(pairs, 4 * terms, features) * LANES,
        "polynomial.sums": pairs,
        "polynomial.orthogonal": terms * terms,
        "polynomial.inverse_norms": terms,
        "polynomial.coefficients": terms,
    }
    return Layout(Regression, kept, scratch)


def _grid_table(grid: Any) -> Table:
    if isinstance(grid, list | tuple) and grid and isinstance(grid[0], Mapping):
        names = tuple(grid[0])
        table = Table(
            names, as_floats([[point.get(name) for name in names] for point in grid], "grid"), "none"
        ).checked()
    else:
        try:
            table = many_rows(grid)
        except (TypeError, ValueError) as error:
            raise type(error)(f"grid: {error}") from None
    if table.values.size == 0 or np.isnan(table.values).any():
        raise ValueError("grid must hold at least one point, and no NaN")
    return Table(table.names, table.values.copy(), table.order)


class RegressionState(WindowedState):
    head = Regression

    def __init__(
        self,
        bandwidth: PerFeature | None,
        kernel: str,
        window: int | None,
        span: Duration | None,
        cutoff: float | None = None,
        degree: int = 0,
        grid: Any = None,
        *,
        classifies: bool = False,
    ) -> None:
        if kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {kernel!r}")
        self.bandwidth, self.kernel = per_feature(bandwidth, "bandwidth"), KERNELS.index(kernel)
        self.cutoff = math.inf if cutoff is None else positive(cutoff, "cutoff")
        self.degree = whole(degree, "degree", 0, MAX_DEGREE)
        self.grid = None if grid is None else _grid_table(grid)
        self.classifies = classifies
        super().__init__(window, span)

    def _terms(self, features: int) -> int:
        return math.comb(features + (max(self.degree, 1) if features == 1 else self.degree), features)

    def labelled(self, features: Features) -> dict[Label, float]:
        if self._terms(len(features)) > MAX_TERMS:
            raise ValueError(f"degree {self.degree} in {len(features)} features needs over {MAX_TERMS} terms")
        self._grid_points(features)
        bandwidths = features.spread(self.bandwidth, "bandwidth")
        return {("bandwidth", 0, name): value for name, value in zip(features.names, bandwidths, strict=True)}

    def _grid_points(self, features: Features) -> Floats:
        if self.grid is None or not features:
            return np.empty((0, len(features)))
        if self.grid.order == "position":
            features.in_sequence(len(self.grid.names), "a grid point")
        points = features.arrange(features.named(self.grid))
        if np.isnan(points).any():
            raise ValueError(
                f"grid has no values for the feature {features.names[np.isnan(points[0]).argmax()]!r}"
            )
        return points

    def _grid_packs(self, features: int) -> int:
        return -(-len(self.grid.values) // LANES) if self.grid is not None and features else 0

    def _extra(self) -> int:
        """The number of cells."""
        return max(int(self.block.head.cells.capacity), _FEWEST_CELLS) if self._has_cells() else 0

    def _saved_extra(self, header: bytes) -> int:
        return layouts.length(header, "cells.bucket")

    def _has_cells(self) -> bool:
        return (
            len(self.features) == 1
            and self.kernel == GAUSSIAN
            and self.cutoff == math.inf
            and not self.classifies
        )

    def _cost(self, points: int) -> Cost:
        features = len(self.features)
        each = (features + self._terms(features) ** 2) / 1000  # for a point of the window or of the grid
        sweep, grid = 1 + points * each, 2 * LANES * self._grid_packs(features) * each
        reading = grid + (0.4 if self._has_cells() else sweep)
        return Cost(reading, size=45_000 + 400 * points, query=sweep, tuning=min(50 * points, 50_000))

    def _layout(self, features: int, capacity: int, extra: int) -> Layout[Regression]:
        return _layout(features, capacity, extra, self._terms(features), self._grid_packs(features))

    def write_settings(self, block: Block[Regression], settings: Floats) -> None:
        model, features = block.head, len(settings)
        model.weighting.kernel = self.kernel
        reach = min(self.cutoff, 1.0) if self.kernel >= EPANECHNIKOV else self.cutoff
        # These two are 0 at their edge, so the edge itself is out of reach.
        open_edge = self.kernel in (EPANECHNIKOV, TRICUBE) and reach == 1.0
        model.weighting.reach = math.nextafter(1.0, 0.0) if open_edge else reach * reach
        block["weighting.bandwidth"][:], block["weighting.inverse"][:] = settings, 1 / settings
        model.cells.capacity = len(block["cells.bucket"])
        model.terms, model.polynomial.terms = (
            math.comb(features + self.degree, features),
            self._terms(features),
        )
        model.classes = self.block.head.classes if hasattr(self, "block") else 0
        self._write_monomials(block, features)
        model.grid.packs = packs = self._grid_packs(features)
        if packs:
            points = np.resize(self._grid_points(self.features), (packs, LANES, features))
            block["grid.points"][:] = points.transpose(0, 2, 1).ravel()

    def _write_monomials(self, block: Block[Regression], features: int) -> None:
        degrees = range((max(self.degree, 1) if features == 1 else self.degree) + 1)
        monomials = [
            term for degree in degrees for term in combinations_with_replacement(range(features), degree)
        ]
        index = {term: position for position, term in enumerate(monomials)}
        parent, factor, ends = (block[f"polynomial.{name}"] for name in ("parent", "factor", "ends_degree"))
        for position, term in enumerate(monomials):
            parent[position], factor[position] = index[term[:-1]], term[-1] if term else 0
            ends[position] = all(feature == features - 1 for feature in term)

    def rebuild(self, block: Block[Regression]) -> Block[Regression]:
        while not entry(regression.rebuild)(block.address):
            self.block = block
            block = self.lay(self.points(), compute=False, extra=2 * block.head.cells.capacity)
        cells = block.head.cells
        if cells.capacity > max(3 * cells.used + 2 * regression.SPARE_CELLS, 2 * _FEWEST_CELLS):
            self.block = block  # a spell of short bandwidths has ended
            return self.lay(self.points(), extra=cells.capacity // 2)
        return block

    def _must_grow(self) -> bool:
        cells = self.block.head.cells
        return super()._must_grow() or bool(0 < cells.capacity <= cells.used + regression.SPARE_CELLS)

    def scales(self, points: Points) -> Floats:
        """Scott's rule."""
        return points.feature_scales() * (
            _WIDTHS[self.kernel] * math.pow(len(points), -1 / (len(points.x) + 4))
        )

    def _objective(self, points: Points, thorough: bool) -> Objective | None:
        if np.ptp(points.y) == 0:
            return None
        whole_window = len(points) == self.count
        block = self.block if whole_window else self.lay(points, compute=False, room=len(points))
        return CrossValidation(block, points, self.scales(points), thorough)

    def take_over(self, other: WindowedState) -> None:
        self.block.head.classes = other.block.head.classes
        super().take_over(other)

    def prepare(self) -> None:
        entry(regression.rebuild), entry(leave_one_out)

    def tuned(self) -> dict[str, Any]:
        return {"bandwidth": self.features.report(self.bandwidth, self.settings.tolist())}

    def estimate_grid(self) -> Floats:
        if self.grid is None:
            raise ValueError("predict_grid needs the model to be made with grid=")
        fits = np.full(len(self.grid.values), np.nan)
        entry(regression.read_grid)(self.address, fits)
        if not self.features:
            return np.full(len(fits), self.estimate_one({}, MEAN)[0])
        if (faint := np.isnan(fits)).any():
            fits[faint] = estimate_rows(self, self._grid_points(self.features)[faint], MEAN)[0]
        return fits

    def class_shares(self, x: Any) -> Floats:
        """For a state that `classifies`, once it has points: the probability of each class number."""
        if not self.take(x):
            self.hold(x)
        shares = np.empty(self.block.head.classes)
        if not entry(regression.class_shares)(self.address, shares):
            self.hold(x)  # names the feature at fault
        return shares
