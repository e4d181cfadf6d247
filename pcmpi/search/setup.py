"""How an algorithm is run, whatever the problem and the controller."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pcmpi.core.errors import InputError, suggest
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.registry import resolve
from pcmpi.core.spaces import Box, Space

MAX_VARIABLES = 50_000_000
"""Population times dimension. One run then holds a few arrays of 400 MB."""


@dataclass(frozen=True)
class Setup:
    """An algorithm with its options, parameter ranges, population and budget.

    Attributes
    ----------
    ranges
        Replacements for the ranges that the algorithm declares, by parameter name.
    population
        0 leaves it to the algorithm's ``usual_population``, or else means 100.
    evaluations
        If given, this is the budget, and ``iterations`` is not used.
    start_region
        Where first populations are drawn in a box, as fractions of each side.
    """

    algorithm: str
    options: Mapping[str, Any] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    population: int = 100
    iterations: int = 300
    evaluations: int | None = None
    start_region: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        names = [parameter.name for parameter in self._declared]
        for name, (low, high) in self.ranges.items():
            if name not in names:
                hint = suggest(name, names)
                raise InputError(f"{self.algorithm} has no parameter {name!r}; {hint}")
            if not -math.inf < low <= high < math.inf:
                raise InputError(f"the range of {name} is reversed or not finite: [{low}, {high}]")
        if self.iterations < 1:
            raise InputError(f"iterations must be at least 1, not {self.iterations}")

    @property
    def algorithm_type(self) -> type[Algorithm]:
        return resolve("algorithm", self.algorithm)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        def ranged(parameter: Parameter) -> Parameter:
            low, high = self.ranges.get(parameter.name, (parameter.low, parameter.high))
            return replace(parameter, low=float(low), high=float(high))

        return tuple(map(ranged, self._declared))

    @property
    def _declared(self) -> tuple[Parameter, ...]:
        by_options = getattr(self.algorithm_type, "parameters_for", None)
        return by_options(self.options) if by_options else self.algorithm_type.parameters

    def population_in(self, space: Space) -> int:
        usual = getattr(self.algorithm_type, "usual_population", None)
        if self.population or usual is None:
            return self.population or 100
        return usual(space.dimension, self.evaluations or 100 * self.iterations)

    def evaluations_for(self, iterations: int, population: int) -> int:
        """The budget that lasts for about this many iterations."""
        mean = getattr(self.algorithm_type, "mean_population", lambda size: size)(population)
        return population + round(iterations * self.algorithm_type.rounds * mean)

    def suits(self, space: Space) -> bool:
        return isinstance(space, self.algorithm_type.space_type)

    def for_human(self) -> "Setup":
        """The set-up that the human schedule was written for."""
        return replace(
            self, options={**self.options, **getattr(self.algorithm_type, "human_options", {})}
        )

    def build(self, space: Space, runs: int) -> Algorithm:
        """A fresh batch of runs. Raises InputError for anything that does not fit together."""
        if not self.suits(space):
            wanted, given = self.algorithm_type.space_type.__name__, type(space).__name__
            raise InputError(f"{self.algorithm} searches {wanted} spaces, not {given}")
        population = self.population_in(space)
        if self.evaluations is not None and self.evaluations < population:
            raise InputError(
                f"{self.evaluations} evaluations do not cover a population of {population}"
            )
        if population * space.dimension > MAX_VARIABLES:
            raise InputError(f"population times dimension may be at most {MAX_VARIABLES:,}")
        if isinstance(space, Box) and self.start_region != space.start_region:
            space = replace(space, start_region=self.start_region)
        try:
            return self.algorithm_type(space, runs, population, **self.options)
        except TypeError as error:
            if not self.options:
                raise
            raise InputError(f"wrong options for {self.algorithm}: {error}") from error
