"""Leave-one-out errors of the kernel regression, and how they change with each bandwidth."""

import math

from streamkern.core.jit import compiled, spliced
from streamkern.core.packs import LANES, Pack, anywhere, fma, load, store, total, where, zeros
from streamkern.core.polynomial import clear_lanes, solve
from streamkern.core.regression import Regression
from streamkern.core.structs import Floats
from streamkern.core.weights import load_monomials, sensitivity, sum_window
from streamkern.core.window import next_pack, packs_from, recall, slot_of, weighted_mean


@spliced
def _pull(model: Regression, start: int, weights: Pack, level: float, used: int) -> Pack:
    """∂ fit / ∂ log weight for a pack of points: each one's share in the fit times its residual."""
    window, polynomial = model.window, model.polynomial
    residual = load(window.y, start) - level - polynomial.coefficients[0]
    share = zeros() + polynomial.inverse_norms[0]
    if used > 1:
        load_monomials(model.weighting, window, polynomial, used, start, weights)
    for term in range(1, used):
        row, basis = term * polynomial.terms, zeros()
        for k in range(term + 1):
            basis = fma(load(polynomial.values, (1 + k) * LANES), polynomial.orthogonal[row + k], basis)
        residual = fma(basis, -polynomial.coefficients[term], residual)
        share = fma(basis, polynomial.orthogonal[row] * polynomial.inverse_norms[term], share)
    return weights * share * residual


@compiled
def _class_error(model: Regression, label: int, errors: Floats) -> float:
    """The length of the error in the class shares. Leaves each point's pull on it in `weights`."""
    window, weights, mass = model.window, model.weighting.weights, model.polynomial.sums[2]
    for other in range(model.classes):
        errors[other] = 0.0
    for age in range(window.count):
        slot = slot_of(window, age)
        errors[int(window.y[slot])] += weights[slot]
    squares, along = 0.0, 0.0
    for other in range(model.classes):
        share = errors[other] / mass
        errors[other] = share - (other == label)
        squares += errors[other] * errors[other]
        along += errors[other] * share
    length = math.sqrt(squares) + 1e-100
    scale = 1.0 / (mass * length)
    for age in range(window.count):
        slot = slot_of(window, age)
        weights[slot] *= (errors[int(window.y[slot])] - along) * scale
    return length


@spliced
def _differentiate(model: Regression, level: float, used: int) -> None:
    """Leave ∂ error / ∂ log bandwidth in `polynomial.lanes`, a pack for each feature."""
    window, weighting, lanes = model.window, model.weighting, model.polynomial.lanes
    start, packs = packs_from(window, 0)
    for _ in range(packs):
        weights = load(weighting.weights, start)
        if anywhere(abs(weights) > 0.0):
            pull = weights if model.classes else _pull(model, start, weights, level, used)
            pull = where(
                abs(weights) > 0.0, pull * sensitivity(weighting, load(weighting.squares, start)), 0.0
            )
            for feature in range(window.features):
                difference = load(window.x, feature * window.capacity + start) - window.point[feature]
                offset = difference * weighting.inverse[feature]
                store(lanes, feature * LANES, fma(pull * offset, offset, load(lanes, feature * LANES)))
        start = next_pack(start, window.capacity)


@compiled
def leave_one_out(model: Regression, errors: Floats, jacobian: Floats, per_class: Floats) -> None:
    """Predict evenly spaced points of the window, one for each of `errors`, from all the others.

    Errors are times √weight. `jacobian`, unless empty, gets their derivatives: errors × features.
    """
    window, polynomial, features = model.window, model.polynomial, model.window.features
    mean = weighted_mean(window)
    for probe in range(len(errors)):
        slot = slot_of(window, (2 * probe + 1) * window.count // (2 * len(errors)))
        recall(window, slot)
        weight, window.w[slot] = window.w[slot], 0.0
        level, _ = sum_window(model.weighting, window, polynomial, model.terms)
        window.w[slot] = weight
        value, _, _, _, used = solve(polynomial, model.terms, model.terms)
        if model.classes:
            error = _class_error(model, int(window.y[slot]), per_class) if used else 1.0
        else:
            error = (level + value if used else mean) - window.y[slot]
        errors[probe] = error * math.sqrt(weight)
        if len(jacobian):
            clear_lanes(polynomial, features)
            if used:
                _differentiate(model, level, used)
            for feature in range(features):
                jacobian[probe * features + feature] = total(
                    load(polynomial.lanes, feature * LANES)
                ) * math.sqrt(weight)
