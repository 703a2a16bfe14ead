"""A Cholesky factor that slides with the window, in the form L D Lᵀ, which needs no square roots.

Rows and columns are the window's slots, so nothing moves when a point leaves. A column holds the entries
below L's unit diagonal and zeros everywhere else, so loops run over whole packs with no masks. Vectors are
indexed by slot and are zero in empty slots.
"""

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, fma, load, store, total, zeros
from streamkern.core.structs import Run, Struct, struct
from streamkern.core.window import Window, next_pack, packs_from, slot_of

# Skipping what is this small, relative to its scale, makes a banded matrix cheap and keeps subnormals out.
NEGLIGIBLE = 1e-60


@struct
class Factor(Struct):
    lower: Run[float]  # capacity × capacity, column by column
    pivots: Run[float]  # D
    inverse_pivots: Run[float]
    carried: Run[float]


@compiled
def forward(factor: Factor, window: Window, vector: Run[float], negligible: float) -> None:
    """Overwrite `vector` with L⁻¹ vector."""
    lower, capacity = factor.lower, window.capacity
    for age in range(window.count - 1):
        slot = slot_of(window, age)
        head, column = -vector[slot], slot * capacity
        if abs(head) <= negligible:
            vector[slot] = 0.0
            continue
        start, packs = packs_from(window, age + 1)
        for _ in range(packs):
            store(vector, start, fma(load(lower, column + start), head, load(vector, start)))
            start = next_pack(start, capacity)


@compiled
def backward(factor: Factor, window: Window, vector: Run[float], oldest: int) -> None:
    """Overwrite `vector` with L⁻ᵀ D⁻¹ vector, from the newest point back to the age `oldest`."""
    lower, capacity = factor.lower, window.capacity
    for age in range(window.count - 1, oldest - 1, -1):
        slot = slot_of(window, age)
        start, packs = packs_from(window, age + 1)
        column, products = slot * capacity, zeros()
        for _ in range(packs):
            products = fma(load(lower, column + start), load(vector, start), products)
            start = next_pack(start, capacity)
        vector[slot] = vector[slot] * factor.inverse_pivots[slot] - total(products)


@inlined
def dot(window: Window, left: Run[float], right: Run[float]) -> float:
    start, packs = packs_from(window, 0)
    products = zeros()
    for _ in range(packs):
        products = fma(load(left, start), load(right, start), products)
        start = next_pack(start, window.capacity)
    return float(total(products))


@compiled
def scaled_dot(factor: Factor, window: Window, left: Run[float], right: Run[float]) -> float:
    """leftᵀ D⁻¹ right."""
    start, packs = packs_from(window, 0)
    products = zeros()
    for _ in range(packs):
        products = fma(load(left, start) * load(factor.inverse_pivots, start), load(right, start), products)
        start = next_pack(start, window.capacity)
    return float(total(products))


@compiled
def extend(factor: Factor, window: Window, solved: Run[float], pivot: float) -> None:
    """Add the row of the point that is about to be pushed. `solved` is L⁻¹ of its covariances."""
    lower, capacity, row = factor.lower, window.capacity, slot_of(window, window.count)
    for age in range(window.count):
        slot = slot_of(window, age)
        lower[slot * capacity + row] = solved[slot] * factor.inverse_pivots[slot]
    for start in range(0, capacity, LANES):
        store(lower, row * capacity + start, zeros())
    factor.pivots[row], factor.inverse_pivots[row] = pivot, 1.0 / pivot


@compiled
def drop_oldest(factor: Factor, window: Window) -> None:
    """Remove the point that is about to be popped: a rank-one update of the rest by its column.

    An update, unlike a downdate, only adds to the pivots, so it cannot break down.
    """
    lower, carried, capacity = factor.lower, factor.carried, window.capacity
    for start in range(0, capacity, LANES):
        store(carried, start, load(lower, window.first * capacity + start))
    progress = factor.inverse_pivots[window.first]
    for age in range(1, window.count):
        slot = slot_of(window, age)
        head, column = carried[slot], slot * capacity
        carried[slot] = 0.0
        if abs(head) <= NEGLIGIBLE:
            continue
        ratio = head * factor.inverse_pivots[slot]
        before, progress = progress, progress + head * ratio
        inverse = 1.0 / progress
        keep, take = before * inverse, ratio * inverse
        pivot = factor.pivots[slot] + head * head / before
        factor.pivots[slot], factor.inverse_pivots[slot] = pivot, 1.0 / pivot
        start, packs = packs_from(window, age + 1)
        for _ in range(packs):
            old, rest = load(lower, column + start), load(carried, start)
            store(lower, column + start, fma(old, keep, rest * take))
            store(carried, start, fma(old, -head, rest))
            start = next_pack(start, capacity)
