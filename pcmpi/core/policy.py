"""Trained policies as plain data."""

import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from pcmpi.core.arrays import Singles
from pcmpi.core.errors import InputError
from pcmpi.core.registry import BUILT_IN, resolve

Tilt = Literal["rank", "index", "elite"]
"""An order of a population: by current cost, best first; as the algorithm stores it; or by
current cost among the best fifth alone."""


@dataclass(frozen=True)
class Architecture:
    """All that is needed, beside the weights, to run a policy.

    The network has ReLU hidden layers and tanh outputs, which are stretched over ``ranges``. Its
    weights are one float32 vector: for each layer the (inputs, outputs) matrix, then the biases.
    """

    state: str
    features: tuple[str, ...]
    hidden: tuple[int, ...]
    parameters: tuple[str, ...]
    ranges: tuple[tuple[float, float], ...]
    interval: int
    """Iterations for which each decision holds."""
    experts: int = 1
    """In an ensemble, each network's weights are followed by its share of the blended action."""
    tilts: tuple[Tilt, ...] = ()
    """Each adds one output per parameter: the slope of its value along that order."""
    resorts: bool = False
    """Whether the tilts follow the population's order in every iteration, not only at decisions."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.features), *self.hidden, len(self.parameters) * (1 + len(self.tilts)))

    @property
    def weight_count(self) -> int:
        network = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes))
        return network if self.experts == 1 else self.experts * (network + 1)

    def require_state(self, source: str = "the policy") -> None:
        """Refuse a state that is not loaded: an untrusted policy file must not cause an import."""
        if not _is_loaded(self.state):
            raise InputError(
                f"{source} uses the state {self.state}; import its module first, or name that "
                "state in the study"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker imports the state only if its parent has.
        return _unpickled, (vars(self), _is_loaded(self.state))


def _is_loaded(state: str) -> bool:
    """Whether this is a built-in state, or a class with ``observe`` in a module that is loaded."""
    module, _, path = state.partition(":")
    found: Any = sys.modules.get(module)
    for name in path.split("."):
        # Unlike getattr, this runs no module's lazy imports.
        found = getattr(found, "__dict__", {}).get(name)
    return state in BUILT_IN["state"] or (isinstance(found, type) and hasattr(found, "observe"))


def _unpickled(fields: dict[str, Any], is_loaded: bool) -> Architecture:
    if is_loaded:
        resolve("state", fields["state"])
    return Architecture(**fields)


def initial_weights(sizes: tuple[int, ...], rng: np.random.Generator) -> Singles:
    """An untrained network: each layer uniform within 1 / sqrt(its inputs) of zero."""
    layers = [
        rng.uniform(-1, 1, (inputs + 1) * outputs) / np.sqrt(inputs)
        for inputs, outputs in pairwise(sizes)
    ]
    return np.concatenate(layers).astype(np.float32)
