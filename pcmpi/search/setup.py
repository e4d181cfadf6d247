"""How an algorithm is run, whatever the problem and the controller."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from pcmpi.core.errors import InputError, require_choice, suggest
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.registry import resolve
from pcmpi.core.spaces import Box, Space

MAX_VARIABLES = 50_000_000
"""The limit on population times dimension. One run then holds a few arrays of 400 MB."""

OnConvergence = Literal["continue", "stop", "restart", "confirm"]
"""``confirm`` restarts until a second population has converged on the best cost so far."""


@dataclass(frozen=True)
class Setup:
    """An algorithm with its options, parameter ranges, population and budget.

    Attributes
    ----------
    ranges
        Replacements for the ranges that the algorithm declares, by parameter name.
    population
        0 leaves it to the algorithm's ``usual_population``.
    evaluations
        If given, this is the budget, and ``iterations`` is not used.
    start_region
        Where first populations are drawn in a box, as fractions of each side.
    on_convergence
        What a run does when its population has converged before the budget is spent.
    seconds
        A second budget, of wall-clock time. A run follows whichever is spent first.
    """

    algorithm: str
    options: Mapping[str, Any] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    population: int = 100
    iterations: int = 300
    evaluations: int | None = None
    start_region: tuple[float, float] = (0.0, 1.0)
    on_convergence: OnConvergence = "continue"
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.iterations < 1:
            raise InputError(f"iterations must be at least 1, not {self.iterations}")
        require_choice("on_convergence", self.on_convergence, get_args(OnConvergence))
        if self.on_convergence != "continue" and self.evaluations is None:
            raise InputError("on_convergence needs a budget in evaluations, in training too")

    @property
    def description(self) -> type[Algorithm]:
        return _described(resolve("algorithm", self.algorithm))

    def with_ranges(self, declared: Sequence[Parameter]) -> tuple[Parameter, ...]:
        """These parameters, with ``ranges`` in place of their own."""
        parameters = {parameter.name: parameter for parameter in declared}
        for name, (low, high) in self.ranges.items():
            if name not in parameters:
                hint = suggest(name, parameters)
                raise InputError(f"{self.algorithm} has no parameter {name!r}; {hint}")
            if not -math.inf < low <= high < math.inf:
                raise InputError(f"the range of {name} is reversed or not finite: [{low}, {high}]")
            parameters[name] = replace(parameters[name], low=low, high=high)
        return tuple(replace(p, low=float(p.low), high=float(p.high)) for p in parameters.values())

    def population_in(self, space: Space) -> int:
        evaluations = self.evaluations or 100 * self.iterations
        return self.population or self.description.usual_population(space.dimension, evaluations)

    def evaluations_for(self, iterations: int, population: int) -> int:
        """The budget that lasts for about this many iterations."""
        mean = self.description.mean_population(population)
        return self.description.charge * (
            population + round(iterations * self.description.rounds * mean)
        )

    def build(self, space: Space, runs: int) -> Algorithm:
        """A fresh batch of runs. Raises InputError for anything that does not fit together."""
        if not isinstance(space, self.description.space_type):
            wanted, given = self.description.space_type.__name__, type(space).__name__
            raise InputError(f"{self.algorithm} searches {wanted} spaces, not {given}")
        if self.on_convergence != "continue" and not isinstance(space, Box):
            raise InputError(f"on_convergence is for real variables, which {self.algorithm} lacks")
        population = self.population_in(space)
        if self.evaluations is not None and self.evaluations < self.description.charge * population:
            raise InputError(
                f"{self.evaluations} evaluations do not cover a population of {population}"
            )
        if population * space.dimension > MAX_VARIABLES:
            raise InputError(f"population times dimension may be at most {MAX_VARIABLES:,}")
        if isinstance(space, Box) and self.start_region != space.start_region:
            space = replace(space, start_region=self.start_region)
        try:
            return resolve("algorithm", self.algorithm)(space, runs, population, **self.options)
        except TypeError as error:
            if not self.options:
                raise
            raise InputError(f"wrong options for {self.algorithm}: {error}") from error


@functools.cache
def _described(algorithm: type) -> type[Algorithm]:
    """A user's class need not inherit from ``Algorithm``, but it gets the same defaults."""
    if not {"space_type", "parameters"} <= set(dir(algorithm)):
        raise InputError(f"{algorithm!r} is no metaheuristic: it needs space_type and parameters")
    bases = (algorithm, Algorithm)
    described: type[Algorithm] = (
        algorithm if issubclass(algorithm, Algorithm) else type(algorithm.__name__, bases, {})
    )
    if described.textbook and set(described.textbook) != {p.name for p in described.parameters}:
        raise InputError(f"the textbook of {algorithm.__name__} needs one value for each parameter")
    return described
