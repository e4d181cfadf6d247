import itertools

import numpy as np
import pytest
from scipy import optimize, stats

import pcmpi
from pcmpi.algorithms.ga_repair import _mutate
from pcmpi.controllers.simple import Human
from pcmpi.core.spaces import Bits, Box
from pcmpi.problems.distances import matrix, rounded
from pcmpi.problems.tsp import salesman
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search
from pcmpi.tasks.search import task_for
from tests.algorithms import plain
from tests.support import seeds

SAME = 0.005
"""The level below which two samples count as different. There are about a dozen such tests."""


def assert_same_distribution(ours, theirs):
    assert stats.mannwhitneyu(ours, theirs).pvalue > SAME
    assert stats.ks_2samp(ours, theirs).pvalue > SAME


@pytest.mark.parametrize(
    ("function", "strategy", "weight", "crossover"),
    [(1, "rand", 0.5, 0.9), (5, "rand", 0.9, 0.2), (4, "best", 0.7, 0.6)],
)
def test_de_is_indistinguishable_from_scipys(function, strategy, weight, crossover):
    problem = pcmpi.problem(f"cec2017:f{function}:d10")
    settings = {"population": 30, "options": {"strategy": f"{strategy}/1/bin"}}
    ours = pcmpi.evaluate("de", problem, {"F": weight, "CR": crossover}, 400, 50, **settings).best
    theirs = [
        optimize.differential_evolution(
            lambda x: problem.evaluate(x.T),
            [(-100, 100)] * 10,
            strategy=f"{strategy}1bin",
            maxiter=50,
            popsize=3,
            mutation=weight,
            recombination=crossover,
            tol=0,
            polish=False,
            init="random",
            updating="deferred",
            vectorized=True,
            rng=seed,
        ).fun
        for seed in range(80)
    ]
    assert_same_distribution(ours, theirs)


@pytest.mark.parametrize(
    ("algorithm", "function", "values", "options"),
    [
        ("hclpso", 1, {"w": 0.6, "c": 2.0, "c1": 1.2, "c2": 1.8}, {}),
        ("hclpso", 5, {"w": 0.85, "c": 1.5, "c1": 2.4, "c2": 0.6}, {}),
        ("fss", 1, {"individual_step": 0.03, "volitive_step": 0.04}, {}),
        ("fss", 5, {"individual_step": 0.05, "volitive_step": -0.01}, {}),
        ("fss", 4, {"individual_step": 0.09, "volitive_step": 0.1}, {"direction": "weight"}),
    ],
)
def test_swarms_agree_with_their_equations(algorithm, function, values, options):
    problem, rng = pcmpi.problem(f"cec2017:f{function}:d10"), np.random.default_rng(0)
    ours = pcmpi.evaluate(algorithm, problem, values, 400, 40, population=12, options=options).best
    rule = {"by_weight": True} if options else {}
    transcription = getattr(plain, algorithm)
    theirs = [
        transcription(problem.evaluate, 10, 12, 40, rng, **values, **rule) for _ in range(100)
    ]
    assert_same_distribution(ours, theirs)


def test_ga_reaches_the_optimum_of_most_20_item_instances():
    problems = [pcmpi.problem(f"knapsack:{number}") for number in range(1, 24)]
    small = [problem for problem in problems if problem.space.dimension == 20]
    solved = [np.median(pcmpi.evaluate("ga", p, "human").best) == p.optimum for p in small]
    assert np.mean(solved) > 0.5


def test_ga_keeps_its_elites_and_flips_every_other_bit_at_full_mutation():
    search = Search(Setup("ga", population=9), Bits(30), seeds(1))
    search.tell(-search.ask().sum(axis=2, dtype=float))
    parents, costs = search.algorithm.positions[0].copy(), search.algorithm.costs[0]
    children = search.ask(np.reshape([1.0, 0.0, 3.0], (3, 1, 1)))[0]
    assert (children[:3] == parents[np.argsort(costs, kind="stable")[:3]]).all()
    assert {tuple(1 - child) for child in children[3:]} <= set(map(tuple, parents))


def test_aco_is_within_two_percent_on_berlin52(reference_data):
    lengths = pcmpi.evaluate("aco", reference_data / "tsp/tsplib/berlin52.tsp", "human").best
    assert 7542 <= lengths.mean() <= 1.02 * 7542


def test_ants_choose_tours_with_the_probabilities_of_their_equation():
    cities = np.array([[0, 0], [10, 0], [10, 25], [0, 14], [30, 5]], float)
    problem = salesman("five", matrix(rounded, cities))
    search = Search(Setup("aco", population=60_000), problem.space, seeds(1))
    search.tell(problem.costs(search.ask()))
    tours = search.ask(np.reshape([0.0, 1.5, 0.9, 0.0], (4, 1, 1)))[0]
    attraction = np.maximum(problem.space.distances, 1) ** -1.5
    orders = list(itertools.permutations(range(5)))
    chances = [
        np.prod([attraction[t[k], t[k + 1]] / attraction[t[k], t[k + 1 :]].sum() for k in range(4)])
        / 5
        for t in orders
    ]
    found, counts = np.unique(tours, axis=0, return_counts=True)
    assert list(map(tuple, found)) == orders
    assert stats.chisquare(counts, np.multiply(chances, len(tours))).pvalue > SAME


