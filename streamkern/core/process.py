"""The exact Gaussian process on the window."""

import math

from streamkern.core import cholesky, windowed
from streamkern.core.cholesky import NEGLIGIBLE, Factor
from streamkern.core.covariance import Covariance, against_window, slope
from streamkern.core.jit import compiled, inlined, spliced
from streamkern.core.packs import LANES, load, store, where
from streamkern.core.rules import model as interface
from streamkern.core.sliding import Arrival, slide
from streamkern.core.structs import Floats, Run, Struct, struct
from streamkern.core.window import (
    Window,
    complete_point,
    is_due_for_maintenance,
    is_watched,
    overdue,
    pop,
    push,
    recall,
    slot_of,
    watch,
    weighted_mean,
)
from streamkern.core.windowed import MEAN, SLOPE, VARIANCE, Windowed

LEAST_NOISE = 1e-12  # relative to the prior variance
FAINTEST = 1e-220  # weight of a doubted point
_FEWEST_TO_DOUBT = 8  # points in the window


@struct
class Known(Struct):
    """What has been worked out since the window last changed. A result is the same whether or not it was."""

    has_row: int
    has_solved: int
    has_coefficients: int
    half_way: int  # whether `coefficients` holds L⁻¹ (y − m)
    arrival: Arrival
    level: float
    misfit: float  # (y − m)ᵀ (K + noise)⁻¹ (y − m)


@struct
class Process(Windowed):
    window: Window
    covariance: Covariance
    factor: Factor
    prior: float  # the covariance of a point with itself
    noise: float
    floor: float  # the least noise on any point; raised by a breakdown
    mean: float  # NaN to use the window's
    gate: float  # a target is doubted past this squared error, in predicted variances; 0 doubts none
    gate_from: int  # in points seen
    doubted_weight: float  # what the newest point was given, if it was doubted and Python has yet to hear
    known: Run[Known]
    asked: Run[float]  # the point that `row` and `solved` belong to
    moves: Run[float]  # how far the newest point is from the query just before it; 0 if there was none
    row: Run[float]  # k*
    solved: Run[float]  # L⁻¹ k*
    coefficients: Run[float]  # (K + noise)⁻¹ (y − m)
    gradient_sums: Run[float]


@inlined
def _forget(model: Process) -> None:
    known = model.known[0]
    known.has_row, known.has_solved, known.has_coefficients, known.half_way = 0, 0, 0, 0


@compiled
def _find_row(model: Process) -> None:
    window, known = model.window, model.known[0]
    for feature in range(window.features):
        if model.asked[feature] != window.point[feature]:
            model.asked[feature], known.has_row = window.point[feature], 0
    if not known.has_row:
        against_window(model.covariance, window, model.row)
        known.has_row, known.has_solved = 1, 0


@compiled
def _unexplained(model: Process) -> float:
    """k** − k*ᵀ (K + noise)⁻¹ k* at `window.point`, leaving L⁻¹ k* in `solved`."""
    window, known = model.window, model.known[0]
    _find_row(model)
    if not known.has_solved:
        for start in range(0, window.capacity, LANES):
            store(model.solved, start, load(model.row, start))
        cholesky.forward(model.factor, window, model.solved, NEGLIGIBLE * model.prior)
        known.has_solved = 1
    return model.prior - cholesky.scaled_dot(model.factor, window, model.solved, model.solved)


@compiled
def level(model: Process) -> float:
    if model.mean == model.mean:
        return model.mean
    return weighted_mean(model.window) if model.window.count else 0.0


@compiled
def _load_targets(model: Process) -> None:
    """Solves start from the targets each time: a solution carried along would keep traces of evicted ones."""
    window = model.window
    mean = model.known[0].level = level(model)
    for start in range(0, window.capacity, LANES):
        store(
            model.coefficients, start, where(load(window.w, start) > 0.0, load(window.y, start) - mean, 0.0)
        )


@compiled
def find_coefficients(model: Process) -> None:
    window, known, coefficients = model.window, model.known[0], model.coefficients
    if known.has_coefficients:
        return
    if not known.half_way:
        _load_targets(model)
        cholesky.forward(model.factor, window, coefficients, 0.0)
    known.misfit = cholesky.scaled_dot(model.factor, window, coefficients, coefficients)
    cholesky.backward(model.factor, window, coefficients, 0)
    known.has_coefficients, known.half_way = 1, 0


@windowed.estimate.register(Process)
@compiled
def estimate(model: Process, detail: int) -> tuple[float, float, float, float]:
    window = model.window
    find_coefficients(model)
    _find_row(model)
    mean = model.known[0].level + cholesky.dot(window, model.row, model.coefficients)
    if detail == MEAN:
        return mean, 0.0, 0.0, 0.0
    rate = slope(model.covariance, window, model.coefficients) if detail == SLOPE else 0.0
    return mean, max(_unexplained(model), 0.0), model.noise, rate


