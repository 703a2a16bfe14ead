"""Structs: state that Python and compiled code both read by field name.

A struct is declared as an annotated class. Compiled code gets it as a bare address, which costs less than
any array argument. Parts of varying length are `Run`s, which lie after the struct in the same `Block`.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, cast, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)
from numpy.typing import NDArray

from streamkern.core.packs import LANES, WIDE, Operation, Pack, PackType, _function
from streamkern.core.runs import ADDRESS_AND_LENGTH, BYTES, INT64, NumbaType, RunType, item_address

Floats = NDArray[np.float64]
Lanes = Annotated[Pack, PackType(LANES)]
Wide = Annotated[Pack, PackType(WIDE)]
Single = Annotated[float, types.float32]
Byte = Annotated[int, types.int8]
T = TypeVar("T")
CACHE_LINE = 64
_ALIGNED = 1  # bytes; true of every field, whatever its width


class Section(ctypes.Structure):
    """A run of floats, ints or structs, found by its distance from this field so that a block can move."""

    _fields_ = (("distance", ctypes.c_int64), ("length", ctypes.c_int64))

    def __class_getitem__(cls, item: type) -> Any:
        return Annotated[cls, item]


if TYPE_CHECKING:

    class Run(Generic[T]):
        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...

else:
    Run = Section


class StructType(NumbaType):
    def __init__(self, struct: "type[Struct]") -> None:
        self.struct = struct
        cast(Any, super()).__init__(struct.__name__)


def numba_type(annotation: Any) -> Any:
    """The type that compiled code gives to a field or an argument with this annotation."""
    if get_origin(annotation) is Annotated:
        base, detail = get_args(annotation)
        return RunType(numba_type(detail), ctypes.sizeof(c_type(detail))) if base is Section else detail
    return {int: types.int64, float: types.float64}.get(annotation) or StructType(annotation)


def c_type(annotation: Any) -> Any:
    if get_origin(annotation) is Annotated:
        base, detail = get_args(annotation)
        if base is Section:
            return Section
        if not isinstance(detail, PackType):
            return np.ctypeslib.as_ctypes_type(detail.name)
        return (ctypes.c_double if detail.bits == 64 else ctypes.c_float) * detail.width
    return {int: ctypes.c_int64, float: ctypes.c_double}.get(annotation, annotation)


class Struct(ctypes.Structure):
    """Base of the structs. Fields are a number, a pack, another struct, or a `Run` of one of those."""


def struct(cls: type[T]) -> type[T]:
    """Lay out the annotated fields of a `Struct` subclass."""
    cast(Any, cls)._fields_ = [(name, c_type(kind)) for name, kind in cls.__annotations__.items()]
    return cls


def copy_numbers(target: Struct, source: Struct) -> None:
    """From Python: copy all but the runs of a struct."""
    for name, kind, *_ in source._fields_:
        if kind is not Section:
            setattr(target, name, getattr(source, name))


def local(kind: type[Struct]) -> Operation:
    """A function that gives room for a struct on the stack. It holds rubbish until it is written."""

    def emit(builder: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(ir.IntType(8), ctypes.sizeof(kind)))
        room.align = CACHE_LINE
        return builder.bitcast(room, BYTES)

    return _function(lambda: StructType(kind), emit)


def lying_at(kind: type[Struct]) -> Operation:
    """A function that gives the struct at an address."""
    return _function(lambda _: StructType(kind), lambda builder, address: builder.inttoptr(address, BYTES))


def _fetch(builder: Any, address: Any) -> Any:
    flags = [ir.IntType(32)(flag) for flag in (1, 3, 1)]  # to be written, kept near, and data
    kind = ir.FunctionType(ir.VoidType(), [BYTES, *(flag.type for flag in flags)])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [builder.inttoptr(address, BYTES), *flags])
    return address


def _wide_at(builder: Any, struct: Any, place: Any) -> Any:
    numbers = builder.gep(builder.bitcast(struct, ir.DoubleType().as_pointer()), [place])
    return builder.load(builder.bitcast(numbers, ir.VectorType(ir.DoubleType(), WIDE).as_pointer()), align=8)


wide_at = _function(lambda struct, place: PackType(WIDE), _wide_at)  # a struct's floats from that place on
address_of = _function(lambda _: types.int64, lambda builder, struct: builder.ptrtoint(struct, INT64))
fetch_ahead = _function(lambda _: types.int64, _fetch)  # asks for the cache line at an address


def embedded(kind: type[Struct], contents: Callable[[], bytes]) -> Operation:
    """A function that gives a struct with these contents, which become part of the machine code."""

    def emit(builder: Any) -> Any:
        data = cgutils.global_constant(builder.module, kind.__name__, cgutils.make_bytearray(contents()))
        data.align = CACHE_LINE
        # Through an empty instruction, or the compiler would spend long on copying each number to its uses.
        return builder.asm(ir.FunctionType(BYTES, [BYTES]), "", "=r,0", [builder.bitcast(data, BYTES)], False)

    return _function(lambda: StructType(kind), emit)


register_model(StructType)(lambda manager, kind: models.PrimitiveModel(manager, kind, BYTES))


def _unbox(_: StructType, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


def _field_type(_: Any, kind: StructType, name: str) -> Any:
    annotation = kind.struct.__annotations__.get(name)
    return None if annotation is None else numba_type(annotation)


def _field_address(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    return builder.gep(address, [context.get_constant(types.intp, getattr(kind.struct, name).offset)])


def _read(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    """The value of this type that lies at an address."""
    if isinstance(kind, StructType):
        return address
    if isinstance(kind, RunType):
        words = builder.bitcast(address, INT64.as_pointer())
        distance, length = (builder.load(builder.gep(words, [INT64(word)])) for word in (0, 1))
        run = builder.insert_value(ADDRESS_AND_LENGTH(None), builder.gep(address, [distance]), 0)
        return builder.insert_value(run, length, 1)
    return builder.load(builder.bitcast(address, context.get_value_type(kind).as_pointer()), align=_ALIGNED)


def _write(builder: Any, value: Any, address: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=_ALIGNED)


def _get(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    field = _field_address(context, builder, kind, address, name)
    return _read(context, builder, _field_type(None, kind, name), field)


def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, values[1], given, _field_type(None, kind, name))
    _write(builder, value, _field_address(context, builder, kind, values[0], name))


def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _read(context, builder, signature.args[0].item, item_address(context, builder, signature, values))


def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    value = context.cast(builder, values[2], signature.args[2], signature.args[0].item)
    _write(builder, value, item_address(context, builder, signature, values))


def _copy(_: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        size = context.get_constant(types.intp, ctypes.sizeof(target.struct))
        move = builder.module.declare_intrinsic("llvm.memmove", [BYTES, BYTES, size.type])
        builder.call(move, [*values, size, ir.IntType(1)(0)])

    return types.none(target, source), emit


def _clear(_: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cgutils.memset(builder, values[0], context.get_constant(types.intp, ctypes.sizeof(target.struct)), 0)

    return types.none(target), emit


unbox(StructType)(_unbox)
infer_getattr(type("Fields", (AttributeTemplate,), {"key": StructType, "generic_resolve": _field_type}))
lower_getattr_generic(StructType)(_get)
lower_setattr_generic(StructType)(_set)
type_callable(operator.getitem)(lambda _: lambda run, index: run.item if isinstance(run, RunType) else None)
type_callable(operator.setitem)(
    lambda _: lambda run, index, item: types.none if isinstance(run, RunType) else None
)
lower_builtin(operator.getitem, RunType, types.Integer)(_get_item)
lower_builtin(operator.setitem, RunType, types.Integer, types.Any)(_set_item)
copy_struct = intrinsic(_copy)  # copy_struct(target, source), for structs that hold no run
clear_struct = intrinsic(_clear)
