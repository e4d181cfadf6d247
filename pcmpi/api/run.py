"""What every search behind ``minimize`` shares: its loop, its callback and its result."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from pcmpi.api.calling import SumOfSquares
from pcmpi.api.judge import Best, ConstrainedJudge, Judge
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats

# Where scipy has a message, it is scipy's.
CONVERGED = "Optimization terminated successfully."
SPENT = "Maximum number of function evaluations has been reached."
STOPPED = "callback function requested stop early"
_SCIPY_TOLERANCE = (0.01, 0.0)


class Run(ABC):
    """``earlier`` counts the evaluations that earlier searches have made for the same call."""

    tolerance: tuple[float, float] | None = None
    earlier, is_paced = 0, False

    def __init__(self, variables: Variables, judge: Judge) -> None:
        self.variables, self.judge, self.iterations = variables, judge, 0

    @abstractmethod
    def _iterate(self) -> bool:
        """Make one more iteration, unless the search is over."""

    @abstractmethod
    def _finish(self, stopped: bool) -> OptimizeResult:
        """The result, after the last iteration."""

    @abstractmethod
    def _population(self) -> tuple[Floats, Floats]:
        """Candidates and their costs."""

    @abstractmethod
    def pace(self, left: int) -> None:
        """Plan for this many more evaluations."""

    def complete(
        self,
        callback: Callable[..., Any] | None,
        disp: bool,
        pace: Callable[[], None] | None = None,
    ) -> OptimizeResult:
        """An exception that ends it gets ``result_so_far``, and a note of the best point."""
        try:
            return self._loop(callback, disp, pace)
        except BaseException as error:
            with suppress(Exception):
                result = self.cut_short(f"The search was ended by {type(error).__name__}.")
                if self.judge.best.fun < np.inf:
                    error.result_so_far = result  # type: ignore[attr-defined]
                    error.add_note(
                        f"The best point so far is {result.x}, with {self.judge.best.fun}. This "
                        "exception has it as result_so_far."
                    )
            raise

    def cut_short(self, message: str) -> OptimizeResult:
        """The result in the middle of a batch. Its population is the best point alone."""
        self.judge.salvage()
        if not self.judge.best.x.size:
            nowhere = self.variables.decoded(self.variables.searched.lower[None])[0]
            self.judge.best = Best(nowhere)
        best = self.judge.best
        return self._result(False, message, best.x[None].copy(), np.array([best.fun]))

    def _loop(
        self, callback: Callable[..., Any] | None, disp: bool, pace: Callable[[], None] | None
    ) -> OptimizeResult:
        report = callback and self._reporter(callback)
        while self._iterate():
            if pace:
                pace()
            self.iterations += 1
            if disp:
                print(f"iteration {self.iterations}: f(x) = {self.judge.best.fun}")
            try:
                stopped = report and report()
            except StopIteration:
                stopped = True
            if stopped:
                return self._finish(stopped=True)
        return self._finish(stopped=False)

    def result(self, success: bool, message: str) -> OptimizeResult:
        (positions, costs), best = self._population(), self.judge.best
        population = self.variables.decoded(positions)
        energies = self.judge.values_of(costs)
        # As in scipy, the best point takes the place of the population's leader, and comes first.
        leader = costs.argmin()
        population[leader], energies[leader] = population[0], energies[0]
        population[0], energies[0] = best.x, best.fun
        return self._result(success, message, population, energies)

    def _result(
        self, success: bool, message: str, population: Floats, energies: Floats
    ) -> OptimizeResult:
        best, presented = self.judge.best, self.variables.presented
        result = OptimizeResult(
            x=presented(best.x[None].copy())[0],
            fun=best.fun,
            nfev=self.earlier + self.judge.objective.count,
            nit=self.iterations,
            success=success,
            message=message,
            population=presented(population),
            population_energies=energies,
        )
        if isinstance(self.judge.objective, SumOfSquares):
            result.residuals = best.residuals
        if best.fun == np.inf:
            result.update(success=False, message="The objective was never finite.")
        if isinstance(self.judge, ConstrainedJudge) and best.constraint_values.size:
            constraints = self.judge.repair.constraints
            violations = constraints.violations(best.constraint_values)
            result.constr = constraints.by_part(violations)
            result.constr_violation = result.maxcv = float(violations.max(initial=0))
            if not best.feasible:
                result.message = f"No feasible point was found, MAXCV = {result.maxcv}"
        return result

    def _convergence(self) -> float:
        """At least 1 once the tolerance, or else scipy's usual one, is met."""
        tol, atol = self.tolerance or _SCIPY_TOLERANCE
        values = self.judge.values_of(self._population()[1])
        if values.max() == np.inf:
            return 0.0
        size = float(np.abs(values).max()) or 1.0
        deviation, mean = float((values / size).std()), float((values / size).mean())
        return (atol / size + tol * abs(mean)) / deviation if deviation else np.inf

    def _reporter(self, callback: Callable[..., Any]) -> Callable[[], Any]:
        def so_far() -> OptimizeResult:
            result = self.result(True, "in progress")
            result.convergence = self._convergence()
            return result

        names = list(inspect.signature(callback).parameters)
        if names == ["intermediate_result"]:
            return lambda: callback(intermediate_result=so_far())
        presented, judge = self.variables.presented, self.judge
        return lambda: callback(presented(judge.best.x[None].copy())[0], self._convergence())
