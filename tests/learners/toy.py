"""A task with a known answer: each step shows a number, and the right action is its negative."""

from typing import ClassVar

import numpy as np

import pcmpi
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for

PROBLEM = pcmpi.objective(lambda x: x[0], [(0, 1)], vectorized=True, name="mirror")
STATE, STEPS = f"{__name__}:Shown", 5


class Mirror:
    """Its one candidate starts at 100, and each step takes off 4 less the squared error."""

    space_type = pcmpi.Box
    parameters: ClassVar = (pcmpi.Parameter("answer", -1, 1, (0, 0)),)
    rounds = 1

    def __init__(self, space, runs, population, sign=-1):
        self.positions, self.costs = np.full((runs, 1, 1), 100.0), np.full((runs, 1), np.inf)
        self.observations, self.sign = np.zeros((runs, 1), np.float32), sign

    def initialise(self, keys):
        self.observations[:, 0] = (keys % np.uint64(1601)) / 1000 - 0.8
        return self.positions

    def ask(self, parameters, keys, progress):
        self.positions[:, 0] += (parameters[0] - self.sign * self.observations) ** 2 - 4
        return self.initialise(keys)

    def tell(self, costs):
        self.costs = costs


class Shown:
    names = ("number",)

    def __init__(self, search):
        self.mirror = search.algorithm

    def observe(self):
        return self.mirror.observations


def step_reward(episodes):
    return -np.diff(episodes.leaders) - 4


def task(workers, sign=-1):
    setup = Setup("tests.learners.toy:Mirror", {"sign": sign}, population=1, iterations=STEPS)
    return task_for(setup, pcmpi.problem(f"{__name__}:PROBLEM"), workers)


def mean_squared_error(task, policy):
    best = task.score(policy, np.arange(10**6, 10**6 + 100, dtype=np.uint64)).best
    return (best.mean() - 100) / STEPS + 4
