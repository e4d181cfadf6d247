"""The MAX-MIN ant system (Stuetzle and Hoos, 1997)."""

import numpy as np

from pcmpi.algorithms.common import clip, require_population
from pcmpi.core.arrays import Array, Floats, Keys, Singles
from pcmpi.core.elementary import exp, log
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import WIDTH, if_less, load, store
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import Key, below, bits, uniform
from pcmpi.core.reductions import lowest_index
from pcmpi.core.spaces import Tours

MAX_CITIES = 3000
LEAST_EVAPORATION = 1e-3
"""Keeps the upper pheromone limit finite when nothing evaporates."""
_FAINTEST = -80.0
"""The log of the least attraction, relative to the greatest, that a float32 can represent."""


class AntColony(Algorithm):
    """Ants build tours city by city, drawn by pheromone**alpha * (1 / distance)**beta (Eq. 2.12).

    ``rho`` is the share of pheromone that persists. One tour deposits 1 / length each iteration:
    the best so far with the chance ``best_so_far``, and otherwise the last iteration's best.
    Pheromone is kept between 1 / ((1 - rho) * best length) and that limit over twice the cities.
    """

    space_type = Tours
    parameters = (
        Parameter("alpha", 0.0, 4.0, human=(1.0, 1.0)),
        Parameter("beta", 0.0, 4.0, human=(2.0, 2.0)),
        Parameter("rho", 0.0, 1.0, human=(0.98, 0.98)),
        Parameter("best_so_far", 0.0, 1.0, human=(0.0, 1.0)),
    )
    per_individual = False

    def __init__(self, space: Tours, runs: int, population: int) -> None:
        require_population(population, 1)
        if (cities := space.dimension) > MAX_CITIES:
            raise InputError(f"aco takes at most {MAX_CITIES:,} cities; aco_ls takes more")
        self._nearness = _log_nearness(space.distances)
        # The first update cuts this down to the upper limit, where MAX-MIN starts.
        self._trails = np.full((runs, *self._nearness.shape), 1e300)
        self._attraction = np.ones((2, *self._nearness.shape), np.float32)
        self._best_tours = np.zeros((runs, cities), np.int32)
        self._best_costs = np.full(runs, np.inf)
        self.positions = np.zeros((runs, population, cities), np.int32)
        self.costs = np.full((runs, population), np.inf)

    def initialise(self, keys: Keys) -> Array:
        for key, tours in zip(keys, self.positions, strict=True):
            _walk(self._attraction[0], self._attraction[1], key, tours)
        return self.positions

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Array:
        if parameters[:2].min() < 0:
            raise InputError("aco's alpha and beta may not be negative")
        _advance(
            self._trails,
            self._nearness,
            self._attraction,
            self._best_tours,
            self._best_costs,
            self.costs,
            parameters,
            keys,
            self.positions,
        )
        return self.positions

    def tell(self, costs: Floats) -> None:
        self.costs = costs


def _log_nearness(distances: Floats) -> Floats:
    """log(1 / distance), at most 0, with rows padded to whole tiles."""
    # Coincident cities count as a tenth as far apart as the closest distinct pair.
    shortest = np.min(distances, where=distances > 0, initial=distances.max() or 1.0)
    nearness = np.log(0.1 * shortest / np.maximum(distances, 0.1 * shortest))
    return np.pad(nearness, ((0, 0), (0, -len(distances) % WIDTH)))


@kernel(allocates=True)
def _advance(
    trails: Floats,
    nearness: Floats,
    attraction: Singles,
    best_tours: Array,
    best_costs: Floats,
    costs: Floats,
    parameters: Floats,
    keys: Keys,
    tours: Array,
) -> None:
    for run in range(len(keys)):
        leader = lowest_index(costs[run])
        if costs[run, leader] <= best_costs[run]:
            best_costs[run] = costs[run, leader]
            for k in range(tours.shape[2]):
                best_tours[run, k] = tours[run, leader, k]
        if uniform(keys[run], 0) < parameters[3, run, 0]:
            tour, length = best_tours[run], best_costs[run]
        else:
            tour, length = tours[run, leader], costs[run, leader]
        ceiling = _deposit(trails[run], tour, length, best_costs[run], parameters[2, run, 0])
        alpha, beta = parameters[0, run, 0], parameters[1, run, 0]
        _weigh(trails[run], ceiling, nearness, alpha, beta, attraction[0], attraction[1])
        _walk(attraction[0], attraction[1], bits(keys[run], 1), tours[run])


