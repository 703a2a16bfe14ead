"""Packs: SIMD vectors of floats as a Numba type.

A loop over packs is vectorised by construction and needs no fast-math flag. The order of every operation is
the one written, so two entry points that share a function agree to the bit.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from streamkern.core.runs import NumbaType, check_range, item_address

LANES = 8
WIDE = 32

# These exist only inside compiled code, where Numba checks their use.
Pack = Any
Operation = Callable[..., Any]

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class PackType(NumbaType):
    """`width` floats of 64 or 32 bits, or as many truth values of one."""

    def __init__(self, width: int, bits: int = 64) -> None:
        self.width, self.bits = width, bits
        cast(Any, super()).__init__(f"Pack{width}x{bits}")


def _model(manager: Any, kind: PackType) -> Any:
    element = {1: ir.IntType(1), 32: ir.FloatType(), 64: _DOUBLE}[kind.bits]
    return models.PrimitiveModel(manager, kind, ir.VectorType(element, kind.width))


register_model(PackType)(_model)


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _spread(builder: Any, number: Any, width: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(number.type, 1), None), number, _INT32(0))
    return _pick(builder, single, single, [0] * width)


def _intrinsic(name: str) -> Operation:
    def emit(builder: Any, *packs: Any) -> Any:
        kind = packs[0].type
        suffix = (
            f"v{kind.count}{kind.element.intrinsic_name}" if hasattr(kind, "count") else kind.intrinsic_name
        )
        signature = ir.FunctionType(kind, [kind] * len(packs))
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), packs
        )

    return emit


def _same(kind: PackType) -> PackType:
    return kind


def _numbers(kinds: Any) -> PackType:
    """The type of the packs of numbers among these; of doubles, if there is only a mask."""
    packs = [kind for kind in kinds if isinstance(kind, PackType)]
    return next((kind for kind in packs if kind.bits > 1), PackType(packs[0].width))


def _define(name: Any, arity: int, result: Callable[[PackType], Any], emit: Operation) -> Operation:
    """Make a function or operator work on packs; plain numbers among its arguments fill every lane."""

    def stub(*_: Any) -> Any:
        raise TypeError(f"{name} works only in compiled code")

    function = name if callable(name) else stub

    def typed(*kinds: Any) -> Any:
        widths = {kind.width for kind in kinds if isinstance(kind, PackType)}
        return result(_numbers(kinds)) if len(widths) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        like = _numbers(signature.args)
        number = types.float64 if like.bits == 64 else types.float32
        packs = [
            value
            if isinstance(kind, PackType)
            else _spread(builder, context.cast(builder, value, kind, number), like.width)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *packs)

    typers = (lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c))
    type_callable(function)(lambda _: typers[arity - 1])
    if function is stub:
        lower_builtin(function, *[types.Any] * arity)(lower)
    elif arity == 1:
        lower_builtin(function, PackType)(lower)
    else:
        for pair in (PackType, PackType), (PackType, types.Number), (types.Number, PackType):
            lower_builtin(function, *pair)(lower)
    return cast(Operation, function)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _halving(combine: Operation) -> Operation:
    def emit(builder: Any, pack: Any) -> Any:
        while (count := pack.type.count) > 1:
            halves = (_pick(builder, pack, pack, range(at, at + count // 2)) for at in (0, count // 2))
            pack = combine(builder, *halves)
        return builder.extract_element(pack, _INT32(0))

    return emit


def _shifted(builder: Any, pack: Any, newest: Any) -> Any:
    count = pack.type.count
    return _pick(builder, pack, newest, [count, *range(count - 1)])


def _sunk(builder: Any, pack: Any) -> Any:
    return _pick(builder, pack, pack.type(None), range(1, pack.type.count + 1))


def _low_bits_as_exponent(builder: Any, pack: Any) -> Any:
    whole = ir.VectorType(_INT64, pack.type.count)
    return builder.bitcast(builder.shl(builder.bitcast(pack, whole), whole([52] * whole.count)), pack.type)


def _any_lane(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(mask.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


def _compare(symbol: str) -> Operation:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _prefix in "", "i":
        _define(getattr(operator, _prefix + _name), 2, _same, getattr(ir.IRBuilder, _instruction))
for _name, _symbol in ("lt", "<"), ("le", "<="), ("gt", ">"), ("eq", "=="):
    _define(getattr(operator, _name), 2, lambda kind: PackType(kind.width, 1), _compare(_symbol))
_define(operator.neg, 1, _same, ir.IRBuilder.fneg)
_define(abs, 1, _same, _intrinsic("fabs"))

fma = _define("fma", 3, _same, _intrinsic("fmuladd"))  # a·b + c
where = _define("where", 3, _same, ir.IRBuilder.select)
lesser = _define("lesser", 2, _same, _lesser)
greater = _define("greater", 2, _same, _greater)
sqrt = _define("sqrt", 1, _same, _intrinsic("sqrt"))
log = _define("log", 1, _same, _intrinsic("log"))
sin = _define("sin", 1, _same, _intrinsic("sin"))
cos = _define("cos", 1, _same, _intrinsic("cos"))
shifted = _define("shifted", 2, _same, _shifted)  # each lane moves up by one, and a number comes in
sunk = _define("sunk", 1, _same, _sunk)  # each lane moves down by one, and 0 comes in
low_bits_as_exponent = _define("low_bits_as_exponent", 1, _same, _low_bits_as_exponent)
total = _define("total", 1, lambda _: types.float64, _halving(ir.IRBuilder.fadd))
least = _define("least", 1, lambda _: types.float64, _halving(_lesser))
anywhere = _define("anywhere", 1, lambda _: types.boolean, _any_lane)  # of a comparison


def _lowered(typer: Operation, lower: Operation) -> Operation:
    def stub(*_: Any) -> Any:
        raise TypeError("packs exist only in compiled code")

    type_callable(stub)(lambda _: typer)
    lower_builtin(stub, types.VarArg(types.Any))(lower)
    return stub


def _function(typer: Operation, emit: Operation) -> Operation:
    return _lowered(typer, lambda _, builder, __, values: emit(builder, *values))


def constant(values: Any) -> Operation:
    """A function of no arguments that gives these values as a pack."""
    lanes = [float(value) for value in values]
    return _function(lambda: PackType(len(lanes)), lambda _: ir.VectorType(_DOUBLE, len(lanes))(lanes))


def _gather(builder: Any, *numbers: Any) -> Any:
    pack = ir.Constant(ir.VectorType(_DOUBLE, LANES), None)
    for index, number in enumerate(numbers):
        pack = builder.insert_element(pack, number, _INT32(index))
    return pack


def _folded_products(builder: Any, left: Any, right: Any) -> Any:
    quarters = [
        [_pick(builder, pack, pack, range(at, at + LANES)) for pack in (left, right)]
        for at in range(0, WIDE, LANES)
    ]
    sums = builder.fmul(*quarters.pop())
    while quarters:
        sums = _intrinsic("fmuladd")(builder, *quarters.pop(), sums)
    return sums


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = context.get_value_type(signature.return_type)
    address = item_address(context, builder, signature, values, kind.count)
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=signature.args[0].size)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    pack = values[2]
    address = item_address(context, builder, signature, values, pack.type.count)
    builder.store(pack, builder.bitcast(address, pack.type.as_pointer()), align=signature.args[0].size)


def _lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    check_range(context, builder, index, 1, _INT64(values[0].type.count))
    return builder.extract_element(values[0], index)


load = _lowered(lambda run, index: PackType(LANES), _load)
store = _lowered(lambda run, index, pack: types.none, _store)
pack_of = _function(
    lambda a, b, c, d, e, f, g, h: cast(Any, PackType(LANES))(*[types.float64] * LANES), _gather
)
joined = _function(lambda low, high: PackType(LANES), partial(_pick, lanes=range(LANES)))  # two halves
folded_products = _function(lambda left, right: PackType(LANES), _folded_products)  # of wide packs
lane = _lowered(lambda pack, index: types.float64, _lane)
zeros = constant([0.0] * LANES)
lane_numbers = constant(range(LANES))
wide_zeros = constant([0.0] * WIDE)

scalar_fma = _function(lambda a, b, c: types.float64, _intrinsic("fmuladd"))
# Tells the compiler that a branch is seldom taken.
unlikely = _function(
    lambda truth: types.boolean, lambda builder, truth: _intrinsic("expect")(builder, truth, truth.type(0))
)
