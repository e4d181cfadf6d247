"""Distances between candidates, as a share of the greatest that the space allows.

They are Euclidean in a box scaled to unit sides, Hamming for bits, and the share of edges that
differ for tours.
"""

import math

import numpy as np

from pcmpi.core.arrays import Array, Floats, by_dimension
from pcmpi.core.kernel import kernel
from pcmpi.core.spaces import Bits, Box, Space


class Geometry:
    def __init__(self, space: Space) -> None:
        self._space = space
        if isinstance(space, Box):
            width = space.upper - space.lower
            self.units = np.divide(1.0, width, out=np.zeros_like(width), where=width > 0)

    def distances(self, points: Array, others: Array) -> Floats:
        """From each of (run, point, dimension) to its match in ``others``, or to the only one."""
        result = np.zeros(points.shape[:2])
        if isinstance(self._space, Box):
            origin = np.zeros(points.shape[::2])
            _lengths(by_dimension(points - others), origin, self.units, result)
        else:
            bits = isinstance(self._space, Bits)
            measure, kind = (_hamming, np.uint8) if bits else (_differing_edges, np.int32)
            measure(np.ascontiguousarray(points, kind), np.ascontiguousarray(others, kind), result)
        return result


@kernel(inline=True)
def euclidean(columns: Floats, origins: Floats, units: Floats, result: Floats) -> None:
    """From each point of (run, dimension, point) to its run's origin."""
    runs, dimension, count = columns.shape
    for run in range(runs):
        for i in range(count):
            result[run, i] = 0.0
        for d in range(dimension):
            unit, origin = units[d], origins[run, d]
            for i in range(count):
                result[run, i] += ((columns[run, d, i] - origin) * unit) ** 2
        for i in range(count):
            # Candidates that were allowed out of the box can be any distance apart.
            share = result[run, i] * (1 / dimension)
            result[run, i] = math.sqrt(share) if share < 1.0 else 1.0


@kernel
def _lengths(columns: Floats, origins: Floats, units: Floats, result: Floats) -> None:
    euclidean(columns, origins, units, result)


@kernel
def _hamming(points: Array, others: Array, result: Floats) -> None:
    runs, count, dimension = points.shape
    for run in range(runs):
        for i in range(count):
            match, differing = min(i, others.shape[1] - 1), np.int32(0)
            for d in range(dimension):
                differing = np.int32(differing + (points[run, i, d] ^ others[run, match, d]))
            result[run, i] = differing / dimension


@kernel(allocates=True)
def _differing_edges(points: Array, others: Array, result: Floats) -> None:
    runs, count, cities = points.shape
    following = np.empty(cities, np.uint32)
    for run in range(runs):
        for i in range(count):
            if i < others.shape[1]:
                for k in range(cities):
                    following[others[run, i, k - 1]] = others[run, i, k]
            shared, last = 0, np.uint32(points[run, i, cities - 1])
            for k in range(cities):
                city = np.uint32(points[run, i, k])
                shared += (following[last] == city) | (following[city] == last)
                last = city
            result[run, i] = 1.0 - shared / cities
