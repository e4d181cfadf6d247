"""``minimize``: a trained controller behind the interface of scipy's ``differential_evolution``."""

import math
import os
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from pcmpi.api.calling import (
    CountedFunction,
    Residuals,
    SumOfSquares,
    as_residuals,
    calling,
    with_arguments,
)
from pcmpi.api.constraints import constraint_list
from pcmpi.api.journal import Journal
from pcmpi.api.judge import Judge
from pcmpi.api.named import NamedVariables, variables_from
from pcmpi.api.recipe import Recipe
from pcmpi.api.starting import seed_from
from pcmpi.api.supervision import Supervisor
from pcmpi.core.errors import InputError, duration, require_choice, whole_number
from pcmpi.evaluations.attempts import Call
from pcmpi.evaluations.dispatch import worker_count
from pcmpi.evaluations.program import Program
from pcmpi.evaluations.tally import Tally
from pcmpi.problems.objectives import as_values
from pcmpi.store.controllers import ControllerLike

_ASYNCHRONOUS_BUDGET = 1000
"""Evaluations a variable, where no limit is given."""


def minimize(
    fun: Callable[..., Any] | Residuals | None = None,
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
    workers: int | Callable[..., Any] | Executor = 1,
    constraints: Any = (),
    x0: Any = None,
    *,
    integrality: ArrayLike | None = None,
    vectorized: bool = False,
    max_evaluations: int | None = None,
    algorithm: str | None = None,
    controller: ControllerLike = "pretrained",
    asynchronous: bool | int = False,
    journal: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    max_seconds: float | None = None,
    on_error: str = "raise",
    progress: bool = False,
    func: Callable[..., Any] | None = None,
    seed: Any = None,
) -> OptimizeResult:
    """Find the global minimum of a function within bounds.

    Arguments that ``scipy.optimize.differential_evolution`` also has mean what they mean there.
    ``func`` and ``seed`` are its other names for ``fun`` and ``rng``. The controller takes the
    place of ``strategy``, ``mutation`` and ``recombination``, and updating is always deferred.

    Parameters
    ----------
    bounds
        As in scipy, or a dict of ``Real``, ``Integer``, ``Choice`` and (low, high) by name. Then
        ``fun``, ``x0`` and the result's ``x`` have a dict in place of an array.
    workers
        A number of processes, a map, or any ``concurrent.futures.Executor``.
    max_evaluations
        Never exceeded, polish included. The search paces itself to use it all. By default the
        search ends when its answer has settled, or does what ``maxiter`` allows.
    tol, atol
        If given, stop once the population's values have a standard deviation of at most
        ``atol + tol * abs(mean)``.
    algorithm
        By default ``"portfolio"``, which shares the budget among DE, CMA-ES and local searches. A
        call with ``maxiter``, ``popsize``, ``tol``, ``atol``, ``init``, constraints, whole numbers
        or another ``polish`` gets the DE ``"pbest"``. Others are ``"cma"``, ``"lsrtde"``, ``"de"``,
        ``"hclpso"``, ``"fss"`` and ``module:object``.
    controller
        As in ``pcmpi.evaluate``.
    asynchronous
        No worker waits for another, so the result does not repeat exactly. A number says how many
        evaluations to keep under way.
    journal
        A folder that gets each evaluation as it ends. The same call then resumes.
    timeout
        Seconds after which an evaluation is killed, with all that it has started, and has failed.
    max_seconds
        Of this call. The search paces itself to it.
    on_error
        ``"skip"`` ranks a failed evaluation worst and goes on, unless all fail.
    progress
        Show a bar, or in a log a line now and then.

    Returns
    -------
    OptimizeResult
        ``x``, ``fun``, ``nfev`` (points evaluated), ``nit``, ``message``, ``population`` with the
        best point first, and ``population_energies``. ``success`` says that the search converged
        and that ``x`` is feasible. A polish adds ``jac``, and constraints add ``constr`` and
        ``maxcv``. With any option from ``asynchronous`` to ``progress``, it counts ``failures``.
    """
    given = func if fun is None else fun
    if not callable(function := given.function if isinstance(given, Residuals) else given):
        raise InputError("minimize needs a function to minimise")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}")
    if any(setting is not None for setting in (strategy, mutation, recombination)):
        message = "strategy, mutation and recombination are ignored: the controller sets them"
        warnings.warn(message, stacklevel=2)
    variables, vectorized = variables_from(bounds, integrality), vectorized and workers == 1
    is_named, is_fit = isinstance(variables, NamedVariables), isinstance(given, Residuals)
    if is_named and (callable(polish) or not isinstance(init, str | None)):
        raise InputError("named variables take neither points as init nor a polish of your own")
    limit = None if max_evaluations is None else whole_number("max_evaluations", max_evaluations, 4)
    timeout, max_seconds = duration("timeout", timeout), duration("max_seconds", max_seconds)
    require_choice("on_error", on_error, ("raise", "skip"))
    if not callable(polish):
        constraints = [
            variables.adapted_constraint(c, vectorized) for c in constraint_list(constraints)
        ]
    of_scipy = (maxiter, popsize, tol, atol, init, polish, constraints, vectorized)
    lanes = _lanes(asynchronous, workers)
    recipe = Recipe(variables, algorithm, controller, *of_scipy, lanes).completed()
    first = None if x0 is None else variables.checked(np.ravel(x0), "x0")
    rng = seed if rng is None else rng
    objective = variables.adapted(with_arguments(function, args), vectorized)

    is_supervised = lanes or timeout or max_seconds or progress or on_error == "skip"
    if is_supervised or journal is not None or isinstance(workers, Executor):
        if lanes and not (limit or max_seconds):
            limit = _ASYNCHRONOUS_BUDGET * len(variables.description)
        convert = partial(as_residuals, vectorized=vectorized) if is_fit else as_values
        call = Call(objective, convert, vectorized, numbered=isinstance(function, Program))
        count = lanes or worker_count(workers) or 1
        tally = Tally(limit or math.inf, max_seconds or math.inf, count)
        if not isinstance(journal, Journal | None):
            journal = Journal(journal)
        supervisor = Supervisor(
            recipe=recipe,
            objective=(args, function),
            call=call,
            residuals=is_fit,
            tally=tally,
            seed=seed_from(rng),
            is_seeded=rng is not None,
            x0=first,
            callback=callback,
            disp=disp,
        )
        result = supervisor.complete(journal, workers, timeout, on_error == "skip", progress)
    else:
        run_seed = seed_from(rng)
        with calling(objective, vectorized, workers) as evaluate:
            judge = Judge((SumOfSquares if is_fit else CountedFunction)(evaluate, vectorized))
            result = recipe.start(judge, run_seed, limit, first).complete(callback, disp)
    # Slopes along logarithms and keys would mislead.
    if is_named or (is_fit and np.ndim(result.get("jac")) == 1):
        result.pop("jac", None)
    if is_fit:
        result.cost, result.fun = result.fun / 2, result.pop("residuals")
    return result


def _lanes(asynchronous: bool | int, workers: Any) -> int:
    """The number of evaluations to keep under way, or 0 for a search that works in batches."""
    if not asynchronous:
        return 0
    if callable(workers) and not isinstance(workers, Executor):
        raise InputError(
            "a map waits for a whole batch; asynchronous needs a number or an executor"
        )
    if not isinstance(asynchronous, bool | np.bool_):
        return whole_number("asynchronous", asynchronous, 1)
    if (count := worker_count(workers)) is None:
        raise InputError("this executor does not tell its size; give that as asynchronous")
    return count
