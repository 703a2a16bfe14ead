"""Packs of single-precision floats, and the operations on them that a small network needs."""

from functools import partial
from typing import Annotated, Any

from llvmlite import ir
from numba.core import cgutils

from streamkern.core.packs import (
    LANES,
    Operation,
    Pack,
    PackType,
    _define,
    _function,
    _intrinsic,
    _pick,
    _same,
    _spread,
)

GROUP = 2 * LANES  # singles that fill as much room as a pack of doubles
Singles = Annotated[Pack, PackType(GROUP, 32)]

_FLOAT, _ONE, _MANTISSA = ir.FloatType(), 127 << 23, 2.0**23


def _narrow(builder: Any, first: Any, second: Any) -> Any:
    return builder.fptrunc(_pick(builder, first, second, range(GROUP)), ir.VectorType(_FLOAT, GROUP))


def _log2(builder: Any, pack: Any) -> Any:
    whole = ir.VectorType(ir.IntType(32), pack.type.count)
    above_one = builder.sub(builder.bitcast(pack, whole), whole([_ONE] * whole.count))
    return builder.fmul(builder.sitofp(above_one, pack.type), pack.type([1 / _MANTISSA] * whole.count))


def _exp2(builder: Any, pack: Any) -> Any:
    whole = ir.VectorType(ir.IntType(32), pack.type.count)
    above_one = builder.fptosi(builder.fmul(pack, pack.type([_MANTISSA] * whole.count)), whole)
    return builder.bitcast(builder.add(above_one, whole([_ONE] * whole.count)), pack.type)


def _row(builder: Any, numbers: Any, matrix: Any, row: Any, width: int) -> Any:
    """A row of the matrix that starts at the place `matrix` among the numbers."""
    place = builder.add(matrix, builder.mul(row, row.type(width)))
    address = builder.gep(builder.bitcast(numbers, _FLOAT.as_pointer()), [place])
    return builder.load(builder.bitcast(address, ir.VectorType(_FLOAT, width).as_pointer()), align=4)


def _add_product(builder: Any, sums: Any, vector: Any, weights: Any, matrix: Any, row: Any) -> Any:
    # Each sum has to wait for its last term, so several of them are kept going.
    chains: list[Any] = [None] * (2 if sums.type.count > 2 * GROUP else 4)
    # Spreading a number from memory takes no arithmetic unit, as a shuffle would.
    builder.store(vector, room := cgutils.alloca_once(builder, vector.type))
    numbers = builder.bitcast(room, _FLOAT.as_pointer())
    builder.asm(ir.FunctionType(ir.VoidType(), [numbers.type]), "", "r,~{memory}", [numbers], True)
    for index in range(vector.type.count):
        factors = _row(builder, weights, matrix, builder.add(row, row.type(index)), sums.type.count)
        number = _spread(builder, builder.load(builder.gep(numbers, [row.type(index)])), sums.type.count)
        chain = chains.pop(0)
        chains.append(
            builder.fmul(number, factors)
            if chain is None
            else _intrinsic("fmuladd")(builder, number, factors, chain)
        )
    while len(chains) > 1:
        chains = [*chains[2:], builder.fadd(*chains[:2])]
    return builder.fadd(sums, chains[0])


def blank(width: int) -> Operation:
    """A function of no arguments that gives so many zeros."""
    return _function(lambda: PackType(width, 32), lambda _: ir.Constant(ir.VectorType(_FLOAT, width), None))


def part(start: int) -> Operation:
    """A function that gives a group of a pack's lanes."""
    lanes = range(start, start + GROUP)
    return _function(
        lambda pack: PackType(GROUP, 32), lambda builder, pack: _pick(builder, pack, pack, lanes)
    )


def doubles(start: int) -> Operation:
    """A function that gives eight lanes of a pack, as doubles."""

    def emit(builder: Any, pack: Any) -> Any:
        lanes = _pick(builder, pack, pack, range(start, start + LANES))
        return builder.fpext(lanes, ir.VectorType(ir.DoubleType(), LANES))

    return _function(lambda pack: PackType(LANES), emit)


def row_of(width: int) -> Operation:
    """A function that gives a row of a matrix that is so wide."""
    return _function(lambda weights, matrix, row: PackType(width, 32), partial(_row, width=width))


narrowed = _function(lambda first, second: PackType(GROUP, 32), _narrow)  # two packs of doubles as one
# Both are exact at the powers of two and straight between them, so they take a cycle and agree everywhere.
log2 = _define("log2", 1, _same, _log2)
exp2 = _define("exp2", 1, _same, _exp2)
with_sign = _define("with_sign", 2, _same, _intrinsic("copysign"))
# sums + vector · matrix[row : row + len(vector)], for a matrix as wide as the sums
add_product = _function(lambda sums, vector, weights, matrix, row: sums, _add_product)
