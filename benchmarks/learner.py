"""A TD3 update against Stable-Baselines3's, and the speed-up from a second RL worker."""

import statistics
from functools import partial

import gymnasium
import numpy as np
from stable_baselines3 import TD3
from stable_baselines3.common.logger import Logger

import pcmpi
import pcmpi.gym
from benchmarks.harness import PAIRS, compare, policies, timed
from pcmpi.learners.off_policy.settings import TD3Settings
from pcmpi.learners.protocol import Context, Learner
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for

PROBLEM = pcmpi.problem("cec2017:f12:d10")


def warmed_up(settings: TD3Settings, workers: Workers) -> Learner:
    learner = settings.build(Context([task_for(Setup("de"), PROBLEM, workers)], seed=0))
    learner.hyperparameters = {"actor_rate": 1e-3, "critic_rate": 1e-3, "tau": 0.005, "l2": 1e-6}
    learner.epoch(0)
    return learner


def compare_updates(label: str, state: str, hidden: tuple[int, ...], updates: int) -> None:
    """Both sides sample batches of 256 from their own buffers."""
    environment = gymnasium.make("pcmpi/Control-v0", state=state)
    peer = TD3(
        "MlpPolicy",
        environment,
        buffer_size=20_000,
        learning_starts=3000,
        device="cpu",
        policy_kwargs={"net_arch": list(hidden)},
    )
    peer.learn(3000).set_logger(Logger(None, []))
    with Workers(1) as workers:
        learner = warmed_up(
            TD3Settings(state=state, hidden=hidden, updates=updates, rounds=1), workers
        )
        with learner.learning():
            ours = timed(partial(learner.learn, np.arange(64), np.random.default_rng(0)), updates)
            compare(label, ours, timed(partial(peer.train, updates, 256), updates))


def compare_workers() -> None:
    """Collection by one and by two workers, beside two processes that share nothing."""
    settings = TD3Settings(rounds=4, updates=1)
    task, seeds = task_for(Setup("de"), PROBLEM), np.arange(256, dtype=np.uint64)
    job = partial(task.score, policies("de", PROBLEM), seeds)
    with Workers(1) as one, Workers(2) as two:
        learners = [warmed_up(settings, workers) for workers in (one, two)]

        def collection(learner: Learner) -> float:
            learner.context.stopwatch.lap()
            learner.epoch(0)
            return learner.context.stopwatch.lap()["collect"]

        rounds = [
            (
                collection(learners[0]) / collection(learners[1]),
                2 * timed(partial(two.map, [job]))() / timed(partial(two.map, [job, job]))(),
            )
            for _ in range(PAIRS + 1)
        ][1:]
    shared, independent = map(statistics.median, zip(*rounds, strict=True))
    share = statistics.median(ours / ideal for ours, ideal in rounds)
    print(
        f"two RL workers: {shared:.2f} x, two independent processes: {independent:.2f} x; "
        f"{share:.0%}"
    )


def main() -> None:
    compare_updates("TD3 update, 2x64, faster than Stable-Baselines3", "compact", (64, 64), 200)
    compare_updates("TD3 update, 4x300, faster than Stable-Baselines3", "thesis", (300,) * 4, 20)
    compare_workers()
