"""Kernel weights, and the moment sums of a whole window taken directly."""

import math

from streamkern.core.jit import compiled, inlined
from streamkern.core.maths import FADED, decay
from streamkern.core.packs import (
    LANES,
    Pack,
    anywhere,
    fma,
    greater,
    least,
    lesser,
    load,
    sqrt,
    store,
    total,
    where,
    zeros,
)
from streamkern.core.polynomial import Polynomial, accumulate, clear_lanes, expand, pair
from streamkern.core.structs import Run, Struct, struct
from streamkern.core.window import Window, next_pack, packs_from

KERNELS = ("gaussian", "exponential", "epanechnikov", "tricube", "uniform")
GAUSSIAN, EXPONENTIAL, EPANECHNIKOV, TRICUBE, UNIFORM = range(5)


@struct
class Weighting(Struct):
    kernel: int
    reach: float  # squared, in bandwidths; infinite if the kernel is not truncated
    bandwidth: Run[float]
    inverse: Run[float]
    squares: Run[float]  # by slot: the squared distance to the query
    weights: Run[float]  # by slot: the kernel weight times the point's own


@inlined
def scaled(weighting: Weighting, feature: int, difference: Pack) -> Pack:
    if weighting.reach < math.inf:  # only a true division keeps a point at the very edge on the right side
        return difference / weighting.bandwidth[feature]
    return difference * weighting.inverse[feature]


@inlined
def kernel_weights(weighting: Weighting, squares: Pack, nearest: float) -> Pack:
    """K at these squared distances. The two unbounded kernels are divided by their value at `nearest`."""
    if weighting.kernel == GAUSSIAN:
        weights = decay(0.5 * (squares - nearest))
    elif weighting.kernel == EXPONENTIAL:
        weights = decay(sqrt(squares) - math.sqrt(nearest))
    elif weighting.kernel == EPANECHNIKOV:
        weights = 1.0 - squares
    elif weighting.kernel == TRICUBE:
        inner = 1.0 - squares * sqrt(squares)
        weights = inner * inner * inner
    else:
        weights = zeros() + 1.0
    return where(squares <= weighting.reach, weights, 0.0)


@inlined
def log_divisor(weighting: Weighting, nearest: float) -> float:
    """The logarithm of what `kernel_weights` divided by."""
    if weighting.kernel == GAUSSIAN:
        return -0.5 * nearest
    return -math.sqrt(nearest) if weighting.kernel == EXPONENTIAL else 0.0


@inlined
def sensitivity(weighting: Weighting, squares: Pack) -> Pack:
    """g such that ∂ log K / ∂ log bⱼ = g uⱼ². The uniform kernel has none, so it borrows a Gaussian's."""
    if weighting.kernel == EXPONENTIAL:
        return 1.0 / greater(sqrt(squares), 1e-100)
    if weighting.kernel == EPANECHNIKOV:
        return 2.0 / greater(1.0 - squares, 1e-9)
    if weighting.kernel == TRICUBE:
        return 9.0 * sqrt(squares) / greater(1.0 - squares * sqrt(squares), 1e-9)
    return zeros() + (1.0 if weighting.kernel == GAUSSIAN else 3.0)


@compiled
def _measure(weighting: Weighting, window: Window) -> tuple[float, float]:
    """Fill `squares`; return the least of them, and the target of a point that has it."""
    x, y, w, point, capacity, squares = (
        window.x,
        window.y,
        window.w,
        window.point,
        window.capacity,
        weighting.squares,
    )
    start, packs = packs_from(window, 0)
    nearest, level = zeros() + math.inf, zeros()
    for _ in range(packs):
        square = zeros()
        for feature in range(window.features):
            offset = scaled(weighting, feature, load(x, feature * capacity + start) - point[feature])
            square = fma(offset, offset, square)
        square = where(load(w, start) > 0.0, lesser(square, 1e300), math.inf)
        store(squares, start, square)
        level = where(square < nearest, load(y, start), level)
        nearest = lesser(square, nearest)
        start = next_pack(start, capacity)
    smallest = least(nearest)
    return smallest, least(where(nearest == smallest, level, math.inf))


@inlined
def load_monomials(
    weighting: Weighting, window: Window, polynomial: Polynomial, terms: int, start: int, weights: Pack
) -> None:
    """Put the monomials of a pack of points into `polynomial.values`."""
    store(polynomial.values, LANES, zeros() + 1.0)
    for feature in range(window.features):
        difference = load(window.x, feature * window.capacity + start) - window.point[feature]
        offset = where(weights > 0.0, difference * weighting.inverse[feature], 0.0)
        store(polynomial.values, (2 + feature) * LANES, offset)
    expand(polynomial, window.features, terms)


@compiled
def sum_window(
    weighting: Weighting, window: Window, polynomial: Polynomial, terms: int
) -> tuple[float, float]:
    """Put the moments about `window.point` into `polynomial.sums`, and the weights into `weights`.

    Returns the level that targets are measured from, and `log_divisor`.
    """
    nearest, level = _measure(weighting, window)
    y, w, capacity, squares, kept = window.y, window.w, window.capacity, weighting.squares, weighting.weights
    horizon = min(weighting.reach, nearest + 2 * FADED if weighting.kernel == GAUSSIAN else math.inf, 1e301)
    clear_lanes(polynomial, pair(terms + 1, 0))
    mass, first, second = zeros(), zeros(), zeros()
    start, packs = packs_from(window, 0)
    for _ in range(packs):
        square, weights = load(squares, start), zeros()
        if anywhere(square <= horizon):
            weights = where(
                square < math.inf, kernel_weights(weighting, square, nearest) * load(w, start), 0.0
            )
            rise = load(y, start) - level
            if terms == 1:
                mass, first, second = (
                    mass + weights,
                    fma(weights, rise, first),
                    fma(weights * rise, rise, second),
                )
            else:
                store(polynomial.values, 0, rise)
                load_monomials(weighting, window, polynomial, terms, start, weights)
                accumulate(polynomial, terms, weights, polynomial.lanes, 0)
        store(kept, start, weights)
        start = next_pack(start, capacity)
    if terms == 1:
        polynomial.sums[0], polynomial.sums[1], polynomial.sums[2] = total(second), total(first), total(mass)
    else:
        for index in range(pair(terms + 1, 0)):
            polynomial.sums[index] = total(load(polynomial.lanes, index * LANES))
    return level, log_divisor(weighting, nearest)
