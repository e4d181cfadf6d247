"""What several algorithms need."""

import math

import numpy as np

from pcmpi.core.arrays import Array, Floats, Keys
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.random import uniform
from pcmpi.core.scalars import recast
from pcmpi.core.spaces import Box


def require_population(population: int, least: int) -> None:
    if population < least:
        raise InputError(f"this algorithm needs a population of at least {least}, not {population}")


def scatter(box: Box, keys: Keys, columns: Floats) -> None:
    """Fill (run, dimension, individual) uniformly from the box's start region."""
    start, stop = map(float, box.start_region)
    _scatter(box.lower, box.upper, start, stop, keys, columns)


@kernel
def _scatter(
    lower: Floats, upper: Floats, start: float, stop: float, keys: Keys, columns: Floats
) -> None:
    runs, dimension, population = columns.shape
    for run in range(runs):
        for d in range(dimension):
            for i in range(population):
                share = start + (stop - start) * uniform(keys[run], d * population + i)
                columns[run, d, i] = min(lower[d] + share * (upper[d] - lower[d]), upper[d])


@kernel(inline=True)
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel(inline=True)
def choose(condition: bool, new: float, old: float) -> float:
    """Adding zero keeps LLVM from making a masked store of this, which is slow on AMD's AVX2."""
    return (new if condition else old) + 0.0


@kernel(inline=True)
def spread_parameters(parameters: Floats, run: int, values: Floats) -> None:
    """Write one run's parameters as (parameter, individual), however they were given."""
    for k in range(len(values)):
        if parameters.shape[2] == 1:
            for i in range(values.shape[1]):
                values[k, i] = parameters[k, run, 0]
        else:
            for i in range(values.shape[1]):
                values[k, i] = parameters[k, run, i]


@kernel(inline=True)
def index_below(share: float, limit: int) -> int:
    """A uniform number in [0, 1) as a whole number in [0, limit)."""
    return np.int32(share * limit)  # type: ignore[return-value]


@kernel(inline=True)
def skipping(index: int, taken: int) -> int:
    """Map an index drawn from n - 1 choices to the n choices other than ``taken``."""
    return index + (index >= taken)


@kernel
def keep_better(trials: Floats, trial_costs: Floats, kept: Floats, costs: Floats) -> None:
    """Replace each individual of (run, dimension, individual) whose trial is no worse."""
    runs, dimension, population = kept.shape
    for run in range(runs):
        for d in range(dimension):
            for i in range(population):
                new, old = trials[run, d, i], kept[run, d, i]
                kept[run, d, i] = choose(trial_costs[run, i] <= costs[run, i], new, old)
        for i in range(population):
            costs[run, i] = min(trial_costs[run, i], costs[run, i])


@kernel(inline=True)
def rank_order(costs: Floats, order: Array) -> None:
    """Write the indices from best to worst. Counting vectorises, and beats sorting here."""
    for i in range(len(costs)):
        cost, ahead = costs[i], 0
        for j in range(len(costs)):
            ahead += (costs[j] < cost) | ((costs[j] == cost) & (j < i))
        order[np.uint32(ahead)] = i


@kernel(inline=True)
def worst_index(costs: Floats) -> int:
    """The first place of the highest cost."""
    highest, index = recast(-np.inf), len(costs) - 1
    for i in range(len(costs)):
        highest = max(highest, recast(costs[i]))
    for i in range(len(costs)):
        index = min(index, i if costs[i] == recast(highest) else len(costs))
    return index


def shrinking_mean(first: int, last: int) -> float:
    """The mean size, over iterations, of a population that falls linearly with the evaluations."""
    return (first - last) / math.log(first / last) if first > last else first


def drop_worst(members: Floats, costs: Floats, wanted: int) -> Floats:
    """Move the best of (run, dimension, individual) to the front, and give their costs."""
    _drop_worst(members, costs, wanted)
    return costs[:, :wanted].copy()


@kernel
def _drop_worst(members: Floats, costs: Floats, wanted: int) -> None:
    for run in range(len(costs)):
        for last in range(costs.shape[1] - 1, wanted - 1, -1):
            worst = worst_index(costs[run, : last + 1])
            costs[run, worst] = costs[run, last]
            for d in range(members.shape[1]):
                members[run, d, worst] = members[run, d, last]
