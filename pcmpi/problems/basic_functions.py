"""The basic functions from which CEC2017 is built, as the organisers' program computes them.

Each takes a tile ``z`` of shape (variable, lane) that is already shifted, scaled and rotated.
"""

import math
from enum import IntEnum

from pcmpi.core.arrays import Floats
from pcmpi.core.elementary import cos, cos_turns, exp, log, sin
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import Lanes, absolute, floor, full, if_less, load, nearest, sqrt


class Basic(IntEnum):
    BENT_CIGAR = 0
    DISCUS = 1
    ELLIPTIC = 2
    ZAKHAROV = 3
    ROSENBROCK = 4
    RASTRIGIN = 5
    ACKLEY = 6
    GRIEWANK = 7
    WEIERSTRASS = 8
    KATSUURA = 9
    HAPPY_CAT = 10
    HGBAT = 11
    GRIEWANK_ROSENBROCK = 12
    SCHAFFER_F6 = 13
    SCHAFFER_F7 = 14
    LEVY = 15
    SCHWEFEL = 16
    LUNACEK_FUNNELS = 17
    LUNACEK_RIPPLES = 18


SCALES = dict.fromkeys(Basic, 1.0) | {
    Basic.ROSENBROCK: 0.02048,
    Basic.RASTRIGIN: 0.0512,
    Basic.GRIEWANK: 6.0,
    Basic.WEIERSTRASS: 0.005,
    Basic.KATSUURA: 0.05,
    Basic.HAPPY_CAT: 0.05,
    Basic.HGBAT: 0.05,
    Basic.GRIEWANK_ROSENBROCK: 0.05,
    Basic.SCHWEFEL: 10.0,
    Basic.LUNACEK_FUNNELS: 0.2,
    Basic.LUNACEK_RIPPLES: 0.2,
}
"""What each function's argument is multiplied by, to suit the box [-100, 100]."""


@kernel(inline=True)
def square(x: Lanes) -> Lanes:
    return x * x


@kernel(inline=True)
def squares(z: Floats, first: int, offset: float) -> Lanes:
    total = full(0.0)
    for i in range(first, len(z)):
        total += square(load(z, i) + offset)
    return total


@kernel(inline=True)
def cosines(z: Floats) -> Lanes:
    total = full(0.0)
    for i in range(len(z)):
        total += cos_turns(load(z, i))
    return total


@kernel(inline=True)
def _following(z: Floats, i: int) -> Lanes:
    return load(z, i + 1 if i + 1 < len(z) else 0)


@kernel(inline=True)
def valley(z: Floats, i: int) -> Lanes:
    here = load(z, i)
    return 100.0 * square(square(here + 1.0) - (_following(z, i) + 1.0)) + square(here)


@kernel(inline=True)
def _elliptic(z: Floats) -> Lanes:
    total, growth = full(0.0), 1e6 ** (1 / (len(z) - 1))
    for i in range(len(z) - 1, -1, -1):
        total = total * growth + square(load(z, i))
    return total


@kernel(inline=True)
def _zakharov(z: Floats) -> Lanes:
    slope = full(0.0)
    for i in range(len(z)):
        slope += 0.5 * (i + 1) * load(z, i)
    return squares(z, 0, 0.0) + square(slope) + square(square(slope))


@kernel(inline=True)
def rosenbrock(z: Floats) -> Lanes:
    total = full(0.0)
    for i in range(len(z) - 1):
        total += valley(z, i)
    return total


@kernel(inline=True)
def _ackley(z: Floats) -> Lanes:
    share = 1 / len(z)
    bowl = exp(-0.2 * sqrt(squares(z, 0, 0.0) * share))
    return 20 + math.e - 20.0 * bowl - exp(cosines(z) * share)


@kernel(inline=True)
def _griewank(z: Floats) -> Lanes:
    product = full(1.0)
    for i in range(len(z)):
        product *= cos_turns(load(z, i) * (1 / (math.tau * math.sqrt(i + 1))))
    return 1.0 + squares(z, 0, 0.0) * (1 / 4000) - product


@kernel(inline=True)
def _weierstrass(z: Floats) -> Lanes:
    total = full(0.0)
    for i in range(len(z)):
        height, frequency = 1.0, 1.0
        for _ in range(21):
            total += height * (cos_turns(frequency * (load(z, i) + 0.5)) + 1.0)
            height, frequency = height / 2, frequency * 3
    return total


@kernel(inline=True)
def katsuura(z: Floats) -> Lanes:
    product = full(1.0)
    for i in range(len(z)):
        teeth, stretched, height = full(0.0), load(z, i), 1.0
        for _ in range(32):
            stretched, height = stretched * 2.0, height / 2
            teeth += absolute(stretched - nearest(stretched)) * height
        product *= 1.0 + (i + 1) * teeth
    return 10 / len(z) ** 2 * (exp(log(product) * (10 / len(z) ** 1.2)) - 1.0)


