"""Default ``minimize`` against scipy's ``differential_evolution`` under constraints.

A cell counts the seeds, of ten, that end within 1e-4 of the optimum at a feasible point, whatever
``success`` says. Its heading gives the units of the variables and of the constraints.
"""

import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from scipy.optimize import OptimizeResult, differential_evolution

import pcmpi
from benchmarks.constrained_problems import DEVELOPMENT, HELD_OUT, Constrained

SEEDS = range(10)


def tuned_scipy(**arguments: Any) -> OptimizeResult:
    """As its users are advised: a tight tolerance, and each equality as a narrow band."""
    for constraint in arguments["constraints"]:
        if constraint.lb == constraint.ub:
            constraint.lb, constraint.ub = -1e-6, 1e-6
    return differential_evolution(**arguments, tol=1e-7)


COLUMNS = {
    "pcmpi": (pcmpi.minimize, 1, 1),
    "1e-9": (pcmpi.minimize, 1e-9, 1e-9),
    "1e9": (pcmpi.minimize, 1e9, 1e9),
    "1e-9, 1e9": (pcmpi.minimize, 1e-9, 1e9),
    "1e9, 1e-9": (pcmpi.minimize, 1e9, 1e-9),
    "scipy": (differential_evolution, 1, 1),
    "scipy 1e-9": (differential_evolution, 1e-9, 1e-9),
    "scipy 1e9": (differential_evolution, 1e9, 1e9),
    "scipy tuned": (tuned_scipy, 1, 1),
}


def attempt(
    problem: Constrained, solver: Callable[..., OptimizeResult], *scales: float, seed: int
) -> tuple[bool, float]:
    """Whether it solved the problem, and the CPU-seconds that it took."""
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            x = solver(**problem.arguments(*scales), rng=seed).x
            return problem.is_solved_at(x, scales[0]), time.process_time() - start
    except ValueError:  # scipy's polish raises this where it meets NaN outside the bounds.
        return False, time.process_time() - start


def main() -> None:
    pcmpi.minimize(**DEVELOPMENT["g05"].arguments())
    print("problem", *COLUMNS, "scipy's time over ours", sep=" | ")
    for name, problem in (DEVELOPMENT | HELD_OUT).items():
        counts, seconds = [], {}
        for label, column in COLUMNS.items():
            run = partial(attempt, problem, *column)
            solved, times = zip(*(run(seed=seed) for seed in SEEDS), strict=True)
            counts.append(sum(solved))
            seconds[label] = statistics.median(times)
        ratio = f"{seconds['scipy'] / seconds['pcmpi']:.1f} ({seconds['pcmpi']:.2f} s)"
        print(name, *counts, ratio, sep=" | ", flush=True)
