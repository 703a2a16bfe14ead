"""Covariance functions: sums of products of stationary parts."""

import math

from streamkern.core.jit import compiled, inlined
from streamkern.core.maths import decay
from streamkern.core.packs import (
    LANES,
    Pack,
    cos,
    fma,
    greater,
    lesser,
    load,
    log,
    sin,
    sqrt,
    store,
    total,
    where,
    zeros,
)
from streamkern.core.structs import Run, Struct, struct
from streamkern.core.window import Window, next_pack, packs_from

RBF, MATERN_1, MATERN_3, MATERN_5, RATIONAL_QUADRATIC, PERIODIC = range(6)


@struct
class Covariance(Struct):
    parts: int
    terms: int
    kind: Run[int]
    shape: Run[float]  # a part's alpha or period
    variance: Run[float]
    inverse: Run[float]  # parts × features: 1 / lengthscale
    members: Run[int]  # for each term of the sum, a bit for each part in its product
    values: Run[float]  # for a pack of points: each part's value
    rates: Run[float]  # and −2 ∂ value / ∂ r²


@inlined
def offset(covariance: Covariance, window: Window, part: int, feature: int, start: int) -> Pack:
    """The distance along a feature in lengthscales. A periodic part is an RBF of 2 sin(π d / period)."""
    difference = load(window.x, feature * window.capacity + start) - window.point[feature]
    if covariance.kind[part] == PERIODIC:
        difference = 2.0 * sin(difference * (math.pi / covariance.shape[part]))
    return difference * covariance.inverse[part * window.features + feature]


@inlined
def _profile(kind: int, alpha: float, squares: Pack) -> tuple[Pack, Pack]:
    """The correlation at squared distance r², and −2 times its derivative by r²."""
    if kind == RATIONAL_QUADRATIC:
        base = 1.0 + squares * (0.5 / alpha)
        value = decay(alpha * log(base))
        return value, value / base
    if not MATERN_1 <= kind <= MATERN_5:
        value = decay(0.5 * squares)
        return value, value
    s = sqrt(squares * (2 * kind - 1))
    value = decay(s)
    if kind == MATERN_1:
        return value, value / greater(s, 1e-100)
    if kind == MATERN_3:
        return (1.0 + s) * value, 3.0 * value
    return (1.0 + s + s * s * (1 / 3)) * value, (5 / 3) * (1.0 + s) * value


@compiled
def evaluate_parts(covariance: Covariance, window: Window, start: int) -> None:
    """Fill `values` and `rates` for a pack of points against `window.point`."""
    for part in range(covariance.parts):
        squares = zeros()
        for feature in range(window.features):
            distance = offset(covariance, window, part, feature, start)
            squares = fma(distance, distance, squares)
        value, rate = _profile(covariance.kind[part], covariance.shape[part], lesser(squares, 1e300))
        store(covariance.values, part * LANES, value * covariance.variance[part])
        store(covariance.rates, part * LANES, rate * covariance.variance[part])


@inlined
def combine(covariance: Covariance, by_part: int) -> Pack:
    """The whole covariance from `values`; or, for a part's bit in `by_part`, its derivative by that part."""
    result = zeros()
    for term in range(covariance.terms):
        members = covariance.members[term]
        if members & by_part == by_part:
            product = zeros() + 1.0
            for part in range(covariance.parts):
                if (members ^ by_part) >> part & 1:
                    product *= load(covariance.values, part * LANES)
            result += product
    return result


@compiled
def against_window(covariance: Covariance, window: Window, row: Run[float]) -> None:
    """The covariances of `window.point` with the window's points, by slot."""
    start, packs = packs_from(window, 0)
    for _ in range(packs):
        evaluate_parts(covariance, window, start)
        values = load(covariance.values, 0) if covariance.parts == 1 else combine(covariance, 0)
        store(row, start, where(load(window.w, start) > 0.0, values, 0.0))
        start = next_pack(start, window.capacity)


@compiled
def slope(covariance: Covariance, window: Window, coefficients: Run[float]) -> float:
    """The derivative of Σ coefficient · covariance along the first feature of `window.point`."""
    start, packs = packs_from(window, 0)
    result = zeros()
    for _ in range(packs):
        evaluate_parts(covariance, window, start)
        for part in range(covariance.parts):
            change = offset(covariance, window, part, 0, start) * covariance.inverse[part * window.features]
            if covariance.kind[part] == PERIODIC:
                pace = math.pi / covariance.shape[part]
                change *= 2.0 * pace * cos((load(window.x, start) - window.point[0]) * pace)
            change *= combine(covariance, 1 << part) * load(covariance.rates, part * LANES)
            result += where(load(window.w, start) > 0.0, change * load(coefficients, start), 0.0)
        start = next_pack(start, window.capacity)
    return float(total(result))
