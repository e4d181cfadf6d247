"""``minimize``: a trained controller behind the interface of scipy's ``differential_evolution``."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from pcmpi.api.budget import Budget, first_points, plan
from pcmpi.api.calling import calling, with_arguments
from pcmpi.api.constraints import Constraints, constraint_list
from pcmpi.api.judge import ConstrainedJudge, Judge
from pcmpi.api.polish import Polish
from pcmpi.api.repair import Repair
from pcmpi.api.starting import seed_from, start_search
from pcmpi.api.variables import Variables
from pcmpi.core.errors import InputError
from pcmpi.problems.objectives import box_from
from pcmpi.search.controlled import ControlledSearch
from pcmpi.search.setup import OnConvergence
from pcmpi.store.controllers import ControllerLike

_SPENT = "Maximum number of function evaluations has been reached."
_SCIPY_TOLERANCE = (0.01, 0.0)
_CONTRACTED = 1e-3
"""A population has converged if half of its variables span at most this share of their range."""


def minimize(
    fun: Callable[..., Any] | None = None,
    bounds: Any = None,
    args: Any = (),
    strategy: object = None,
    maxiter: int | None = None,
    popsize: int | None = None,
    tol: float | None = None,
    mutation: object = None,
    recombination: object = None,
    rng: Any = None,
    callback: Callable[..., Any] | None = None,
    disp: bool = False,
    polish: bool | Callable[..., Any] = True,
    init: ArrayLike | str | None = None,
    atol: float | None = None,
    updating: object = None,
    workers: int | Callable[..., Any] = 1,
    constraints: Any = (),
    x0: ArrayLike | None = None,
    *,
    integrality: ArrayLike | None = None,
    vectorized: bool = False,
    max_evaluations: int | None = None,
    algorithm: str = "pbest",
    controller: ControllerLike = "pretrained",
    func: Callable[..., Any] | None = None,
    seed: Any = None,
) -> OptimizeResult:
    """Find the global minimum of a function within bounds.

    Arguments that ``scipy.optimize.differential_evolution`` also has mean what they mean there.
    ``func`` and ``seed`` are its other names for ``fun`` and ``rng``. The controller takes the
    place of ``strategy``, ``mutation`` and ``recombination``, and updating is always deferred.

    Parameters
    ----------
    max_evaluations
        Never exceeded, polish included. The search paces itself to use it all, and starts afresh
        if it converges early. By default 3,000 per variable, or what ``maxiter`` allows.
    tol, atol
        If given, stop once the population's values have a standard deviation of at most
        ``atol + tol * abs(mean)``.
    algorithm
        ``"pbest"``, ``"de"``, ``"hclpso"``, ``"fss"``, or ``module:object``.
    controller
        As in ``pcmpi.evaluate``.

    Returns
    -------
    OptimizeResult
        ``x``, ``fun``, ``nfev`` (points evaluated), ``nit``, ``message``, ``population`` with the
        best point first, and ``population_energies``. ``success`` says that the search converged
        and that ``x`` is feasible. A polish adds ``jac``, and constraints add ``constr`` and
        ``maxcv``.
    """
    if not callable(function := func if fun is None else fun):
        raise InputError("minimize needs a function to minimise")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}")
    if any(setting is not None for setting in (strategy, mutation, recombination)):
        message = "strategy, mutation and recombination are ignored: the controller sets them"
        warnings.warn(message, stacklevel=2)
    variables, parts = Variables(box_from(bounds), integrality), constraint_list(constraints)
    vectorized = vectorized and workers == 1
    budget = plan(algorithm, variables, max_evaluations, maxiter, popsize, init, bool(polish))
    tolerance = None if tol is None and atol is None else (tol or 0.0, atol or 0.0)
    seed = seed_from(seed if rng is None else rng)
    setup = replace(budget.setup, on_convergence=_on_convergence(budget, tolerance))
    first = first_points(variables, setup.population_in(variables.searched), init, x0, seed)
    # Repaired points scatter within the constraints' tolerances, and so do their values.
    search = start_search(setup, variables, controller, seed, first, coarse=bool(parts))
    with calling(with_arguments(function, args), vectorized, workers) as objective:
        judge = Judge(objective)
        if parts:
            sample = variables.decoded(search.ask()[0])[0]
            repair = Repair(Constraints(parts, variables, vectorized, sample))
            judge = ConstrainedJudge(objective, repair)
        run = _Run(search, variables, judge, tolerance)
        success, message = run.iterate(budget.generations, callback, disp)
        local = Polish(judge, variables, budget.left_to_polish(variables, objective.count))
        if polish and len(variables.continuous) and judge.best.cost < np.inf:
            if callable(polish):
                local.run_users(polish, constraints)
            else:
                local.run()
    if success and local.unfinished:
        success, message = False, _SPENT
    result = run.result(success, message)
    if local.jac is not None:
        result.jac = local.jac
    return result


def _on_convergence(budget: Budget, tolerance: tuple[float, float] | None) -> OnConvergence:
    if tolerance or budget.generations < np.inf:
        return "stop"
    return "restart" if budget.evaluations else "confirm"


@dataclass
class _Run:
    search: ControlledSearch
    variables: Variables
    judge: Judge
    tolerance: tuple[float, float] | None

    def iterate(
        self, maxiter: float, callback: Callable[..., Any] | None, disp: bool
    ) -> tuple[bool, str]:
        """Whether it converged, and why it ended. Where scipy has a message, it is scipy's."""
        search, variables = self.search, self.variables
        report = callback and self._reporter(callback)
        repairs, seen = isinstance(self.judge, ConstrainedJudge), 0
        while not search.finished and (seen < maxiter or not search.view.started):
            candidates = search.ask()[0]
            points = variables.decoded(candidates)
            costs = self.judge.costs(points)
            if repairs:
                candidates[:, variables.continuous] = points[:, variables.continuous]
            search.tell(costs[None])
            if search.iterations == seen:
                continue
            seen = search.iterations
            if disp:
                print(f"iteration {seen}: f(x) = {self.judge.best.fun}")
            try:
                stopped = report and report()
            except StopIteration:
                stopped = True
            if stopped:
                return False, "callback function requested stop early"
            if self.tolerance and self._convergence() >= 1:
                break
        if seen and self._has_converged():
            return True, "Optimization terminated successfully."
        if seen >= maxiter:
            return False, "Maximum number of iterations has been exceeded."
        return False, _SPENT

    def result(self, success: bool, message: str) -> OptimizeResult:
        algorithm, best = self.search.view.algorithm, self.judge.best
        population = self.variables.decoded(algorithm.positions[0])
        energies = self.judge.values_of(algorithm.costs[0])
        # As in scipy, the best point takes the place of the population's leader, and comes first.
        leader = algorithm.costs[0].argmin()
        population[leader], energies[leader] = population[0], energies[0]
        population[0], energies[0] = best.x, best.fun
        result = OptimizeResult(
            x=best.x.copy(),
            fun=best.fun,
            nfev=self.judge.objective.count,
            nit=self.search.iterations,
            success=success,
            message=message,
            population=population,
            population_energies=energies,
        )
        if best.fun == np.inf:
            result.update(success=False, message="The objective was never finite.")
        if isinstance(self.judge, ConstrainedJudge):
            constraints = self.judge.repair.constraints
            violations = constraints.violations(best.constraint_values)
            result.constr = constraints.by_part(violations)
            result.constr_violation = result.maxcv = float(violations.max(initial=0))
            if not best.feasible:
                result.message = f"No feasible point was found, MAXCV = {result.maxcv}"
        return result

    def _has_converged(self) -> bool:
        if self.search.converged or self._convergence() >= 1:
            return True
        # scipy's relative tolerance is never met on the way to a minimum of 0.
        extent = self.variables.extent(self.search.view.algorithm.positions[0])
        return not self.tolerance and extent <= _CONTRACTED

    def _convergence(self) -> float:
        """At least 1 once the tolerance, or else scipy's usual one, is met."""
        tol, atol = self.tolerance or _SCIPY_TOLERANCE
        values = self.judge.values_of(self.search.view.algorithm.costs[0])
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
        return lambda: callback(self.judge.best.x.copy(), self._convergence())
