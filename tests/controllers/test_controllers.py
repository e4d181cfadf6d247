from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import pcmpi
from pcmpi.controllers.adaptive import JDE, Shade
from pcmpi.controllers.neural import Neural, _forward, activations
from pcmpi.controllers.tilting import Tilting
from pcmpi.core.policy import Architecture, initial_weights
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search
from tests.support import seeds, untrained

PROBLEM = pcmpi.problem("cec2017:f5:d10")


@given(st.lists(st.integers(1, 70), min_size=2, max_size=5))
def test_the_forward_pass_is_a_relu_network(sizes):
    rng = np.random.default_rng(0)
    weights, features = 2 * initial_weights(sizes, rng), rng.normal(size=(3, sizes[0])).astype("f4")
    shape = Architecture("", ("",) * sizes[0], tuple(sizes[1:-1]), ("",) * sizes[-1], (), 1)
    found, widest = np.empty((3, sizes[-1]), np.float32), max(sizes) + 3
    scratch = np.zeros((2, widest), np.float32), np.zeros(widest, np.uint64)
    _forward(weights[None], np.zeros(3, int), np.array(sizes), features, *scratch, found)
    np.testing.assert_allclose(found, activations(Neural(shape, weights), features)[-1], atol=1e-5)


def test_a_decision_holds_for_its_interval():
    policy = untrained(Setup("de"), PROBLEM, interval=10)
    weights = pcmpi.evaluate("de", PROBLEM, policy, runs=1, iterations=30).schedule[0, 1:, 0]
    assert [len(set(held)) for held in weights.reshape(3, 10)] == [1, 1, 1]
    assert len(set(weights)) == 3


def test_a_diverged_policy_never_passes_nan_to_the_algorithm():
    policy = untrained(Setup("de"), PROBLEM)
    policy.weights[:] = np.nan
    assert np.isfinite(pcmpi.evaluate("de", PROBLEM, policy, runs=2, iterations=5).schedule).all()


def tilted(actions, tilts, costs, ranges):
    tilting = Tilting(tilts, ranges)
    tilting.decide(actions)
    # What an earlier population left behind must not matter.
    tilting.values(-costs)
    return tilting.values(costs)


@given(
    st.permutations(["rank", "index", "elite"]),
    st.integers(1, 3),
    st.integers(2, 200),
    st.integers(0, 99),
)
def test_tilts_shift_each_individuals_action_by_its_place(orders, count, population, seed):
    rng, tilts, ranges = np.random.default_rng(seed), orders[:count], np.array([[0, 2], [-3, 1.0]])
    actions = np.tanh(rng.normal(size=(3, 1 + count, 2))).astype("f4")
    # Few distinct costs, so that many are equal.
    costs = rng.choice([-1, 0, 2, 5, np.inf], (3, population))
    ranks = rankdata(costs, "min", axis=1) - 1
    places = {
        "rank": 2 * ranks / (population - 1) - 1,
        "index": np.linspace(-1, 1, population),
        "elite": 2.5 * np.maximum(1 - ranks / np.ceil(0.2 * population), 0),
    }
    centre, *slopes = np.arctanh(actions.astype(float)).transpose(1, 2, 0)[..., None]
    for tilt, slope in zip(tilts, slopes, strict=True):
        centre = centre + slope * places[tilt]
    low, high = ranges.T[:, :, None, None]
    found = tilted(actions.reshape(3, -1), tuple(tilts), costs, ranges)
    np.testing.assert_allclose(found, low + (high - low) * (1 + np.tanh(centre)) / 2, atol=1e-9)


@pytest.mark.parametrize("action", [-1, 1, np.nan])
def test_extreme_tilts_stay_within_the_range(action):
    actions, costs = np.full((1, 3), action, "f4"), np.arange(50.0)[None]
    values = tilted(actions, ("rank", "index"), costs, np.array([[0.1, 0.3]]))
    assert ((values >= 0.1) & (values <= 0.3)).all()


@pytest.mark.parametrize("resorts", [False, True])
def test_tilts_follow_the_ranks_between_decisions_only_if_they_resort(resorts):
    plain = untrained(Setup("de"), PROBLEM, interval=10).architecture
    shape = replace(plain, tilts=("rank",), resorts=resorts)
    policy = Neural(shape, initial_weights(shape.sizes, np.random.default_rng(0)))
    search = Search(Setup("de"), PROBLEM.space, seeds(1))
    search.tell(PROBLEM.costs(search.ask()))
    policy.start(search)
    search.tell(PROBLEM.costs(search.ask(decided := policy.act(search))))
    later = policy.act(search)
    np.testing.assert_array_equal(np.sort(later), np.sort(decided))
    assert (later != decided).any() == resorts


