"""Runs: items of one type that lie side by side, as a Numba type that knows how many they are.

With NUMBA_BOUNDSCHECK=1 every use of an index is checked, and one out of range raises an IndexError.
"""

from typing import TYPE_CHECKING, Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

CHECKED = bool(numba.config.BOUNDSCHECK)
BYTES, INT64 = ir.IntType(8).as_pointer(), ir.IntType(64)
ADDRESS_AND_LENGTH = ir.LiteralStructType([BYTES, INT64])

if TYPE_CHECKING:
    NumbaType = object
else:
    NumbaType = types.Type


class RunType(NumbaType):
    """Items of the Numba type `item`, each `size` bytes long."""

    def __init__(self, item: Any, size: int) -> None:
        self.item, self.size = item, size
        cast(Any, super()).__init__(f"Run[{item}]")


register_model(RunType)(lambda manager, kind: models.PrimitiveModel(manager, kind, ADDRESS_AND_LENGTH))


def check_range(context: Any, builder: Any, index: Any, count: int, length: Any) -> None:
    """In a checked build, raise unless `count` items from `index` lie within `length`."""
    if CHECKED:
        for end in index, builder.add(index, INT64(count - 1)):
            cgutils.do_boundscheck(context, builder, end, length)


def item_address(context: Any, builder: Any, signature: Any, values: Any, count: int = 1) -> Any:
    """For a call whose arguments start with a run and an index: where `count` items from there lie."""
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    check_range(context, builder, index, count, builder.extract_value(values[0], 1))
    item = ir.ArrayType(ir.IntType(8), signature.args[0].size)
    first = builder.bitcast(builder.extract_value(values[0], 0), item.as_pointer())
    return builder.bitcast(builder.gep(first, [index]), BYTES)
