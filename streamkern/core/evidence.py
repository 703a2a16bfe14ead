"""How a Gaussian process's marginal likelihood changes with the logarithm of each setting.

Settings are ordered: for each part its variance and then its lengthscales; last, the noise.
With A = K + noise, α = A⁻¹(y − m) and A′ the derivative of A by a setting,

    ∂(−log evidence) = ½ tr((A⁻¹ − α αᵀ) A′),

and ½ (A′α)ᵀ A⁻¹ (A″α), the average information, stands in for the second derivative by two settings.
"""

from streamkern.core import cholesky
from streamkern.core.covariance import combine, evaluate_parts, offset
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, Pack, fma, load, store, total, where, zeros
from streamkern.core.process import Process, find_coefficients, level
from streamkern.core.structs import Floats, Run
from streamkern.core.window import next_pack, packs_from, recall, slot_of


@inlined
def _add(sums: Run[float], setting: int, derivative: Pack, inverse: Pack, coefficients: Pack) -> None:
    at = 2 * setting * LANES
    store(sums, at, fma(derivative, inverse, load(sums, at)))
    store(sums, at + LANES, fma(derivative, coefficients, load(sums, at + LANES)))


@compiled
def _sum_column(model: Process, inverse: Run[float], sums: Run[float]) -> None:
    """For each setting, the column of A′ at `window.point` times `inverse`, and times α."""
    window, covariance = model.window, model.covariance
    start, packs = packs_from(window, 0)
    for _ in range(packs):
        evaluate_parts(covariance, window, start)
        column, coefficients = load(inverse, start), load(model.coefficients, start)
        for part in range(covariance.parts):
            setting = part * (window.features + 1)
            others = where(load(window.w, start) > 0.0, combine(covariance, 1 << part), 0.0)
            _add(sums, setting, others * load(covariance.values, part * LANES), column, coefficients)
            rate = others * load(covariance.rates, part * LANES)
            for feature in range(window.features):
                distance = offset(covariance, window, part, feature, start)
                _add(sums, setting + 1 + feature, rate * distance * distance, column, coefficients)
        start = next_pack(start, window.capacity)


@compiled
def differentiate(model: Process, gradient: Floats, whitened: Floats) -> None:
    """Add to `gradient`, and fill `whitened` (settings × capacity) with D^-½ L⁻¹ A′α.

    The average information is half the products of the rows of `whitened`. Both arrays start as zeros.
    """
    window, factor, settings, sums = model.window, model.factor, len(gradient), model.gradient_sums
    column, capacity = factor.carried, window.capacity
    find_coefficients(model)
    for age in range(window.count):
        slot = slot_of(window, age)
        for start in range(0, capacity, LANES):
            store(column, start, zeros())
        # A⁻¹ is symmetric, so twice the part below the diagonal stands for both.
        column[slot] = 2.0
        cholesky.forward(factor, window, column, cholesky.NEGLIGIBLE)
        cholesky.backward(factor, window, column, age)
        column[slot] *= 0.5
        for index in range(2 * settings):
            store(sums, index * LANES, zeros())
        recall(window, slot)
        _sum_column(model, column, sums)
        noise, coefficient = model.noise / window.w[slot], model.coefficients[slot]
        _add(sums, settings - 1, zeros() + noise / LANES, zeros() + column[slot], zeros() + coefficient)
        for setting in range(settings):
            pulled = whitened[setting * capacity + slot] = total(load(sums, (2 * setting + 1) * LANES))
            gradient[setting] += 0.5 * (total(load(sums, 2 * setting * LANES)) - coefficient * pulled)
    for setting in range(settings):
        for slot in range(capacity):
            column[slot] = whitened[setting * capacity + slot]
        cholesky.forward(factor, window, column, 0.0)
        for slot in range(capacity):
            whitened[setting * capacity + slot] = column[slot] * factor.inverse_pivots[slot] ** 0.5


@compiled
def innovations(model: Process, squares: Floats) -> None:
    """For each of the newest points, its squared error when predicted from the older ones, in variances."""
    window, errors, mean = model.window, model.factor.carried, level(model)
    for start in range(0, window.capacity, LANES):
        store(errors, start, where(load(window.w, start) > 0.0, load(window.y, start) - mean, 0.0))
    cholesky.forward(model.factor, window, errors, 0.0)
    for index in range(len(squares)):
        slot = slot_of(window, window.count - len(squares) + index)
        squares[index] = errors[slot] * errors[slot] * model.factor.inverse_pivots[slot]
