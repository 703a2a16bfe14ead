"""Inner functions that are turned into machine code only as part of an entry point.

By itself Numba optimises and generates code for each function together with all that it calls, at every level
of the call tree. Leaving that to the entry point halves the first run's wait. This file holds the project's
reliance on Numba's internals.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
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


def fragment(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(pipeline_class=_FragmentCompiler, no_cpython_wrapper=True, **options)(function)
    for_types = dispatcher.get_call_template

    def add_overload(result: Any) -> None:
        key = object()
        dispatcher.targetctx.insert_user_function(key, result.fndesc, [result.library])
        dispatcher.overloads[tuple(result.signature.args)] = result._replace(entry_point=key)

    dispatcher.add_overload = add_overload
    # Otherwise it is compiled anew for each constant that it is called with.
    dispatcher.get_call_template = lambda kinds, named: for_types(tuple(map(types.unliteral, kinds)), named)
    return dispatcher


def chosen_by_type(choose: Callable[[Any], Any]) -> Callable[..., Any]:
    """A function that stands for the fragment that `choose` picks, given its first argument's type."""

    def stub(*_: Any) -> Any:
        raise TypeError("this function works only in compiled code")

    def callee(kinds: Any) -> Any:
        return types.Dispatcher(choose(kinds[0]))

    def signature(template: Any, kinds: Any, named: Any) -> Any:
        return template.context.resolve_function_type(callee(kinds), kinds, named)

    def call(context: Any, builder: Any, found: Any, values: Any) -> Any:
        return context.get_function(callee(found.args), found)(builder, values)

    infer_global(
        stub, types.Function(type("Chosen", (AbstractTemplate,), {"key": stub, "generic": signature}))
    )
    lower_builtin(stub, types.VarArg(types.Any))(call)
    return cast(Callable[..., Any], stub)
