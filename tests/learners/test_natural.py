from dataclasses import replace

import numpy as np
import pytest

import pcmpi
from pcmpi.controllers.simple import Textbook
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for
from tests.learners.test_learners import build
from tests.support import seeds

PROBLEM = pcmpi.problem("cec2017:f5:d10")
BRIEF = {"rounds": 1, "groups": 2, "pairs": 2, "buffer_rounds": 1, "updates": 2}


def test_a_short_training_beats_the_constants_that_it_starts_from(workers):
    setup = Setup("de", ranges={"F": (0.01, 1.2)}, population=20, iterations=40)
    task = task_for(setup, PROBLEM, workers)
    rate = {"low": 0.5, "high": 0.5}
    learner = build("natural_td3", [task], tilts=("rank", "elite"), rounds=12, actor_rate=rate)
    (policy,) = learner.epoch(0).policies
    learner.close()
    ours, theirs = (task.score(c, seeds(200)).best[0] for c in (policy, Textbook()))
    assert (ours[:, None] < theirs).mean() > 0.8


@pytest.mark.parametrize(
    "setup",
    [
        Setup("pbest", population=0, evaluations=3000),
        Setup("de", population=8, evaluations=20_000, on_convergence="restart"),
    ],
    ids=["a shrinking population", "restarts"],
)
def test_stages_divide_a_budget_in_evaluations(workers, setup):
    counted, task = [], task_for(setup, pcmpi.problem("bbob:f1:d2"), workers)
    learner = build("natural_td3", [replace(task, count_runs=counted.append)], stages=4, **BRIEF)
    (policy,) = learner.epoch(0).policies
    buffer = learner.rounds.buffer
    assert buffer["steps"].tolist() == [4] * sum(counted) == [4] * 8
    assert (np.diff(buffer["costs"][..., 0]) <= 0).all()
    assert np.isfinite(policy.weights).all()
    learner.close()


def test_pairs_share_a_seed_and_have_opposite_noise(workers):
    task = task_for(Setup("de", population=12, iterations=20), PROBLEM, workers)
    learner = build("natural_td3", [task], stages=4, **BRIEF)
    learner.epoch(0)
    noise, first = learner.rounds.buffer["noise"], learner.rounds.buffer["costs"][:, 0, 0]
    np.testing.assert_array_equal(noise[::2], -noise[1::2])
    np.testing.assert_array_equal(first[::2], first[1::2])
    assert len(set(first)) == 4
    learner.close()


def test_its_open_loop_twin_ignores_the_search(workers):
    task = task_for(Setup("de", population=12, iterations=20), PROBLEM, workers)
    learner = build("natural_td3", [task], tilts=("rank",), **BRIEF)
    twin = build("natural_td3", [task], **learner.settings.open_loop().model_dump())
    for trained, varies in ((learner, True), (twin, False)):
        schedules = task.run(trained.epoch(0).policies[0], seeds(3)).schedule
        assert np.ptp(schedules, axis=0).any() == varies
        trained.close()


def test_magnitude_rewards_the_size_of_a_gain_and_needs_the_optimum(workers):
    task = task_for(Setup("portfolio", evaluations=100), pcmpi.problem("bbob:f8:d5"), workers)
    learner = build("natural_td3", [task], state="portfolio", interval=1, magnitude=1, **BRIEF)
    learner.epoch(0)
    slots = learner.rounds.slots(0)
    errors = learner.rounds.buffer["best"][slots][:4] - task.problem.optimum
    rewards = learner.rounds.rewards[slots][:4, 0]
    learner.close()
    assert np.ptp(rewards) > 0
    np.testing.assert_array_equal(
        np.argsort(-rewards, stable=True), np.argsort(errors, stable=True)
    )
    unknown = replace(task, problem=task.problem.changed(optimum=None))
    with pytest.raises(pcmpi.InputError, match="needs each problem's optimum"):
        learner.settings.check([unknown])
