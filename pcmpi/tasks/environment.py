"""The task of ordinary reinforcement learning: a policy acts in a Gymnasium environment.

Users name it as the algorithm ``agent``. Its parameters are the actions, an iteration is a step,
and a run is an episode.
"""

import weakref
from collections import defaultdict
from typing import Any, cast

import numpy as np

from pcmpi.core.arrays import Array, Floats, Keys, Singles
from pcmpi.core.errors import InputError, whole_number
from pcmpi.core.protocols import Controller, Parameter, State
from pcmpi.core.random import ALGORITHM_STREAM, streams
from pcmpi.core.registry import BUILT_IN
from pcmpi.core.spaces import Environment
from pcmpi.core.view import View
from pcmpi.tasks.protocol import Task, Watcher

# Making a physics simulation costs several episodes, so a process keeps those that it has made.
_idle: defaultdict[str, list[Any]] = defaultdict(list)


class EnvironmentTask(Task):
    @property
    def parameters(self) -> tuple[Parameter, ...]:
        count = whole_number("options.actions", self.setup.options.get("actions", 1), 1)
        actions = [Parameter(f"action_{k}", -1.0, 1.0, (0.0, 0.0)) for k in range(count)]
        return self.setup.with_ranges(actions)

    def suits_problem(self) -> bool:
        return isinstance(self.problem.space, Environment)

    def blank_view(self) -> View:
        return _Episode(self, np.zeros(1, np.uint64))

    def drive(self, controller: Controller, seeds: Keys, watch: Watcher) -> "_Episode":
        episode = _Episode(self, seeds)
        controller.start(episode)
        while not (watch(episode) or episode.finished):
            episode.step(controller.act(episode))
            controller.feedback(episode.applied, np.zeros((1, 1)))
        return episode


class _Episode(View):
    """A batch of one run. Its cost is infinite until it ends, and then minus its return.

    Where the environment reports success, the return counts as 1 on success, and otherwise as the
    mean reward's share of the greatest.
    """

    def __init__(self, task: EnvironmentTask, seeds: Keys) -> None:
        super().__init__(task.parameters, seeds)
        setup, self._space = task.setup, cast(Environment, task.problem.space)
        if not task.suits_problem():
            raise InputError(f"agent needs an environment, which {task.problem.name} is not")
        spare = _idle[self._space.name]
        self._world = spare.pop() if spare else self._space.make()
        weakref.finalize(self, spare.append, self._world)
        shape = self._world.action_space.shape
        if shape != (len(self.parameters),) or setup.options.keys() - {"actions"}:
            raise InputError(
                f"{self._space.name} needs real actions, and options.actions to match their "
                f"shape, {shape}; agent has no other options"
            )
        self.observation = self._world.reset(seed=int(streams(seeds, ALGORITHM_STREAM)[0]))[0]
        self._steps = setup.evaluations - 1 if setup.evaluations else setup.iterations
        self.costs, self._return, self._ended_at = np.full((1, 1), np.inf), 0.0, 0
        self.evaluations, self.finished = 1, not self._steps

    @property
    def view(self) -> View:
        return self

    def best(self) -> tuple[Floats, Floats, Array]:
        return self.costs[0], np.array([self._ended_at], float), -self.costs

    def state(self, name: str) -> State:
        if name in BUILT_IN["state"] and name not in ("observation", "progress"):
            raise InputError(f'an environment has no {name} state; set state = "observation"')
        return super().state(name)

    def step(self, actions: Floats) -> None:
        self.applied, self.iteration = actions, self.iteration + 1
        self.evaluations, self.progress = self.iteration + 1, self.iteration / self._steps
        self.finished = self.iteration == self._steps
        if self._ended_at:
            return
        low, high = self._world.action_space.low, self._world.action_space.high
        action = low + (high - low) * (actions[:, 0, 0] + 1) / 2
        self.observation, reward, *endings, info = self._world.step(action)
        self._return += float(reward)
        succeeded = self._space.top_reward and info["success"]
        if succeeded or self.finished or any(endings):
            scale = self._space.top_reward * self.evaluations or 1.0
            cost = -1.0 if succeeded else -self._return / scale
            self.costs[:], self._ended_at = cost if np.isfinite(cost) else np.inf, self.evaluations


class ObservationState:
    """The environment's own observation, flattened."""

    def __init__(self, episode: View) -> None:
        if not isinstance(episode, _Episode):
            raise InputError("only an environment has the state 'observation'")
        self._episode = episode
        self.names = tuple(f"observation_{k}" for k in range(np.size(episode.observation)))

    def observe(self) -> Singles:
        return np.array(self._episode.observation, np.float32).reshape(1, -1)
