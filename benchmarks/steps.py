"""A controlled step against the yardstick Y, and how a step's cost grows with the problem."""

import sys

import minionpy
import numpy as np

import pcmpi
from benchmarks.harness import Measurement, compare, footprint, policies, timed
from pcmpi.core.problem import Problem
from pcmpi.problems.cec2017 import FUNCTIONS, cec2017
from pcmpi.problems.distances import matrix, rounded
from pcmpi.problems.knapsack import knapsack, pisinger
from pcmpi.problems.tsp import salesman

CEC = [cec2017(function, 10) for function in FUNCTIONS]
SIZES = {
    "de": (10, 100),
    "hclpso": (10, 100),
    "fss": (10, 100),
    "ga": (100, 1000),
    "aco": (50, 500),
}


def yardstick() -> None:
    """100 generations of minionpy's DE/rand/1/bin on each of its own 29 functions."""
    options = {"population_size": 100, "mutation_strategy": "rand1bin", "x_tol": 0.0}
    for function in FUNCTIONS:
        objective = minionpy.CEC2017Functions(function, 10).cpp_func
        search = minionpy.Differential_Evolution(
            objective, [(-100, 100)] * 10, maxevals=10_000, seed=1, options=options
        )
        assert search.optimize().nfev == 10_000


def step(
    algorithm: str,
    problems: list[Problem],
    iterations: int = 300,
    runs: int = 30,
    pretrained: bool = False,
) -> Measurement:
    policy = "pretrained" if pretrained else policies(algorithm, problems[0])

    def run() -> None:
        for problem in problems:
            pcmpi.evaluate(algorithm, problem, policy, runs, iterations)

    return timed(run, per=len(problems) * runs * iterations)


def sized(algorithm: str, size: int) -> list[Problem]:
    if algorithm == "ga":
        return [knapsack("items", *pisinger(14, size, 50))]
    if algorithm == "aco":
        return [
            salesman("cities", matrix(rounded, np.random.default_rng(0).uniform(0, 1e4, (size, 2))))
        ]
    return [cec2017(function, size) for function in (5, 15, 25)]


def main() -> None:
    y = timed(yardstick, per=100 * len(FUNCTIONS))
    for algorithm in ("de", "hclpso", "fss"):
        compare(f"{algorithm} step, faster than Y", step(algorithm, CEC), y)
        compare("  with its pretrained policy", step(algorithm, CEC, pretrained=True), y)
    compare("ga step, 50 items, faster than Y", step("ga", [pcmpi.problem("knapsack:14")]), y)
    compare("aco step, 50 cities, faster than Y", step("aco", [pcmpi.problem("tsp:20")], 100), y)
    compare("de step of a single run, faster than Y", step("de", CEC, runs=1), y)
    for algorithm, sizes in SIZES.items():
        costs = (
            step(algorithm, sized(algorithm, size), 4 if algorithm == "aco" else 20)
            for size in sizes
        )
        compare(f"{algorithm} step at size {sizes[1]} over size {sizes[0]}", *costs)
        _, memory = footprint([sys.executable, "-m", __name__, algorithm])
        print(f"{'  memory at the larger size':<58}{memory:7.2f} GB")


if __name__ == "__main__":
    step(sys.argv[1], sized(sys.argv[1], SIZES[sys.argv[1]][1]), 10)()
