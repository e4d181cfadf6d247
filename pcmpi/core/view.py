"""What controllers and states see of a batch of runs, in any kind of task."""

from collections.abc import Mapping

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
    textbook
        The constants that the algorithm declares.
    """

    costs: Floats
    textbook: Mapping[str, float] = {}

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
            state = resolve("state", name)(self)
            is_built_in = name in BUILT_IN["state"]
            self._states[name] = state if is_built_in else _Checked(state, name, len(self.seeds))
        return self._states[name]

    def observe(self, state: str = "compact") -> Singles:
        """The features of the named state, (run, feature). Call it at most once an iteration."""
        return self.state(state).observe()


class _Checked:
    """A user's state. Kernels check no bounds, so its features are checked here."""

    def __init__(self, state: State, name: str, runs: int) -> None:
        self._state, self._name, self._runs, self.names = state, name, runs, tuple(state.names)

    def observe(self) -> Singles:
        features, shape = self._state.observe(), (self._runs, len(self.names))
        if np.shape(features) != shape or not np.isfinite(features).all():
            raise InputError(f"{self._name} must observe finite values of shape {shape}")
        return np.ascontiguousarray(features, np.float32)