def test_human_schedules_are_straight_lines():
    schedule = pcmpi.evaluate("hclpso", PROBLEM, "human", runs=1).schedule[0]
    np.testing.assert_allclose(schedule[[0, 15, 30], 0], [0.99, 0.595, 0.2], atol=0.003)


def test_random_control_covers_its_ranges():
    schedule = pcmpi.evaluate("de", PROBLEM, "random", 60, 30, ranges={"F": (1, 2)}).schedule
    np.testing.assert_allclose(np.quantile(schedule[..., 0], [0, 0.5, 1]), [1, 1.5, 2], atol=0.03)


def started(rule):
    search = Search(Setup("de", population=4000), PROBLEM.space, seeds(1))
    rule.start(search)
    return search


def test_jde_redraws_a_tenth_and_keeps_what_paid():
    search = started(rule := JDE())
    values = rule.act(search)
    assert (values[0] != 0.5).mean() == pytest.approx(0.1, abs=0.02)
    paid = np.arange(4000) < 2000
    rule.feedback(values, paid[None].astype(float))
    search.iteration = 1
    kept = (rule.act(search) == values)[0, 0]
    assert kept[paid & (values[0, 0] != 0.5)].mean() > 0.8
    assert not kept[~paid & (values[0, 0] != 0.5)].any()


def test_shade_moves_towards_successful_values():
    search = started(rule := Shade())
    gains = np.zeros((1, 4000))
    values = np.full((2, 1, 4000), 0.1)
    gains[0, :2], values[:, 0, :2] = [1, 3], [[0.4, 0.8], [0.2, 0.8]]
    for _ in range(4000):
        rule.feedback(values, gains)
    lehmer = (0.4**2 + 3 * 0.8**2) / (0.4 + 3 * 0.8)
    np.testing.assert_allclose(np.median(rule.act(search), axis=2)[:, 0], [lehmer, 0.65], atol=0.02)


@pytest.mark.parametrize(
    ("algorithm", "controller", "cause"),
    [
        ("de", {"F": 0.5}, "CR needs a value in"),
        ("de", {"F": 9, "CR": 0.5}, "F needs a value in"),
        ("de", {"F": 0.5, "Cr": 0.5}, "unknown parameter 'Cr'"),
        ("de", "randm", "did you mean 'random'"),
        ("fss", "jde", "only DE's F and CR"),
        ("de", 3, "is no controller"),
    ],
)
def test_unusable_controllers_are_refused(algorithm, controller, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.evaluate(algorithm, PROBLEM, controller)


class Fixed:
    def __init__(self, values):
        self.values = values

    def start(self, search):
        pass

    def act(self, search):
        return self.values(search)

    def feedback(self, parameters, gains):
        pass


PROBLEMS = dict.fromkeys(("de", "hclpso", "fss", "pbest"), "cec2017:f5:d10")
PROBLEMS |= {"ga": "knapsack:1", "aco": "tsp:1"}


@pytest.mark.parametrize("algorithm", PROBLEMS)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300, None, np.ma.masked, np.zeros(99)])
def test_a_controller_that_gives_no_usable_values_is_named(algorithm, value):
    late = Fixed(lambda search: value if search.iteration == 2 else 0.5)
    with pytest.raises(pcmpi.InputError, match=r"the controller \S*:Fixed (gave|must)"):
        pcmpi.evaluate(algorithm, PROBLEMS[algorithm], late, 2, 5, population=8)


@pytest.mark.parametrize("algorithm", PROBLEMS)
@given(st.lists(st.floats(-1e6, 1e6), min_size=10, max_size=10))
def test_values_outside_their_ranges_still_give_real_solutions(algorithm, values):
    problem = pcmpi.problem(PROBLEMS[algorithm])
    values = np.r_[np.abs(values[:2]), values[2:]] if algorithm == "aco" else np.array(values)
    wild = Fixed(lambda search: values[: len(search.parameters)])
    outcome = pcmpi.evaluate(algorithm, problem, wild, 2, 12, population=8)
    np.testing.assert_allclose(problem.evaluate(outcome.solution), outcome.best)


@pytest.mark.parametrize("algorithm", ["ga", "aco", "pbest"])
def test_values_per_individual_are_refused_where_they_would_be_ignored(algorithm):
    def run(last):
        sloped = Fixed(lambda search: np.linspace(0.5, last, search.population)[None, None])
        return pcmpi.evaluate(algorithm, PROBLEMS[algorithm], sloped, 2, 9, population=12)

    assert (run(0.5).schedule == 0.5).all()
    with pytest.raises(pcmpi.InputError, match=f"{algorithm} takes one value of each parameter"):
        run(0.9)
