"""Running moment sums at fixed query points, for any kernel and any number of features."""

from streamkern.core.jit import compiled
from streamkern.core.packs import LANES, fma, greater, load, store, where, zeros
from streamkern.core.polynomial import Polynomial, accumulate, expand, pair
from streamkern.core.structs import Run, Struct, struct
from streamkern.core.weights import Weighting, kernel_weights, scaled
from streamkern.core.window import COLLAPSE, Window, slot_of


@struct
class Grid(Struct):
    """Runs go pack by pack of grid points."""

    packs: int
    level: float  # the target of a point in the window, which the others are measured from
    leaving: int  # evictions until that point leaves
    points: Run[float]  # packs × features × LANES
    sums: Run[float]  # packs × pairs × LANES
    peaks: Run[float]  # packs × (terms + 1) × LANES: the largest that each diagonal sum has been


@compiled
def tally(
    grid: Grid, weighting: Weighting, window: Window, polynomial: Polynomial, slot: int, sign: float
) -> None:
    """Add a point to the sums at every grid point, or with a `sign` of −1 take it out."""
    terms, features, values = polynomial.terms, window.features, polynomial.values
    store(values, 0, zeros() + (window.y[slot] - grid.level))
    store(values, LANES, zeros() + 1.0)
    for pack in range(grid.packs):
        squares = zeros()
        for feature in range(features):
            points = load(grid.points, (pack * features + feature) * LANES)
            offset = scaled(weighting, feature, window.x[feature * window.capacity + slot] - points)
            store(values, (2 + feature) * LANES, where(abs(offset) < 1e3, offset, 0.0))
            squares = fma(offset, offset, squares)
        expand(polynomial, features, terms)
        sums = pack * pair(terms + 1, 0) * LANES
        accumulate(
            polynomial,
            terms,
            kernel_weights(weighting, squares, 0.0) * (sign * window.w[slot]),
            grid.sums,
            sums,
        )
        for row in range(terms + 1):
            peak = (pack * (terms + 1) + row) * LANES
            store(
                grid.peaks,
                peak,
                greater(load(grid.peaks, peak), load(grid.sums, sums + pair(row, row) * LANES)),
            )


@compiled
def sum_afresh(grid: Grid, weighting: Weighting, window: Window, polynomial: Polynomial) -> None:
    """Done once each time the window turns over, so rounding errors never build up."""
    for index in range(grid.packs * pair(polynomial.terms + 1, 0)):
        store(grid.sums, index * LANES, zeros())
    for index in range(grid.packs * (polynomial.terms + 1)):
        store(grid.peaks, index * LANES, zeros())
    grid.leaving = window.count
    if window.count:
        grid.level = window.y[slot_of(window, window.count - 1)]
    for age in range(window.count):
        tally(grid, weighting, window, polynomial, slot_of(window, age), 1.0)


@compiled
def read(grid: Grid, polynomial: Polynomial, index: int, window_weight: float) -> bool:
    """Put a grid point's sums into `polynomial.sums`. False if they are too faint or have lost digits."""
    terms, pack, lane = polynomial.terms, index // LANES, index % LANES
    pairs = pair(terms + 1, 0)
    for k in range(pairs):
        polynomial.sums[k] = grid.sums[(pack * pairs + k) * LANES + lane]
    for row in range(terms + 1):
        if polynomial.sums[pair(row, row)] < COLLAPSE * grid.peaks[(pack * (terms + 1) + row) * LANES + lane]:
            return False
    return polynomial.sums[2] > 1e-15 * window_weight
