"""How the core is compiled and cached."""

import ctypes
import functools
import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any, Protocol, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import event
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from streamkern.core.runs import CHECKED
from streamkern.core.structs import Floats, Struct, numba_type
from streamkern.declarations import estimates, sensors

F = TypeVar("F", bound=Callable[..., Any])
Codes = NDArray[np.uint8]
Wholes = NDArray[np.int64]

_PLAIN = {
    Floats: types.float64[::1],
    Codes: types.uint8[::1],
    Wholes: types.int64[::1],
    bool: types.boolean,
    None: types.none,
}
_separate: list[Callable[..., Any]] = []
_listeners: list[Callable[[], None]] = []
_entry_names: set[str] = set()
_always_inlined: set[Callable[..., Any]] = set()


class PerModel(Protocol):
    def __call__(self, model: Any, *arguments: Any) -> Any: ...
    def register(self, struct: type[Struct]) -> Callable[[F], F]: ...


def compiled(function: F) -> F:
    """Compile a function for other compiled code to call. Python calls it through `entry`."""
    _route(function, lambda _: function)
    return function


def inlined(function: F) -> F:
    """Like `compiled`, for a small function in a hot loop."""
    _always_inlined.add(function)
    return compiled(function)


def spliced(function: F) -> F:
    """Like `inlined`, for a function high in the call tree, and quicker to compile there.

    Numba optimises each function together with all that it calls. This one is pasted into its callers.
    """
    return cast(F, numba.njit(inline="always")(function))


def separate(function: F) -> F:
    """Like `compiled`, for a large function. It has machine code of its own, which callers reach by address.

    So it is optimised once, and not again within each of them. `link` must be given it before it runs. If
    its first argument is `model`, it has a version for each.
    """
    if CHECKED:  # an IndexError could not pass through the call
        return compiled(function)
    _separate.append(function)
    *arguments, result = map(_type_of, function.__annotations__.values())
    own = int("model" in function.__annotations__)
    _cell(function, None)  # cached callers need it to exist, even if they never call

    def typer(*kinds: Any) -> Any:
        return result(*kinds[:own], *arguments[own:])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, _ = _cell(function, signature.args[0].struct if own else None)
        kind = ir.FunctionType(context.get_value_type(result), [value.type for value in values]).as_pointer()
        place = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, kind, name)
        return builder.call(builder.load(place), values)

    type_callable(function)(lambda _: functools.wraps(function)(typer))
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


@functools.cache
def _cell(function: Callable[..., Any], model: type[Struct] | None) -> tuple[str, ctypes.c_void_p]:
    """Where the address of a separate function is kept, and the name by which cached code finds that."""
    name, cell = f"{function.__module__}.{function.__name__}.{model and model.__name__}", ctypes.c_void_p()
    binding.add_symbol(name, ctypes.addressof(cell))
    return name, cell


def link(*functions: Callable[..., Any], model: type[Struct] | None = None) -> None:
    """These separate functions, and all that there are for a model."""
    for function in _separate:
        if (base := function.__annotations__.get("model")) is None:
            if function in functions:
                _cell(function, None)[1].value = types.CompileResultWAP(_build(function, None)).address
        elif model and issubclass(model, base):
            _cell(function, model)[1].value = types.CompileResultWAP(_build(function, model)).address


def per_model(default: Callable[..., Any]) -> PerModel:
    """A compiled function whose version is chosen, at compile time, by the struct of its first argument.

    A model adds its own with `@function.register(ItsStruct)`, as with `functools.singledispatch`.
    """
    versions = functools.singledispatch(default)
    _always_inlined.add(default)
    _route(versions, lambda kinds: versions.dispatch(kinds[0].struct))
    return cast(PerModel, versions)


def _route(function: Callable[..., Any], choose: Callable[[Any], Callable[..., Any]]) -> None:
    """Send compiled calls of `function` to the one that `choose` picks for the arguments' types.

    `numba.extending.overload` would compile it anew for each kind of caller, which adds a third to the wait.
    """

    def typing(context: Any) -> Any:
        @functools.wraps(function)
        def typer(*kinds: Any) -> Any:
            plain = tuple(map(types.unliteral, kinds))  # or it is compiled for each constant that it is given
            return context.resolve_function_type(numba.typeof(_inner(choose(kinds))), plain, {})

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_function(numba.typeof(_inner(choose(signature.args))), signature)(builder, values)

    type_callable(function)(typing)
    lower_builtin(function, types.VarArg(types.Any))(lower)


@functools.cache
def _inner(function: Callable[..., Any]) -> Any:
    return numba.njit(
        error_model="numpy",
        no_cfunc_wrapper=True,
        no_cpython_wrapper=True,
        forceinline=function in _always_inlined,
    )(function)


@functools.cache
def _build_digest(model: type[Struct] | None) -> int:
    """Of all that machine code depends on. Numba notices an edit only in the file of the entry point."""
    files = sorted(path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".npy"))
    files += [Path(estimates.__file__), Path(sensors.__file__)]
    files += [Path(inspect.getfile(model))] if model else []
    return zlib.crc32(b"".join(path.read_bytes() for path in files), CHECKED)


@functools.cache
def entry(function: Callable[..., Any], model: type[Struct] | None = None) -> Callable[..., Any]:
    """The machine code of a compiled function, from the disk cache if it is there.

    The result checks no types: pass structs by address and arrays contiguous, as the annotations say.
    `model` stands for the annotation of the argument of that name.
    """
    return cast(Callable[..., Any], _build(inspect.unwrap(function), model).entry_point)


def _type_of(annotation: Any) -> Any:
    if get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([*map(_type_of, get_args(annotation))])
    return _PLAIN.get(annotation) or numba_type(annotation)


@functools.cache  # which also keeps the code alive
def _build(source: Callable[..., Any], model: type[Struct] | None) -> Any:
    annotations = source.__annotations__ | ({"model": model} if model else {})
    arguments = tuple(_type_of(kind) for name, kind in annotations.items() if name != "return")
    # One cache file for each signature, because processes that add to the same one can mix up its index.
    named = FunctionType(source.__code__, source.__globals__)
    named.__qualname__ = f"{source.__name__}_{model.__name__ if model else ''}_{_build_digest(model):x}"
    _entry_names.add(named.__qualname__)
    long_running = any(isinstance(kind, types.Array) for kind in arguments)
    by_address = source in _separate
    wrappers = {"no_cfunc_wrapper": not by_address, "no_cpython_wrapper": by_address}
    dispatcher = numba.njit(error_model="numpy", nogil=long_running, **wrappers)(named)
    signature = _type_of(annotations["return"])(*arguments) if by_address else arguments
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    with suppress(OSError):  # compiled, but the disk is too full to cache it
        try:
            dispatcher.compile(signature)
        except (EOFError, UnpicklingError):  # the cache is damaged, as after a power cut
            dispatcher.recompile()
            dispatcher.compile(signature)
    dispatcher.compile(signature)
    return dispatcher.overloads[arguments]


def on_compile(callback: Callable[[], None]) -> None:
    """Have `callback` called before any code is compiled that is not in the disk cache."""
    _listeners.append(callback)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__qualname__ in _entry_names:
            for listener in _listeners:
                listener()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
