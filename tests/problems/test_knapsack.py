import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcmpi
from pcmpi.problems.catalogue import expand
from pcmpi.problems.knapsack import knapsack, pisinger


@pytest.mark.parametrize(("kind", "items"), list(itertools.product(range(11, 17), (20, 50))))
def test_the_generator_reproduces_pisingers_files(reference_data, kind, items):
    names = expand([str(reference_data / "knapsack" / f"knapPI_{kind}_{items}_1000.csv")])
    assert len(names) == 100
    for number, name in enumerate(names, start=1):
        stored, made = pcmpi.problem(name), knapsack("made", *pisinger(kind, items, number))
        assert (made.fingerprint, made.optimum) == (stored.fingerprint, stored.optimum)


def test_built_in_instances_follow_the_spreadsheets_numbering():
    found = {number: pcmpi.problem(f"knapsack:{number}") for number in (1, 7, 14, 23)}
    assert {number: (p.space.capacity, p.optimum) for number, p in found.items()} == {
        1: (1358, 9256),
        7: (16013, 17519),
        14: (23048, 34140),
        23: (11493, 22728),
    }


@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(0, 30)), min_size=1, max_size=8),
    st.integers(0, 99),
)
def test_the_optimum_is_the_best_of_all_choices(items, capacity):
    problem = knapsack("small", *np.array(items).T, capacity)
    assert (
        problem.optimum
        == problem.evaluate(list(itertools.product((0, 1), repeat=len(items)))).max()
    )


def test_overweight_choices_rank_below_feasible_ones():
    choices = [[1, 0, 0], [0, 0, 0], [1, 1, 0], [1, 1, 1]]
    items = (np.array([5, 6, 7]), np.array([4, 4, 4]), 5)
    assert knapsack("a", *items).evaluate(choices).tolist() == [5, 0, -3, -7]
    assert knapsack("a", *items, "flat").evaluate(choices).tolist() == [5, 1e-5, 1e-5, 1e-5]


def test_decimal_weights_may_fill_the_knapsack_exactly():
    assert knapsack("a", np.ones(2), np.array([0.1, 0.2]), 0.3).evaluate([[1, 1]]) == 2
