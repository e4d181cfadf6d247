"""The decorator that compiles all of pcmpi's numerical code with numba.

A kernel treats each run of a batch by itself and calls no BLAS, so a run's result never depends on
the batch around it. An array that it writes may not overlap another of its arguments. No flag lets
the compiler assume that values are finite.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from numba.core.registry import CPUDispatcher

from pcmpi.core.compiler import Helper, Pipeline
from pcmpi.core.kernel_cache import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, inline: bool = False, sums: bool = False, allocates: bool = False
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None, /, *, inline: bool = False, sums: bool = False, allocates: bool = False
) -> Any:
    """Compile a function on first use, and keep the machine code on disk.

    Parameters
    ----------
    inline
        For helpers that only other kernels call: merge the code into each caller.
    sums
        Allow sums to be reordered, which is what lets a reduction vectorise.
    allocates
        Allow new arrays. Their reference counts make a kernel slower to compile and to call.
    """
    options = {
        "nopython": True,
        "fastmath": {"contract", "reassoc", "nsz"} if sums else {"contract"},
        "error_model": "numpy",
        "forceinline": inline,
        "no_cpython_wrapper": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }

    def compiled(function: Function) -> Function:
        kind = Helper if inline else CPUDispatcher
        dispatcher = kind(function, targetoptions=dict(options), pipeline_class=Pipeline)
        if not inline:
            enable_cache(dispatcher)
        return cast(Function, dispatcher)

    return compiled(function) if function else compiled
