"""Our active CMA-ES against those that pip installs: seconds for each evaluation, in one run.

It needs ``pip install modcma fcmaes``. All have the same population, and an objective that costs
next to nothing and never lets them converge. Each peer uses its fastest interface.
"""

import itertools
import time
from functools import partial

import minionpy
import numpy as np

import pcmpi
from benchmarks.harness import compare
from pcmpi.algorithms.cma import CovarianceMatrixAdaptation

GENERATIONS = 300


def per_evaluation(solver: str, dimension: int) -> float:
    population = CovarianceMatrixAdaptation.usual_population(dimension, 0)
    budget, bounds = GENERATIONS * population, [(-5.0, 5.0)] * dimension
    noise = np.random.default_rng(0).random((GENERATIONS, population))
    rows, values, calls = (
        itertools.cycle(noise),
        itertools.cycle(noise.ravel().tolist()),
        itertools.count(),
    )

    def batch(points: object) -> object:
        next(calls)
        return next(rows)

    start = time.perf_counter()
    if solver == "pcmpi":
        job = {"algorithm": "cma", "max_evaluations": budget, "polish": False, "vectorized": True}
        pcmpi.minimize(batch, bounds, **job, rng=0)
    elif solver == "minionpy":
        options = {"population_size": population, "x_tol": -1.0}
        minionpy.ACMAES(
            lambda x: batch(x).tolist(), bounds, maxevals=budget, options=options
        ).optimize()
    elif solver == "fcmaes":
        from fcmaes.cmaescpp import ACMA_C
        from scipy.optimize import Bounds

        search = ACMA_C(dimension, Bounds(*np.transpose(bounds)), popsize=population)
        for _ in range(GENERATIONS):
            search.tell(batch(search.ask()))
    else:
        from modcma import c_maes

        modules = c_maes.parameters.Modules()
        modules.active = True
        modules.matrix_adaptation = getattr(c_maes.options.MatrixAdaptationType, solver.split()[1])
        settings = c_maes.Settings(dimension, modules, budget=budget, lambda0=population)
        search = c_maes.ModularCMAES(settings)
        search.run(lambda x: next(values))
        return (time.perf_counter() - start) / search.p.stats.evaluations
    return (time.perf_counter() - start) / (next(calls) * population)


def main() -> None:
    peers = ("minionpy", "fcmaes", "modcma COVARIANCE", "modcma CHOLESKY", "modcma MATRIX")
    for dimension, peer in itertools.product((10, 40), peers):
        sides = (partial(per_evaluation, solver, dimension) for solver in ("pcmpi", peer))
        compare(f"D = {dimension}, faster than {peer}", *sides)
