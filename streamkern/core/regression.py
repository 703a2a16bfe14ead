"""Nadaraya-Watson and local polynomial regression over the window."""

import math

from streamkern.core import cells, grid, totals, windowed
from streamkern.core.jit import compiled, inlined, spliced
from streamkern.core.packs import LANES
from streamkern.core.polynomial import Polynomial, solve
from streamkern.core.rules import model as interface
from streamkern.core.structs import Floats, struct
from streamkern.core.weights import Weighting, sum_window
from streamkern.core.window import (
    HEADROOM,
    Window,
    complete_point,
    is_due_for_maintenance,
    is_watched,
    overdue,
    pop,
    push,
    slot_of,
    watch,
    weighted_mean,
)
from streamkern.core.windowed import MEAN, SLOPE, Windowed

SPARE_CELLS = HEADROOM + 1


@struct
class Regression(Windowed):
    window: Window
    weighting: Weighting
    polynomial: Polynomial
    totals: totals.Totals
    cells: cells.Cells
    grid: grid.Grid
    terms: int  # of the fit; at degree 0 with one feature, `polynomial` has one more, for the slope
    classes: int  # if not 0, targets are class numbers


@compiled
def _whole_window(window: Window) -> tuple[float, float, float, float]:
    """The answer where a truncated kernel reaches no point."""
    mean, mass, squares = weighted_mean(window), 0.0, 0.0
    for age in range(window.count):
        slot = slot_of(window, age)
        mass += window.w[slot]
        squares += window.w[slot] * (window.y[slot] - mean) * (window.y[slot] - mean)
    return mean, squares / mass, 0.0, 0.0


@inlined
def _fit(model: Regression, terms: int) -> tuple[float, float, tuple[float, float, float, float, int]]:
    """The level, the `log_divisor`, and what `solve` gives at `window.point`."""
    window, weighting, polynomial = model.window, model.weighting, model.polynomial
    level, mass = cells.read(model.cells, window, weighting.inverse[0], terms - 1, polynomial)
    log_divisor = 0.0
    # Points out of the cells' reach weigh under 2e-22 each.
    if not mass > 1e-9 * totals.window_weight(model.totals, window):
        level, log_divisor = sum_window(weighting, window, polynomial, terms)
    return level, log_divisor, solve(polynomial, min(model.terms, terms), terms)


@windowed.estimate.register(Regression)
@compiled
def estimate(model: Regression, detail: int) -> tuple[float, float, float, float]:
    """The noise is the local residual variance, drawn towards the window's `successive_variance` where
    points are few. The variance is that times the leverage, which past 1 grows as its logarithm.
    """
    window, weighting, polynomial = model.window, model.weighting, model.polynomial
    if window.count == 0:
        return 0.0, math.inf, 0.0, 0.0
    terms = polynomial.terms if detail == SLOPE else model.terms
    # The commonest case gets a copy of its own, with the loops unrolled.
    level, log_divisor, fit = _fit(model, 2) if terms == 2 else _fit(model, terms)
    value, slope, unexplained, leverage, used = fit
    if used == 0:
        return _whole_window(window)
    if detail == MEAN:
        return level + value, 0.0, 0.0, 0.0
    divisor = math.exp(log_divisor) if log_divisor else 1.0
    freedom = max(polynomial.sums[2] * divisor - used, 0.0)
    points = freedom + 1.0
    noise = (unexplained * divisor * points + totals.successive_variance(model.totals, window)) / (
        freedom * points + 1.0
    )
    leverage = leverage / divisor if leverage <= divisor else 1.0 + math.log(leverage) - log_divisor
    return level + value, min(noise * leverage, 1e300), noise, slope * weighting.inverse[0]


@compiled
def class_shares(model: Regression, shares: Floats) -> bool:
    """Each class's share of the kernel weight at `window.point`; of the window, if no point is in reach.

    False if the point is refused.
    """
    window = model.window
    if not complete_point(window):
        return False
    sum_window(model.weighting, window, model.polynomial, 1)
    weights, mass = model.weighting.weights if model.polynomial.sums[2] else window.w, 0.0
    for label in range(model.classes):
        shares[label] = 0.0
    for age in range(window.count):
        slot = slot_of(window, age)
        shares[int(window.y[slot])] += weights[slot]
    for label in range(model.classes):
        mass += shares[label]
    for label in range(model.classes):
        shares[label] /= mass
    return True


@spliced
def _class_miss(model: Regression, label: float) -> float:
    """An error for `watch`, which takes logarithms: it sees 3 times the share of the other classes."""
    window, others = model.window, 0.0
    sum_window(model.weighting, window, model.polynomial, 1)
    for age in range(window.count):
        slot = slot_of(window, age)
        others += model.weighting.weights[slot] if window.y[slot] != label else 0.0
    return math.exp(3.0 * (others / model.polynomial.sums[2] if model.polynomial.sums[2] else 1.0))


@compiled
def _evict(model: Regression) -> None:
    window = model.window
    if model.cells.capacity:
        cells.remove(model.cells, window, window.first, model.weighting.inverse[0])
    if model.grid.packs:
        grid.tally(model.grid, model.weighting, window, model.polynomial, window.first, -1.0)
        model.grid.leaving -= 1
    pop(window)
    totals.after_pop(model.totals, window)


@interface.restart.register(Regression)
@compiled
def _empty(model: Regression) -> None:
    while model.window.count:
        _evict(model)


@windowed.learn.register(Regression)
@compiled
def learn(model: Regression, y: float, w: float, t: float) -> None:
    window = model.window
    if is_watched(window):
        watch(window, _class_miss(model, y) if model.classes else y - estimate(model, MEAN)[0])
    slot = push(window, y, w, t)
    totals.after_push(model.totals, window, slot)
    if model.cells.capacity:
        cells.add(model.cells, window, slot, model.weighting.inverse[0])
    if model.grid.packs:
        grid.tally(model.grid, model.weighting, window, model.polynomial, slot, 1.0)
    while overdue(window, t):
        _evict(model)
    if model.grid.packs and model.grid.leaving <= 0:
        grid.sum_afresh(model.grid, model.weighting, window, model.polynomial)


@inlined
def cells_crowded(model: Regression) -> bool:
    return 0 < model.cells.capacity <= model.cells.used + SPARE_CELLS


@interface.needs_maintenance.register(Regression)
@inlined
def _needs_maintenance(model: Regression) -> bool:
    return is_due_for_maintenance(model.window) or cells_crowded(model)


@compiled
def rebuild(model: Regression) -> bool:
    """Make every running sum from the window's points. False if there are too few cells."""
    window, table = model.window, model.cells
    totals.sum_afresh(model.totals, window)
    grid.sum_afresh(model.grid, model.weighting, window, model.polynomial)
    table.used, table.touched, table.free, table.unplaced = 0, 0, 0, 0
    for bucket in range(table.capacity):
        table.bucket[bucket] = 0
    for age in range(window.count if table.capacity else 0):
        cells.add(table, window, slot_of(window, age), model.weighting.inverse[0])
        if cells_crowded(model):
            return False
    return True


@compiled
def read_grid(model: Regression, fits: Floats) -> None:
    """The fit at each grid point; NaN where the sums cannot serve and a plain query must."""
    weight = totals.window_weight(model.totals, model.window)
    for index in range(min(len(fits), model.grid.packs * LANES)):
        fits[index] = math.nan
        if model.window.count and grid.read(model.grid, model.polynomial, index, weight):
            fits[index] = model.grid.level + solve(model.polynomial, model.terms, model.terms)[0]
