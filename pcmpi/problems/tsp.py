"""The symmetric travelling salesman problem, and 23 built-in instances of it."""

import functools
import hashlib
from dataclasses import dataclass

import numpy as np

from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.problem import Problem
from pcmpi.core.seeds import derive
from pcmpi.core.spaces import Tours

MAX_CITIES = 3000

_CITIES = (10,) * 9 + (30,) * 10 + (50,) * 4
# Proven by the integer program in tests/problems/test_tsp.py.
_OPTIMA = (
    3376, 3398, 2651, 2964, 2542, 1898, 3273, 2785, 2887,
    4603, 4924, 4746, 4944, 5007, 4324, 4457, 4844, 4798, 4801,
    5584, 5510, 5826, 5754,
)  # fmt: skip


@dataclass(eq=False, repr=False, kw_only=True)
class Salesman(Problem):
    """Find the shortest closed tour. ``coordinates``, if any, serve only for drawing."""

    space: Tours
    coordinates: Floats | None = None

    def costs(self, candidates: Array) -> Floats:
        return _lengths(np.ascontiguousarray(candidates, np.int32), self.space.distances)


def require_cities(name: str, cities: int) -> None:
    if not 3 <= cities <= MAX_CITIES:
        raise InputError(f"{name}: a tour takes 3 to {MAX_CITIES:,} cities, not {cities:,}")


def salesman(
    name: str, distances: Floats, coordinates: Floats | None = None, optimum: float | None = None
) -> Salesman:
    require_cities(name, len(distances))
    distances = np.array(distances, float, order="C")
    np.fill_diagonal(distances, 0.0)
    content = hashlib.sha256(distances.data).hexdigest()[:16]
    # Formats measure the same cities differently, so coordinates decide where there are any.
    measured = _shape_of(distances)
    family = measured if coordinates is None else _shape_of(np.sqrt(squared_distances(coordinates)))
    return Salesman(
        name=name,
        family=family,
        aliases=frozenset([measured, f"tsp:{content}"]),
        fingerprint=content,
        space=Tours(distances),
        optimum=optimum,
        coordinates=coordinates,
    )


def _shape_of(distances: Floats) -> str:
    """A family name for cities that depends neither on their order nor on TSPLIB's rounding."""
    longest = distances.max() or 1.0
    # Rounding would erase a map whose distances are all small.
    unit = 10.0 ** min(np.floor(np.log10(longest / 9.5)), 0)
    sums = np.sort(np.floor(distances / unit + 0.5).sum(axis=1))
    return f"cities:{hashlib.sha256(sums.data).hexdigest()[:16]}"


def squared_distances(coordinates: Floats) -> Floats:
    return sum((np.subtract.outer(axis, axis) ** 2 for axis in coordinates.T), np.zeros(1))


def rounded_distances(coordinates: Floats) -> Floats:
    """TSPLIB's EUC_2D."""
    return np.floor(np.sqrt(squared_distances(coordinates)) + 0.5)


@functools.cache
def built_in_tsp(number: int) -> Salesman:
    """Cities at random whole coordinates below 1000, in the sizes that the thesis used."""
    if not 1 <= number <= len(_CITIES):
        raise InputError(f"the built-in TSP instances are 1 to {len(_CITIES)}, not {number}")
    cities = range(_CITIES[number - 1])
    coordinates = np.array(
        [[derive("tsp", number, city, axis) % 1000 for axis in "xy"] for city in cities], float
    )
    distances = rounded_distances(coordinates)
    return salesman(f"tsp:{number}", distances, coordinates, _OPTIMA[number - 1])


@kernel(allocates=True)
def _lengths(tours: Array, distances: Floats) -> Floats:
    runs, population, cities = tours.shape
    lengths = np.zeros((runs, population))
    for run in range(runs):
        for i in range(population):
            length, last = 0.0, np.uint32(tours[run, i, cities - 1])
            for k in range(cities):
                city = np.uint32(tours[run, i, k])
                length, last = length + distances[last, city], city
            lengths[run, i] = length
    return lengths
