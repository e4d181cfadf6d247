"""The random numbers that fix BBOB's instances, so that ours are the same as COCO's.

The generator is Park and Miller's, with Bays and Durham's shuffle.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from pcmpi.core.arrays import Floats

_MODULUS, _MULTIPLIER = 2**31 - 1, 16807
_WARM_UP, _TABLE = 8, 32


def uniforms(seed: int, count: int) -> Floats:
    def states() -> Iterator[int]:
        state = max(seed, 1)
        while True:
            yield (state := state * _MULTIPLIER % _MODULUS)

    stream = states()
    table = list(islice(stream, _WARM_UP, _WARM_UP + _TABLE))[::-1]
    numbers = [table[0]]
    for state in islice(stream, count):
        slot = numbers[-1] // (2**31 // _TABLE + 1)
        numbers.append(table[slot])
        table[slot] = state
    return np.array(numbers[1:]) / _MODULUS


def normals(seed: int, count: int) -> Floats:
    radii, turns = uniforms(seed, 2 * count).reshape(2, count)
    return np.sqrt(-2 * np.log(radii)) * np.cos(2 * np.pi * turns)


def rotation(seed: int, dimension: int) -> Floats:
    """The Gram-Schmidt orthonormalisation of a Gaussian matrix's columns."""
    basis, triangle = np.linalg.qr(normals(seed, dimension**2).reshape(dimension, dimension).T)
    return basis * np.sign(np.diag(triangle))


def optimal_point(seed: int, dimension: int) -> Floats:
    point = 8 * np.floor(1e4 * uniforms(seed, dimension)) / 1e4 - 4
    return np.where(point == 0, -1e-5, point)


def optimal_value(seed: int) -> float:
    """A Cauchy variate, in hundredths and within 1,000 of zero."""
    ratio = normals(seed, 1)[0] / normals(seed + 1, 1)[0]
    return float(np.clip(np.floor(1e4 * ratio + 0.5) / 100, -1000, 1000))
