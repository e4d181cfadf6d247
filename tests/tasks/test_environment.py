"""RL environments as the second kind of task."""

import numpy as np
import pytest

import pcmpi
from pcmpi.core.random import ALGORITHM_STREAM, streams
from pcmpi.learners.off_policy.settings import TD3Settings
from pcmpi.learners.protocol import Context
from pcmpi.neuroevolution.amfea import AMFEASettings
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for
from tests.support import OFF_POLICY, seeds, untrained

gymnasium = pytest.importorskip("gymnasium")
PENDULUM, SETUP = pcmpi.problem("gym:Pendulum-v1"), Setup("agent", iterations=30)
SEEING = {"state": "observation", "interval": 1}


def test_a_run_is_gymnasiums_episode(workers):
    policy = untrained(SETUP, PENDULUM, "observation", hidden=())
    matrix, bias = policy.weights[0, :3], policy.weights[0, 3]
    costs = task_for(SETUP, PENDULUM, workers).score(policy, seeds(3)).best[0]
    world = gymnasium.make("Pendulum-v1")
    for cost, key in zip(costs, streams(seeds(3), ALGORITHM_STREAM), strict=True):
        observation, total = world.reset(seed=int(key))[0], 0.0
        for _ in range(30):
            observation, reward, *_ = world.step([2 * np.tanh(observation @ matrix + bias)])
            total += reward
        assert -cost == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [AMFEASettings(**SEEING, population=4, generations=1), TD3Settings(**OFF_POLICY | SEEING)],
    ids=["amfea", "td3"],
)
def test_learners_need_not_know_the_kind_of_task(workers, settings):
    learner = settings.build(Context([task_for(SETUP, PENDULUM, workers)], seed=0))
    learner.hyperparameters = {name: limits.low for name, limits in settings.space.items()}
    (policy,) = learner.epoch(0).policies
    learner.close()
    returns = pcmpi.evaluate("agent", PENDULUM, policy, 3, 30, population=1).best
    assert ((returns > -30 * 16.3) & (returns < 0)).all()
    np.testing.assert_array_equal(pcmpi.evaluate("agent", PENDULUM, policy, 3, 30).best, returns)


def test_a_state_of_the_other_kind_of_task_is_refused():
    with pytest.raises(pcmpi.InputError, match="no compact state"):
        untrained(SETUP, PENDULUM)
    with pytest.raises(pcmpi.InputError, match="only an environment"):
        untrained(Setup("de"), pcmpi.problem("cec2017:f1:d10"), "observation")


@pytest.mark.parametrize(
    ("algorithm", "problem", "options", "cause"),
    [
        ("agent", "tsp:1", {}, "agent needs an environment"),
        ("de", PENDULUM, {}, "de searches Box spaces, not Environment"),
        ("agent", PENDULUM, {"actions": 2}, "options.actions to match"),
    ],
)
def test_what_does_not_fit_is_refused(algorithm, problem, options, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.evaluate(algorithm, problem, "random", options=options)
