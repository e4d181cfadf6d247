"""The best answer to one problem: from a special-purpose solver, or from a controlled search."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcmpi.api.starting import usual_algorithm
from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError
from pcmpi.core.problem import Problem
from pcmpi.core.seeds import run_seeds
from pcmpi.core.spaces import Bits, Box, Items, Tours
from pcmpi.search.setup import Setup
from pcmpi.solvers.packing import best_packing
from pcmpi.solvers.tours import short_route
from pcmpi.store.controllers import controller_for
from pcmpi.tasks.search import task_for

_ALGORITHMS = {Bits: "ga", Items: "ga", Tours: "aco"}
_USUAL_SECONDS, _SECONDS_PER_CITY = 10.0, 0.008
_UNLIMITED = 2**62


@dataclass(frozen=True)
class Answer:
    """``best`` and ``bound`` are in natural units. No solution is better than ``bound``."""

    solution: Array
    best: float
    algorithm: str
    method: str
    bound: float | None = None
    evaluations: int = 0
    curve: Floats | None = None


def solve_directly(problem: Problem, runs: int, seconds: float | None) -> Answer | None:
    """None unless there is a solver for this kind of problem."""
    space = problem.space
    if isinstance(space, Items):
        best = best_packing(space, seconds or _USUAL_SECONDS)
        return Answer(best.chosen.astype(np.uint8), best.profit, "direct", best.method, best.bound)
    if not isinstance(space, Tours):
        return None
    # An asymmetric instance has twice the cities for the library, and is harder too.
    usual = _SECONDS_PER_CITY * space.dimension * (1 if space.is_symmetric else 8)
    routes = [short_route(space, seconds or min(usual, _USUAL_SECONDS)) for _ in range(runs)]
    length, cities, method, bound = min(routes, key=lambda route: route.length)
    return Answer(cities, length, "direct", method, bound)


def search(
    problem: Problem,
    algorithm: str | None,
    controller: str,
    seed: int,
    runs: int,
    evaluations: int | None,
    seconds: float | None,
    on_progress: Callable[[float], None],
) -> Answer:
    """The best of some controlled runs, each of which has the whole budget."""
    space = problem.space
    if isinstance(space, Box):
        algorithm = algorithm or usual_algorithm(controller, has_one_population=bool(seconds))
    algorithm = algorithm or _ALGORITHMS.get(type(space), "agent")
    if evaluations is None and seconds and isinstance(space, Tours | Bits):
        evaluations = _UNLIMITED
    elif evaluations is None and algorithm == "aco_ls":
        usual, iterations = Setup(algorithm, population=0), min(2 * space.dimension, 2000)
        evaluations = usual.evaluations_for(iterations, usual.population_in(space))
    elif evaluations is None and isinstance(space, Box | Bits):
        per_variable = 10_000 if isinstance(space, Box) else 300
        evaluations = min(max(per_variable * space.dimension, 30_100), 1_000_000)
    setup = Setup(algorithm, population=0, evaluations=evaluations, seconds=seconds)
    if isinstance(space, Box) and not seconds and algorithm != "portfolio":
        setup = replace(setup, on_convergence="restart")
    control, setup = controller_for(controller, setup, task_for(setup, problem).parameters)
    # The seed follows the problem's content, so renaming its file changes nothing.
    seeds = run_seeds("test", seed, problem.fingerprint, runs=runs)
    outcome = task_for(setup, problem).run(control, seeds, on_progress)
    winner = int(outcome.best.argmin())
    best, curve = problem.sign * float(outcome.best[winner]), problem.sign * outcome.curve[winner]
    if not np.isfinite(best):
        raise InputError(f"{problem.name} was never finite")
    if isinstance(space, Items) and best < 0:
        raise InputError(f"{algorithm} found no choice within the capacity; try ga_repair")
    spent = int(outcome.evaluations.sum())
    method = f"{algorithm} in {spent:,} evaluations"
    return Answer(outcome.solution[winner], best, algorithm, method, None, spent, curve)
