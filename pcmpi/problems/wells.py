"""Random landscapes of one or many wells, which may be sharp, skewed, rippled or terraced."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcmpi.core.arrays import Array, Floats, by_dimension
from pcmpi.core.elementary import cos_turns, exp, log
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import WIDTH, Lanes, absolute, full, if_less, load, nearest
from pcmpi.core.problem import Problem
from pcmpi.problems.tiles import multiply, pack, scratch_tiles, unpack


class Walls(NamedTuple):
    """The shape that all wells of a landscape share, along each of its axes."""

    power: float
    """Of the distance: 2 is a parabola, and 1 a kink."""
    skew: float
    """How many times as steep one side is as the other."""
    wobble: float
    """The relative size of a wave in the log of the distance, which is there at every scale."""
    terrace: float
    """The width of flat steps, or 0."""
    ripple: float
    """The height of a wave of period 1."""
    outer_power: float
    """Of the sum over the axes."""


@dataclass(eq=False, repr=False, kw_only=True)
class Wells(Problem):
    """The lowest of several wells. ``centres`` and ``weights`` are (well, axis)."""

    axes: Floats
    centres: Floats
    weights: Floats
    floors: Floats
    walls: Walls

    def costs(self, candidates: Array) -> Floats:
        costs, tiles = np.empty(candidates.shape[:2]), scratch_tiles(candidates.shape[2])
        tables = (self.axes, self.centres, self.weights, self.floors, np.array(self.walls))
        _evaluate(by_dimension(candidates, np.float64), *tables, tiles, costs)
        return costs


@kernel(inline=True)
def _wall(offset: Lanes, walls: Floats) -> Lanes:
    power, skew, wobble, terrace, ripple = walls[0], walls[1], walls[2], walls[3], walls[4]
    if terrace:
        offset = nearest(offset * (1 / terrace)) * terrace
    height = offset * offset
    if power != 2.0 or wobble:
        level = log(absolute(offset))
        height = exp(power * (level + wobble * cos_turns(1.3 * level)))
    height = if_less(offset, 0.0, skew * height, height)
    return height + ripple * (1.0 - cos_turns(offset)) if ripple else height


@kernel
def _evaluate(
    columns: Floats,
    axes: Floats,
    centres: Floats,
    weights: Floats,
    floors: Floats,
    walls: Floats,
    tiles: Floats,
    costs: Floats,
) -> None:
    x, z = tiles[0], tiles[1]
    for first in range(0, costs.size, WIDTH):
        pack(columns, first, x)
        multiply(axes, 0, len(axes), x, z)
        lowest = full(np.inf)
        for well in range(len(centres)):
            depth = full(0.0)
            for d in range(len(z)):
                depth += weights[well, d] * _wall(load(z, d) - centres[well, d], walls)
            if walls[5] != 1.0:
                depth = exp(walls[5] * log(depth))
            lowest = if_less(depth + floors[well], lowest, depth + floors[well], lowest)
        unpack(lowest, first, x, costs)
