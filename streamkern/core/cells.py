"""Running sums for the Gaussian kernel in one dimension, whose cost does not depend on the window.

The axis is cut into cells one bandwidth wide, each anchored at one of its own points. With v a point's and
u the query's offset from the anchor, in bandwidths,

    exp(−(u − v)²/2) = exp(−u²/2) · Σₖ uᵏ/k! · vᵏ exp(−v²/2),

so a cell needs only the sums of vᵏ exp(−v²/2) w for k < 32, and of the same times y and y². This is the fast
Gauss transform, kept incrementally. The same sums, read from their j-th on, give the kernel times vʲ.
"""

import math
from typing import Annotated

from streamkern.core.jit import compiled, inlined, spliced
from streamkern.core.maths import decay
from streamkern.core.packs import (
    LANES,
    WIDE,
    Pack,
    PackType,
    constant,
    fma,
    folded_products,
    lane,
    load,
    store,
    total,
    where,
    wide_zeros,
    zeros,
)
from streamkern.core.polynomial import Polynomial, clear_lanes, pair
from streamkern.core.structs import Run, Struct, Wide, struct, wide_at
from streamkern.core.window import COLLAPSE, Window

REACH = 11  # cells each way, so all points within 10 bandwidths
_FARTHEST = 2.0**46  # in bandwidths from 0; beyond it, cell numbers are too coarse
_CANCELLATION = 300.0  # the most that a series may cancel

_orders, _inverse_factorials = constant(range(WIDE)), constant(1 / math.factorial(k) for k in range(WIDE))
_bit0, _bit1, _bit2, _bit3, _bit4 = (constant(k >> bit & 1 for k in range(WIDE)) for bit in range(5))
_LEFT_OUT = 1e15  # roundings that the last term of a series counts as, since it stands for all later ones
_MASS, _FIRST = 0, WIDE  # where these sums start in a cell


@struct
class Cell(Struct):
    mass: Wide
    first: Wide  # times y − anchor_y
    second: Wide  # times its square
    key: int
    chained: int  # the next cell in this bucket, or in the free list; cell 0 means none
    count: int
    oldest: int
    newest: int
    anchor: int
    anchor_x: float
    anchor_y: float
    peak_mass: float
    peak_width: float
    peak_second: float
    padding: Annotated[Pack, PackType(5)]  # to whole cache lines


@struct
class Cells(Struct):
    capacity: int  # a power of two; 0 where the sums do not apply
    used: int
    touched: int
    free: int
    unplaced: int  # points past _FARTHEST
    cell: Run[Cell]
    bucket: Run[int]
    following: Run[int]  # by slot: the next point in the same cell


@inlined
def _powers(v: float, scale: float) -> Pack:
    """scale · vᵏ for k < 32."""
    v2 = v * v
    v4 = v2 * v2
    v8 = v4 * v4
    low = where(_bit0() > 0.0, v, 1.0) * where(_bit1() > 0.0, v2, 1.0) * where(_bit2() > 0.0, v4, 1.0)
    return low * (where(_bit3() > 0.0, v8, 1.0) * where(_bit4() > 0.0, v8 * v8, 1.0) * scale)


@inlined
def _bell(v: float) -> float:
    return float(lane(decay(zeros() + 0.5 * v * v), 0))  # inline, where math.exp is a call


@inlined
def _bucket(cells: Cells, key: int) -> int:
    return (key + ((key >> 5) * 0x2545F4914F6CDD1D >> 36)) & (cells.capacity - 1)


@inlined
def _find(cells: Cells, key: int) -> int:
    index = cells.bucket[_bucket(cells, key)]
    while index and cells.cell[index].key != key:
        index = cells.cell[index].chained
    return index


