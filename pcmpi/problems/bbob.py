"""The 24 noiseless BBOB functions (Hansen, Finck, Ros and Auger, 2009), with COCO's instances.

COCO's and IOHprofiler's own code takes many times as long as a whole step of a search.
"""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pcmpi.core.arrays import Array, Floats, by_dimension
from pcmpi.core.errors import InputError
from pcmpi.core.problem import Problem
from pcmpi.core.spaces import Box
from pcmpi.problems import bbob_instances as instances
from pcmpi.problems.bbob_functions import REACH, SCHWEFEL_OPTIMUM, Shape, Warp, evaluate
from pcmpi.problems.tiles import scratch_tiles

FUNCTIONS = range(1, 25)
MAX_DIMENSION, MAX_INSTANCE = 100, 100_000
_SECOND_SEED = 1_000_000


class Chain(NamedTuple):
    """The arguments of ``evaluate`` that make one function. ``centre`` is its optimal point."""

    centre: Floats
    first_map: Floats
    warp: Warp
    second_map: Floats
    shape: Shape
    peaks: Floats = np.empty((0, 3, 0))
    penalty: float = 0.0


@dataclass(eq=False, repr=False, kw_only=True)
class BBOBFunction(Problem):
    chain: Chain
    optimum: float = field()

    def costs(self, candidates: Array) -> Floats:
        runs, population, dimension = candidates.shape
        columns, costs = by_dimension(candidates, np.float64), np.empty((runs, population))
        evaluate(columns, *self._arguments, scratch_tiles(dimension), costs)
        return costs

    def __post_init__(self) -> None:
        centre, first, warp, second, shape, peaks, penalty = self.chain
        maps = np.ascontiguousarray(first), int(warp), np.ascontiguousarray(second), int(shape)
        self._arguments = (centre, *maps, peaks, float(penalty), self.optimum)


@functools.cache
def bbob(function: int, dimension: int, instance: int) -> BBOBFunction:
    if function not in FUNCTIONS:
        raise InputError(f"BBOB has the functions f1 to f24, not f{function}")
    if not 2 <= dimension <= MAX_DIMENSION:
        raise InputError(f"BBOB's functions have 2 to {MAX_DIMENSION} variables, not {dimension}")
    if not 1 <= instance <= MAX_INSTANCE:
        raise InputError(f"BBOB has the instances 1 to {MAX_INSTANCE:,}, not {instance}")
    # F4 and F18 are harder versions of F3 and F17, and share their random numbers.
    seed = {4: 3, 18: 17}.get(function, function) + 10_000 * instance
    name = f"bbob:f{function}:d{dimension}" + f":i{instance}" * (instance > 1)
    return BBOBFunction(
        name=name,
        family=f"bbob:f{function}",
        fingerprint=name,
        space=Box(np.full(dimension, -REACH), np.full(dimension, REACH)),
        optimum=instances.optimal_value(seed),
        chain=_chain(function, dimension, seed),
    )


