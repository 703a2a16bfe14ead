"""A Cholesky factor that slides with the window, in the form L D Lᵀ, which needs no square roots.

Rows and columns are the window's slots, so nothing moves when a point leaves. A column holds the entries
below L's unit diagonal and zeros everywhere else, so loops run over whole packs with no masks. Vectors are
indexed by slot and are zero in empty slots. Work goes by blocks of LANES columns: first the block's tile
on the diagonal, then the packs below it.
"""

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, Pack, anywhere, fma, lane, load, store, total, where, zeros
from streamkern.core.structs import Run, Struct, struct
from streamkern.core.window import Window, next_pack, packs_from, slot_of

# Skipping what is this small, relative to its scale, makes a banded matrix cheap and keeps subnormals out.
NEGLIGIBLE = 1e-60


@struct
class Factor(Struct):
    lower: Run[float]  # capacity × capacity; see `place`
    inverse_pivots: Run[float]  # D⁻¹
    carried: Run[float]


@inlined
def place(capacity: int, block: int, k: int, start: int) -> int:
    """Where the pack of rows from `start` lies, in column k of a block.

    Four columns are interleaved pack by pack, so that a sweep down them reads memory in order.
    """
    return (block + (k & 4)) * capacity + 4 * start + (k & 3) * LANES


@inlined
def place_of(capacity: int, column: int, row: int) -> int:
    return place(capacity, column & -LANES, column & (LANES - 1), row & -LANES) + (row & (LANES - 1))


@inlined
def solve_tile(lower: Run[float], block: int, capacity: int, heads: Pack, negligible: float) -> Pack:
    """Forward substitution within a tile on the diagonal."""
    for k in range(LANES - 1):
        heads = fma(load(lower, place(capacity, block, k, block)), -lane(heads, k), heads)
    return where(abs(heads) > negligible, heads, 0.0)


@inlined
def subtract_below(
    lower: Run[float], capacity: int, block: int, packs: int, heads: Pack, vector: Run[float]
) -> None:
    """Subtract a block of columns times `heads` from the `packs` packs that follow its diagonal tile."""
    start = block
    for _ in range(packs if anywhere(abs(heads) > 0.0) else 0):
        start = next_pack(start, capacity)
        rest = load(vector, start)
        for k in range(LANES):
            rest = fma(load(lower, place(capacity, block, k, start)), -lane(heads, k), rest)
        store(vector, start, rest)


@compiled
def forward(factor: Factor, window: Window, vector: Run[float], negligible: float) -> None:
    """Overwrite `vector` with L⁻¹ vector."""
    lower, capacity = factor.lower, window.capacity
    block, packs = packs_from(window, 0)
    for below in range(packs - 1, -1, -1):
        heads = solve_tile(lower, block, capacity, load(vector, block), negligible)
        store(vector, block, heads)
        subtract_below(lower, capacity, block, below, heads, vector)
        block = next_pack(block, capacity)


@inlined
def _products_below(
    lower: Run[float], capacity: int, block: int, packs: int, first: int, vector: Run[float]
) -> tuple[float, float, float, float]:
    """Four columns of a block, from its `first`, times `vector`, over the packs after the diagonal tile."""
    a, b, c, d = zeros(), zeros(), zeros(), zeros()
    start = block
    for _ in range(packs):
        start = next_pack(start, capacity)
        known, at = load(vector, start), place(capacity, block, first, start)
        a, b = fma(load(lower, at), known, a), fma(load(lower, at + LANES), known, b)
        c, d = fma(load(lower, at + 2 * LANES), known, c), fma(load(lower, at + 3 * LANES), known, d)
    return total(a), total(b), total(c), total(d)


@compiled
def backward(factor: Factor, window: Window, vector: Run[float], oldest: int) -> None:
    """Overwrite `vector` with L⁻ᵀ D⁻¹ vector, from the newest point back to the age `oldest`."""
    lower, capacity = factor.lower, window.capacity
    last, packs = packs_from(window, oldest)
    for below in range(packs):
        block = last + (packs - 1 - below) * LANES
        block -= capacity if block >= capacity else 0
        sums = _products_below(lower, capacity, block, below, 0, vector) + _products_below(
            lower, capacity, block, below, 4, vector
        )
        for k in range(LANES - 1, -1, -1):
            value, column = (
                vector[block + k] * factor.inverse_pivots[block + k] - sums[k],
                place(capacity, block, k, block) - block,
            )
            for row in range(block + LANES - 1, block + k, -1):
                value -= lower[column + row] * vector[row]
            vector[block + k] = value
    for slot in range(last, slot_of(window, oldest)):
        vector[slot] = 0.0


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
        lower[place_of(capacity, slot, row)] = solved[slot] * factor.inverse_pivots[slot]
    for start in range(0, capacity, LANES):
        store(lower, place_of(capacity, row, start), zeros())
    factor.inverse_pivots[row] = 1.0 / pivot
