"""A SIMD vector for numba, with one float64 lane for each of ``WIDTH`` candidates.

A formula written on lanes compiles to SIMD instructions on any CPU, and gives every lane the same
operations. Lanes mix freely with plain numbers. All of this works only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes = Any  # For annotations: the type exists only in compiled code.

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_Emit = Callable[..., ir.Value]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _LanesType) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def _lowering(emit: _Emit) -> _Emit:
    """Code generation for ``emit(builder, *vectors)``, with plain numbers copied to every lane."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        def widened(value: ir.Value, kind: types.Type) -> ir.Value:
            if kind == _LANES:
                return value
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

        return emit(builder, *map(widened, arguments, signature.args))

    return generate


def _operator(instruction: str, *symbols: Callable[..., Any]) -> None:
    def typer(left: types.Type, right: types.Type) -> types.Type | None:
        return _LANES if _LANES in (left, right) else None

    generate = _lowering(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))
    for symbol in symbols:
        type_callable(symbol)(lambda _: typer)
        lower_builtin(symbol, _LanesType, types.Any)(generate)
        lower_builtin(symbol, types.Number, _LanesType)(generate)


_operator("fadd", operator.add, operator.iadd)
_operator("fsub", operator.sub, operator.isub)
_operator("fmul", operator.mul, operator.imul)
_operator("fdiv", operator.truediv, operator.itruediv)


def _unary(emit: _Emit) -> Callable[[Lanes], Lanes]:
    return intrinsic(lambda _, x: (_LANES(x), _lowering(emit)))


def _llvm(name: str) -> _Emit:
    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, [x])

    return emit


def _exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    biased = builder.lshr(builder.bitcast(x, _WORDS), _WORDS(52))
    return builder.sitofp(builder.sub(biased, _WORDS(1023)), _DOUBLES)


def _power_of_two(builder: ir.IRBuilder, k: ir.Value) -> ir.Value:
    # Adding 2**52 moves a whole number into the lowest bits.
    biased = builder.bitcast(builder.fadd(k, _DOUBLES(2.0**52 + 1023)), _WORDS)
    return builder.bitcast(builder.shl(biased, _WORDS(52)), _DOUBLES)


full = _unary(lambda _, x: x)
absolute = _unary(_llvm("fabs"))
floor = _unary(_llvm("floor"))
nearest = _unary(_llvm("rint"))
sqrt = _unary(_llvm("sqrt"))
exponent = _unary(_exponent)  # floor(log2(x)), for positive normal x
power_of_two = _unary(_power_of_two)  # 2**k, for whole k in [-1022, 1023]


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``left < right``, and ``otherwise`` in the rest."""
    choose = _lowering(lambda b, x, y, *options: b.select(b.fcmp_ordered("<", x, y), *options))
    return _LANES(left, right, then, otherwise), choose


@intrinsic
def lane_sum(_: Any, x: Any) -> Any:
    """The sum of all lanes, added in halves so that the order is the same on any CPU."""

    def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        while half := vector.type.count // 2:
            places = ir.VectorType(ir.IntType(32), half)
            low, high = (places(list(range(first, first + half))) for first in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, k) for k in (low, high)))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(x), _lowering(emit)


def _row(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _DOUBLES.as_pointer()), [arguments[1]])


@intrinsic
def load(_: Any, tile: Any, row: Any) -> Any:
    """One row of a contiguous float64 array of shape (rows, WIDTH)."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.load(_row(context, builder, signature, arguments), align=8, typ=_DOUBLES)

    return _LANES(tile, types.intp), generate


@intrinsic
def store(_: Any, tile: Any, row: Any, value: Any) -> Any:
    """Overwrite one row of a contiguous float64 array of shape (rows, WIDTH)."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=8)

    return types.void(tile, types.intp, _LANES), generate
