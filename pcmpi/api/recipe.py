"""From the arguments of ``minimize`` to the search that they describe."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcmpi.api.asynchronous import AsynchronousPopulation, AsynchronousPortfolio
from pcmpi.api.budget import plan
from pcmpi.api.constraints import Constraints, constraint_list
from pcmpi.api.generations import Generations
from pcmpi.api.judge import Judge
from pcmpi.api.repair import Repair
from pcmpi.api.rounds import Rounds
from pcmpi.api.run import Run
from pcmpi.api.starting import usual_algorithm
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Bools, Floats
from pcmpi.core.errors import InputError
from pcmpi.evaluations.stream import Stream
from pcmpi.store.controllers import ControllerLike

_SCIPYS_LOOP = ("maxiter", "popsize", "tol", "atol", "init", "a polish of your own")


@dataclass(frozen=True)
class Recipe:
    """``lanes`` is the number of points under way in an asynchronous search, and else 0."""

    variables: Variables
    algorithm: str | None
    controller: ControllerLike
    maxiter: int | None
    popsize: int | None
    tol: float | None
    atol: float | None
    init: Any
    polish: bool | Callable[..., Any]
    constraints: Any
    vectorized: bool
    lanes: int = 0

    def completed(self) -> "Recipe":
        """With its algorithm named. Raises InputError for arguments that do not go together."""
        used = self.arguments_of_one_population
        if self.lanes and (loop := [name for name in used if name in _SCIPYS_LOOP]):
            raise InputError(f"an asynchronous search has no generations, so it takes no {loop[0]}")
        # The portfolio's controller was trained with descents, and without whole numbers.
        is_de = bool(used or not self.polish or self.variables.whole.any())
        algorithm = self.algorithm or usual_algorithm(self.controller, is_de)
        if algorithm == "portfolio" and used:
            raise InputError(f"the portfolio does not take {used[0]}; leave it or algorithm out")
        return replace(self, algorithm=algorithm)

    @property
    def arguments_of_one_population(self) -> list[str]:
        own_polish = self.polish if callable(self.polish) else None
        values = (self.maxiter, self.popsize, self.tol, self.atol, self.init, own_polish)
        given = dict(zip(_SCIPYS_LOOP, values, strict=True))
        given["constraints"] = constraint_list(self.constraints) or None
        return [name for name, value in given.items() if value is not None]

    @property
    def describes_generations(self) -> bool:
        """Whether the user has set the population or its iterations, which time must not change."""
        return not (self.maxiter is self.popsize is self.init is None)

    def feasible(self, points: Floats) -> Bools:
        if not (parts := constraint_list(self.constraints)):
            return np.ones(len(points), bool)
        repair = Repair(Constraints(parts, self.variables, self.vectorized, points[0]))
        return repair.assess(points).feasible

    def start(
        self,
        judge: Judge,
        seed: int,
        limit: int | None,
        first: Floats | None,
        stream: Stream | None = None,
    ) -> Run:
        """``first`` holds points to evaluate before any others."""
        variables, algorithm, polish = self.variables, str(self.algorithm), bool(self.polish)
        common = (variables, judge, self.controller, seed, first)
        if self.lanes and stream and limit:
            if algorithm == "portfolio":
                return AsynchronousPortfolio(
                    *common, polish, limit=limit, stream=stream, workers=self.lanes
                )
            setup = plan(algorithm, variables, limit, None, None, None, polish=False).setup
            return AsynchronousPopulation(
                *common,
                setup=replace(setup, on_convergence="restart"),
                constraints=self.constraints,
                vectorized=self.vectorized,
                stream=stream,
                workers=self.lanes,
            )
        if algorithm == "portfolio":
            return Rounds(*common, polish, limit=limit)
        has_tolerance = self.tol is not None or self.atol is not None
        return Generations(
            *common,
            self.polish,
            budget=plan(algorithm, variables, limit, self.maxiter, self.popsize, self.init, polish),
            tolerance=(self.tol or 0.0, self.atol or 0.0) if has_tolerance else None,
            init=self.init,
            constraints=self.constraints,
            vectorized=self.vectorized,
        )
