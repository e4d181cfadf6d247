"""A genetic algorithm for knapsacks, with greedy repair (Chu and Beasley, 1998)."""

import math

import numpy as np

from pcmpi.algorithms.ga import GeneticAlgorithm
from pcmpi.core.arrays import Array, Floats, Ints, Keys
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Parameter
from pcmpi.core.random import bits, uniform
from pcmpi.core.spaces import Items


class RepairingGeneticAlgorithm(GeneticAlgorithm):
    """``flips`` is the mutation rate in units of 1/n: the mean number of bits that a child changes.

    Repair drops the items of least profit for their weight until the rest fit, and then adds the
    best ones that still fit. It reads the items twice, so a child costs three evaluations.
    """

    space_type = Items  # type: ignore[assignment]
    parameters = (Parameter("flips", 0.0, 12.0, human=(2.0, 2.0)), *GeneticAlgorithm.parameters[1:])
    charge = 3

    def __init__(self, space: Items, runs: int, population: int) -> None:
        super().__init__(space, runs, population)
        with np.errstate(all="ignore"):
            order = np.argsort(space.weights / space.profits, kind="stable")
        self._items = (order, space.weights[order], space.capacity)

    def initialise(self, keys: Keys) -> Array:
        _repair(children := super().initialise(keys), *self._items)
        return children

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Array:
        without_mutation = parameters.copy()
        without_mutation[0] = 0
        children = super().ask(without_mutation, keys, progress)
        _mutate(children, parameters, keys)
        _repair(children, *self._items)
        return children


@kernel
def _mutate(children: Array, parameters: Floats, keys: Keys) -> None:
    """Gaps between flipped bits are geometric, so the cost does not grow with the items."""
    runs, population, items = children.shape
    for run in range(runs):
        chance, key = min(parameters[0, run, 0] / items, 0.5), bits(keys[run], 3)
        gene, draws = max(round(parameters[2, run, 0]), 0) * items - 1.0, 0
        while chance > 0:
            gene += 1 + np.floor(math.log(1 - uniform(key, draws)) / math.log1p(-chance))
            if not gene < population * items:
                break
            children[run, int(gene) // items, int(gene) % items] ^= 1
            draws += 1


@kernel(sums=True)
def _repair(children: Array, order: Ints, weights: Floats, capacity: float) -> None:
    """``order`` lists the items from the best to the worst, and ``weights`` follows it."""
    for run in range(len(children)):
        for child in children[run]:
            room = capacity
            for k in range(len(order)):
                room -= weights[k] * child[np.uint64(order[k])]
            last = len(order)
            while room < 0 and last:
                last -= 1
                room += weights[last] * child[order[last]]
                child[order[last]] = 0
            for k in range(len(order)):
                if weights[k] <= room and not child[order[k]]:
                    child[order[k]], room = 1, room - weights[k]
