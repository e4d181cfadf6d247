import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcmpi
from pcmpi.core.spaces import Items, Tours
from pcmpi.problems.distances import euclidean, matrix
from pcmpi.solvers.packing import best_packing
from pcmpi.solvers.tour_moves import improve, nearest_cities
from pcmpi.solvers.tours import short_route

SEEDS = st.integers(0, 2**32)


def lengths(distances, tours):
    return distances[tours, np.roll(tours, -1, axis=-1)].sum(axis=-1)


def random_distances(rng, cities, symmetric):
    distances = matrix(euclidean, rng.integers(0, 9, (cities, 2)) * 1.0)
    return distances if symmetric else distances * rng.uniform(0.2, 2, distances.shape)


@given(SEEDS)
@pytest.mark.parametrize("kind", ["whole", "decimal", "real", "huge"])
def test_a_packing_is_the_best_of_all(kind, seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 12)
    whole = rng.integers(0, 10**9 if kind == "huge" else 30, count) * 1.0
    weights = {"decimal": whole / 100, "real": rng.random(count)}.get(kind, whole)
    profits = [weights + 3, rng.random(count) * 1e-5, rng.integers(0, 9, count) * 1.0][seed % 3]
    capacity = weights.sum() * rng.uniform(0, 1.1)
    choices = np.array(list(itertools.product([0, 1], repeat=count)))
    packing = best_packing(Items(count, profits, weights, capacity), 10)
    assert packing.profit == pytest.approx((choices @ profits)[choices @ weights <= capacity].max())
    assert packing.is_optimal
    assert weights @ packing.chosen <= capacity


def test_fixing_items_loses_no_optimum_of_a_larger_knapsack():
    for number in range(1, 13):
        items = pcmpi.problem(f"knapsack:{number}:n400").space
        table = np.zeros(int(items.capacity) + 1)
        for profit, weight in zip(items.profits, items.weights.astype(int), strict=True):
            table[weight:] = np.maximum(table[weight:], table[: len(table) - weight] + profit)
        assert best_packing(items, 10)[1:3] == (table[-1], table[-1])


def test_without_time_a_packing_is_greedy_and_claims_no_more():
    weights = np.random.default_rng(0).random(300)
    packing = best_packing(Items(300, weights + 0.1, weights, 50.0), 0)
    lightest = np.sort(weights)[np.sort(weights).cumsum() <= 50]
    assert (lightest + 0.1).sum() <= packing.profit * (1 + 1e-12) < packing.bound
    assert not packing.is_optimal


def test_pisingers_large_instances_are_solved_exactly(reference_data):
    optima = {"1_1000": 54_503, "2_2000": 18_051, "3_5000": 72_505, "1_10000": 563_647}
    for name, optimum in optima.items():
        problem = pcmpi.problem(reference_data / f"knapsack/other_formats/knapPI_{name}_1000_1")
        assert best_packing(problem.space, 10)[1:3] == (optimum, optimum)


@given(SEEDS, st.integers(3, 7), st.booleans())
def test_a_small_route_is_the_shortest_of_all(seed, cities, symmetric):
    distances = random_distances(np.random.default_rng(seed), cities, symmetric)
    shortest = lengths(distances, np.array(list(itertools.permutations(range(cities))))).min()
    route = short_route(Tours(distances), 1)
    assert (sorted(route.cities), route.cities[0]) == (list(range(cities)), 0)
    assert route.length == lengths(distances, route.cities) == pytest.approx(shortest, rel=1e-3)
    assert (route.bound or 0) <= shortest * (1 + 1e-9)


@pytest.mark.parametrize("symmetric", [True, False])
def test_barred_roads_and_a_far_city_cost_no_precision(symmetric):
    angles = np.random.default_rng(0).permutation(40) * 2 * np.pi / 40
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    distances = matrix(euclidean, np.vstack([ring, [1e6, 0]]))
    across = (distances > 1.9) & (distances < 3)
    distances[across if symmetric else np.triu(across)] = 1e12
    assert short_route(Tours(distances), 0.2).length < 2e6 - 2 + 2 * np.pi


@given(SEEDS, st.integers(3, 40), st.booleans())
def test_local_search_only_shortens_a_tour(seed, cities, symmetric):
    rng = np.random.default_rng(seed)
    distances = random_distances(rng, cities, symmetric)
    tour, roads = rng.permutation(cities).astype(np.int32), (distances, nearest_cities(distances))
    places, history = tour.argsort().astype(np.int32), [lengths(distances, tour)]
    for moves in (3, 3, 30, 10**6):
        scratch = np.empty(cities + 6, np.int32)
        improve(tour, places, np.ones(cities, bool), *roads, symmetric, moves, scratch)
        history.append(lengths(distances, tour))
        assert (tour[places] == np.arange(cities)).all()
    assert (np.diff(history) <= 1e-9).all()
    assert cities < 20 or history[-1] < 0.6 * history[0]
