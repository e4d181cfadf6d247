"""``minimize`` against L-SHADE, jSO, pycma and scipy, at equal evaluations.

The shipped policy was trained on generated functions only, so all of these are new to it. Cells
are its wins/ties/losses, and in brackets its geometric-mean error over the rival's.
"""

import itertools
from functools import partial

import minionpy
import numpy as np
from scipy.optimize import differential_evolution

import pcmpi
from benchmarks.harness import record
from pcmpi.core.arrays import Floats
from pcmpi.core.machine import core_count
from pcmpi.problems.cec2017 import FUNCTIONS
from pcmpi.processes.workers import Workers

CASES = [
    ("CEC2017", 10, 30_100),
    ("CEC2017", 10, 100_000),
    ("CEC2017", 30, 100_000),
    ("BBOB", 10, 30_100),
]
# The last two are many times slower than the rest.
RUNS = {"pcmpi": 30, "LSHADE": 15, "jSO": 15, "scipy": 5, "pycma": 2}


class Metered:
    """A function of (n, dimension) that remembers the least error within its budget."""

    def __init__(self, suite: str, number: int, dimension: int, budget: int) -> None:
        self.left, self.error = budget, np.inf
        problem = pcmpi.problem(f"{suite}:f{number}:d{dimension}")
        self._function, self._optimum = problem.evaluate, problem.optimum
        self.reach = problem.space.upper[0]

    def __call__(self, points: Floats) -> Floats:
        values = self._function(np.asarray(points))
        self.error = min(
            self.error, values[: max(self.left, 0)].min(initial=np.inf) - self._optimum
        )
        self.left -= len(values)
        return values

    @property
    def done(self) -> bool:
        return self.left <= 0 or self.error < 1e-8


def solve(solver: str, suite: str, number: int, dimension: int, budget: int, seed: int) -> float:
    function = Metered(suite, number, dimension, budget)
    bounds = [(-function.reach, function.reach)] * dimension
    vectorised = {
        "func": lambda x: function(x.T),
        "bounds": bounds,
        "vectorized": True,
        "rng": seed,
    }
    if solver == "pcmpi":
        pcmpi.minimize(**vectorised, max_evaluations=budget)
    elif solver == "scipy":
        # Its defaults, but for the tolerance, which would stop it early on these offsets.
        differential_evolution(
            **vectorised, updating="deferred", tol=0, maxiter=budget // (15 * dimension) - 3
        )
    elif solver == "pycma":
        run_ipop(function, dimension, seed)
    else:
        search = getattr(minionpy, solver)
        search(
            lambda x: function(x).tolist(),
            bounds,
            maxevals=budget,
            seed=seed,
            options={"x_tol": 0.0},
        ).optimize()
    return max(function.error, 1e-8)


def run_ipop(function: Metered, dimension: int, seed: int) -> None:
    """CMA-ES, restarted with twice the population whenever it stops."""
    import cma

    rng, size, reach = np.random.default_rng(seed), 4 + int(3 * np.log(dimension)), function.reach
    while not function.done:
        options = {"popsize": size, "seed": int(rng.integers(1, 2**31)), "verbose": -9}
        search = cma.CMAEvolutionStrategy(
            rng.uniform(-0.8, 0.8, dimension) * reach, 0.4 * reach, options
        )
        while not (function.done or search.stop()):
            points = np.array(asked := search.ask())
            inside = points.clip(-reach, reach)
            search.tell(asked, (function(inside) + ((points - inside) ** 2).sum(axis=1)).tolist())
        size *= 2


def main() -> None:
    ours = {}
    with Workers(core_count()) as workers:
        for (solver, runs), case in itertools.product(RUNS.items(), CASES):
            suite, dimension, budget = case
            numbers = FUNCTIONS if suite == "CEC2017" else range(1, 25)
            calls = [
                partial(solve, solver, suite, number, dimension, budget, seed)
                for number, seed in itertools.product(numbers, range(1, runs + 1))
            ]
            errors = np.reshape(workers.map(calls), (len(numbers), runs))
            if solver == "pcmpi":
                ours[case] = errors
            else:
                label = f"{suite}, D = {dimension}, {budget:,} evaluations"
                print(f"{solver}, {label}: {record(ours[case], errors)}", flush=True)
