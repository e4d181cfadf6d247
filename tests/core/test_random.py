import numba
import numpy as np
import pytest
from scipy import stats

from pcmpi.core import random
from pcmpi.core.seeds import run_seeds

KEY = np.uint64(1234567)


def drawn(draw, count):
    """Only kernels can call these functions."""
    call = numba.njit(lambda index: draw(KEY, index))
    return [call(index) for index in range(count)]


def test_bits_are_splitmix64():
    # The first outputs of the reference generator for this seed.
    assert drawn(random.bits, 3) == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
    ]


def test_bits_in_bulk_are_the_same_bits():
    words = np.empty(37, np.uint64)
    numba.njit(lambda words: random.fill_bits(KEY, 5, words))(words)
    assert words.tolist() == drawn(random.bits, 42)[5:]


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [(random.uniform, "uniform"), (random.normal, "norm"), (random.cauchy, "cauchy")],
)
def test_draws_follow_their_distribution(draw, distribution):
    assert stats.kstest(drawn(draw, 5000), distribution).pvalue > 0.01


def test_a_pair_is_independent():
    pairs = np.array(drawn(random.uniform_pair, 5000))
    assert stats.chisquare(np.histogram2d(*pairs.T, bins=8)[0].ravel()).pvalue > 0.01


def test_seeds_of_different_purposes_lie_in_different_ranges():
    purposes = ("training", "validation", "tuning", "test")
    for context in range(200):
        tops = [set(run_seeds(purpose, context, runs=50) >> np.uint64(62)) for purpose in purposes]
        assert tops == [{0}, {1}, {2}, {3}]


def test_a_run_keeps_its_seed_however_many_are_asked_for():
    assert list(run_seeds("test", 1, runs=2, first=3)) == list(run_seeds("test", 1, runs=9)[3:5])
