"""Trained policies as plain data."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from pcmpi.core.arrays import Singles

Tilt = Literal["rank", "index"]
"""An order of a population: by current cost, best first, or as the algorithm stores it."""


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
    """With several, each network's weights are followed by its share of the blended action."""
    tilts: tuple[Tilt, ...] = ()
    """For each, one more output a parameter says how its value changes along that order."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.features), *self.hidden, len(self.parameters) * (1 + len(self.tilts)))

    @property
    def weight_count(self) -> int:
        network = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes))
        return network if self.experts == 1 else self.experts * (network + 1)


def initial_weights(sizes: tuple[int, ...], rng: np.random.Generator) -> Singles:
    """An untrained network: each layer uniform within 1 / sqrt(its inputs) of zero."""
    layers = [
        rng.uniform(-1, 1, (inputs + 1) * outputs) / np.sqrt(inputs)
        for inputs, outputs in pairwise(sizes)
    ]
    return np.concatenate(layers).astype(np.float32)