@compiled
def _tally(cell: Cell, window: Window, slot: int, inverse: float, sign: float) -> None:
    v, rise = (window.x[slot] - cell.anchor_x) * inverse, window.y[slot] - cell.anchor_y
    terms = _powers(v, sign * window.w[slot]) * _bell(v)
    mass, second = cell.mass + terms, fma(terms, rise * rise, cell.second)
    cell.mass, cell.first, cell.second = mass, fma(terms, rise, cell.first), second
    cell.peak_mass = max(cell.peak_mass, lane(mass, 0))
    cell.peak_width = max(cell.peak_width, lane(mass, 2))
    cell.peak_second = max(cell.peak_second, lane(second, 0))


@compiled
def _sum_afresh(cells: Cells, cell: Cell, window: Window, inverse: float) -> None:
    """Anchor at the newest point, which leaves last, and sum the cell's points again."""
    cell.anchor, cell.anchor_x, cell.anchor_y = cell.newest, window.x[cell.newest], window.y[cell.newest]
    cell.mass, cell.first, cell.second = wide_zeros(), wide_zeros(), wide_zeros()
    cell.peak_mass, cell.peak_width, cell.peak_second = 0.0, 0.0, 0.0
    slot = cell.oldest
    for _ in range(cell.count):
        _tally(cell, window, slot, inverse, 1.0)
        slot = cells.following[slot]


@compiled
def add(cells: Cells, window: Window, slot: int, inverse: float) -> None:
    """Add a point. `inverse` is 1 / bandwidth. The caller sees to it that a cell is free."""
    position = window.x[slot] * inverse
    if abs(position) > _FARTHEST:
        cells.unplaced += 1
        return
    key = math.floor(position)
    index = _find(cells, key)
    if index:
        cell = cells.cell[index]
        cells.following[cell.newest] = slot
        cell.newest = slot
        cell.count += 1
        _tally(cell, window, slot, inverse, 1.0)
        return
    if cells.free:
        index, cells.free = cells.free, cells.cell[cells.free].chained
    else:
        index = cells.touched = cells.touched + 1
    cells.used += 1
    cell, bucket = cells.cell[index], _bucket(cells, key)
    cell.key, cell.count, cell.oldest, cell.newest = key, 1, slot, slot
    cell.chained, cells.bucket[bucket] = cells.bucket[bucket], index
    _sum_afresh(cells, cell, window, inverse)


@inlined
def _release(cells: Cells, index: int) -> None:
    cell = cells.cell[index]
    bucket = _bucket(cells, cell.key)
    before = cells.bucket[bucket]
    if before == index:
        cells.bucket[bucket] = cell.chained
    else:
        while cells.cell[before].chained != index:
            before = cells.cell[before].chained
        cells.cell[before].chained = cell.chained
    cell.chained, cells.free = cells.free, index
    cells.used -= 1


@compiled
def remove(cells: Cells, window: Window, slot: int, inverse: float) -> None:
    """Take out the window's oldest point, leaving no trace of it however large it was."""
    position = window.x[slot] * inverse
    if abs(position) > _FARTHEST:
        cells.unplaced -= 1
        return
    index = _find(cells, math.floor(position))
    cell = cells.cell[index]
    cell.count -= 1
    if cell.count == 0:
        _release(cells, index)
        return
    cell.oldest = cells.following[slot]
    _tally(cell, window, slot, inverse, -1.0)
    if (
        slot == cell.anchor
        or lane(cell.mass, 0) < COLLAPSE * cell.peak_mass
        or lane(cell.mass, 2) < COLLAPSE * cell.peak_width
        or lane(cell.second, 0) < COLLAPSE * cell.peak_second
    ):
        _sum_afresh(cells, cell, window, inverse)


@inlined
def _add_to(lanes: Run[float], index: int, factor: float, sums: Pack) -> None:
    store(lanes, index * LANES, fma(sums, factor, load(lanes, index * LANES)))


