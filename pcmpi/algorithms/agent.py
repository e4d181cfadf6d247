"""An agent in a Gymnasium environment, seen as an algorithm whose parameters are its actions.

So the learners, the pool and the report serve ordinary reinforcement learning unchanged.
"""

import weakref
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from pcmpi.core.arrays import Floats, Keys
from pcmpi.core.errors import InputError, whole_number
from pcmpi.core.protocols import Parameter
from pcmpi.core.spaces import Environment

# Making a physics simulation costs several episodes, so a process keeps those that it has made.
_idle: defaultdict[str, list[Any]] = defaultdict(list)


class Agent:
    """An iteration is one step. The only candidate is the episode's outcome, once there is one.

    The outcome is the return. In an environment that reports success it is 1 on success, and
    otherwise the mean reward as a share of the greatest.
    """

    space_type: ClassVar[type] = Environment
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    rounds: ClassVar[int] = 1
    per_individual: ClassVar[bool] = False

    @staticmethod
    def parameters_for(options: Mapping[str, Any]) -> tuple[Parameter, ...]:
        actions = whole_number("options.actions", options.get("actions", 1), 1)
        return tuple(Parameter(f"action_{k}", -1.0, 1.0, (0.0, 0.0)) for k in range(actions))

    @staticmethod
    def usual_population(dimension: int, evaluations: int) -> int:
        return 1

    def __init__(self, space: Environment, runs: int, population: int, *, actions: int = 1) -> None:
        spare = _idle[space.name]
        self._space = space
        self._worlds = [spare.pop() if spare else space.make() for _ in range(runs)]
        weakref.finalize(self, spare.extend, self._worlds)
        world = self._worlds[0]
        if population != 1 or world.action_space.shape != (actions,):
            raise InputError(
                f"{space.name} needs population = 1, real actions, and options.actions to match "
                f"their shape, {world.action_space.shape}"
            )
        self._low, self._high = world.action_space.low, world.action_space.high
        self.observations = np.zeros((runs, *world.observation_space.shape), np.float32)
        self.positions = np.full((runs, 1, 1), np.nan)
        self.costs = np.full((runs, 1), np.inf)
        self._returns, self._ended, self._steps = np.zeros(runs), np.zeros(runs, bool), 0

    def initialise(self, keys: Keys) -> Floats:
        for run, world in enumerate(self._worlds):
            self.observations[run] = world.reset(seed=int(keys[run]))[0]
        return self.positions

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Floats:
        actions = self._low + (self._high - self._low) * (parameters[:, :, 0].T + 1) / 2
        self._steps += 1
        last = self._steps > 1 and progress * self._steps / (self._steps - 1) > 1 - 1e-9
        for run in np.flatnonzero(~self._ended):
            self.observations[run], reward, *endings, info = self._worlds[run].step(actions[run])
            self._returns[run] += reward
            succeeded = self._space.top_reward and info["success"]
            if succeeded or last or any(endings):
                scale = self._space.top_reward * (self._steps + 1) or 1.0
                self.positions[run], self._ended[run] = (
                    1.0 if succeeded else self._returns[run] / scale,
                    True,
                )
        return self.positions

    def tell(self, costs: Floats) -> None:
        self.costs = costs
