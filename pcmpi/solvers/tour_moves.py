"""2-opt and Or-opt on a tour, from a queue of cities and their nearest neighbours.

A tour is an array of cities, and ``places`` is its inverse. Where distances are asymmetric, only
the moves that reverse no part of the tour are made.
"""

import numpy as np

from pcmpi.core.arrays import Array, Floats
from pcmpi.core.kernel import kernel

_NEIGHBOURS, _LONGEST_SEGMENT = 14, 3
_TOLERANCE = 1 - 1e-12
"""A move must shorten the edges that it changes by more than a rounding error."""


def nearest_cities(distances: Floats) -> Array:
    """(city, neighbour), nearest first."""
    count = min(_NEIGHBOURS, len(distances) - 1)
    nearest = np.empty((len(distances), count), np.int32)
    for city, row in enumerate(distances):
        near = np.argpartition(row, count)[: count + 1]
        near = near[np.lexsort((near, row[near]))]
        nearest[city] = near[near != city][:count]
    return nearest


@kernel(inline=True)
def city_at(tour: Array, place: int) -> int:
    """For a place up to one lap before or after the tour."""
    return tour[place - len(tour) if place >= len(tour) else place]


@kernel(inline=True)
def _reverse(tour: Array, places: Array, first: int, length: int) -> None:
    cities = len(tour)
    left, right = first % cities, (first + length - 1) % cities
    for _ in range(length // 2):
        one, other = tour[left], tour[right]
        tour[left], tour[right], places[one], places[other] = other, one, right, left
        left, right = left + 1 if left + 1 < cities else 0, right - 1 if right else cities - 1


@kernel(inline=True)
def _two_opt(
    tour: Array, places: Array, city: int, distances: Floats, nearest: Array, touched: Array
) -> tuple[bool, int]:
    """Make the first improving move at this city. Also gives the number of moves examined."""
    examined, cities = 0, len(tour)
    for side in (1, -1):
        beside = city_at(tour, places[city] + side)
        for other in nearest[city]:
            if distances[city, other] >= distances[city, beside]:
                break
            examined += 1
            follower = city_at(tour, places[other] + side)
            old = distances[city, beside] + distances[other, follower]
            if distances[city, other] + distances[beside, follower] < old * _TOLERANCE:
                first, last = places[beside], places[other]
                if side < 0:
                    first, last = last, first
                length = (last - first) % cities + 1
                # Reversing the rest of the tour gives the same cycle.
                if 2 * length > cities:
                    _reverse(tour, places, last + 1, cities - length)
                else:
                    _reverse(tour, places, first, length)
                touched[:] = city
                touched[1], touched[2], touched[3] = beside, other, follower
                return True, examined
    return False, examined


@kernel(inline=True)
def _relocate(tour: Array, places: Array, first: int, length: int, after: int, flip: bool) -> None:
    """Move a segment behind the city ``after``, past the shorter of the two ways round."""
    ahead = (places[after] - first - length) % len(tour) + 1
    behind = len(tour) - length - ahead
    if not flip:
        _reverse(tour, places, first, length)
    if ahead <= behind:
        _reverse(tour, places, first + length, ahead)
        _reverse(tour, places, first, length + ahead)
    else:
        _reverse(tour, places, first - behind, behind)
        _reverse(tour, places, first - behind, length + behind)


@kernel(inline=True)
def _or_opt(
    tour: Array,
    places: Array,
    city: int,
    distances: Floats,
    nearest: Array,
    symmetric: bool,
    touched: Array,
) -> tuple[bool, int]:
    """As ``_two_opt``, for moving a short segment that starts or ends at this city."""
    examined, cities = 0, len(tour)
    for shape in range(1, 2 * min(_LONGEST_SEGMENT, cities - 2)):
        length = shape // 2 + 1
        first = places[city] - (length - 1) * (shape % 2)
        head, tail = city_at(tour, first), city_at(tour, first + length - 1)
        before, behind = city_at(tour, first - 1), city_at(tour, first + length)
        cut = distances[before, head] + distances[tail, behind]
        for other in nearest[city]:
            if (
                min(distances[city, other], distances[other, city])
                >= cut - distances[before, behind]
            ):
                break
            for offset in (0, -1):
                place = places[other] + offset
                flip = length > 1 and (city == head) != (offset == 0)
                if (place + 1 - first) % cities <= length or (flip and not symmetric):
                    continue
                examined += 1
                left, right = city_at(tour, place), city_at(tour, place + 1)
                joins = (
                    distances[left, tail if flip else head]
                    + distances[head if flip else tail, right]
                )
                if joins + distances[before, behind] < (cut + distances[left, right]) * _TOLERANCE:
                    _relocate(tour, places, first, length, left, flip)
                    touched[0], touched[1], touched[2] = before, head, tail
                    touched[3], touched[4], touched[5] = behind, left, right
                    return True, examined
    return False, examined


@kernel
def improve(
    tour: Array,
    places: Array,
    waiting: Array,
    distances: Floats,
    nearest: Array,
    symmetric: bool,
    most_moves: int,
    scratch: Array,
) -> None:
    """Improve a tour, from the cities marked in ``waiting``, until it has examined ``most_moves``.

    The ends of every changed edge are marked again. ``scratch`` has six more places than the tour.
    """
    touched, stack, count = scratch[:6], scratch[6:], 0
    for city in tour:
        stack[count] = city
        count += waiting[city]
    while count and most_moves > 0:
        count -= 1
        city = stack[count]
        waiting[city], moved, examined = False, False, 0
        if symmetric:
            moved, examined = _two_opt(tour, places, city, distances, nearest, touched)
        most_moves -= examined
        if not moved:
            moved, examined = _or_opt(tour, places, city, distances, nearest, symmetric, touched)
            most_moves -= examined
        for end in touched[: 6 * moved]:
            if not waiting[end]:
                stack[count], waiting[end] = end, True
                count += 1