def corners(setup):
    values = np.array(
        list(itertools.product(*[(p.low, p.high) for p in setup.description.parameters]))
    )
    return values.T[:, :, None].copy()


def candidates_at_the_extremes(algorithm, space, objective):
    setup = Setup(algorithm, population=11, iterations=40)
    parameters = corners(setup)
    search = Search(setup, space, seeds(parameters.shape[1]))
    while not search.finished:
        candidates = search.ask(parameters)
        yield candidates
        search.tell(objective(candidates))
        if not search.round:
            assert np.isfinite(search.observe("compact")).all()
            assert np.isfinite(search.observe("thesis")).all()


@pytest.mark.parametrize("algorithm", ["de", "hclpso", "fss", "pbest", "cma", "lsrtde"])
def test_candidates_stay_in_bounds(algorithm):
    box = Box(np.array([-1e12, 0.1, 3, 1]), np.array([1e12, 0.3, 3, 1 + 1e-9]))

    def with_holes(x):
        return np.where(x[..., 1] > 0.25, np.nan, -x.sum(axis=2))

    for candidates in candidates_at_the_extremes(algorithm, box, with_holes):
        assert ((box.lower <= candidates) & (candidates <= box.upper)).all()


def test_bit_strings_stay_bits():
    problem = pcmpi.problem("knapsack:19")
    for candidates in candidates_at_the_extremes("ga", problem.space, problem.costs):
        assert candidates.max() <= 1


@pytest.mark.parametrize(
    "cities",
    [
        [[0, 0], [0, 0], [5, 5], [5, 5], [1e9, 0], [1, 0], [2, 1e9]],
        [[3, 3]] * 4,
        np.random.default_rng(0).integers(0, 6, (33, 2)),
    ],
)
def test_tours_stay_valid_with_coincident_cities(cities):
    problem = salesman("awkward", matrix(rounded, np.array(cities, float)))
    for tours in candidates_at_the_extremes("aco", problem.space, problem.costs):
        assert (np.sort(tours) == np.arange(len(cities))).all()


@pytest.mark.parametrize("cities", [3, 4, 17, 40])
@pytest.mark.parametrize("symmetric", [True, False])
def test_ants_with_local_search_make_whole_tours(cities, symmetric):
    distances = np.random.default_rng(0).integers(0, 4, (cities, cities)) * 1.0
    problem = salesman("ties", distances + symmetric * distances.T)
    for tours in candidates_at_the_extremes("aco_ls", problem.space, problem.costs):
        assert (np.sort(tours) == np.arange(cities)).all()


def test_local_search_is_charged_and_still_beats_plain_ants():
    improved, plain_ants = (
        pcmpi.evaluate(algorithm, "tsp:1:n150", "human", 3, evaluations=20_000, population=10)
        for algorithm in ("aco_ls", "aco")
    )
    assert (improved.evaluations == 20_000).all()
    assert (improved.reached % 100 == 0).all()
    assert improved.best.max() < plain_ants.best.min()


def test_repaired_children_fit_and_leave_no_room_for_any_item():
    items = (problem := pcmpi.problem("knapsack:28:n60")).space
    for children in candidates_at_the_extremes("ga_repair", items, problem.costs):
        room = items.capacity - children @ items.weights
        assert (room >= 0).all()
        assert (np.where(children, np.inf, items.weights).min(axis=2) > room).all()


def test_flips_is_the_mean_number_of_mutated_bits():
    children = np.zeros((1, 4002, 5000), np.uint8)
    _mutate(children, np.reshape([2.5, 0, 2], (3, 1, 1)), seeds(1))
    flipped = children[0].sum(axis=1)
    assert not flipped[:2].any()
    assert (flipped.mean(), flipped.var()) == pytest.approx((2.5, 2.5), rel=0.06)


def test_pbest_shrinks_to_six_within_its_budget():
    problem = pcmpi.problem("cec2017:f1:d10")
    task = task_for(Setup("pbest", population=0, evaluations=5000), problem)
    search = task.drive(Human(), seeds(2), lambda batch: False).view
    assert search.population == 6
    assert 5000 - 6 < search.evaluations <= 5000
    assert (search.algorithm.costs.min(axis=1) == search.best).all()
    np.testing.assert_array_equal(problem.costs(search.algorithm.positions), search.algorithm.costs)


@pytest.mark.parametrize(
    ("algorithm", "problem", "options", "cause"),
    [
        ("de", "tsp:1", {}, "de searches Box spaces, not Tours"),
        ("de", "cec2017:f1:d10", {"strategy": "best1bin"}, "did you mean 'best/1/bin'"),
        ("de", "cec2017:f1:d10", {"stratgy": "best/1/bin"}, "wrong options for de"),
        ("pso", "cec2017:f1:d10", {}, "unknown algorithm 'pso'"),
    ],
)
def test_what_does_not_fit_is_refused(algorithm, problem, options, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.evaluate(algorithm, problem, "random", options=options)
