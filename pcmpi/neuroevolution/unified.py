"""A unified search space for networks of different sizes, and its operators (Martinez, 2023)."""

from collections.abc import Sequence

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Bools, Floats, Ints
from pcmpi.core.policy import Architecture, initial_weights

Generator = np.random.Generator


class UnifiedSpace:
    """A genome has one slot for each hidden layer and a last one for the output layer.

    A slot is as large as the largest such layer. A smaller network reads its top left corner, and
    biases have a row of their own, so a weight never meets a bias in a crossover.
    """

    def __init__(self, architectures: Sequence[Architecture]) -> None:
        self.architectures = architectures
        self.slots = 1 + max(len(a.hidden) for a in architectures)
        shapes = np.zeros((len(architectures), self.slots, 2), int)
        for task, architecture in enumerate(architectures):
            layers = np.column_stack([architecture.sizes[:-1], architecture.sizes[1:]])
            shapes[task, : len(layers) - 1], shapes[task, -1] = layers[:-1], layers[-1]
        self.uses: Bools = shapes[:, :, 0] > 0
        """(task, slot)"""
        rows, columns = (shapes.max(axis=0) + np.array([1, 0])).T
        self.slot_of: Ints = np.repeat(np.arange(self.slots), rows * columns)
        """(gene,)"""
        genes = np.arange(len(self.slot_of))
        grids = [genes[self.slot_of == slot].reshape(rows[slot], -1) for slot in range(self.slots)]
        self._genes_of = [
            np.concatenate(
                [
                    grid[[*range(i), -1], :o].ravel()
                    for grid, (i, o) in zip(grids, layers, strict=True)
                ]
            )
            for layers in shapes
        ]

    def random(self, task: int, count: int, scale: float, rng: Generator) -> Floats:
        genomes = np.zeros((count, len(self.slot_of)))
        for genome in genomes:
            genome[self._genes_of[task]] = scale * initial_weights(
                self.architectures[task].sizes, rng
            )
        return genomes

    def policies(self, task: int, genomes: Floats) -> Neural:
        return Neural(self.architectures[task], genomes[:, self._genes_of[task]].astype(np.float32))


def simulated_binary(own: Floats, mates: Floats, index: float, rng: Generator) -> Floats:
    """SBX's child on ``own``'s side. A larger index keeps it closer to ``own``."""
    u = rng.random(own.shape)
    spread = np.where(u < 0.5, 2 * u, 0.5 / (1 - u)) ** (1 / (index + 1))
    return 0.5 * (own + mates) + 0.5 * spread * (own - mates)


def polynomial_mutation(
    genomes: Floats, chance: float, reach: float, index: float, rng: Generator
) -> Floats:
    """Each gene moves with this chance, by at most ``reach``."""
    mutated = genomes.copy()
    chosen = rng.random(genomes.shape) < chance
    u = rng.uniform(-1, 1, chosen.sum())
    mutated[chosen] += reach * np.sign(u) * (1 - np.abs(u) ** (1 / (index + 1)))
    return mutated
