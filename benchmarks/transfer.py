"""The pretrained policies outside the conditions that they were trained in.

Cells are their wins/ties/losses, and in brackets their geometric-mean error over the rival's.
TSPLIB files come from the folder in PCMPI_REFERENCE_DATA, with its ``optima.csv``.
"""

import csv
import os
from pathlib import Path

import numpy as np

import pcmpi
from benchmarks.harness import record
from pcmpi.core.problem import Problem
from pcmpi.problems.catalogue import expand
from pcmpi.study.loading import load_study

CASES = [("cec2017:*:d30", 300), ("cec2017:*:d10", 100), ("cec2017:*:d10", 1000)]
RUNS = 15


def row(algorithm: str, label: str, problems: list[Problem], iterations: int) -> None:
    ranges = load_study("full").for_algorithm(algorithm).ranges
    rivals = ["human", "random", *(["jde"] if algorithm == "de" else [])]
    errors = {
        name: np.array(
            [
                p.sign
                * (
                    pcmpi.evaluate(algorithm, p, name, RUNS, iterations, seed=1, ranges=ranges).best
                    - p.optimum
                )
                for p in problems
            ]
        )
        for name in ("pretrained", *rivals)
    }
    cells = ", ".join(f"{name} {record(errors['pretrained'], errors[name])}" for name in rivals)
    print(f"{algorithm}, {label}, {iterations} iterations: {cells}", flush=True)


def tsplib(folder: Path) -> list[Problem]:
    """Those of up to 200 cities."""
    problems = []
    for entry in csv.DictReader((folder / "optima.csv").read_text().splitlines()):
        if int(entry["n"]) <= 200:
            problems.append(pcmpi.problem(folder / f"{entry['name']}.tsp"))
            problems[-1].optimum = float(entry["optimum"])
    return problems


def main() -> None:
    for algorithm in ("de", "hclpso", "fss"):
        for pattern, iterations in CASES:
            row(algorithm, pattern, list(map(pcmpi.problem, expand([pattern]))), iterations)
    for iterations in (100, 1000):
        row("ga", "knapsack:*", list(map(pcmpi.problem, expand(["knapsack:*"]))), iterations)
    if data := os.environ.get("PCMPI_REFERENCE_DATA"):
        for iterations in (100, 300):
            row("aco", "TSPLIB", tsplib(Path(data, "tsp", "tsplib")), iterations)
