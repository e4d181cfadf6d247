"""``minimize``: a trained controller behind the interface of scipy's ``differential_evolution``."""

import inspect
import multiprocessing
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from pcmpi.api import polish as polishing
from pcmpi.api.constraints import INFEASIBLE, Constraints
from pcmpi.api.session import EVALUATIONS_PER_VARIABLE, Session, Variables, seed_from
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError, whole_number
from pcmpi.core.machine import process_count
from pcmpi.problems.objectives import as_values, box_from
from pcmpi.search.setup import Setup
from pcmpi.study.controllers import ControllerLike

_SCIPY_POPSIZE = 15


def minimize(
    fun: Callable[..., Any] | None = None,
    bounds: Any = None,
    args: tuple[Any, ...] = (),
    *,
    algorithm: str = "pbest",
    controller: ControllerLike = "pretrained",
    max_evaluations: int | None = None,
    vectorized: bool = False,
    workers: int | Callable[..., Any] = 1,
    x0: ArrayLike | None = None,
    callback: Callable[..., Any] | None = None,
    rng: Any = None,
    integrality: ArrayLike | None = None,
    constraints: Any = (),
    polish: bool = True,
    maxiter: int | None = None,
    popsize: int | None = None,
    tol: float | None = None,
    atol: float | None = None,
    init: ArrayLike | str | None = None,
    disp: bool = False,
    func: Callable[..., Any] | None = None,
    seed: Any = None,
    strategy: object = None,
    mutation: object = None,
    recombination: object = None,
    updating: object = None,
) -> OptimizeResult:
    """Find the global minimum of a function within bounds.

    Arguments that ``scipy.optimize.differential_evolution`` also has mean what they mean there.
    ``func`` and ``seed`` are its other names for ``fun`` and ``rng``. The controller takes the
    place of ``strategy``, ``mutation`` and ``recombination``, and updating is always deferred.

    Parameters
    ----------
    algorithm
        ``"pbest"``, ``"de"``, ``"hclpso"``, ``"fss"``, or ``module:object``.
    controller
        As in ``pcmpi.evaluate``.
    max_evaluations
        Never exceeded, polish included. The search paces itself to use it all, and starts afresh
        if it converges early. By default 3,000 per variable, or what ``maxiter`` allows.
    tol, atol
        If given, stop once the population's values have a standard deviation of at most
        ``atol + tol * abs(mean)``. By default it stops only when the population has collapsed.

    Returns
    -------
    OptimizeResult
        ``x``, ``fun``, ``nfev`` (points evaluated), ``nit``, ``success``, ``message``,
        ``population`` and ``population_energies``; under constraints also ``constr`` and ``maxcv``.
    """
    if not callable(function := fun or func):
        raise InputError("minimize needs a function to minimise")
    if any(setting is not None for setting in (strategy, mutation, recombination)):
        message = "strategy, mutation and recombination are ignored: the controller sets them"
        warnings.warn(message, stacklevel=2)
    variables = Variables(box_from(bounds), integrality)
    vectorized = vectorized and workers == 1
    limits = Constraints(constraints, vectorized)
    first_points = _first_points(variables, x0, init)
    population = 0 if init is None or isinstance(init, str) else len(np.asarray(init))
    setup, budget = _plan(algorithm, variables, max_evaluations, maxiter, popsize, population)
    reserve = _reserve(setup, variables) if polish and max_evaluations is not None else 0
    tolerance = None if tol is None and atol is None else (tol or 0.0, atol or 0.0)
    session = Session(
        replace(setup, evaluations=min(setup.evaluations or budget, budget - reserve)),
        variables,
        controller,
        seed_from(seed if rng is None else rng),
        first_points,
        restarts=max_evaluations is not None and tolerance is None,
    )
    with _counted(function, tuple(args), vectorized, workers) as objective:
        run = _Run(session, objective, limits, tolerance)
        success, message = run.search(np.inf if maxiter is None else maxiter, callback, disp)
        cost, x = session.best()
        # A budget that the user did not set leaves room for a polish, as in scipy.
        left = 1000 * (len(x) + 1) if max_evaluations is None else budget - objective.count
        if polish and np.isfinite(cost) and left > len(x) + 1:
            cost, x = polishing.polish(objective, limits, variables, (cost, x), left)
    return run.result(cost, x, success, message)


def _first_points(variables: Variables, x0: ArrayLike | None, init: Any) -> Floats | None:
    points = None
    if init is not None and not isinstance(init, str):
        rows = np.array(init, float, ndmin=2)
        fits = rows.shape[-1] == variables.bounds.dimension
        points = variables.checked(
            rows.clip(variables.bounds.lower, variables.bounds.upper) if fits else rows, "init"
        )
    if x0 is not None:
        first = variables.checked(np.ravel(x0), "x0")
        points = first if points is None else np.vstack([first, points[1:]])
    return points


