"""Open-loop controllers, which use no feedback from the search."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pcmpi.core.arrays import Floats, Ints, Keys
from pcmpi.core.errors import InputError, suggest
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Algorithm, Controller, Parameter
from pcmpi.core.random import CONTROLLER_STREAM, streams, uniform
from pcmpi.core.view import View


class Static(Controller):
    """Fixed values of shape (member, parameter): one row for all runs, or one for each."""

    def __init__(self, values: Floats) -> None:
        self.values = np.array(values, float, ndmin=2)

    @classmethod
    def named(cls, values: Mapping[str, float], parameters: Sequence[Parameter]) -> "Static":
        """From a value for each parameter, within its range."""
        names = [parameter.name for parameter in parameters]
        for name in values:
            if name not in names:
                raise InputError(f"unknown parameter {name!r}; {suggest(name, names)}")
        for p in parameters:
            if not p.low <= values.get(p.name, math.nan) <= p.high:
                raise InputError(f"{p.name} needs a value in [{p.low:g}, {p.high:g}]")
        return cls(np.array([values[name] for name in names]))

    def __len__(self) -> int:
        return len(self.values)

    def pick(self, members: Ints) -> "Static":
        return Static(self.values[members]) if len(self) > 1 else self

    def start(self, search: View) -> None:
        self._parameters = np.empty((len(search.parameters), len(search.seeds), 1))
        self._parameters[:, :, 0] = self.values.T

    def act(self, search: View) -> Floats:
        return self._parameters


class Textbook(Static):
    """The constants that the algorithm's literature recommends, whatever the ranges."""

    def __init__(self) -> None:
        super().__init__(np.empty(0))

    def start(self, search: View) -> None:
        if not (constants := search.textbook):
            raise InputError("this algorithm has no textbook constants; try the controller human")
        self.values = np.array([[constants[p.name] for p in search.parameters]])
        super().start(search)


class Human(Controller):
    """The schedule from the algorithm's literature: a straight line for each parameter."""

    def options_for(self, algorithm: type[Algorithm]) -> Mapping[str, Any]:
        return algorithm.human_options

    def start(self, search: View) -> None:
        ends = np.array([parameter.human for parameter in search.parameters], float).T
        first, last = np.repeat(ends[:, :, None, None], len(search.seeds), axis=2)
        self._first, self._change = first, last - first
        self._is_constant = not self._change.any()

    def act(self, search: View) -> Floats:
        return self._first if self._is_constant else self._first + search.progress * self._change


class Random(Controller):
    """Every iteration, each parameter uniform in its range."""

    def start(self, search: View) -> None:
        self._keys = streams(search.seeds, CONTROLLER_STREAM)
        self._ranges = np.array([(p.low, p.high) for p in search.parameters])

    def act(self, search: View) -> Floats:
        return _draw(self._keys, search.iteration, self._ranges)


@kernel(allocates=True)
def _draw(keys: Keys, iteration: int, ranges: Floats) -> Floats:
    values = np.empty((len(ranges), len(keys), 1))
    for k in range(len(ranges)):
        for run in range(len(keys)):
            share = uniform(keys[run], iteration * len(ranges) + k)
            values[k, run, 0] = ranges[k, 0] + share * (ranges[k, 1] - ranges[k, 0])
    return values
