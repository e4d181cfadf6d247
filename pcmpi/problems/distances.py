"""Distances between cities. A measure maps (m, axis) and (n, axis) coordinates to (m, n)."""

from collections.abc import Callable

import numpy as np

from pcmpi.core.arrays import Floats

Measure = Callable[[Floats, Floats], Floats]
EARTH_RADIUS_KM = 6371.0
_BLOCK_ROWS = 32


def matrix(measure: Measure, cities: Floats) -> Floats:
    """It is filled in blocks of rows, whose temporary arrays fit the processor's cache."""
    result = np.empty((len(cities), len(cities)))
    for rows in blocks(len(cities)):
        result[rows] = measure(cities[rows], cities)
    return result


def blocks(cities: int) -> list[slice]:
    return [slice(first, first + _BLOCK_ROWS) for first in range(0, cities, _BLOCK_ROWS)]


def _differences(ones: Floats, others: Floats) -> Floats:
    return ones.T[:, :, None] - np.ascontiguousarray(others.T)[:, None]


def _squared(ones: Floats, others: Floats) -> Floats:
    return (_differences(ones, others) ** 2).sum(axis=0)


def euclidean(ones: Floats, others: Floats) -> Floats:
    return np.sqrt(_squared(ones, others))


def great_circle(ones: Floats, others: Floats) -> Floats:
    """In km, from longitudes and latitudes in degrees."""

    def on_unit_sphere(cities: Floats) -> Floats:
        east, north = np.radians(cities).T
        return np.column_stack(
            [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        )

    chords = euclidean(on_unit_sphere(ones), on_unit_sphere(others))
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1))


def rounded(ones: Floats, others: Floats) -> Floats:
    return np.floor(euclidean(ones, others) + 0.5)


def _geographic(ones: Floats, others: Floats) -> Floats:
    def angles(cities: Floats) -> Floats:
        degrees = np.trunc(cities)
        # TSPLIB's published lengths use this shortened pi.
        return 3.141592 * (degrees + 5 * (cities - degrees) / 3) / 180

    b, a = np.cos(_differences(angles(ones), angles(others)))
    c = np.cos(np.add.outer(angles(ones)[:, 0], angles(others)[:, 0]))
    return np.floor(6378.388 * np.arccos(np.clip(((1 + a) * b - (1 - a) * c) / 2, -1, 1)) + 1)


TSPLIB: dict[str, Measure] = {
    "EUC_2D": rounded,
    "EUC_3D": rounded,
    "CEIL_2D": lambda *cities: np.ceil(euclidean(*cities)),
    "MAN_2D": lambda *cities: np.floor(abs(_differences(*cities)).sum(axis=0) + 0.5),
    "MAX_2D": lambda *cities: np.floor(abs(_differences(*cities)).max(axis=0) + 0.5),
    "ATT": lambda *cities: np.ceil(np.sqrt(_squared(*cities) / 10)),
    "GEO": _geographic,
}