def _plan(
    algorithm: str,
    variables: Variables,
    max_evaluations: int | None,
    maxiter: int | None,
    popsize: int | None,
    population: int,
) -> tuple[Setup, int]:
    """The set-up with the evaluations that the search should plan for, and the most allowed."""
    box = variables.searched
    free = max(int((box.lower < box.upper).sum()), 1)
    limit = None if max_evaluations is None else whole_number("max_evaluations", max_evaluations, 4)
    if popsize is not None or (maxiter is not None and limit is None):
        multiple = _SCIPY_POPSIZE if popsize is None else whole_number("popsize", popsize, 1)
        population = population or max(multiple * free, 5)
    setup = Setup(
        algorithm, population=population, evaluations=limit or EVALUATIONS_PER_VARIABLE * free
    )
    size, evaluations = setup.population_in(box), setup.evaluations or 0
    if maxiter is not None:
        allowed = setup.evaluations_for(whole_number("maxiter", maxiter, 0), size)
        evaluations = min(allowed, limit or allowed)
    elif limit is None:
        evaluations = max(evaluations, 30 * size)
    if not population and size > evaluations:
        setup = replace(setup, population=evaluations)
    elif maxiter is not None:
        setup = replace(setup, population=size)
    return replace(setup, evaluations=evaluations), limit or evaluations


def _reserve(setup: Setup, variables: Variables) -> int:
    """Evaluations to keep for the polish: at most 2% of them, and none unless that is useful."""
    gradient = variables.bounds.dimension + 1
    spare = (setup.evaluations or 0) - setup.population_in(variables.searched)
    reserve = min(spare // 50, 50 * gradient)
    return reserve if reserve >= 5 * gradient and not variables.whole.all() else 0


@dataclass
class _WithArguments:
    """Unlike a closure, this can be sent to another process."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, x: Floats) -> Any:
        return self.function(x, *self.args)


class _Objective:
    """From (n, dimension) to n values, counting the points."""

    def __init__(self, evaluate: Callable[[Floats], Any]) -> None:
        self._evaluate, self.count = evaluate, 0

    def __call__(self, points: Floats) -> Floats:
        self.count += len(points)
        return as_values(self._evaluate(points), len(points))


@contextmanager
def _counted(
    function: Callable[..., Any], args: tuple[Any, ...], vectorized: bool, workers: Any
) -> Iterator[_Objective]:
    call = _WithArguments(function, args) if args else function
    if callable(workers):
        yield _Objective(lambda points: list(workers(call, points)))
    elif vectorized:
        yield _Objective(lambda points: call(points.T))
    elif workers == 1:
        yield _Objective(lambda points: [call(point) for point in points])
    else:
        # As in scipy, so that functions of a script or a notebook work wherever they do there.
        with multiprocessing.Pool(process_count(workers)) as pool:
            yield _Objective(lambda points: pool.map(call, points))


@dataclass
class _Run:
    session: Session
    objective: _Objective
    limits: Constraints
    tolerance: tuple[float, float] | None

    def search(
        self, maxiter: float, callback: Callable[..., Any] | None, disp: bool
    ) -> tuple[bool, str]:
        """Whether it ended as it should, and why it did."""
        session, objective, limits = self.session, self.objective, self.limits
        decoded, report = session.variables.decoded, callback and self._reporter(callback)
        seen = 0
        while not session.finished and (seen < maxiter or not session.search.started):
            points = decoded(session.ask())
            session.tell(limits.costs(objective, points) if limits.parts else objective(points))
            if session.iterations == seen:
                continue
            seen = session.iterations
            if disp:
                print(f"iteration {seen}: f(x) = {session.best()[0]}")
            try:
                stopped = report and report()
            except StopIteration:
                stopped = True
            if stopped:
                return False, "The callback asked to stop."
            if self.tolerance and self._convergence(*self.tolerance) >= 1:
                return True, "The population's values are within the tolerance."
        if session.collapsed:
            return True, "The population has converged."
        if self.tolerance:
            return False, "The budget was spent before the tolerance was met."
        return True, "The budget is spent."

    def result(self, cost: float, x: Floats, success: bool, message: str) -> OptimizeResult:
        algorithm = self.session.search.algorithm
        result = OptimizeResult(
            x=x,
            fun=cost,
            nfev=self.objective.count,
            nit=self.session.iterations,
            success=success,
            message=message,
            population=self.session.variables.decoded(algorithm.positions[0]),
            population_energies=algorithm.costs[0].copy(),
        )
        if cost == np.inf:
            result.update(success=False, message="The objective was never finite.")
        if self.limits.parts:
            result.population_energies[result.population_energies >= INFEASIBLE] = np.inf
            result.constr = [part[0] for part in self.limits.violations(x[None])]
            result.constr_violation = result.maxcv = float(np.hstack(result.constr).max())
            if result.maxcv > 0:
                result.update(fun=np.inf, success=False, message="No feasible point was found.")
        return result

    def _convergence(self, tol: float, atol: float) -> float:
        """At least 1 once the tolerance is met."""
        costs = self.session.search.algorithm.costs[0]
        if costs.max() >= (INFEASIBLE if self.limits.parts else np.inf):
            return 0.0
        size = np.abs(costs).max() or 1.0
        deviation, allowed = (costs / size).std(), atol / size + tol * abs((costs / size).mean())
        return float(allowed / deviation) if deviation else np.inf

    def _reporter(self, callback: Callable[..., Any]) -> Callable[[], Any]:
        def convergence() -> float:
            return self._convergence(*(self.tolerance or (0.01, 0.0)))

        def so_far() -> OptimizeResult:
            result = self.result(*self.session.best(), True, "In progress.")
            result.convergence = convergence()
            return result

        names = list(inspect.signature(callback).parameters)
        if names == ["intermediate_result"]:
            return lambda: callback(intermediate_result=so_far())
        return lambda: callback(self.session.best()[1], convergence())
