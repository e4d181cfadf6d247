import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

NAME = "pcmpi.gym:pcmpi/Control-v0"
SMALL = {"problem": "cec2017:f1:d10", "iterations": 40, "interval": 10, "population": 20}


@pytest.mark.parametrize(
    "settings",
    [{}, {"algorithm": "aco", "problem": "tsp:1", "state": "thesis", "reward": "thesis"}],
)
def test_gymnasiums_checker_passes(settings):
    check_env(gymnasium.make(NAME, **settings).unwrapped)


def play(environment, act, seed):
    observation, ended, total = environment.reset(seed=seed)[0], False, 0
    while not ended:
        observation, reward, ended, _, info = environment.step(act(observation))
        total += reward
    return total, info["best"]


def test_reset_forgets_the_previous_episode():
    environment = gymnasium.make(NAME, **SMALL)
    results = [play(environment, lambda seen: np.tanh(seen[5:7]), seed) for seed in (1, 2, 1)]
    assert results[0] == results[2] != results[1]


def test_stable_baselines_learns_on_it():
    environment = gymnasium.make(NAME, **SMALL)
    model = PPO("MlpPolicy", environment, n_steps=256, learning_rate=3e-3, seed=0, device="cpu")

    def mean_reward():
        return np.mean(
            [play(environment, lambda seen: model.predict(seen)[0], s)[0] for s in range(40)]
        )

    before = mean_reward()
    model.learn(2500)
    assert mean_reward() > before + 0.3


def test_the_vector_environment_runs_one_batch_and_resets_itself():
    many, one = gymnasium.make_vec(NAME, num_envs=5, **SMALL), gymnasium.make(NAME, **SMALL)
    first, actions = many.reset(seed=4)[0], np.tile(np.float32([-0.7, 0.5]), (5, 1))
    steps = [many.step(actions) for _ in range(5)]
    assert [bool(step[2].all()) for step in steps] == [False, False, False, True, False]
    assert (steps[3][1][0], steps[3][4]["best"][0]) == play(one, lambda seen: actions[0], 4)
    assert steps[4][0] in many.observation_space
    assert not np.array_equal(steps[4][0], first)


@pytest.mark.parametrize("seed", [3, [9, None, 4]])
@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 3}])
def test_the_vector_environment_behaves_as_gymnasiums_own(seed, limit):
    ours, theirs = (
        gymnasium.make_vec(NAME, 3, mode, **SMALL, **limit)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    np.testing.assert_equal(ours.reset(seed=seed), theirs.reset(seed=seed))
    rng = np.random.default_rng(0)
    for _ in range(40):
        if (mask := rng.random(3) < 0.1).any():
            np.testing.assert_equal(
                *(e.reset(options={"reset_mask": mask}) for e in (ours, theirs))
            )
        actions = rng.uniform(-1, 1, (3, 2)).astype(np.float32)
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))
