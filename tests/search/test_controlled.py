"""The one control loop, as studies, minimize and Optimizer reach it."""

import pickle

import numpy as np
import pytest

import pcmpi
from pcmpi.api.starting import seed_from
from pcmpi.controllers.simple import Human
from pcmpi.search.setup import Setup
from pcmpi.store.controllers import controller_for
from pcmpi.tasks.search import task_for
from tests.support import seeds

BOUNDS = [(-5, 5)] * 2


def rastrigin(x):
    return 21 + (x * x - 10 * np.cos(2 * np.pi * x)).sum(axis=0)


PROBLEM = pcmpi.objective(rastrigin, BOUNDS, vectorized=True, name="rastrigin")


def task(rule, evaluations, workers=None, algorithm="pbest"):
    setup = Setup(algorithm, population=0, evaluations=evaluations, on_convergence=rule)
    policy, setup = controller_for("pretrained", setup, setup.description.parameters)
    return task_for(setup, PROBLEM, workers), policy


@pytest.mark.parametrize("algorithm", ["pbest", "de"])
def test_a_task_runs_exactly_what_minimize_and_optimizer_run(algorithm):
    restarting, policy = task("restart", 40_000, algorithm=algorithm)
    searches = set()
    seed = np.array([seed_from(3)], np.uint64)
    batch = restarting.drive(policy, seed, lambda batch: searches.add(batch.view))
    assert len(searches) > 1
    cost, _, solution = batch.best()
    settings = {"max_evaluations": 40_000, "algorithm": algorithm, "rng": 3}
    result = pcmpi.minimize(rastrigin, BOUNDS, vectorized=True, polish=False, **settings)
    assert (result.fun, result.nfev, *result.x) == (cost[0], batch.evaluations, *solution[0])
    optimizer = pcmpi.Optimizer(BOUNDS, **settings)
    while not optimizer.finished:
        optimizer.tell(rastrigin(optimizer.ask().T))
    assert (optimizer.evaluations, *optimizer.x) == (result.nfev, *result.x)


def test_runs_that_restart_are_the_same_alone_and_on_workers(workers):
    shared, policy = task("restart", 20_000, workers)
    together, alone = shared.run(policy, seeds(5)), shared.local.run(policy, seeds(1, first=3))
    np.testing.assert_array_equal(together.curve[3], alone.curve[0])
    np.testing.assert_array_equal(
        shared.score(policy, seeds(5)), [[together.best], [together.reached]]
    )
    assert (np.diff(together.curve) <= 0).all()
    assert (together.reached <= together.evaluations).all()
    assert (together.schedule[:, :, 0] > 0).all()


def test_each_rule_spends_its_own_share_of_the_budget():
    spent = [
        pcmpi.evaluate(
            "pbest", PROBLEM, runs=3, evaluations=300_000, on_convergence=rule
        ).evaluations
        for rule in ("stop", "confirm", "restart")
    ]
    assert (np.diff(spent, axis=0) > 0).all()
    assert (spent[2] <= 300_000).all()


def test_no_restart_is_made_without_room_for_its_population():
    for budget in range(5000, 12_000, 530):
        result = pcmpi.minimize(
            lambda x: 1 + x[0] ** 2,
            [(-1, 2)],
            algorithm="de",
            controller={"F": 0.4, "CR": 0.9},
            max_evaluations=budget,
            vectorized=True,
            polish=False,
            rng=0,
        )
        assert budget - 100 < result.nfev <= budget


@pytest.mark.parametrize(
    ("algorithm", "problem", "settings", "cause"),
    [
        ("de", PROBLEM, {"on_convergence": "restart"}, "needs a budget in evaluations"),
        ("de", PROBLEM, {"on_convergence": "restarts"}, "did you mean 'restart'"),
        ("ga", "knapsack:1", {"on_convergence": "stop", "evaluations": 500}, "real variables"),
        ("builtins:dict", PROBLEM, {}, "needs space_type and parameters"),
    ],
)
def test_what_cannot_run_is_refused(algorithm, problem, settings, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.evaluate(algorithm, problem, "random", **settings)


def test_the_human_schedule_asks_for_the_variant_that_it_was_published_with():
    fish = task_for(Setup("fss", {"direction": "sign"}, iterations=1), PROBLEM)
    assert fish.drive(Human(), seeds(1), bool).view.setup.options == {"direction": "weight"}


@pytest.mark.parametrize("algorithm", ["pbest", "de", "hclpso", "fss"])
def test_a_pickled_optimizer_goes_on_as_the_original_does(algorithm):
    original, copy = (pcmpi.Optimizer(BOUNDS, 1500, algorithm=algorithm, rng=0) for _ in range(2))
    while not original.finished:
        points, copy = original.ask(), pickle.loads(pickle.dumps(copy))
        np.testing.assert_array_equal(copy.ask(), points)
        copy = pickle.loads(pickle.dumps(copy))
        for optimizer in (original, copy):
            optimizer.tell(rastrigin(points.T))
