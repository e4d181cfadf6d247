"""Heterogeneous comprehensive learning particle swarm optimisation (Lynn and Suganthan, 2015)."""

from types import MappingProxyType

import numpy as np

from pcmpi.algorithms.common import (
    clip,
    index_below,
    keep_better,
    require_population,
    scatter,
    skipping,
    spread_parameters,
)
from pcmpi.core.arrays import Array, Floats, Ints, Keys, aligned_zeros
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import Key, as_pair, below, bits, fill_bits, uniform, uniform_pair
from pcmpi.core.reductions import lowest_index
from pcmpi.core.spaces import Box

SPEED_LIMIT = 0.2
"""Of each side of the box, per iteration."""
REFRESH_GAP = 5
"""Iterations without a better personal best, after which a particle picks new teachers."""


class HeterogeneousSwarm(Algorithm):
    """The first half of the swarm explores by itself; the second also follows the swarm's best.

    In each dimension a particle is drawn to the personal best of one teacher, which may be itself.
    Particles stop at the walls of the box.
    """

    space_type = Box
    parameters = (
        Parameter("w", 0.2, 0.99, human=(0.99, 0.2)),
        Parameter("c", 1.5, 3.0, human=(3.0, 1.5)),
        Parameter("c1", 0.5, 2.5, human=(2.5, 0.5)),
        Parameter("c2", 0.5, 2.5, human=(0.5, 2.5)),
    )
    # The constriction coefficients of Clerc and Kennedy (2002).
    textbook = MappingProxyType({"w": 0.7298, "c": 1.4962, "c1": 1.4962, "c2": 1.4962})

    def __init__(self, space: Box, runs: int, population: int) -> None:
        require_population(population, 4)
        shape = (runs, space.dimension, population)
        self._box = space
        self._places, self._velocities, self._memories = aligned_zeros(3, *shape)
        self._teachers = np.zeros(shape, np.uint32)
        self._memory_costs = np.full((runs, population), np.inf)
        self._stalled = np.full((runs, population), -1)
        # Eq. 2.10 of the thesis, with a = 0 and b = 0.25.
        self._learning_chance = 0.25 * np.expm1(np.linspace(0, 10, population)) / np.expm1(10)
        self.costs = self._memory_costs.copy()

    @property
    def positions(self) -> Floats:  # type: ignore[override]
        return self._places.mT

    def initialise(self, keys: Keys) -> Floats:
        limit = SPEED_LIMIT * (self._box.upper - self._box.lower)
        scatter(Box(-limit, limit), ~keys, self._velocities)
        scatter(self._box, keys, self._places)
        return self.positions

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Floats:
        _fly(
            self._places,
            self._velocities,
            self._memories,
            self._memory_costs,
            self._teachers,
            self._stalled,
            self._learning_chance,
            parameters,
            keys,
            self._box.lower,
            self._box.upper,
        )
        return self.positions

    def tell(self, costs: Floats) -> None:
        _count_stalls(costs, self._memory_costs, self._stalled)
        keep_better(self._places, costs, self._memories, self._memory_costs)
        self.costs = costs


@kernel
def _count_stalls(costs: Floats, memory_costs: Floats, stalled: Ints) -> None:
    for run in range(len(costs)):
        for i in range(costs.shape[1]):
            count = 0 if costs[run, i] < memory_costs[run, i] else stalled[run, i] + 1
            # A negative count marks a particle that has never had teachers.
            stalled[run, i] = REFRESH_GAP if stalled[run, i] < 0 else count


@kernel(inline=True)
def _choose_teachers(
    i: int, school: int, chance: float, costs: Floats, key: Key, teachers: Array
) -> None:
    """Particle i's teacher for each dimension, from among the first ``school`` particles."""
    dimension = len(teachers)
    learns = False
    for d in range(dimension):
        teachers[d, i] = i
        if uniform(key, d) < chance:
            u, v = uniform_pair(key, dimension + d)
            a, b = skipping(index_below(u, school - 1), i), skipping(index_below(v, school - 1), i)
            teachers[d, i] = a if costs[a] < costs[b] else b
            learns = True
    if not learns:
        d = below(key, 2 * dimension, dimension)
        teachers[d, i] = skipping(below(key, 2 * dimension + 1, school - 1), i)


@kernel(allocates=True)
def _fly(
    places: Floats,
    velocities: Floats,
    memories: Floats,
    memory_costs: Floats,
    teachers: Array,
    stalled: Ints,
    learning_chance: Floats,
    parameters: Floats,
    keys: Keys,
    lower: Floats,
    upper: Floats,
) -> None:
    runs, dimension, population = places.shape
    explorers = population // 2
    values, lessons = np.empty((4, population)), np.empty(population)
    words = np.empty(population, np.uint64)
    inertia, explorer_pull, pull, social_pull = values[0], values[1], values[2], values[3]
    for run in range(runs):
        costs, chosen, key = memory_costs[run], teachers[run], bits(keys[run], population)
        for i in range(population):
            if stalled[run, i] >= REFRESH_GAP:
                school = explorers if i < explorers else population
                _choose_teachers(i, school, learning_chance[i], costs, bits(keys[run], i), chosen)
                stalled[run, i] = 0
        spread_parameters(parameters, run, values)
        for i in range(explorers):
            pull[i], social_pull[i] = explorer_pull[i], 0.0
        leader = lowest_index(costs)

        for d in range(dimension):
            low, high, lead = lower[d], upper[d], memories[run, d, leader]
            limit = SPEED_LIMIT * (high - low)
            fill_bits(key, d * population, words)
            for i in range(population):
                lessons[i] = memories[run, d, chosen[d, i]]
            for i in range(population):
                u, v = as_pair(words[i])
                place = places[run, d, i]
                velocity = inertia[i] * velocities[run, d, i] + pull[i] * u * (lessons[i] - place)
                velocity = clip(velocity + social_pull[i] * v * (lead - place), -limit, limit)
                velocities[run, d, i] = velocity
                places[run, d, i] = clip(place + velocity, low, high)
