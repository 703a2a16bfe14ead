"""Structs: state that Python and compiled code both read by field name.

A struct is declared as an annotated class. Compiled code gets it as a bare address, which costs less than
any array argument. Parts of varying length are `Run`s, which lie after the struct in the same `Block`.
"""

import ctypes
import functools
import operator
import zlib
from typing import TYPE_CHECKING, Annotated, Any, Generic, Self, TypeVar, cast, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
    unbox,
)
from numpy.typing import NDArray

from streamkern.core.packs import WIDE, NumbaType, Pack, PackType

Floats = NDArray[np.float64]
Wide = Annotated[Pack, WIDE]
T = TypeVar("T")
_CACHE_LINE = 64
_BYTES = ir.IntType(8).as_pointer()


class Section(ctypes.Structure):
    """A run of floats, ints or structs, found by its distance from this field so that a block can move."""

    _fields_ = (("distance", ctypes.c_int64),)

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
        if base is not Section:
            return PackType(detail)
        return StructType(detail) if issubclass(detail, Struct) else types.CPointer(numba_type(detail))
    return {int: types.int64, float: types.float64}.get(annotation) or StructType(annotation)


def _c_type(annotation: Any) -> Any:
    if get_origin(annotation) is Annotated:
        base, detail = get_args(annotation)
        return Section if base is Section else ctypes.c_double * detail
    return {int: ctypes.c_int64, float: ctypes.c_double}.get(annotation, annotation)


class Struct(ctypes.Structure):
    """Base of the structs. Fields are `int`, `float`, `Wide`, another struct, or a `Run` of one of those."""


def struct(cls: type[T]) -> type[T]:
    """Lay out the annotated fields of a `Struct` subclass."""
    cast(Any, cls)._fields_ = [(name, _c_type(kind)) for name, kind in cls.__annotations__.items()]
    return cls


@functools.cache
def fingerprint(head: type[Struct]) -> int:
    """A number that changes when a field is added, removed or resized, in nested structs too."""
    sizes = []
    for kind in head.__annotations__.values():
        inner = get_args(kind)[1] if _c_type(kind) is Section else kind
        nested = isinstance(inner, type) and issubclass(inner, Struct)
        sizes.append(fingerprint(inner) if nested else ctypes.sizeof(_c_type(kind)))
    return zlib.crc32(repr(sizes).encode())


register_model(StructType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BYTES))


def _unbox(_: StructType, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


def _field_type(_: Any, kind: StructType, name: str) -> Any:
    annotation = kind.struct.__annotations__.get(name)
    return None if annotation is None else numba_type(annotation)


def _field_address(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    return builder.gep(address, [context.get_constant(types.intp, getattr(kind.struct, name).offset)])


def _get(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    field, annotation = (
        _field_address(context, builder, kind, address, name),
        kind.struct.__annotations__[name],
    )
    result = context.get_value_type(numba_type(annotation))
    if _c_type(annotation) is Section:
        distance = builder.load(builder.bitcast(field, ir.IntType(64).as_pointer()))
        return builder.bitcast(builder.gep(field, [distance]), result)
    if issubclass(_c_type(annotation), Struct):
        return field
    return builder.load(builder.bitcast(field, result.as_pointer()), align=8)


def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, values[1], given, _field_type(None, kind, name))
    field = _field_address(context, builder, kind, values[0], name)
    builder.store(value, builder.bitcast(field, value.type.as_pointer()), align=8)


def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    size = context.get_constant(types.intp, ctypes.sizeof(signature.args[0].struct))
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(values[0], [builder.mul(index, size)])


def _copy(_: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        size = context.get_constant(types.intp, ctypes.sizeof(target.struct))
        move = builder.module.declare_intrinsic("llvm.memmove", [_BYTES, _BYTES, size.type])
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
type_callable(operator.getitem)(lambda _: lambda run, index: run if isinstance(run, StructType) else None)
lower_builtin(operator.getitem, StructType, types.Integer)(_item)
copy_struct = intrinsic(_copy)  # copy_struct(target, source), for structs that hold no run
clear_struct = intrinsic(_clear)

S = TypeVar("S", bound=Struct)


class Layout(Generic[S]):
    """Where the runs of a struct lie.

    `kept` and `scratch` give the length of each run, by dotted field name. Scratch runs hold nothing that
    cannot be made again, and are not saved.
    """

    def __init__(self, head: type[S], kept: dict[str, int], scratch: dict[str, int]) -> None:
        self.head = head
        self.spans: dict[str, slice] = {}
        fields = []
        end = self.kept_size = ctypes.sizeof(head)
        for path, length in (kept | scratch).items():
            kind, offset = cast(Any, head), 0
            for name in path.split("."):
                kind, offset = kind.__annotations__[name], offset + getattr(kind, name).offset
            start = -(-end // _CACHE_LINE) * _CACHE_LINE
            end = start + length * ctypes.sizeof(_c_type(get_args(kind)[1]))
            self.spans[path] = slice(start // 8, end // 8)
            fields.append((offset // 8, start - offset))
            if path in kept:
                self.kept_size = end
        self.size = end
        self.fields, self.distances = np.array(fields).T


class Block(Generic[S]):
    """A struct and its runs in one zeroed piece of memory, which starts with `saved`."""

    __slots__ = ("_bytes", "_words", "address", "head", "layout")

    def __init__(self, layout: Layout[S], saved: bytes | memoryview | None = None) -> None:
        memory = np.zeros(layout.size + _CACHE_LINE, np.uint8).data
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        memory = memory[-start % _CACHE_LINE :][: layout.size]
        self.layout, self._bytes, self.address = layout, memory, start + -start % _CACHE_LINE
        self.head, self._words = layout.head.from_buffer(memory), np.frombuffer(memory)
        if saved is not None:
            if len(saved) > layout.kept_size:
                raise ValueError("the saved state is too large for its settings")
            memory[: len(saved)] = saved
        self._words.view(np.int64)[layout.fields] = layout.distances

    def __getitem__(self, path: str) -> Floats:
        return self._words[self.layout.spans[path]]

    def saved(self) -> memoryview:
        return self._bytes[: self.layout.kept_size]

    def copy(self) -> Self:
        return type(self)(self.layout, self.saved())
