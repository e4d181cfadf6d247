"""Continuous functions described by tables, and the one kernel that evaluates them.

A function is a blend of components. A component has a centre and is a sum of terms. A term is a
basic function of a linear map of the distance from that centre. Scales, permutations and sign
changes are all folded into the maps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcmpi.core.arrays import Array, Floats, Ints, by_dimension
from pcmpi.core.elementary import exp
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import WIDTH, Lanes, full, if_less, load, sqrt, store
from pcmpi.core.problem import Problem
from pcmpi.problems.basic_functions import Basic, basic_value
from pcmpi.problems.tiles import multiply, pack, scratch_tiles, unpack


class Term(NamedTuple):
    function: Basic
    matrix: Floats
    """(the function's variables, the problem's dimension)"""


class Component(NamedTuple):
    centre: Floats
    terms: Sequence[Term]
    width: float = 1.0
    height: float = 1.0
    bias: float = 0.0


@dataclass(eq=False, repr=False, kw_only=True)
class Composite(Problem):
    """Components blended by nearness to their centres, plus ``offset``."""

    components: Sequence[Component]
    offset: float = 0.0

    def __post_init__(self) -> None:
        parts = self.components
        terms = [(c, term) for c, part in enumerate(parts) for term in part.terms]
        stops = np.cumsum([len(term.matrix) for _, term in terms])
        self._tables = (
            np.array([part.centre for part in parts], float),
            np.array([(part.width, part.height, part.bias) for part in parts], float),
            np.array(
                [
                    (c, term.function, stop - len(term.matrix), stop)
                    for (c, term), stop in zip(terms, stops, strict=True)
                ],
                np.int64,
            ),
            np.ascontiguousarray(np.concatenate([term.matrix for _, term in terms]), float),
            float(self.offset),
        )

    def costs(self, candidates: Array) -> Floats:
        runs, population, dimension = candidates.shape
        columns, costs = by_dimension(candidates, np.float64), np.empty((runs, population))
        centres, shapes, terms, matrix, offset = self._tables
        _evaluate(columns, centres, shapes, terms, matrix, offset, scratch_tiles(dimension), costs)
        return costs


@kernel(inline=True)
def _blend(
    x: Floats, centres: Floats, shapes: Floats, terms: Ints, matrix: Floats, y: Floats, z: Floats
) -> Lanes:
    """The function's value at the tile ``x``. ``y`` and ``z`` are scratch space."""
    weighted, weights, plain = full(0.0), full(0.0), full(0.0)
    term = 0
    for component in range(len(centres)):
        squared, value = full(0.0), full(0.0)
        for d in range(len(x)):
            difference = load(x, d) - centres[component, d]
            store(y, d, difference)
            squared += difference * difference
        while term < len(terms) and terms[term, 0] == component:
            first, stop = terms[term, 2], terms[term, 3]
            multiply(matrix, first, stop, y, z)
            value += basic_value(terms[term, 1], z[: stop - first])
            term += 1
        value = shapes[component, 1] * value + shapes[component, 2]
        if len(centres) == 1:
            return value
        nearness = exp(squared * (-0.5 / (len(x) * shapes[component, 0] ** 2))) / sqrt(squared)
        weight = if_less(0.0, squared, nearness, 1e99)
        weighted, weights, plain = weighted + weight * value, weights + weight, plain + value
    return if_less(0.0, weights, weighted / weights, plain * (1 / len(centres)))


@kernel
def _evaluate(
    columns: Floats,
    centres: Floats,
    shapes: Floats,
    terms: Ints,
    matrix: Floats,
    offset: float,
    tiles: Floats,
    costs: Floats,
) -> None:
    x, y, z = tiles[0], tiles[1], tiles[2]
    for first in range(0, costs.size, WIDTH):
        pack(columns, first, x)
        unpack(_blend(x, centres, shapes, terms, matrix, y, z) + offset, first, y, costs)
