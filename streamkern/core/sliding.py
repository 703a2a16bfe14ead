"""Taking the oldest point out of the factor: a rank-one update of the rest by its column.

An update, unlike a downdate, only adds to the pivots, so it cannot break down. A large factor costs what it
takes to read it, so the same pass also adds the newest point and starts the solve for the targets.
"""

from streamkern.core.cholesky import NEGLIGIBLE, Factor, place, place_of, solve_tile, subtract_below
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import (
    LANES,
    Pack,
    anywhere,
    fma,
    lane,
    lane_numbers,
    load,
    store,
    total,
    where,
    zeros,
)
from streamkern.core.structs import Run, Struct, struct
from streamkern.core.window import Window, next_pack, slot_of

Rotation = tuple[Pack, Pack, Pack, Pack, Pack]
Rests = tuple[Pack, Pack, Pack]  # what is left of the leaving column, the arrival's row and the targets


@struct
class Arrival(Struct):
    """A point that has been pushed, and is not yet in the factor."""

    pending: int
    solved: int  # whether its covariances have been through `forward` already
    variance: float
    noise: float
    pivot: float  # found by the pass


@inlined
def _add_entries(factor: Factor, capacity: int, block: int, slot: int, solved: Pack) -> Pack:
    """Write the arrival's row in a block of columns, and return those entries."""
    entries = solved * load(factor.inverse_pivots, block)
    for k in range(LANES):
        factor.lower[place(capacity, block, k, slot & -LANES) + (slot & (LANES - 1))] = lane(entries, k)
    return entries


@inlined
def _rotate_tile(
    factor: Factor, capacity: int, block: int, progress: float
) -> tuple[Pack, Pack, Pack, float]:
    """Update a diagonal tile and its pivots. A column keeps a share of itself and takes one of `carried`."""
    lower, rest = factor.lower, load(factor.carried, block)
    heads = solve_tile(lower, block, capacity, rest, NEGLIGIBLE)
    ratios = heads * load(factor.inverse_pivots, block)
    gains, before = heads * ratios, zeros() + progress
    for k in range(LANES - 1):
        before += where(lane_numbers() > k, lane(gains, k), 0.0)
    after = before + gains
    keep, take = before / after, ratios / after
    store(factor.inverse_pivots, block, load(factor.inverse_pivots, block) * keep)
    for k in range(LANES - 1):
        old, taken = (
            load(lower, place(capacity, block, k, block)),
            where(lane_numbers() > k, rest, 0.0) * lane(take, k),
        )
        store(lower, place(capacity, block, k, block), fma(old, lane(keep, k), taken))
        rest = fma(old, -lane(heads, k), rest)
    return heads, keep, take, lane(after, LANES - 1)


@inlined
def _rotate_pack(lower: Run[float], at: int, by: Rotation, k: int, rests: Rests) -> Rests:
    (heads, keep, take, row_heads, target_heads), (rest, row_rest, target_rest) = by, rests
    old = load(lower, at + (k & 3) * LANES)
    new = fma(old, lane(keep, k), rest * lane(take, k))
    store(lower, at + (k & 3) * LANES, new)
    return (
        fma(old, -lane(heads, k), rest),
        fma(old, -lane(row_heads, k), row_rest),
        fma(new, -lane(target_heads, k), target_rest),
    )


@inlined
def _rotate_below(
    factor: Factor,
    capacity: int,
    block: int,
    packs: int,
    first: int,
    by: Rotation,
    row: Run[float],
    targets: Run[float],
) -> None:
    """Four columns of a block, from its `first`. `row` is solved with the old, and `targets` with the new."""
    lower, carried, start = factor.lower, factor.carried, block
    for _ in range(packs):
        start = next_pack(start, capacity)
        at = place(capacity, block, first, start)
        # Without AVX-512 the compiler would not unroll a loop here, and picking lanes would go by memory.
        rests = load(carried, start), load(row, start), load(targets, start)
        rests = _rotate_pack(lower, at, by, first + 1, _rotate_pack(lower, at, by, first, rests))
        rests = _rotate_pack(lower, at, by, first + 3, _rotate_pack(lower, at, by, first + 2, rests))
        store(carried, start, rests[0])
        store(row, start, rests[1])
        store(targets, start, rests[2])


@compiled
def slide(
    factor: Factor, window: Window, gone: int, arrival: Arrival, row: Run[float], targets: Run[float]
) -> None:
    """Remove the point just popped from the slot `gone`, and add the arrival, whose covariances are `row`.

    `targets` gets what `forward` with the new factor would give, to the bit.
    """
    lower, capacity, progress = factor.lower, window.capacity, factor.inverse_pivots[gone]
    block, newest, explained = gone & -LANES, slot_of(window, window.count - 1), zeros()
    for start in range(0, capacity, LANES):
        store(factor.carried, start, load(lower, place_of(capacity, gone, start)))
        if arrival.pending:
            store(lower, place_of(capacity, newest, start), zeros())
    for below in range(((gone & (LANES - 1)) + window.count) >> 3, -1, -1):
        row_heads = zeros()
        if arrival.pending:
            solved = load(row, block)
            if not arrival.solved:
                solved = row_heads = solve_tile(lower, block, capacity, solved, NEGLIGIBLE * arrival.variance)
            solved = solved if below else where(lane_numbers() < newest - block, solved, 0.0)
            explained = fma(_add_entries(factor, capacity, block, newest, solved), solved, explained)
            factor.carried[newest] = (
                factor.carried[newest] if block != gone & -LANES else lower[place_of(capacity, gone, newest)]
            )
            if below == 0:
                arrival.pivot = arrival.variance - total(explained) + arrival.noise
                factor.inverse_pivots[newest] = 1.0 / max(arrival.pivot, 0.5 * arrival.noise)
        heads, keep, take, progress = _rotate_tile(factor, capacity, block, progress)
        target_heads = solve_tile(lower, block, capacity, load(targets, block), 0.0)
        store(targets, block, target_heads)
        if anywhere(abs(heads) > 0.0):
            by = heads, keep, take, row_heads, target_heads
            _rotate_below(factor, capacity, block, below, 0, by, row, targets)
            _rotate_below(factor, capacity, block, below, 4, by, row, targets)
        else:
            subtract_below(lower, capacity, block, below, row_heads, row)
            subtract_below(lower, capacity, block, below, target_heads, targets)
        block = next_pack(block, capacity)
    arrival.pending = 0
