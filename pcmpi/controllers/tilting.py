"""Parameter values that differ between the individuals of a population."""

import math

import numpy as np

from pcmpi.core.arrays import Floats, Ints, Keys, Singles
from pcmpi.core.kernel import kernel
from pcmpi.core.policy import Tilt

_SATURATED = 1 - 1e-7
"""Actions are clipped here, so that their odds stay finite."""
_ELITE_SHARE, _ELITE_PLACE = 0.2, 2.5


class Tilting:
    """Turns a central action, and one action for each tilt, into values for each individual.

    Before its tanh, an individual's action is the central one plus each tilt times its place in
    that tilt's order, from -1 to 1. The elite's places fall from 2.5 for the best individual to 0
    for all outside the best fifth. Equal costs share a place.
    """

    def __init__(self, tilts: tuple[Tilt, ...], ranges: Floats) -> None:
        blocks = {tilt: block for block, tilt in enumerate(tilts, start=1)}
        self._blocks = np.array([blocks.get(tilt, 0) for tilt in ("rank", "index", "elite")])
        self._ranges = ranges

    def decide(self, actions: Singles) -> None:
        """Take new actions, (run, output)."""
        self._actions, self._odds = actions, np.empty((2, 0, 0, 0))

    def values(self, costs: Floats) -> Floats:
        """(parameter, run, individual), for a population with these costs."""
        shape = (len(self._ranges), *costs.shape)
        if self._odds.shape[1:] != shape:
            self._odds = np.empty((2, *shape))
            _tabulate(self._actions, self._blocks, self._odds)
        values, ranks = np.empty(shape), np.empty(shape[2], np.uint64)
        _assign(self._odds, costs, costs.argsort(axis=1), self._ranges, ranks, values)
        return values


@kernel(inline=True)
def _odds(action: float) -> float:
    """The odds (1 - s) / s of the share s of its range that an action stands for."""
    # A diverged network gives NaN, which must not reach an algorithm.
    bounded = min(max(action, -_SATURATED), _SATURATED) if abs(action) <= 1.0 else 0.0
    return (1.0 - bounded) / (1.0 + bounded)


@kernel(inline=True)
def _powers(base: float, powers: Floats) -> None:
    """Write the powers of ``base`` for exponents evenly spaced from -1 to 1."""
    if base == 1.0:
        powers[:] = 1.0
        return
    value, ratio = 1.0 / base, base ** (2.0 / max(len(powers) - 1, 1))
    for i in range(len(powers)):
        powers[i] = value
        value *= ratio


@kernel
def _tabulate(actions: Singles, blocks: Ints, odds: Floats) -> None:
    """Write the odds by rank, and their factors by index. Block 0 stands for an absent tilt."""
    _, count, runs, population = odds.shape
    elite = math.ceil(_ELITE_SHARE * population)
    for k in range(count):
        for run in range(runs):
            for order in range(2):
                slope = actions[run, blocks[order] * count + k] if blocks[order] else 0.0
                _powers(_odds(np.float64(slope)), odds[order, k, run])
            by_rank, centre = odds[0, k, run], _odds(np.float64(actions[run, k]))
            for place in range(population):
                by_rank[place] *= centre
            if blocks[2]:
                slope = actions[run, blocks[2] * count + k]
                ratio, factor = _odds(np.float64(slope)) ** (_ELITE_PLACE / elite), 1.0
                for place in range(elite - 1, -1, -1):
                    factor *= ratio
                    by_rank[place] *= factor


@kernel
def _assign(
    odds: Floats, costs: Floats, orders: Ints, ranges: Floats, ranks: Keys, values: Floats
) -> None:
    count, runs, population = values.shape
    for run in range(runs):
        rank, previous = 0, np.nan
        for place in range(population):
            member = np.uint64(orders[run, place])
            rank = rank if costs[run, member] == previous else place
            ranks[member], previous = rank, costs[run, member]
        for k in range(count):
            low, high, own = ranges[k, 0], ranges[k, 1], values[k, run]
            for i in range(population):
                own[i] = odds[0, k, run, ranks[i]]
            for i in range(population):
                own[i] = min(low + (high - low) / (1.0 + own[i] * odds[1, k, run, i]), high)
