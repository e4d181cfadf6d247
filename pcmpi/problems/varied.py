"""Random training problems with the troubles of real ones.

Beside the generated functions there are wells and model fits. Any of them may have its optimum on
the bounds, variables of very different scales, a penalty cliff, or noise.
"""

import functools
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from pcmpi.core.arrays import Array, Floats, by_dimension
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.problem import Problem
from pcmpi.core.random import bits, uniform
from pcmpi.core.scalars import recast
from pcmpi.core.seeds import derive
from pcmpi.core.spaces import Box
from pcmpi.problems.fits import SHAPE_RANGES, TIMES, Curve, Fit, squared_residuals
from pcmpi.problems.generated import MAX_DIMENSION, generated, linear_map
from pcmpi.problems.wells import Walls, Wells

_TOLERANCE = 1e-5
"""Coarser than the benchmarks', so that the last digits do not outweigh finding the right basin."""
_LARGEST_FIT = 16
_OWN_NUMBERS = 10**6
"""Added to a number, so that ``varied:1`` is not built on ``generated:1``."""


@dataclass(eq=False, repr=False, kw_only=True)
class Troubled(Problem):
    """``offset`` + ``base``, with noise, and a penalty where ``normal`` . x exceeds ``edge``."""

    base: Problem
    normal: Floats
    edge: float
    penalty: float
    noise: float
    offset: float

    def costs(self, candidates: Array) -> Floats:
        if not (self.noise or self.penalty):
            return self.base.costs(candidates) + self.offset
        columns = by_dimension(candidates, np.float64)
        costs = self.base.costs(columns.mT)
        _trouble(columns, self.normal, self.edge, self.penalty, self.noise, self.offset, costs)
        return costs


@functools.cache
def varied(number: int, dimension: int) -> Problem:
    if not 1 <= dimension <= MAX_DIMENSION:
        raise InputError(f"varied problems have 1 to {MAX_DIMENSION} variables, not {dimension}")
    name, rng = f"varied:{number}:d{dimension}", np.random.default_rng(derive(number, dimension))
    names: dict[str, Any] = {"name": name, "family": name, "fingerprint": name}
    kind, base = rng.random(), None
    if kind < 0.14 and 2 <= dimension <= _LARGEST_FIT:
        base, best = _fit(dimension, names, rng)
    elif kind < 0.5 or dimension == 1:
        base, best = _wells(dimension, names, rng)
    else:
        base = generated(_OWN_NUMBERS + number, dimension)
        best = base.components[0].centre
    box = cast(Box, base.space) if isinstance(base, Fit) else _box_around(best, rng)
    normal = rng.standard_normal(dimension) / (box.upper - box.lower)
    offset = float(rng.choice([0.0, 10.0, 1000.0]))
    return Troubled(
        **names,
        space=box,
        optimum=offset,
        tolerance=_TOLERANCE,
        base=base,
        normal=normal,
        edge=float(normal @ best + rng.choice([1e-9, 0.05])),
        penalty=10 ** rng.uniform(2, 8) if rng.random() < 0.08 else 0.0,
        noise=10 ** rng.uniform(-7, -0.5) if rng.random() < 0.08 else 0.0,
        offset=offset,
    )


def _box_around(best: Floats, rng: np.random.Generator) -> Box:
    lower, upper = np.full((2, len(best)), [[-100.0], [100.0]])
    if rng.random() < 0.12:
        lower = np.where(rng.random(len(best)) < rng.uniform(0.1, 0.7), best, lower)
    if rng.random() < 0.08:
        upper *= np.where(rng.random(len(best)) < 0.4, 10 ** rng.uniform(0, 2.5, len(best)), 1)
    return Box(lower, upper)


def _wells(dimension: int, names: Any, rng: np.random.Generator) -> tuple[Problem, Floats]:
    def sometimes(chance: float, value: float, otherwise: float) -> float:
        return value if rng.random() < chance else otherwise

    count = int(sometimes(0.3, 2 ** rng.uniform(1, 5.5), 1))
    is_single = count == 1
    separable = is_single and rng.random() < 0.25
    axes = (np.eye(dimension) if separable else linear_map(dimension, rng)) * rng.uniform(0.02, 0.1)
    walls = Walls(
        power=sometimes(0.45 * is_single, rng.uniform(0.8, 5), 2.0),
        skew=sometimes(0.3, 10 ** rng.uniform(0, 3), 1.0),
        wobble=sometimes(0.3 * is_single, rng.uniform(0.02, 0.2), 0.0),
        terrace=sometimes(0.12, 10 ** rng.uniform(-1.5, 0), 0.0),
        ripple=sometimes(0.6 if separable else 0.15, 10 ** rng.uniform(0, 1.3), 0.0),
        outer_power=sometimes(0.35, rng.uniform(0.3, 1.5), 1.0),
    )
    decades = rng.uniform(0, 6.5 if is_single and not walls.ripple else 2)
    weights = 10 ** (decades * rng.random((count, dimension)))
    # The deepest well is often among the narrowest.
    weights[0] *= sometimes(0.5, 10 ** rng.uniform(0, 1.5 / dimension**0.5), 1.0)
    places = rng.uniform(-85, 85, (count, dimension))
    floors = np.append(0.0, rng.uniform(0.5, 10, count - 1))
    box = Box(np.full(dimension, -100.0), np.full(dimension, 100.0))
    wells = Wells(
        **names,
        space=box,
        walls=walls,
        axes=axes,
        centres=places @ axes.T,
        weights=weights,
        floors=floors,
    )
    return wells, places[0]


def _fit(dimension: int, names: Any, rng: np.random.Generator) -> tuple[Problem, Floats]:
    curves, ranges = [], list[tuple[float, float]]()
    while left := dimension - len(ranges):
        fitting = [c for c in Curve if 0 < len(SHAPE_RANGES[c]) < left] or [Curve.CONSTANT]
        curve = fitting[rng.integers(len(fitting))]
        curves.append((curve, len(ranges)))
        ranges += [(3, 100), *SHAPE_RANGES[curve]]
    best, table = np.exp(rng.uniform(*np.log(ranges).T)), np.array(curves, np.int64)
    # Every curve is positive, so the model is the root of its squared residual from zero.
    squares = [squared_residuals(best[None, None], table, t, 0 * t) for t in TIMES[:, None]]
    box = Box(0 * best, best * 10 ** rng.uniform(0.1, rng.uniform(0.5, 1.5), dimension))
    return Fit(**names, space=box, curves=table, data=np.sqrt(squares).ravel()), best


@kernel
def _trouble(
    columns: Floats,
    normal: Floats,
    edge: float,
    penalty: float,
    noise: float,
    offset: float,
    costs: Floats,
) -> None:
    for run in range(len(costs)):
        for i in range(costs.shape[1]):
            along = 0.0
            for d in range(len(normal)):
                along += normal[d] * columns[run, d, i]
            # The noise is a hash of the point, so that runs still repeat.
            costs[run, i] *= 1.0 + noise * uniform(bits(np.uint64(recast(along)), 0), 0)
            costs[run, i] += offset + (penalty * (1.0 + along - edge) if along > edge else 0.0)
