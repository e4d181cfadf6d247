"""``minimize``: a trained controller behind the interface of scipy's ``differential_evolution``."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from pcmpi.api.budget import plan
from pcmpi.api.calling import CountedFunction, Residuals, SumOfSquares, calling, with_arguments
from pcmpi.api.constraints import constraint_list
from pcmpi.api.generations import Generations
from pcmpi.api.judge import Judge
from pcmpi.api.rounds import Rounds
from pcmpi.api.run import Run
from pcmpi.api.starting import seed_from, usual_algorithm
from pcmpi.api.variables import Variables
from pcmpi.core.errors import InputError, whole_number
from pcmpi.problems.objectives import box_from
from pcmpi.store.controllers import ControllerLike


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
    workers: int | Callable[..., Any] = 1,
    constraints: Any = (),
    x0: ArrayLike | None = None,
    *,
    integrality: ArrayLike | None = None,
    vectorized: bool = False,
    max_evaluations: int | None = None,
    algorithm: str | None = None,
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

    Returns
    -------
    OptimizeResult
        ``x``, ``fun``, ``nfev`` (points evaluated), ``nit``, ``message``, ``population`` with the
        best point first, and ``population_energies``. ``success`` says that the search converged
        and that ``x`` is feasible. A polish adds ``jac``, and constraints add ``constr`` and
        ``maxcv``.
    """
    given = func if fun is None else fun
    if not callable(function := given.function if isinstance(given, Residuals) else given):
        raise InputError("minimize needs a function to minimise")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}")
    if any(setting is not None for setting in (strategy, mutation, recombination)):
        message = "strategy, mutation and recombination are ignored: the controller sets them"
        warnings.warn(message, stacklevel=2)
    variables, vectorized = Variables(box_from(bounds), integrality), vectorized and workers == 1
    limit = None if max_evaluations is None else whole_number("max_evaluations", max_evaluations, 4)
    parts = constraint_list(constraints)
    of_one_population = {
        "maxiter": maxiter,
        "popsize": popsize,
        "tol": tol,
        "atol": atol,
        "init": init,
        "constraints": parts or None,
        "a polish of your own": polish if callable(polish) else None,
    }
    used = [name for name, value in of_one_population.items() if value is not None]
    # The portfolio's controller was trained with descents, and without whole numbers.
    is_de = bool(used or not polish or variables.whole.any())
    algorithm = algorithm or usual_algorithm(controller, is_de)
    if algorithm != "portfolio":
        start: Callable[..., Run] = partial(
            Generations,
            budget=plan(algorithm, variables, limit, maxiter, popsize, init, bool(polish)),
            tolerance=None if tol is None and atol is None else (tol or 0.0, atol or 0.0),
            init=init,
            constraints=constraints if callable(polish) else parts,
            vectorized=vectorized,
        )
    elif used:
        raise InputError(f"the portfolio does not take {used[0]}; leave it or algorithm out")
    else:
        start = partial(Rounds, limit=limit)
    seed = seed_from(seed if rng is None else rng)
    with calling(with_arguments(function, args), vectorized, workers) as evaluate:
        kind = SumOfSquares if isinstance(given, Residuals) else CountedFunction
        run = start(variables, Judge(kind(evaluate, vectorized)), controller, seed, x0, polish)
        result = run.complete(callback, disp)
    if isinstance(given, Residuals):
        result.cost, result.fun = result.fun / 2, run.judge.best.residuals
        if np.ndim(result.get("jac")) == 1:
            del result["jac"]
    return result
