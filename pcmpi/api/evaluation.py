"""Repeated runs of one controller on one problem."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pcmpi.core.errors import InputError
from pcmpi.core.machine import process_count
from pcmpi.core.problem import Problem
from pcmpi.core.seeds import run_seeds
from pcmpi.problems import catalogue
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import OnConvergence, Setup
from pcmpi.store.controllers import ControllerLike, controller_for
from pcmpi.tasks.outcomes import Outcome
from pcmpi.tasks.search import task_for

MAX_RUNS = 1_000_000


def evaluate(
    algorithm: str,
    problem: Problem | str | os.PathLike[str],
    controller: ControllerLike = "pretrained",
    runs: int = 30,
    iterations: int = 300,
    seed: int = 0,
    *,
    population: int = 0,
    evaluations: int | None = None,
    options: Mapping[str, Any] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    start_region: tuple[float, float] = (0.0, 1.0),
    on_convergence: OnConvergence = "continue",
    workers: int = 1,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    """Run an algorithm under a controller, on the test seeds that a study with this seed uses.

    Parameters
    ----------
    controller
        ``"pretrained"``, ``"human"``, ``"textbook"``, ``"random"``, ``"jde"``, ``"shade"``, fixed
        values by name, the path of a policy file, ``module:object``, or a controller object.
    population
        By default 100, or for ``pbest`` a size that suits the budget.
    evaluations
        A budget in evaluations, in place of ``iterations``.
    options, ranges, start_region, on_convergence
        As in a study file.
    workers
        Processes that share the runs, or -1 for one a core. They do not change the result.

    Returns
    -------
    Outcome
        ``best``, ``solution``, ``reached``, ``evaluations``, ``curve`` and ``schedule``, each by
        run, with values in the problem's natural units.
    """
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"runs must be from 1 to {MAX_RUNS:,}, not {runs}")
    if not isinstance(problem, Problem):
        problem = catalogue.problem(problem)
    budget = (population, iterations, evaluations)
    setup = Setup(algorithm, options or {}, ranges or {}, *budget, start_region, on_convergence)
    control, setup = controller_for(controller, setup, task_for(setup, problem).parameters)
    seeds = run_seeds("test", int(seed), problem.name, runs=runs)
    with Workers(process_count(workers)) as processes:
        task = task_for(setup, problem, None if workers == 1 else processes)
        outcome = task.run(control, seeds, on_progress)
    return replace(outcome, best=problem.sign * outcome.best, curve=problem.sign * outcome.curve)