@compiled
def _append(model: Process, w: float) -> bool:
    """Extend the factor by `window.point`. False if rounding has eaten half the noise: a breakdown."""
    noise = max(model.noise / w, model.floor)
    pivot = _unexplained(model) + noise
    cholesky.extend(model.factor, model.window, model.solved, pivot)
    _forget(model)
    return pivot >= 0.5 * noise


@compiled
def factorise(model: Process) -> None:
    """Factorise from scratch, with ten times the floor under the noise after each breakdown."""
    window = model.window
    count, window.count = window.count, 0
    _forget(model)
    while window.count < count:
        slot = slot_of(window, window.count)
        recall(window, slot)
        # Points that are yet to be added share the last pack, and must not enter the solve.
        against_window(model.covariance, window, model.row)
        for later in range(slot, (slot | (LANES - 1)) + 1):
            model.row[later] = 0.0
        for feature in range(window.features):
            model.asked[feature] = window.point[feature]
        model.known[0].has_row = 1
        if _append(model, window.w[slot]) or model.floor > model.prior:
            window.count += 1
        else:
            model.floor, window.count = 10.0 * model.floor, 0


@interface.restart.register(Process)
@compiled
def _empty(model: Process) -> None:
    while model.window.count:
        pop(model.window)
    _forget(model)


@spliced
def _slide(model: Process, w: float, t: float) -> bool:
    """Like `_append`, for a point that has been pushed and pushes others out."""
    window, known = model.window, model.known[0]
    arrival, row = known.arrival, model.solved if known.has_solved else model.row
    arrival.pending, arrival.solved = 1, known.has_solved
    arrival.variance, arrival.noise = model.prior, max(model.noise / w, model.floor)
    _forget(model)
    while overdue(window, t):
        gone = window.first
        pop(window)
        _load_targets(model)
        slide(model.factor, window, gone, arrival, row, model.coefficients)
    known.half_way = 1
    return arrival.pivot >= 0.5 * arrival.noise


@spliced
def _gated(model: Process, y: float, w: float) -> float:
    """The weight that a target gets. A wild one has its own squared error for its noise."""
    window = model.window
    if model.gate == 0.0 or window.seen < model.gate_from or window.count < _FEWEST_TO_DOUBT:
        return w
    mean, variance, noise, _ = estimate(model, VARIANCE)
    square = (y - mean) * (y - mean)
    if square <= model.gate * (variance + max(noise / w, model.floor)):
        return w
    model.doubted_weight, window.tuning_due = w, 0
    return max(noise / square, FAINTEST)


@windowed.learn.register(Process)
@compiled
def learn(model: Process, y: float, w: float, t: float) -> None:
    window = model.window
    for feature in range(window.features if window.watching else 0):
        model.moves[feature] = abs(model.asked[feature] - window.point[feature]) * model.known[0].has_row
    if is_watched(window):
        watch(window, y - estimate(model, MEAN)[0])
    w = _gated(model, y, w)
    _find_row(model)
    push(window, y, w, t)
    if overdue(window, t):
        sound = _slide(model, w, t)
    else:
        window.count -= 1
        sound = _append(model, w)
        window.count += 1
    if not sound:
        model.floor *= 10.0
        factorise(model)


@interface.needs_maintenance.register(Process)
@inlined
def _needs_maintenance(model: Process) -> bool:
    return is_due_for_maintenance(model.window)


@compiled
def log_evidence(model: Process) -> float:
    """The log marginal likelihood of the window."""
    find_coefficients(model)
    window, log_determinant = model.window, 0.0
    for age in range(window.count):
        log_determinant -= math.log(model.factor.inverse_pivots[slot_of(window, age)])
    return -0.5 * (model.known[0].misfit + log_determinant + window.count * math.log(2 * math.pi))


@compiled
def covariances(model: Process, x: Floats, whitened: int, found: Floats) -> None:
    """For each row of `x`, a row of `found` by slot: its covariances k*, or if `whitened` D^-½ L⁻¹ k*.

    Absent features are filled in, in `x` too.
    """
    window = model.window
    for row in range(len(found) // window.capacity):
        for feature in range(window.features):
            window.point[feature] = x[row * window.features + feature]
        complete_point(window)
        for feature in range(window.features):
            x[row * window.features + feature] = window.point[feature]
        _find_row(model)
        if whitened:
            _unexplained(model)
        for age in range(window.count):
            slot = slot_of(window, age)
            found[row * window.capacity + slot] = (
                model.solved[slot] * math.sqrt(model.factor.inverse_pivots[slot])
                if whitened
                else model.row[slot]
            )