@spliced
def _read_series(
    cell: Cell, u: float, level: float, degree: int, lanes: Run[float], errors: tuple[Pack, Pack]
) -> tuple[Pack, Pack]:
    """Add a cell's moments about the query, and add to the error scales of the lowest and the highest."""
    last, bell, lift, reach = WIDE - 1.0 - 2 * degree, _bell(u), cell.anchor_y - level, 1.0
    series = _powers(u, 1.0) * where(_orders() <= last, _inverse_factorials(), 0.0)
    for power in range(2 * degree + 1):
        mass = first = folded_products(series, wide_at(cell, _MASS + power))
        if power <= degree:
            own = folded_products(series, wide_at(cell, _FIRST + power))
            first = fma(mass, lift, own)
            if power == 0:
                _add_to(lanes, 0, bell, fma(own + first, lift, folded_products(series, cell.second)))
        binomial = bell
        for total_power in range(power, 2 * degree + 1):  # vʲ has this share in each (v − u)ᵖ
            _add_to(lanes, 2 * total_power + 2, binomial, mass)
            if total_power <= degree:
                _add_to(lanes, 2 * total_power + 1, binomial, first)
            binomial *= -u * ((total_power + 1) / (total_power + 1 - power))
        reach *= abs(u) if power else 1.0
    # No point is over a bandwidth from the anchor, so no sum is larger than the first.
    rounding = folded_products(abs(series), where(_orders() == last, _LEFT_OUT, 1.0)) * bell
    weight, width = lane(cell.mass, 0), lane(wide_at(cell, _MASS + 2 * degree), 0)
    return fma(rounding, weight, errors[0]), fma(rounding, reach * weight + width, errors[1])


@compiled
def _read_points(
    cells: Cells, cell: Cell, window: Window, inverse: float, level: float, degree: int, lanes: Run[float]
) -> None:
    slot = cell.oldest
    for _ in range(cell.count):
        offset, rise = (window.x[slot] - window.point[0]) * inverse, window.y[slot] - level
        term = window.w[slot] * math.exp(-0.5 * offset * offset)
        lanes[0] += term * rise * rise
        for power in range(2 * degree + 1):
            lanes[(2 * power + 1) * LANES] += term * rise
            lanes[(2 * power + 2) * LANES] += term
            term *= offset
        slot = cells.following[slot]


@spliced
def read(
    cells: Cells, window: Window, inverse: float, degree: int, polynomial: Polynomial
) -> tuple[float, float]:
    """Put the moments about `window.point` of the points in reach into `polynomial.sums`.

    Returns the level that targets are measured from, and the sum of the weights: 0 if the sums cannot serve.
    Where the series would lose digits, the points in reach are summed one by one instead.
    """
    query, lanes = window.point[0], polynomial.lanes
    if cells.capacity == 0 or cells.unplaced or abs(query * inverse) > _FARTHEST:
        return 0.0, 0.0
    home, level, mass = math.floor(query * inverse), math.nan, 0.0
    for attempt in range(2):
        clear_lanes(polynomial, 4 * degree + 3)
        errors = zeros(), zeros()
        unread = cells.used
        for step in range(1, 2 * REACH + 2):  # nearest first
            index = _find(cells, home + (step >> 1 if step & 1 else -(step >> 1)))
            if index:
                cell = cells.cell[index]
                level = cell.anchor_y if level != level else level
                if attempt:
                    _read_points(cells, cell, window, inverse, level, degree, lanes)
                else:
                    errors = _read_series(
                        cell, (query - cell.anchor_x) * inverse, level, degree, lanes, errors
                    )
                unread -= 1
                if unread == 0:
                    break
        mass, highest_moment = total(load(lanes, 2 * LANES)), total(load(lanes, (4 * degree + 2) * LANES))
        if total(errors[0]) <= _CANCELLATION * mass and total(errors[1]) <= _CANCELLATION * highest_moment:
            break
    polynomial.sums[0] = total(load(lanes, 0))
    for row in range(degree + 1):
        polynomial.sums[pair(row + 1, 0)] = total(load(lanes, (2 * row + 1) * LANES))
        for column in range(row + 1):
            polynomial.sums[pair(row + 1, column + 1)] = total(load(lanes, (2 * (row + column) + 2) * LANES))
    return level, mass
