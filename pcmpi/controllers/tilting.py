"""Parameter values that differ between the individuals of a population."""

import numpy as np

from pcmpi.core.arrays import Floats, Ints, Singles
from pcmpi.core.kernel import kernel
from pcmpi.core.policy import Tilt

_SATURATED = 1 - 1e-7
"""Actions are clipped here, so that their odds stay finite."""


def tilted(actions: Singles, tilts: tuple[Tilt, ...], costs: Floats, ranges: Floats) -> Floats:
    """(parameter, run, individual), from a central action and one for each tilt.

    Before its tanh, an individual's action is the central one plus each tilt times its place in
    that tilt's order, from -1 to 1. Equal costs share a place.
    """
    blocks = {tilt: block for block, tilt in enumerate(tilts, start=1)}
    by_rank, by_index = blocks.get("rank", 0), blocks.get("index", 0)
    return _tilted(actions, by_rank, by_index, costs, costs.argsort(axis=1), ranges)


@kernel(inline=True)
def _odds(action: float) -> float:
    """The odds (1 - s) / s of the share s of its range that an action stands for."""
    # A diverged network gives NaN, which must not reach an algorithm.
    bounded = min(max(action, -_SATURATED), _SATURATED) if abs(action) <= 1.0 else 0.0
    return (1.0 - bounded) / (1.0 + bounded)


@kernel(inline=True)
def _powers(base: float, powers: Floats) -> None:
    """Write the powers of ``base`` for exponents evenly spaced from -1 to 1."""
    value, ratio = 1.0 / base, base ** (2.0 / max(len(powers) - 1, 1))
    for i in range(len(powers)):
        powers[i] = value
        value *= ratio


@kernel(allocates=True)
def _tilted(
    actions: Singles, by_rank: int, by_index: int, costs: Floats, orders: Ints, ranges: Floats
) -> Floats:
    """``by_rank`` and ``by_index`` number the blocks of actions; 0 is for an absent tilt."""
    (runs, population), count = costs.shape, len(ranges)
    values, ranks = np.empty((count, runs, population)), np.empty(population, np.uint64)
    of_rank, of_index = np.ones(population), np.ones(population)
    for run in range(runs):
        rank, previous = 0, np.nan
        for place, i in enumerate(orders[run]):
            rank = rank if costs[run, i] == previous else place
            ranks[i], previous = rank, costs[run, i]
        for k in range(count):
            if by_rank:
                _powers(_odds(np.float64(actions[run, by_rank * count + k])), of_rank)
            if by_index:
                _powers(_odds(np.float64(actions[run, by_index * count + k])), of_index)
            centre, low, high = _odds(np.float64(actions[run, k])), ranges[k, 0], ranges[k, 1]
            for i in range(population):
                odds = centre * of_rank[ranks[i]] * of_index[i]
                values[k, run, i] = min(low + (high - low) / (1.0 + odds), high)
    return values
