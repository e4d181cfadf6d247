"""What controllers and states see of a batch of runs, in any kind of task."""

import numpy as np

from pcmpi.core.arrays import Floats, Keys, Singles
from pcmpi.core.errors import InputError
from pcmpi.core.protocols import Parameter, State
from pcmpi.core.registry import BUILT_IN, resolve


class View:
    """The base of the stepper, and of a batch of episodes in an RL environment.

    Attributes
    ----------
    progress
        The share of the budget that is spent.
    costs
        (run, individual): the current population's.
    applied
        (parameter, run, 1 or individual): the values of the last iteration.
    """

    costs: Floats

    def __init__(self, parameters: tuple[Parameter, ...], seeds: Keys) -> None:
        self.parameters, self.seeds = parameters, seeds
        self.iteration, self.progress = 0, 0.0
        self.applied = np.zeros((len(parameters), len(seeds), 1))
        self._states: dict[str, State] = {}

    @property
    def population(self) -> int:
        return self.costs.shape[1]

    def state(self, name: str) -> State:
        if name not in self._states:
            self._states[name] = resolve("state", name)(self)
        return self._states[name]

    def observe(self, state: str = "compact") -> Singles:
        """The features of the named state, (run, feature). Call it at most once an iteration."""
        features = self.state(state).observe()
        if state in BUILT_IN["state"]:
            return features
        # Kernels check no bounds, so whatever comes from users' code is checked here.
        shape = (len(self.seeds), len(self.state(state).names))
        if np.shape(features) != shape or not np.isfinite(features).all():
            raise InputError(f"{state} must observe finite values of shape {shape}")
        return np.ascontiguousarray(features, np.float32)
