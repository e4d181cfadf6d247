"""The travelling salesman problem, and its built-in instances."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.problem import Problem
from pcmpi.core.seeds import derive
from pcmpi.core.spaces import Tours
from pcmpi.problems.distances import blocks, euclidean, matrix, rounded

MAX_CITIES, MAX_MATRIX_CITIES = 10_000, 3000

_CITIES = (10,) * 9 + (30,) * 10 + (50,) * 4
# Proven by the integer program in tests/problems/test_tsp.py.
_OPTIMA = (
    3376, 3398, 2651, 2964, 2542, 1898, 3273, 2785, 2887,
    4603, 4924, 4746, 4944, 5007, 4324, 4457, 4844, 4798, 4801,
    5584, 5510, 5826, 5754,
)  # fmt: skip


@dataclass(eq=False, repr=False, kw_only=True)
class Salesman(Problem):
    """Find the shortest closed tour. ``coordinates``, if any, serve only for drawing.

    ``names`` and ``unit`` are those of its file, and ``reading`` says how that was understood.
    """

    space: Tours
    coordinates: Floats | None = None
    names: Sequence[str] = ()
    unit: str = ""
    reading: str = ""

    def costs(self, candidates: Array) -> Floats:
        return _lengths(np.ascontiguousarray(candidates, np.int32), self.space.distances)


def require_cities(name: str, cities: int) -> None:
    if not 3 <= cities <= MAX_CITIES:
        raise InputError(f"{name}: a tour takes 3 to {MAX_CITIES:,} cities, not {cities:,}")


def salesman(
    name: str, distances: Floats, coordinates: Floats | None = None, optimum: float | None = None
) -> Salesman:
    require_cities(name, len(distances))
    distances = np.ascontiguousarray(distances, float)
    np.fill_diagonal(distances, 0.0)
    content = hashlib.sha256(distances.data).hexdigest()[:16]
    # Formats measure the same cities differently, so coordinates decide where there are any.
    family = measured = _shape_of(distances.__getitem__, len(distances))
    if coordinates is not None:
        family = _shape_of(lambda rows: euclidean(coordinates[rows], coordinates), len(distances))
    return Salesman(
        name=name,
        family=family,
        aliases=frozenset([measured, f"tsp:{content}"]),
        fingerprint=content,
        space=Tours(distances),
        optimum=optimum,
        coordinates=coordinates,
    )


def _shape_of(distances: Callable[[slice], Floats], cities: int) -> str:
    """A family name for cities that depends neither on their order nor on TSPLIB's rounding."""
    longest = max(distances(rows).max() for rows in blocks(cities)) or 1.0
    # Rounding would erase a map whose distances are all small.
    unit = 10.0 ** min(np.floor(np.log10(longest / 9.5)), 0)
    parts = [np.floor(distances(rows) / unit + 0.5).sum(axis=1) for rows in blocks(cities)]
    sums = np.sort(np.concatenate(parts))
    return f"cities:{hashlib.sha256(sums.data).hexdigest()[:16]}"


@functools.cache
def built_in_tsp(number: int) -> Salesman:
    """Cities at random whole coordinates below 1000, in the sizes that the thesis used."""
    if not 1 <= number <= len(_CITIES):
        raise InputError(f"the built-in TSP instances are 1 to {len(_CITIES)}, not {number}")
    cities = range(_CITIES[number - 1])
    coordinates = np.array(
        [[derive("tsp", number, city, axis) % 1000 for axis in "xy"] for city in cities], float
    )
    distances = matrix(rounded, coordinates)
    return salesman(f"tsp:{number}", distances, coordinates, _OPTIMA[number - 1])


@functools.cache
def generated_tsp(number: int, cities: int) -> Salesman:
    """Cities in a square of side 100,000: uniform for an odd number, and otherwise in clusters."""
    name, rng = f"tsp:{number}:n{cities}", np.random.default_rng(derive("tsp", number, cities))
    require_cities(name, cities)
    places = rng.uniform(0, 1e5, (cities, 2))
    if number % 2 == 0:
        places = rng.normal(rng.choice(places[: cities // 25 + 1], cities), 1e5 / cities**0.5)
    return salesman(name, matrix(rounded, places.round()), places.round())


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
