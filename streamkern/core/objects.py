"""Python objects in compiled code that holds the interpreter's lock.

Making the `Estimate` there, and not in Python, saves a sixth of the time of `update`.
"""

from typing import Annotated, Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox

from streamkern.core.runs import NumbaType


class ObjectType(NumbaType):
    """As an argument it is borrowed, and as a result it is a new reference."""

    def __init__(self) -> None:
        cast(Any, super()).__init__("Object")


_OBJECT: Any = ObjectType()
Object = Annotated[Any, _OBJECT]
register_model(ObjectType)(models.OpaqueModel)
unbox(ObjectType)(lambda _, thing, __: NativeValue(thing))
box(ObjectType)(lambda _, thing, __: thing)


def _whole(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, __: Any, values: Any) -> Any:
        return context.get_python_api(builder).long_from_longlong(values[0])

    return _OBJECT(types.int64), emit


def _call(builder: Any, api: Any, name: str, thing: Any, number: Any) -> Any:
    signature = ir.FunctionType(api.pyobj, [api.pyobj, api.py_ssize_t])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [thing, number])


def _record(_: Any, kind: Any, things: Any, numbers: Any, choices: Any, choice: Any) -> Any:
    def emit(context: Any, builder: Any, __: Any, values: Any) -> Any:
        api = context.get_python_api(builder)
        borrowed = [
            *cgutils.unpack_tuple(builder, values[1]),
            _call(builder, api, "PyTuple_GetItem", *values[3:]),
        ]
        for thing in borrowed:
            api.incref(thing)
        items = [
            *borrowed[:-1],
            *map(api.float_from_double, cgutils.unpack_tuple(builder, values[2])),
            borrowed[-1],
        ]
        made = _call(builder, api, "PyType_GenericAlloc", values[0], api.py_ssize_t(len(items)))
        with builder.if_then(cgutils.is_not_null(builder, made), likely=True):
            for place, item in enumerate(items):
                api.tuple_setitem(made, place, item)
        return made

    return _OBJECT(kind, things, numbers, choices, types.int64), emit


whole = intrinsic(_whole)
record = intrinsic(
    _record
)  # record(kind, things, numbers, choices, i) is kind(*things, *numbers, choices[i])
