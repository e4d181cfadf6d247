"""The one kernel that evaluates BBOB's functions, each as a chain of maps and a final shape."""

import math
from enum import IntEnum

from pcmpi.core.arrays import Floats
from pcmpi.core.elementary import cos, cos_turns, exp, log, sin
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import WIDTH, Lanes, absolute, floor, full, if_less, load, sqrt, store
from pcmpi.problems import basic_functions as basic
from pcmpi.problems.basic_functions import square, squares
from pcmpi.problems.tiles import multiply, pack, unpack

REACH = 5.0
"""The box is [-5, 5] in every variable."""
SCHWEFEL_OPTIMUM = 420.96874637


class Warp(IntEnum):
    """The nonlinear map of each variable, between the two linear maps."""

    NONE = 0
    OSCILLATING = 1
    ASYMMETRIC = 2
    BOTH = 3
    SKEWED = 4
    STEPPED = 5


class Shape(IntEnum):
    SPHERE = 0
    RASTRIGIN = 1
    SLOPE = 2
    SECTOR = 3
    STEPS = 4
    ROSENBROCK = 5
    RIDGE = 6
    POWERS = 7
    WEIERSTRASS = 8
    SCHAFFER = 9
    GRIEWANK_ROSENBROCK = 10
    SCHWEFEL = 11
    PEAKS = 12
    KATSUURA = 13
    LUNACEK = 14


@kernel(inline=True)
def _larger(x: Lanes, y: Lanes) -> Lanes:
    return if_less(x, y, y, x)


@kernel(inline=True)
def _oscillated(x: Lanes) -> Lanes:
    """T_osz."""
    size = log(absolute(x))
    waves = sin(size * if_less(0.0, x, 10.0, 5.5)) + sin(size * if_less(0.0, x, 7.9, 3.1))
    return x * exp(0.049 * waves)


@kernel(inline=True)
def _warp(warp: int, z: Floats) -> None:
    # The two strengths of T_asy that BBOB uses.
    beta = 0.2 if warp == Warp.BOTH else 0.5
    for i in range(len(z)):
        x = load(z, i)
        if warp in (Warp.OSCILLATING, Warp.BOTH, Warp.SKEWED):
            x = _oscillated(x)
        if warp in (Warp.ASYMMETRIC, Warp.BOTH):
            power = log(x) * sqrt(absolute(x)) * (beta * i / (len(z) - 1))
            x = if_less(0.0, x, x * exp(if_less(power, 300.0, power, 300.0)), x)
        if warp == Warp.SKEWED and i % 2 == 0:
            x = if_less(0.0, x, 10.0 * x, x)
        if warp == Warp.STEPPED:
            x = if_less(0.5, absolute(x), floor(x + 0.5), floor(10.0 * x + 0.5) / 10.0)
        store(z, i, x)


@kernel(inline=True)
def _term(shape: int, z: Floats, i: int) -> Lanes:
    """The i-th term of a shape that is a function of a sum over the variables."""
    x = load(z, i)
    match shape:
        case Shape.SLOPE:
            return _larger(x, full(0.0))
        case Shape.SECTOR:
            return square(if_less(0.0, x, 100.0 * x, x))
        case Shape.POWERS:
            return exp(log(absolute(x)) * (2 + 4 * i / (len(z) - 1)))
        case Shape.WEIERSTRASS:
            total, height, turns = full(0.0), 1.0, x + 0.5
            for _ in range(12):
                total += height * (cos_turns(turns) + 1.0)
                height, turns = height / 2, turns * 3.0
            return total
        case Shape.GRIEWANK_ROSENBROCK:
            valley = basic.valley(z, i)
            return (valley * (1 / 4000) - cos(valley) + 1.0) * (i + 1 < len(z))
    x += SCHWEFEL_OPTIMUM
    excess = _larger(absolute(x) - 500.0, full(0.0))
    return square(excess) + (418.9828872724339 - x * sin(sqrt(absolute(x)))) / len(z)


@kernel(inline=True)
def _summed(shape: int, z: Floats) -> Lanes:
    total = full(0.0)
    for i in range(len(z)):
        total += _term(shape, z, i)
    match shape:
        case Shape.SECTOR:
            return exp(0.9 * log(_oscillated(total)))
        case Shape.POWERS:
            return sqrt(total)
        case Shape.WEIERSTRASS:
            return total * square(total) * (10 / len(z) ** 3)
        case Shape.GRIEWANK_ROSENBROCK:
            return total * (10 / (len(z) - 1))
        case Shape.SCHWEFEL:
            return 0.01 * total
    return total


@kernel(inline=True)
def _gallagher(peaks: Floats, z: Floats) -> Lanes:
    """Each peak is its centre, its scales and the log of its height, as three rows."""
    highest = full(-math.inf)
    for k in range(len(peaks)):
        distance = full(0.0)
        for i in range(len(z)):
            distance += peaks[k, 1, i] * square(load(z, i) - peaks[k, 0, i])
        highest = _larger(peaks[k, 2, 0] - distance * (0.5 / len(z)), highest)
    return square(_oscillated(10.0 - exp(highest)))


@kernel(inline=True)
def _value(shape: int, peaks: Floats, inner: Floats, z: Floats, unwarped_first: Lanes) -> Lanes:
    """``inner`` is the tile before the second linear map, and ``z`` the tile after it."""
    match shape:
        case Shape.SPHERE:
            return squares(z, 0, 0.0)
        case Shape.RASTRIGIN | Shape.LUNACEK:
            bowl = basic.lunacek_funnels(inner) if shape == Shape.LUNACEK else squares(z, 0, 0.0)
            return bowl + 10.0 * (len(z) - basic.cosines(z))
        case Shape.STEPS:
            return 0.1 * _larger(absolute(unwarped_first) * 1e-4, squares(z, 0, 0.0))
        case Shape.ROSENBROCK:
            return basic.rosenbrock(z)
        case Shape.RIDGE:
            return square(load(z, 0)) + 100.0 * sqrt(squares(z, 1, 0.0))
        case Shape.SCHAFFER:
            return basic.schaffer_f7(z)
        case Shape.PEAKS:
            return _gallagher(peaks, z)
        case Shape.KATSUURA:
            return basic.katsuura(z)
    return _summed(shape, z)


@kernel
def evaluate(
    columns: Floats,
    centre: Floats,
    first_map: Floats,
    warp: int,
    second_map: Floats,
    shape: int,
    peaks: Floats,
    penalty: float,
    offset: float,
    tiles: Floats,
    costs: Floats,
) -> None:
    """shape(second_map @ warp(first_map @ (x - centre))), with a penalty outside the box."""
    z, inner = tiles[0], tiles[1]
    for first in range(0, costs.size, WIDTH):
        pack(columns, first, z)
        outside = full(0.0)
        for d in range(len(z)):
            outside += square(_larger(absolute(load(z, d)) - REACH, full(0.0)))
            store(z, d, load(z, d) - centre[d])
        multiply(first_map, 0, len(z), z, inner)
        unwarped_first = load(inner, 0)
        _warp(warp, inner)
        multiply(second_map, 0, len(z), inner, z)
        value = _value(shape, peaks, inner, z, unwarped_first)
        unpack(value + penalty * outside + offset, first, z, costs)
