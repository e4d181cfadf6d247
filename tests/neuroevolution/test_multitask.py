import numpy as np
import pytest
from scipy.stats import ortho_group

import pcmpi
from pcmpi.controllers.neural import Neural
from pcmpi.core.registry import resolve
from pcmpi.learners.protocol import Context
from pcmpi.neuroevolution import large_scale
from pcmpi.neuroevolution.aml import blend, experts_of
from pcmpi.neuroevolution.similarity import linear_cka, meta_groups
from pcmpi.neuroevolution.unified import UnifiedSpace, simulated_binary
from pcmpi.search.setup import Setup
from tests.learners import toy
from tests.learners.test_learners import SEEING, build
from tests.support import untrained


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_cka_ignores_rotation_scale_and_offset_but_not_stretching(rng):
    one = rng.normal(size=(200, 6))
    other = np.tanh(one @ rng.normal(size=(6, 4)))
    usual = linear_cka(one, other)
    assert linear_cka(one, one) == pytest.approx(1)
    assert linear_cka(other, one) == pytest.approx(usual)
    assert linear_cka(7 * one @ ortho_group.rvs(6, random_state=0) + 3, other) == pytest.approx(
        usual
    )
    assert linear_cka(one * [50, 1, 1, 1, 1, 1], other) < 0.9 * usual
    assert linear_cka(one, rng.normal(size=(200, 6))) < 0.1
    assert linear_cka(one, np.ones((200, 2))) == 0


def test_groups_are_cliques_of_successful_tasks(rng):
    # Far more tasks than trying subsets could cope with.
    kinds = rng.integers(6, size=120)
    affinity = np.where(kinds[:, None] == kinds, 0.95, 0.5)
    affinity[0, 1:], eligible = 0.2, np.arange(120) != 1
    groups = meta_groups(affinity, eligible, 0.9)
    assert groups[:2].tolist() == [-1, -1]
    assert ((groups[2:, None] == groups[2:]) == (kinds[2:, None] == kinds[2:])).all()


def test_networks_of_different_sizes_share_the_corner_of_a_layer(workers):
    task = toy.task(workers)
    space = UnifiedSpace([task.architecture(toy.STATE, hidden, 1) for hidden in ((2,), (3, 2))])
    genome = np.arange(len(space.slot_of), dtype=float)[None]
    assert space.policies(0, genome).weights.tolist() == [[0, 1, 3, 4, 14, 15, 16]]
    assert space.policies(1, genome).weights.tolist() == [list(range(17))]
    assert space.uses.tolist() == [[True, False, True], [True, True, True]]


def test_sbx_spreads_as_its_index_says(rng):
    children = simulated_binary(np.ones(100_000), -np.ones(100_000), 2, rng)
    assert (children < 1).mean() == pytest.approx(0.5, abs=0.01)
    assert (children < 0.5).mean() == pytest.approx(0.5**4, abs=0.005)


def opposed_twins(workers, name, **values):
    """Tasks 0 and 1 are one task, and 2 and 3 its opposite."""
    tasks = [toy.task(workers, sign) for sign in (-1, 1)]
    learner = build(name, tasks, **SEEING | {"copies": 2, "generations": 10, "runs": 6} | values)
    return learner, [learner.epoch(number) for number in range(4)][-1]


def test_twins_help_each_other_most(workers):
    learner, epoch = opposed_twins(workers, "aml")
    transfers = epoch.notes["transfers"]
    assert transfers[[0, 1, 2, 3], [1, 0, 3, 2]].mean() > 1.5 * transfers[:2, 2:].mean()
    assert (learner.success > 0.8).all()


@pytest.mark.parametrize(
    ("transfer", "crosses"), [("never", False), ("always", True), ("mfea", True)]
)
def test_baselines_keep_their_transfer_rates(workers, transfer, crosses):
    learner, epoch = opposed_twins(workers, "amfea", transfer=transfer, generations=2)
    assert len(np.unique(learner.rates)) == 1
    assert epoch.notes["transfers"][~np.eye(4, dtype=bool)].any() == crosses
    assert (np.diff(learner.fitness[..., 0]) >= 0).all()


def test_an_ensemble_acts_as_the_weighted_mean_of_its_experts():
    setup, problem = Setup("de"), pcmpi.problem("cec2017:f5:d10")
    experts = untrained(setup, problem, members=2)
    ensemble = blend(experts, np.array([1.0, 3.0]))
    controllers = (ensemble, experts[:1], experts[1:])
    mixed, *alone = (pcmpi.evaluate("de", problem, c, 3, 1).schedule[:, 0] for c in controllers)
    np.testing.assert_allclose(mixed, np.average(alone, axis=0, weights=[1, 3]), atol=1e-6)
    np.testing.assert_array_equal(experts_of(ensemble).weights, experts.weights)


def test_adaptation_finds_the_expert_for_a_new_task(workers):
    task = toy.task(workers)
    shape = task.architecture(toy.STATE, (), 1)
    ensemble = blend(Neural(shape, np.array([[1.1, 0], [-1.1, 0]])), np.ones(2))
    assert toy.mean_squared_error(task, ensemble) > 0.15
    for adapt in resolve("learner", "aml")().adaptations().values():
        assert toy.mean_squared_error(task, adapt(ensemble, task.score, Context([], 0))) < 0.02


@pytest.mark.parametrize(
    ("schedule", "first", "later"),
    [
        ("full", [None] * 3, {None}),
        ("down", [0, 1, 2], {0}),
        ("up", [2, 1, 0], {2}),
        ("a-down", [0, 1, 2], {1}),
        ("a-up", [2, 1, 0], {1}),
    ],
)
def test_layer_schedules(workers, rng, schedule, first, later):
    learner = build("shade_ils", [toy.task(workers)], **SEEING, hidden=(2, 2), schedule=schedule)
    assert [learner.layer_for(0, turn, rng) for turn in range(3)] == first
    learner.layer_gains[:] = [0, 1, 0]
    assert {learner.layer_for(1, 0, rng) for _ in range(5)} == later


@pytest.mark.parametrize("search", ["multiple_trajectory_search", "quasi_newton"])
def test_local_searches_descend_within_their_budget(rng, search):
    tried = []

    def bowl(points):
        tried.extend(points)
        return ((points - 0.3) ** 2).sum(axis=1)

    point = np.ones(4)
    step = np.full(4, 0.5) if search.startswith("m") else 1e-4
    cost = getattr(large_scale, search)(bowl, point, 1.96, step, 80, rng)
    assert len(tried) <= 80
    assert cost == bowl(point[None]) < 1e-3


def test_shade_ils_refines_the_policy_that_it_is_given(workers):
    task = toy.task(workers)
    start = Neural(task.architecture(toy.STATE, (), 1), np.array([-0.5, 0.2]))
    (refined,) = build("shade_ils", [task], start, runs=8).epoch(0).policies
    assert refined.architecture == start.architecture
    assert toy.mean_squared_error(task, refined) < toy.mean_squared_error(task, start) / 5
