"""Numbers that are stored as raw bytes, and the layout that names them.

A layout is a NumPy `descr` as JSON: the fields in order, each a name, a type or a nested list of fields, and
perhaps a shape. A field without a name is padding. A stored block is

    the length of the layout (u32) | the layout, compressed by zlib | the bytes, less any zeros at their end
"""

import functools
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Descr = Sequence[Sequence[Any]]
Named = dict[str, NDArray[Any]]  # by dotted path, with an axis for each run or pack on the way there


class Field(NamedTuple):
    dtype: np.dtype[Any]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def header(descr: Descr) -> bytes:
    """What goes before the bytes of a stored block."""
    text = zlib.compress(json.dumps(descr, separators=(",", ":")).encode(), 9)
    return len(text).to_bytes(4, "little") + text


def split(block: bytes | memoryview) -> tuple[bytes, bytes | memoryview]:
    """A stored block's header and its bytes."""
    end = 4 + int.from_bytes(block[:4], "little")
    return bytes(block[:end]), block[end:]


def padding(size: int) -> Descr:
    return [("", f"|V{size}")] if size else []


def _walk(descr: Descr) -> tuple[dict[str, Field], int]:
    found, offset = {}, 0
    for name, kind, *shaped in descr:
        if isinstance(kind, str):
            inner, item = {"": Field(np.dtype(kind), 0, (), ())}, np.dtype(kind).itemsize
        else:
            inner, item = _walk(kind)
        shape = tuple(*shaped)
        strides = tuple(item * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        for path, place in inner.items() if name else ():
            found[f"{name}.{path}" if path else name] = Field(
                place.dtype, offset + place.offset, shape + place.shape, strides + place.strides
            )
        offset += item * math.prod(shape)
    return found, offset


def size(descr: Descr) -> int:
    return _walk(descr)[1]


@functools.lru_cache(256)
def places(head: bytes) -> tuple[dict[str, Field], int]:
    """From a header: where each field lies, and the size of the whole."""
    return _walk(json.loads(zlib.decompress(head[4:])))


def length(head: bytes, path: str) -> int:
    """From a header: how long the run is that this field lies in; 0 if there is no such field."""
    place = places(head)[0].get(path)
    return place.shape[0] if place else 0


def views(head: bytes, memory: bytes | memoryview) -> Named:
    """Each field as an array over `memory`."""
    found, needed = places(head)
    whole = memory if len(memory) >= needed else bytes(memory).ljust(needed, b"\0")
    return {
        path: np.ndarray(
            place.shape, place.dtype, whole, place.offset if all(place.shape) else 0, place.strides
        )
        for path, place in found.items()
    }


def named(block: bytes | memoryview) -> Named:
    return views(*split(block))


def stored(fields: Mapping[str, Any]) -> bytes:
    """The stored block that `named` would give these arrays from."""
    arrays = {path: np.asarray(value) for path, value in fields.items()}
    descr = [(path, array.dtype.str, array.shape) for path, array in arrays.items()]
    return b"".join([header(descr), *(array.tobytes() for array in arrays.values())])


def copy_by_name(source: Named, target: Named) -> None:
    """Copy the fields that both have. The target's others stay as they are."""
    for path in source.keys() & target.keys():
        if source[path].shape != target[path].shape:
            raise ValueError(
                f"the saved state's {path} has the shape {source[path].shape}, "
                f"and this streamkern's has {target[path].shape}"
            )
        target[path][...] = source[path]
