"""How the core is compiled and cached."""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from streamkern.core.numba_internals import Fragment, chosen_by_type, load_or_compile
from streamkern.core.structs import Floats, Struct, numba_type

F = TypeVar("F", bound=Callable[..., Any])
Codes = NDArray[np.uint8]
Wholes = NDArray[np.int64]

# Compiled code never allocates, so it needs no reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_ARRAYS = {Floats: types.float64[::1], Codes: types.uint8[::1], Wholes: types.int64[::1]}
_listeners: list[Callable[[], None]] = []


def on_compile(callback: Callable[[], None]) -> None:
    """Have `callback` called before any code is compiled that is not in the disk cache."""
    _listeners.append(callback)


def compiled(function: F, *, inline: bool = False) -> F:
    """Compile a function for other compiled code to call. Python calls it through `entry`."""
    return cast(F, Fragment(function, _OPTIONS | {"forceinline": inline}))


def inlined(function: F) -> F:
    """Like `compiled`, for a small function in a hot loop."""
    return compiled(function, inline=True)


def by_model(versions: dict[type[Struct], Callable[..., Any]]) -> Callable[..., Any]:
    """A compiled function that is one of `versions`, chosen at compile time by its first argument."""
    return chosen_by_type(lambda model: versions[model.struct])


@functools.cache
def _source_digest() -> int:
    # Numba notices an edit only in the file of the entry point itself.
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


@functools.cache
def entry(function: Callable[..., Any], model: type[Struct] | None = None) -> Callable[..., Any]:
    """The machine code of a compiled function, from the disk cache if it is there.

    The result checks no types: pass structs by address and arrays contiguous, as the annotations say.
    `model` stands for the annotation of the argument of that name.
    """
    source = cast(Fragment, function).function
    annotations = source.__annotations__ | ({"model": model} if model else {})
    signature = tuple(
        _ARRAYS.get(kind) or numba_type(kind) for name, kind in annotations.items() if name != "return"
    )
    # One cache file for each signature, because processes that add to the same one can mix up its index.
    named = FunctionType(source.__code__, source.__globals__)
    named.__qualname__ = f"{source.__name__}_{model.__name__ if model else ''}_{_source_digest():x}"
    long_running = any(isinstance(kind, types.Array) for kind in signature)
    dispatcher = numba.njit(**_OPTIONS, nogil=long_running)(named)
    return cast(Callable[..., Any], load_or_compile(dispatcher, signature, _announce))


def _announce() -> None:
    for listener in _listeners:
        listener()
