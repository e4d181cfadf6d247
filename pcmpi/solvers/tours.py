"""A short tour, mainly by the Lin-Kernighan search of the fast-tsp library."""

from typing import NamedTuple

import fast_tsp
import numpy as np

from pcmpi.core.arrays import Array, Floats, Ints
from pcmpi.core.spaces import Tours
from pcmpi.solvers.tour_moves import improve, nearest_cities

_LARGEST = 2**16 - 1
"""fast-tsp takes whole distances up to this."""
_CLIPPED_EDGES = 4
"""Distances over this many times the longest edge of a greedy tour count as equal."""
_COARSE_UNITS = 30
"""If a typical edge is rounded to fewer units, the tour is polished with the true distances."""
_EXACT_CITIES = 20


class Route(NamedTuple):
    """``bound`` is a length that no tour is shorter than, if one is known."""

    length: float
    cities: Ints
    method: str
    bound: float | None = None


def short_route(tours: Tours, seconds: float) -> Route:
    """It starts at city 0. The search goes by the clock, so it does not repeat exactly."""

    def route(cities: Array, method: str, bound: float | None = None) -> Route:
        length = float(tours.distances[cities, np.roll(cities, -1)].sum())
        return Route(length, np.roll(cities, -cities.argmin()), method, bound)

    if tours.is_symmetric:
        return route(*_by_library(tours, seconds))
    cities, bound = _by_patching(tours.distances)
    patched = route(cities, "patching an assignment", bound)
    if patched.length <= bound * (1 + 1e-12):
        return patched._replace(bound=patched.length)
    return min(patched, route(*_by_library(tours, seconds), bound), key=lambda found: found.length)


def _by_library(tours: Tours, seconds: float) -> tuple[Array, str]:
    distances, cities = tours.distances, tours.dimension
    edges, largest = _greedy_edges(distances), _LARGEST // (1 if tours.is_symmetric else 4)
    longest = min(distances.max(), _CLIPPED_EDGES * edges.max()) or 1.0
    # A whole factor keeps whole distances exact.
    scale, whole = largest // longest or largest / longest, np.empty(distances.shape, np.uint16)
    for row, own in zip(whole, distances, strict=True):
        row[:] = np.minimum(own * scale + 0.5, largest)
    if not tours.is_symmetric:
        # Jonker and Volgenant's doubling: a tour arrives at a city and leaves from its copy. All
        # other edges between the halves cost an offset, so that a short tour keeps these pairs.
        apart = ~np.eye(cities, dtype=bool)
        across, within = (whole + _LARGEST // 2) * apart, np.uint16(_LARGEST) * apart
        whole = np.block([[within, across.T], [across, within]])
    tour = np.array(fast_tsp.find_tour(whole, seconds, stop_when_converged=True), np.int32)
    tour = np.roll(tour, -tour.argmin())
    if not tours.is_symmetric:
        tour = tour if tour[1] == cities else tour[::-1]
        tour = tour[tour < cities]
    if np.median(edges) * scale < _COARSE_UNITS:
        places, scratch = tour.argsort().astype(np.int32), np.empty(cities + 6, np.int32)
        roads = (distances, nearest_cities(distances), tours.is_symmetric)
        improve(tour, places, np.ones(cities, bool), *roads, 10_000 * cities, scratch)
    method = "dynamic programming" if len(whole) <= _EXACT_CITIES else "Lin-Kernighan search"
    return tour, f"{method} (fast-tsp)"


def _greedy_edges(distances: Floats) -> Floats:
    """Those of the tour that always goes to the nearest city that is left."""
    visited, city, edges = np.zeros(len(distances)), 0, []
    for _ in range(len(distances) - 1):
        visited[city] = np.inf
        here, city = city, int((distances[city] + visited).argmin())
        edges.append(distances[here, city])
    return np.array([*edges, distances[city, 0]])


def _by_patching(distances: Floats) -> tuple[Ints, float]:
    """Karp's method: join the cycles of the cheapest assignment, whose cost is a lower bound."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and not needed otherwise.

    cities = np.arange(len(distances))
    _, following = linear_sum_assignment(np.where(cities[:, None] == cities, np.inf, distances))
    bound, cycle = float(distances[cities, following].sum()), np.full(len(cities), -1)
    for first in cities:
        city = first
        while cycle[city] < 0:
            cycle[city], city = first, following[city]
    while len((found := np.unique_counts(cycle)).values) > 1:
        inside = cycle == found.values[found.counts.argmin()]
        ones, others = cities[inside, None], cities[~inside]
        changes = distances[ones, following[others]] + distances[others, following[ones]]
        changes -= distances[ones, following[ones]] + distances[others, following[others]]
        one, other = np.unravel_index(changes.argmin(), changes.shape)
        pair = np.array([ones[one, 0], others[other]])
        following[pair], cycle[inside] = following[pair[::-1]], cycle[pair[1]]
    for place in range(1, len(cities)):
        cities[place] = following[cities[place - 1]]
    return cities, bound