@kernel(inline=True)
def _cat_or_bat(z: Floats, is_cat: bool) -> Lanes:
    squared_norm, total = squares(z, 0, -1.0), full(0.0)
    for i in range(len(z)):
        total += load(z, i) - 1.0
    if is_cat:
        groove = sqrt(absolute(squared_norm - len(z)))
    else:
        groove = absolute((squared_norm - total) * (squared_norm + total))
    return sqrt(groove) + (0.5 * squared_norm + total) / len(z) + 0.5


@kernel(inline=True)
def _griewank_rosenbrock(z: Floats) -> Lanes:
    total = full(0.0)
    for i in range(len(z)):
        height = valley(z, i)
        total += square(height) * (1 / 4000) - cos(height) + 1.0
    return total


@kernel(inline=True)
def _schaffer_f6(z: Floats) -> Lanes:
    total = full(0.0)
    for i in range(len(z)):
        squared = square(load(z, i)) + square(_following(z, i))
        total += 0.5 + (square(sin(sqrt(squared))) - 0.5) / square(1.0 + 0.001 * squared)
    return total


@kernel(inline=True)
def schaffer_f7(z: Floats) -> Lanes:
    total = full(0.0)
    for i in range(len(z) - 1):
        squared = square(load(z, i)) + square(load(z, i + 1))
        total += sqrt(sqrt(squared)) * (1.0 + square(sin(50.0 * exp(0.1 * log(squared)))))
    return square(total / (len(z) - 1))


@kernel(inline=True)
def _levy(z: Floats) -> Lanes:
    total = square(sin(math.pi / 4 * (load(z, 0) - 1.0)))
    for i in range(len(z) - 1):
        step = 0.25 * (load(z, i) - 1.0)
        total += square(step) * (1.0 + 10.0 * square(sin(math.pi * step + 1.0)))
    last = 0.25 * (load(z, len(z) - 1) - 1.0)
    return total + square(last) * (1.0 + square(sin(math.tau * last)))


@kernel(inline=True)
def _schwefel(z: Floats) -> Lanes:
    total = full(418.9828872724338 * len(z))
    for i in range(len(z)):
        shifted = load(z, i) + 420.9687462275036
        size = absolute(shifted)
        folded = if_less(500.0, size, 500.0 * (floor(size * 0.002) + 1.0) - size, size)
        excess = if_less(500.0, size, size - 500.0, 0.0)
        wave = if_less(shifted, 0.0, 0.0 - folded, folded) * sin(sqrt(absolute(folded)))
        total += square(excess) * (1e-4 / len(z)) - wave
    return total


@kernel(inline=True)
def lunacek_funnels(z: Floats) -> Lanes:
    depth = 1 - 1 / (2 * math.sqrt(len(z) + 20) - 8.2)
    near = squares(z, 0, 0.0)
    far = len(z) + depth * squares(z, 0, 2.5 + math.sqrt(5.25 / depth))
    return if_less(near, far, near, far)


@kernel(inline=True)
def basic_value(function: int, z: Floats) -> Lanes:
    """The value of the numbered basic function in every lane."""
    match function:
        case Basic.BENT_CIGAR:
            return square(load(z, 0)) + 1e6 * squares(z, 1, 0.0)
        case Basic.DISCUS:
            return 1e6 * square(load(z, 0)) + squares(z, 1, 0.0)
        case Basic.ELLIPTIC:
            return _elliptic(z)
        case Basic.ZAKHAROV:
            return _zakharov(z)
        case Basic.ROSENBROCK:
            return rosenbrock(z)
        case Basic.RASTRIGIN:
            return squares(z, 0, 0.0) + 10.0 * (len(z) - cosines(z))
        case Basic.ACKLEY:
            return _ackley(z)
        case Basic.GRIEWANK:
            return _griewank(z)
        case Basic.WEIERSTRASS:
            return _weierstrass(z)
        case Basic.KATSUURA:
            return katsuura(z)
        case Basic.HAPPY_CAT | Basic.HGBAT:
            return _cat_or_bat(z, function == Basic.HAPPY_CAT)
        case Basic.GRIEWANK_ROSENBROCK:
            return _griewank_rosenbrock(z)
        case Basic.SCHAFFER_F6:
            return _schaffer_f6(z)
        case Basic.SCHAFFER_F7:
            return schaffer_f7(z)
        case Basic.LEVY:
            return _levy(z)
        case Basic.SCHWEFEL:
            return _schwefel(z)
        case Basic.LUNACEK_FUNNELS:
            return lunacek_funnels(z)
    return 10.0 * (len(z) - cosines(z))