def _chain(function: int, dimension: int, seed: int) -> Chain:
    """``r`` and ``q`` are the two rotations of the definitions, and ``stretch`` is Lambda."""
    r, q = (instances.rotation(s, dimension) for s in (seed + _SECOND_SEED, seed))
    centre, plain = instances.optimal_point(seed, dimension), np.eye(dimension)
    is_first, signs = np.arange(dimension) == 0, np.diag(np.sign(centre))
    scale = max(1, np.sqrt(dimension) / 8)

    def stretch(condition: float) -> Floats:
        return np.diag(condition ** np.linspace(0, 0.5, dimension))

    def linear(shape: Shape, matrix: Floats, at: Floats = centre) -> Chain:
        return Chain(at, matrix, Warp.NONE, plain, shape)

    match function:
        case 1:
            return linear(Shape.SPHERE, plain)
        case 2 | 10:
            rotation = plain if function == 2 else r
            return Chain(centre, rotation, Warp.OSCILLATING, stretch(1e6), Shape.SPHERE)
        case 3:
            return Chain(centre, plain, Warp.BOTH, stretch(10), Shape.RASTRIGIN)
        case 4:
            centre[::2] = abs(centre[::2])
            return Chain(centre, plain, Warp.SKEWED, stretch(10), Shape.RASTRIGIN, penalty=100)
        case 5:
            return linear(Shape.SLOPE, -signs @ stretch(100), REACH * np.sign(centre))
        case 6:
            return linear(Shape.SECTOR, signs @ r @ stretch(10) @ q)
        case 7:
            maps = stretch(10) @ q, Warp.STEPPED, stretch(100) @ r
            return Chain(centre, *maps, Shape.STEPS, penalty=1)
        case 8:
            return linear(Shape.ROSENBROCK, scale * plain, 0.75 * centre)
        case 9 | 19:
            shape = Shape.ROSENBROCK if function == 9 else Shape.GRIEWANK_ROSENBROCK
            return linear(shape, scale * q, q.sum(axis=0) / (2 * scale))
        case 11:
            discus = np.diag(np.where(is_first, 1e3, 1))
            return Chain(centre, r, Warp.OSCILLATING, discus, Shape.SPHERE)
        case 12:
            cigar = np.diag(np.where(is_first, 1, 1e3)) @ r
            centre = instances.optimal_point(seed + _SECOND_SEED, dimension)
            return Chain(centre, r, Warp.ASYMMETRIC, cigar, Shape.SPHERE)
        case 13:
            return linear(Shape.RIDGE, r @ stretch(10) @ q)
        case 14:
            return linear(Shape.POWERS, r)
        case 15:
            return Chain(centre, r, Warp.BOTH, r @ stretch(10) @ q, Shape.RASTRIGIN)
        case 16:
            maps = r, Warp.OSCILLATING, r @ stretch(0.01) @ q
            return Chain(centre, *maps, Shape.WEIERSTRASS, penalty=10 / dimension)
        case 17 | 18:
            maps = r, Warp.ASYMMETRIC, stretch(10 if function == 17 else 1000) @ q
            return Chain(centre, *maps, Shape.SCHAFFER, penalty=10)
        case 20:
            sides = np.sign(instances.uniforms(seed, dimension) - 0.5)
            coupled = 200 * stretch(10) @ (plain + np.eye(dimension, k=-1) / 4) * sides
            return linear(Shape.SCHWEFEL, coupled, sides * SCHWEFEL_OPTIMUM / 200)
        case 21 | 22:
            return _gallagher(101 if function == 21 else 21, q, seed)
        case 23:
            return linear(Shape.KATSUURA, r @ stretch(100) @ q)._replace(penalty=1)
    sides = np.sign(instances.normals(seed, dimension))
    maps = np.diag(2 * sides), Warp.NONE, r @ stretch(100) @ q
    return Chain(1.25 * sides, *maps, Shape.LUNACEK, penalty=1e4)


def _gallagher(count: int, rotation: Floats, seed: int) -> Chain:
    """The first peak is the highest. The others get their conditions in a random order."""
    dimension = len(rotation)
    reach, first_condition = (5.0, np.sqrt(1000)) if count == 101 else (4.9, 1000)
    places = reach * (2 * instances.uniforms(seed, count * dimension).reshape(count, -1) - 1)
    places[0] *= 0.8
    order = instances.uniforms(seed, count - 1).argsort()
    conditions = np.r_[first_condition, 1000 ** (order / (count - 2))]
    axes = np.array(
        [instances.uniforms(seed + 1000 * k, dimension).argsort() for k in range(count)]
    )
    peaks = np.empty((count, 3, dimension))
    peaks[:, 0] = (places - places[0]) @ rotation.T
    peaks[:, 1] = conditions[:, None] ** (axes / (dimension - 1) - 0.5)
    peaks[:, 2] = np.log(np.r_[10, np.linspace(1.1, 9.1, count - 1)])[:, None]
    return Chain(places[0], rotation, Warp.NONE, np.eye(dimension), Shape.PEAKS, peaks, 1)
