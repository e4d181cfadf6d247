"""Operations on numbers, written in LLVM's instructions so that kernels compile quickly."""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

_MAGNITUDE = 0x7FFFFFFFFFFFFFFF


@intrinsic
def recast(_: Any, value: Any) -> Any:
    """A float as an integer of the same order, or the reverse. Minima of integers vectorise."""
    result = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.bitcast(arguments[0], context.get_value_type(types.int64))
        flips = builder.and_(builder.ashr(word, word.type(63)), word.type(_MAGNITUDE))
        return builder.bitcast(builder.xor(word, flips), context.get_value_type(result))

    return result(value), generate


def _extreme(beats: Callable[[Any, Any], bool]) -> Any:
    def typer(typing: Any, first: Any, second: Any) -> Any:
        kind = typing.unify_types(first, second)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = context.get_function(beats, types.boolean(kind, kind))
            return builder.select(compare(builder, values[::-1]), values[1], values[0])

        return kind(kind, kind), generate

    return intrinsic(typer)


EXTREMES = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}
"""``min`` and ``max`` of two numbers. numba compiles its own anew for every pair of types."""
