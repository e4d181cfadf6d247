"""Counter-based random numbers for kernels: the n-th number of a key needs no other.

This is SplitMix64 (Steele, Lea and Flood, 2014), which passes BigCrush, read at any position.
"""

import math

import numpy as np

from pcmpi.core.arrays import Keys
from pcmpi.core.kernel import kernel

Key = np.uint64


_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@kernel(inline=True)
def bits(key: Key, index: int) -> Key:
    """64 random bits. They also serve as the key of an independent stream."""
    return _mixed(key + np.uint64(index + 1) * _GOLDEN_GAMMA)


@kernel(inline=True)
def fill_bits(key: Key, first: int, words: Keys) -> None:
    """Write ``bits`` for the indices from ``first`` on. A loop of their own makes them faster."""
    counter = key + np.uint64(first) * _GOLDEN_GAMMA
    for k in range(len(words)):
        counter += _GOLDEN_GAMMA
        words[k] = _mixed(counter)


@kernel(inline=True)
def _mixed(z: Key) -> Key:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel(inline=True)
def uniform(key: Key, index: int) -> float:
    """Uniform in [0, 1)."""
    return as_uniform(bits(key, index))


@kernel(inline=True)
def as_uniform(word: Key) -> float:
    return np.int64(word >> np.uint64(11)) * 2.0**-53


@kernel(inline=True)
def uniform_pair(key: Key, index: int) -> tuple[float, float]:
    """Two independent uniforms in [0, 1), of 31 bits each, from one draw."""
    return as_pair(bits(key, index))


@kernel(inline=True)
def as_pair(word: Key) -> tuple[float, float]:
    high, low = word >> np.uint64(33), word & np.uint64(0x7FFFFFFF)
    return np.int32(high) * 2.0**-31, np.int32(low) * 2.0**-31


@kernel(inline=True)
def below(key: Key, index: int, limit: int) -> int:
    """A whole number in [0, limit), for limits far under 2**32."""
    return np.int64((bits(key, index) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))  # type: ignore[return-value]


@kernel(inline=True)
def normal(key: Key, index: int) -> float:
    """Standard normal, by Box and Muller's transform."""
    radius, turn = uniform_pair(key, index)
    return math.sqrt(-2.0 * math.log(1.0 - radius)) * math.cos(math.tau * turn)


@kernel(inline=True)
def cauchy(key: Key, index: int) -> float:
    """Standard Cauchy."""
    return math.tan(math.pi * (uniform(key, index) - 0.5))


def streams(seeds: Keys, number: int) -> Keys:
    """For each run's seed, the key of its stream with this number."""
    keys = seeds.copy()
    _branch(keys, number)
    return keys


@kernel
def _branch(keys: Keys, number: int) -> None:
    for run in range(len(keys)):
        keys[run] = bits(bits(keys[run], 0), number)


# Each user of a run's seed has a stream of its own, so that none disturbs another.
ALGORITHM_STREAM, CONTROLLER_STREAM, STATE_STREAM, EXPLORATION_STREAM = range(4)
