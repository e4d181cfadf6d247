"""A numba pipeline that compiles kernels in half of the usual time.

Kernels use no closures, containers or exceptions, so most of numba's passes are left out, and LLVM
optimises each function once instead of three times.
"""

import functools
import os
import sys
from typing import Any

from numba import types
from numba.core import compiler, ir, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.registry import CPUDispatcher

from pcmpi.core.machine import CHILD_VARIABLE, without_collection
from pcmpi.core.scalars import EXTREMES


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplaceExtremes(FunctionPass):
    _name = "pcmpi_replace_extremes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for value in (statement.value for statement in block.find_insts(ir.Assign)):
                if isinstance(value, ir.Global):
                    value.value = EXTREMES.get(value.name, value.value)
        return True


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    _ReplaceExtremes,
    typed_passes.NopythonTypeInference,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _HelperLibrary(_Library):
    def _finalize_final_module(self) -> None:
        """A helper is merged into its callers, so it needs no machine code of its own."""
        self._finalized = True


class Pipeline(compiler.CompilerBase):
    def compile_extra(self, function: Any) -> Any:
        _announce()
        with without_collection():
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        state, manager = self.state, PassManager("kernel")
        state.flags.noalias, state.flags.no_compile = True, state.flags.forceinline
        library = _HelperLibrary if state.flags.forceinline else _Library
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        for step in _PASSES:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class Helper(CPUDispatcher):
    """A function that only kernels can call."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # numba would compile it again for every constant that is passed to it.
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def add_overload(self, result: Any) -> None:
        self.overloads[result.signature.args] = result._replace(entry_point=result.fndesc)
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [result.library])


@functools.cache
def _announce() -> None:
    """Once, and not from workers, whose parent has said it."""
    if sys.stderr and sys.stderr.isatty() and CHILD_VARIABLE not in os.environ:
        print("pcmpi is compiling its kernels. Later runs will skip this.", file=sys.stderr)
