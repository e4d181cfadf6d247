"""MAX-MIN ants with candidate lists and local search (Stuetzle and Hoos, 2000)."""

import numpy as np

from pcmpi.algorithms.common import clip, require_population
from pcmpi.core.arrays import Array, Floats, Keys, Singles
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import Key, below, bits, uniform
from pcmpi.core.reductions import lowest_index
from pcmpi.core.spaces import Tours
from pcmpi.solvers.tour_moves import city_at, improve, nearest_cities

_SPARE = 2
"""Besides a city's nearest, its candidates hold this many others that good tours have gone to."""
_MOST_BETA = 12.0
"""A float32 holds the powers up to this."""
CHARGE = 10
"""The evaluations that a tour costs. Its local search may examine 9 moves for each city."""


class LocalSearchColony(Algorithm):
    """Each ant's tour is improved by 2-opt and Or-opt, from where it differs from the best tour.

    The parameters are those of ``aco``, with alpha fixed at 1. Trails lie between 1 and a lower
    limit, which lets an ant leave a fully reinforced tour about ``detours`` times.
    """

    space_type = Tours
    parameters = (
        Parameter("beta", 0.0, 4.0, human=(2.0, 2.0)),
        Parameter("rho", 0.0, 1.0, human=(0.8, 0.8)),
        Parameter("best_so_far", 0.0, 1.0, human=(0.5, 1.0)),
        Parameter("detours", 0.5, 30.0, human=(6.0, 6.0)),
    )
    per_individual = False
    charge = CHARGE

    @staticmethod
    def usual_population(dimension: int, evaluations: int) -> int:
        return 25

    def __init__(self, space: Tours, runs: int, population: int) -> None:
        require_population(population, 1)
        self._space, cities = space, space.dimension
        self._nearest = nearest_cities(space.distances)
        spare = np.repeat(self._nearest[:, -1:], _SPARE, axis=1)
        self._candidates = np.tile(np.hstack([self._nearest, spare]), (runs, 1, 1))
        self._trails = np.ones(self._candidates.shape, np.float32)
        self._trails[:, :, -_SPARE:] = 0
        self._best_tours = np.zeros((runs, cities), np.int32)
        self._best_costs = np.full(runs, np.inf)
        self.positions = np.zeros((runs, population, cities), np.int32)
        self.costs = np.full((runs, population), np.inf)

    def initialise(self, keys: Keys) -> Array:
        for run, key in enumerate(keys):
            self._walk(run, key, self.parameters[0].human[0])
        return self.positions

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Array:
        for run, key in enumerate(keys):
            beta, rho, best_so_far, detours = parameters[:, run, 0]
            tours = (self.positions[run], self.costs[run], self._best_tours[run])
            trails = (self._candidates[run], self._trails[run], self._space.is_symmetric)
            _deposit(*tours, *trails, key, rho, best_so_far, detours)
            self._walk(run, key, beta)
        return self.positions

    def tell(self, costs: Floats) -> None:
        self.costs = costs
        for run in np.flatnonzero(costs.min(axis=1) <= self._best_costs):
            self._best_costs[run] = costs[run].min()
            self._best_tours[run] = self.positions[run, costs[run].argmin()]

    def _walk(self, run: int, key: Key, beta: float) -> None:
        distances, candidates = self._space.distances, self._candidates[run]
        lengths = np.take_along_axis(distances, candidates, axis=1).astype(np.float32)
        # Lengths are relative to each city's mean, with an offset for coincident cities.
        relative = lengths / (lengths.mean(axis=1, keepdims=True) + 1e-30) + 0.01
        attraction = self._trails[run] * relative ** -np.float32(min(abs(beta), _MOST_BETA))
        roads = (distances, self._nearest, self._space.is_symmetric)
        _build(attraction, candidates, *roads, self._best_tours[run], key, self.positions[run])


@kernel
def _deposit(
    tours: Array,
    costs: Floats,
    best_tour: Array,
    candidates: Array,
    trails: Singles,
    symmetric: bool,
    key: Key,
    rho: float,
    best_so_far: float,
    detours: float,
) -> None:
    tour = best_tour if uniform(key, 0) < best_so_far else tours[lowest_index(costs)]
    (cities, width), kept = trails.shape, clip(rho, 0.0, 1.0)
    # About half of a city's candidates are still unvisited when an ant leaves it.
    floor = clip(2 * detours / (cities * width), 1e-6, 0.3)
    for city in range(cities):
        for k in range(width):
            trails[city, k] = max(trails[city, k] * kept, floor * (k < width - _SPARE))
    for place in range(cities):
        for side in range(1, -2 * symmetric, -2):
            city, target = tour[place], city_at(tour, place + side)
            slot = width - 1 - (trails[city, width - 2] < trails[city, width - 1])
            for k in range(width - 1, -1, -1):
                slot = k if candidates[city, k] == target else slot
            earlier = trails[city, slot] * (candidates[city, slot] == target)
            candidates[city, slot], trails[city, slot] = target, min(earlier + 1.0 - kept, 1.0)


@kernel(inline=True)
def _next_city(
    here: int, attraction: Singles, candidates: Array, unvisited: Singles, share: float
) -> int:
    """A candidate, with a chance in proportion to its attraction, or -1 if all are visited."""
    total = np.float32(0)
    for k in range(candidates.shape[1]):
        total += attraction[here, k] * unvisited[np.uint32(candidates[here, k])]
    chosen, rest = -1, share * total
    for k in range(candidates.shape[1]):
        weight = attraction[here, k] * unvisited[np.uint32(candidates[here, k])]
        chosen, rest = candidates[here, k] if weight > 0 else chosen, rest - weight
        if rest < 0:
            break
    return chosen


@kernel(allocates=True)
def _build(
    attraction: Singles,
    candidates: Array,
    distances: Floats,
    nearest: Array,
    symmetric: bool,
    best_tour: Array,
    key: Key,
    tours: Array,
) -> None:
    cities = len(best_tour)
    unvisited, waiting = np.empty(cities, np.float32), np.empty(cities, np.bool_)
    work = np.empty((3, cities + 6), np.int32)
    places, following, scratch = work[0], work[1], work[2]
    following[:] = -1
    for place in range(cities):
        following[best_tour[place - 1]] = best_tour[place]
    for ant in range(len(tours)):
        tour, own_key = tours[ant], bits(key, ant + 1)
        # The unvisited cities stay at the end of the tour, where the nearest one is quickly found.
        for city in range(cities):
            tour[city], places[city], unvisited[city], waiting[city] = city, city, 1, False
        chosen = below(own_key, 0, cities)
        for step in range(cities):
            if chosen < 0:
                chosen, row = tour[step], distances[tour[step - 1]]
                for other in tour[step:]:
                    chosen = other if row[other] < row[chosen] else chosen
            displaced, place = tour[step], places[chosen]
            tour[place], places[displaced] = displaced, place
            tour[step], places[chosen], unvisited[chosen] = chosen, step, 0
            chosen = _next_city(
                chosen, attraction, candidates, unvisited, uniform(own_key, step + 1)
            )
        for place in range(cities):
            one, other = tour[place - 1], tour[place]
            if following[one] != other and not (symmetric and following[other] == one):
                waiting[one] = waiting[other] = True
        improve(
            tour, places, waiting, distances, nearest, symmetric, (CHARGE - 1) * cities, scratch
        )
