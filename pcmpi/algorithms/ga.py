"""A generational genetic algorithm on bit strings (Holland, 1975; Goldberg, 1989)."""

import numpy as np

from pcmpi.algorithms.common import index_below, require_population
from pcmpi.core.arrays import Array, Floats, Keys
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import Key, bits, fill_bits, uniform, uniform_pair
from pcmpi.core.reductions import lowest_index
from pcmpi.core.spaces import Bits

_DRAW_LIMIT = 2**15
"""Each bit draws 15 random bits for its mutation, and one more for crossover."""


class GeneticAlgorithm(Algorithm):
    """Tournaments of two, uniform crossover, and mutation bit by bit.

    The ``elites`` best individuals, rounded to a whole number, pass on unchanged.
    """

    space_type = Bits
    parameters = (
        Parameter("mutation", 0.001, 1.0, human=(0.1, 0.1)),
        Parameter("crossover", 0.001, 1.0, human=(0.75, 0.75)),
        Parameter("elites", 1.0, 5.0, human=(2.0, 2.0)),
    )
    per_individual = False

    def __init__(self, space: Bits, runs: int, population: int) -> None:
        require_population(population, 2)
        self.positions, self._children = np.zeros((2, runs, population, space.dimension), np.uint8)
        self.costs = np.full((runs, population), np.inf)

    def initialise(self, keys: Keys) -> Array:
        _toss_coins(keys, self._children.reshape(len(keys), -1))
        return self._children

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Array:
        _breed(self.positions, self.costs, parameters, keys, self._children)
        return self._children

    def tell(self, costs: Floats) -> None:
        self.positions, self._children, self.costs = self._children, self.positions, costs


@kernel
def _toss_coins(keys: Keys, genes: Array) -> None:
    for run in range(len(keys)):
        for i in range(genes.shape[1]):
            genes[run, i] = uniform(keys[run], i) < 0.5


@kernel(inline=True)
def _tournament(costs: Floats, key: Key, number: int) -> int:
    u, v = uniform_pair(key, number)
    a, b = index_below(u, len(costs)), index_below(v, len(costs))
    return a if costs[np.uint32(a)] <= costs[np.uint32(b)] else b


@kernel(inline=True)
def _copy_row(source: Array, row: int, target: Array, place: int) -> None:
    for d in range(source.shape[1]):
        target[np.uint32(place), d] = source[np.uint32(row), d]


@kernel(allocates=True)
def _breed(parents: Array, costs: Floats, parameters: Floats, keys: Keys, children: Array) -> None:
    runs, population, dimension = parents.shape
    pairs = (population + 1) // 2
    half = pairs * dimension
    # Row k of the first half mates with row k of the second, so that one flat loop breeds all.
    mates = np.empty((2 * pairs, dimension), np.uint8)
    genes = mates.reshape(-1)
    words = np.empty(half // 2 + 1, np.uint64)
    draws = words.view(np.uint16)
    swaps = np.empty((pairs, dimension), np.uint8)
    swappable, unranked = swaps.reshape(-1), np.empty(population)
    for run in range(runs):
        mutation, crossover, elites = parameters[:, run, 0]
        old, old_costs, new = parents[run], costs[run], children[run]
        pick_key, pair_key, gene_key = bits(keys[run], 0), bits(keys[run], 1), bits(keys[run], 2)
        for k in range(2 * pairs):
            _copy_row(old, _tournament(old_costs, pick_key, k), mates, k)
        for k in range(pairs):
            swaps[k] = uniform(pair_key, k) < crossover
        fill_bits(gene_key, 0, words)
        threshold = np.uint16(round(min(max(mutation, 0.0), 1.0) * _DRAW_LIMIT))
        first, second, later_draws = genes[:half], genes[half:], draws[half:]
        for k in range(half):
            exchanged = (first[k] ^ second[k]) & swappable[k] & draws[k]
            first[k] ^= exchanged ^ (np.uint16(draws[k] >> 1) < threshold)
            second[k] ^= exchanged ^ (np.uint16(later_draws[k] >> 1) < threshold)
        flat = new.reshape(-1)
        for k in range(len(flat)):
            flat[k] = genes[k]

        for i in range(population):
            unranked[i] = old_costs[i]
        for place in range(min(round(elites), population)):
            best = lowest_index(unranked)
            _copy_row(old, best, new, place)
            unranked[best] = np.inf
