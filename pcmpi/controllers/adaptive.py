"""jDE's and SHADE's rules for DE's F and CR, which give every individual its own values."""

from collections.abc import Sequence

import numpy as np

from pcmpi.core.arrays import Floats, Ints, Keys
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Controller, Parameter
from pcmpi.core.random import (
    CONTROLLER_STREAM,
    below,
    bits,
    cauchy,
    normal,
    streams,
    uniform_pair,
)
from pcmpi.core.reductions import extremes
from pcmpi.core.view import View


def are_f_and_cr(parameters: Sequence[Parameter]) -> bool:
    return [parameter.name for parameter in parameters] == ["F", "CR"]


class _Rule(Controller):
    """Keeps remembered values of F and CR, of shape (2, run, population)."""

    initial: tuple[float, float]

    def start(self, search: View) -> None:
        if not are_f_and_cr(search.parameters):
            raise InputError(f"{type(self).__name__.lower()} can control only DE's F and CR")
        self._keys = streams(search.seeds, CONTROLLER_STREAM)
        self._memory = np.empty((2, len(search.seeds), search.population))
        self._memory[0], self._memory[1] = self.initial


class JDE(_Rule):
    """Brest, Greiner, Boskovic, Mernik and Zumer (2006): values that led to a gain are kept."""

    initial = (0.5, 0.9)

    def act(self, search: View) -> Floats:
        return _redraw_some(self._memory, self._keys, search.iteration)

    def feedback(self, parameters: Floats, gains: Floats) -> None:
        np.copyto(self._memory, parameters, where=gains > 0)


class Shade(_Rule):
    """Tanabe and Fukunaga (2013): values are drawn around a memory of successful means."""

    initial = (0.5, 0.5)

    def start(self, search: View) -> None:
        super().start(search)
        self._slots = np.zeros(len(search.seeds), np.int64)

    def act(self, search: View) -> Floats:
        return draw_around(self._memory, self._keys, search.iteration)

    def feedback(self, parameters: Floats, gains: Floats) -> None:
        remember_successes(parameters, gains, self._memory, self._slots)


@kernel(allocates=True)
def _redraw_some(memory: Floats, keys: Keys, iteration: int) -> Floats:
    values = np.empty_like(memory)
    for run in range(len(keys)):
        key = bits(keys[run], iteration)
        for i in range(memory.shape[2]):
            chance, value = uniform_pair(key, 2 * i)
            values[0, run, i] = 0.1 + 0.9 * value if chance < 0.1 else memory[0, run, i]
            chance, value = uniform_pair(key, 2 * i + 1)
            values[1, run, i] = value if chance < 0.1 else memory[1, run, i]
    return values


@kernel(allocates=True)
def draw_around(memory: Floats, keys: Keys, iteration: int) -> Floats:
    values = np.empty_like(memory)
    for run in range(len(keys)):
        for i in range(memory.shape[2]):
            key = bits(bits(keys[run], iteration), i)
            slot = below(key, 0, memory.shape[2])
            values[1, run, i] = min(max(memory[1, run, slot] + 0.1 * normal(key, 1), 0.0), 1.0)
            weight, attempt = 0.0, 2
            while weight <= 0.0:
                weight, attempt = memory[0, run, slot] + 0.1 * cauchy(key, attempt), attempt + 1
            values[0, run, i] = min(weight, 1.0)
    return values


@kernel
def remember_successes(values: Floats, gains: Floats, memory: Floats, slots: Ints) -> None:
    for run in range(len(gains)):
        most = extremes(gains[run])[1]
        if most <= 0.0:
            continue
        mass = weights = squared_weights = crossovers = 0.0
        for i in range(gains.shape[1]):
            share = max(gains[run, i], 0.0) / most
            mass += share
            weights += share * values[0, run, i]
            squared_weights += share * values[0, run, i] ** 2
            crossovers += share * values[1, run, i]
        memory[0, run, slots[run]] = squared_weights / weights
        memory[1, run, slots[run]] = crossovers / mass
        slots[run] = (slots[run] + 1) % memory.shape[2]
