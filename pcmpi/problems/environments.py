"""Gymnasium environments and Meta-World's tasks, as problems for the ``agent`` algorithm."""

import functools
from dataclasses import dataclass
from typing import Any

from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError
from pcmpi.core.extras import require
from pcmpi.core.problem import Problem
from pcmpi.core.registry import load
from pcmpi.core.spaces import Environment

_METAWORLD_TOP_REWARD = 10.0


@dataclass(eq=False, repr=False, kw_only=True)
class EnvironmentProblem(Problem):
    """Its value is an episode's return, which only an agent can find."""

    def costs(self, candidates: Array) -> Floats:
        return self.space.checked(candidates)


@functools.cache
def environment(suite: str, task: str) -> EnvironmentProblem:
    name = f"{suite}:{task}"
    if suite == "metaworld":
        space = Environment(name, functools.partial(_MetaWorld, task), _METAWORLD_TOP_REWARD)
    else:
        space = Environment(name, functools.partial(_make, task))
    optimum = 1.0 if space.top_reward else None
    return EnvironmentProblem(
        name=name, family=name, fingerprint=name, space=space, optimum=optimum, maximise=True
    )


def _make(task: str) -> Any:
    require("gymnasium", f"gym:{task}")
    try:
        return load("gymnasium:make")(task)
    except load("gymnasium.error:Error") as error:
        raise InputError(f"cannot make gym:{task}: {error}") from error


class _MetaWorld:
    """One task with its goal in view, and with object and goal placed anew by each seed."""

    def __init__(self, task: str) -> None:
        require("metaworld", f"metaworld:{task}")
        tasks = load("metaworld:ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE")
        if f"{task}-goal-observable" not in tasks:
            raise InputError(f"Meta-World has no task {task!r}; they are named like reach-v3")
        self._world = world = tasks[f"{task}-goal-observable"](seed=0)
        world._freeze_rand_vec, world.seeded_rand_vec = False, True
        self.action_space, self.observation_space = world.action_space, world.observation_space
        self.step = world.step

    def reset(self, seed: int) -> Any:
        # Meta-World's own reset ignores its seed.
        self._world.seed(seed)
        return self._world.reset()
