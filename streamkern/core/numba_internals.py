"""Everything that relies on Numba's internals. It is all there to make starting quick."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _FragmentCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.flags.no_compile = True
        return super().define_pipelines()


class Fragment:
    """An inner function, turned into machine code only as part of an entry point.

    By itself Numba optimises and generates code for each function together with all that it calls, at every
    level of the call tree. Leaving that to the entry point halves the first run's wait.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.function, self._options = function, options

    def __call__(self, *arguments: Any) -> Any:
        """From Python it runs uncompiled, which works only for plain arithmetic."""
        return self.function(*arguments)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        dispatcher = numba.njit(pipeline_class=_FragmentCompiler, no_cpython_wrapper=True, **self._options)(
            self.function
        )
        for_types = dispatcher.get_call_template

        def add_overload(result: Any) -> None:
            key = object()
            dispatcher.targetctx.insert_user_function(key, result.fndesc, [result.library])
            dispatcher.overloads[tuple(result.signature.args)] = result._replace(entry_point=key)

        dispatcher.add_overload = add_overload
        # Otherwise it is compiled anew for each constant that it is called with.
        dispatcher.get_call_template = lambda kinds, named: for_types(
            tuple(map(types.unliteral, kinds)), named
        )
        self._dispatcher = dispatcher  # its type holds it only weakly
        return types.Dispatcher(dispatcher)


def chosen_by_type(choose: Callable[[Any], Any]) -> Callable[..., Any]:
    """A function that stands for the fragment that `choose` picks, given its first argument's type."""

    def stub(*_: Any) -> Any:
        raise TypeError("this function works only in compiled code")

    def callee(kinds: Any) -> Any:
        return choose(kinds[0])._numba_type_

    def signature(template: Any, kinds: Any, named: Any) -> Any:
        return template.context.resolve_function_type(callee(kinds), kinds, named)

    def call(context: Any, builder: Any, found: Any, values: Any) -> Any:
        return context.get_function(callee(found.args), found)(builder, values)

    infer_global(
        stub, types.Function(type("Chosen", (AbstractTemplate,), {"key": stub, "generic": signature}))
    )
    lower_builtin(stub, types.VarArg(types.Any))(call)
    return cast(Callable[..., Any], stub)


def load_or_compile(dispatcher: Any, signature: Any, before_compiling: Callable[[], None]) -> Any:
    """The machine code for a signature, with no type checks in front of it."""
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
        # The usual way to load first imports all of Numba's NumPy support, and SciPy. Our code needs neither.
        with global_compiler_lock, suppress(OSError):
            if cached := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
                return cached.entry_point
    before_compiling()
    try:
        return dispatcher.compile(signature)
    except OSError:  # compiled, but the disk is too full to cache it
        return dispatcher.overloads[signature].entry_point
