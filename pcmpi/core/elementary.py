"""Elementary functions on SIMD vectors, without branches and accurate to about 1e-15."""

import math

from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import Lanes, absolute, exponent, full, if_less, nearest, power_of_two

# Taylor coefficients, highest power first.
_SINE = tuple(
    (-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(9, -1, -1)
)
_EXPONENTIAL = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_AREA_TANGENT = tuple(2 / (2 * k + 1) for k in range(9, -1, -1))
_LN2 = math.log(2)


@kernel(inline=True)
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    total = full(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@kernel(inline=True)
def cos_turns(turns: Lanes) -> Lanes:
    """cos(2 pi turns). Whole turns drop out exactly, so large arguments lose nothing."""
    quarter = 0.25 - absolute(turns - nearest(turns))
    return quarter * _polynomial(_SINE, quarter * quarter)


@kernel(inline=True)
def cos(x: Lanes) -> Lanes:
    return cos_turns(x * (1 / math.tau))


@kernel(inline=True)
def sin(x: Lanes) -> Lanes:
    return cos_turns(x * (1 / math.tau) - 0.25)


@kernel(inline=True)
def exp(x: Lanes) -> Lanes:
    """Valid for x below 600."""
    doublings = nearest(x * (1 / _LN2))
    # Scaling in two steps lets results fall gradually through the denormals.
    value = _polynomial(_EXPONENTIAL, x - doublings * _LN2) * power_of_two(doublings + 64.0)
    return if_less(x, -746.0, 0.0, value) * 2.0**-64


@kernel(inline=True)
def log(x: Lanes) -> Lanes:
    """Valid for finite x. Arguments under 1e-300 count as 1e-300."""
    positive = if_less(x, 1e-300, 1e-300, x)
    doublings = exponent(positive * math.sqrt(2))
    mantissa = positive * power_of_two(0.0 - doublings)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return doublings * _LN2 + ratio * _polynomial(_AREA_TANGENT, ratio * ratio)