@kernel(inline=True, allocates=True)
def _deposit(trails: Floats, tour: Array, length: float, best: float, rho: float) -> float:
    """Evaporate, lay the tour's pheromone and apply the limits. Returns the upper one."""
    flat = trails.reshape(-1)
    for k in range(len(flat)):
        flat[k] *= rho
    for k in range(len(tour)):
        trails[tour[k - 1], tour[k]] += 1.0 / clip(length, 1e-100, 1e100)
        trails[tour[k], tour[k - 1]] += 1.0 / clip(length, 1e-100, 1e100)
    ceiling = 1.0 / (max(1.0 - rho, LEAST_EVAPORATION) * clip(best, 1e-100, 1e100))
    floor = ceiling / (2 * len(tour))
    for k in range(len(flat)):
        flat[k] = clip(flat[k], floor, ceiling)
    return ceiling


@kernel(inline=True, allocates=True)
def _weigh(
    trails: Floats,
    ceiling: float,
    nearness: Floats,
    alpha: float,
    beta: float,
    rates: Singles,
    delays: Singles,
) -> None:
    """Write each edge's attraction to ``rates``, and its reciprocal to ``delays``."""
    row = np.empty(trails.shape[1])
    for city in range(len(trails)):
        scent, near = trails[city], nearness[city]
        for tile in range(len(row) // WIDTH):
            power = alpha * log(load(scent, tile) * (1.0 / ceiling)) + beta * load(near, tile)
            store(row, tile, exp(if_less(power, _FAINTEST, _FAINTEST, power)))
        for j in range(len(row)):
            rates[city, j] = row[j]
            delays[city, j] = np.float32(1.0) / np.float32(row[j])


@kernel(allocates=True)
def _walk(rates: Singles, delays: Singles, key: Key, tours: Array) -> None:
    """Build tours by exponential clocks, which need no running sums and no random number a step.

    Every unvisited city holds an exponentially distributed amount, which drains at its attraction
    from the ant's city. The first to empty is next, with exactly the probability of Eq. 2.12. The
    distribution has no memory, so what is left of the others serves for the following step.
    """
    ants, cities = tours.shape
    padded = rates.shape[1]
    amounts, row = np.empty((ants, padded), np.float32), np.empty(padded)
    for ant in range(ants):
        for j in range(padded):
            row[j] = uniform(key, ant * padded + j)
        for tile in range(padded // WIDTH):
            store(row, tile, 0.0 - log(load(row, tile)))
        for j in range(padded):
            amounts[ant, j] = row[j] if j < cities else np.inf
        tours[ant, 0] = below(key, ants * padded + ant, cities)
        amounts[ant, tours[ant, 0]] = np.inf

    # Positive floats order as their bits do. With the city in the lowest bits, one minimum of
    # integers finds the winner.
    city_bits = np.uint32(1)
    while city_bits < padded - 1:
        city_bits = np.uint32(2 * city_bits + 1)
    elapsed = np.zeros(ants, np.float32)
    for step in range(1, cities):
        # Ants take turns, so that the processor overlaps their steps.
        for ant in range(ants):
            here, before = np.uint32(tours[ant, step - 1]), np.uint32(tours[ant, max(step - 2, 0)])
            first, time = np.uint32(0xFFFFFFFF), elapsed[ant]
            for j in range(padded):
                amount = abs(amounts[ant, j] - rates[before, j] * time)
                amounts[ant, j] = amount
                finish = np.float32(amount * delays[here, j]).view(np.uint32)
                first = min(first, np.uint32(finish & ~city_bits | j))
            winner = np.uint32(first & city_bits)
            tours[ant, step] = winner
            elapsed[ant] = amounts[ant, winner] * delays[here, winner]
            amounts[ant, winner] = np.inf
