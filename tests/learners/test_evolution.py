import numpy as np
import pytest

import pcmpi
from pcmpi.controllers.neural import activations
from pcmpi.core.registry import resolve
from pcmpi.learners.blueprint import human_actions
from pcmpi.learners.protocol import Context
from pcmpi.search.setup import Setup
from pcmpi.store.policies import StoredPolicy, write_policy
from pcmpi.tasks.search import task_for
from tests.learners import toy
from tests.support import seeds

PROBLEM = pcmpi.problem("cec2017:f5:d10")


def trained(tasks, epochs, **values):
    settings = resolve("learner", "es")(**values)
    learner = settings.build(Context(tasks, seed=1))
    learner.hyperparameters = {key: limits.high for key, limits in settings.space.items()}
    return [learner.epoch(number) for number in range(epochs)][-1].policies[0]


@pytest.mark.parametrize("tilts", [(), ("rank", "index")])
def test_the_evolution_strategy_starts_as_the_human_schedule(workers, tilts):
    ranges = {"w": (-1, 2), "c": (0, 5), "c1": (-2, 5), "c2": (-2, 5)}
    task = task_for(Setup("hclpso", ranges=ranges), PROBLEM, workers)
    blueprint = resolve("learner", "es")(interval=1, tilts=tilts).blueprint(task)
    policy = blueprint.policies(
        blueprint.first_genes(human_actions(task), np.random.default_rng(0))[None]
    )
    found, human = (
        pcmpi.evaluate("hclpso", task.problem, c, 1).schedule for c in (policy, "human")
    )
    np.testing.assert_allclose(found, human, atol=0.02)


def test_whitened_steps_in_the_response_keep_the_schedule_and_have_the_stated_size(workers):
    task, rng = task_for(Setup("de"), PROBLEM, workers), np.random.default_rng(0)
    blueprint = resolve("learner", "es")(feedback=0.7, knots=4).blueprint(task)
    genes = blueprint.first_genes(np.zeros((2, 2)), rng)
    features = rng.normal(0.5, 0.3, (2000, 1)) + rng.normal(0, 0.2, (2000, 19))
    features[:, 0] = rng.uniform(-1, 1, 2000)
    features[:, 1:] += features[:, :1] / 2
    whitening = blueprint.whitening(genes, features)
    draws = rng.normal(size=(200, len(genes)))
    # Neither the schedule's own genes nor the free units' inputs.
    draws[:, : 4 * 2] = draws[:, len(whitening) * 2 :] = 0
    stack = blueprint.policies(genes + 0.1 * blueprint.steps(draws, whitening))
    shifts = np.arctanh([activations(stack[k : k + 1], features)[-1] for k in range(200)])
    assert shifts.std() == pytest.approx(0.1 * 0.7, rel=0.1)
    np.testing.assert_allclose(shifts.mean(axis=1), 0, atol=1e-5)
    np.testing.assert_allclose((shifts * features[:, :1]).mean(axis=1), 0, atol=1e-5)


def test_an_anchored_strategy_stops_once_it_beats_the_human_schedule(workers):
    task, values = toy.task(workers), {"state": toy.STATE, "interval": 1, "generations": 40}
    free, anchored = (
        toy.mean_squared_error(task, trained([task], 6, **values, anchor=anchor))
        for anchor in (0, 1)
    )
    # That schedule, which always answers 0, has 0.21.
    assert free < anchored < 0.05


def test_a_tilted_policy_learns_and_runs_the_same_from_its_file(workers, tmp_path):
    task = task_for(Setup("fss", population=20, iterations=40), PROBLEM, workers)
    policy = trained([task], 1, tilts=("rank",), interval=1, generations=60)
    runs = task.score(policy, seeds(60)).best
    assert np.median(runs) < np.median(
        task.score(trained([task], 1, generations=1), seeds(60)).best
    )
    write_policy(tmp_path / "policy.h5", StoredPolicy(policy, "fss", {}, {}))
    stored, direct = (
        pcmpi.evaluate("fss", PROBLEM, controller, 3, 20).best
        for controller in (tmp_path / "policy.h5", policy)
    )
    np.testing.assert_array_equal(stored, direct)


def test_tilts_are_refused_where_a_population_shares_its_values(workers):
    task = task_for(Setup("ga"), pcmpi.problem("knapsack:3"), workers)
    with pytest.raises(pcmpi.InputError, match="ga has no values per individual"):
        resolve("learner", "es")(tilts=("rank",)).check([task])
