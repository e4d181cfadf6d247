"""``minimize``'s own time for each evaluation against scipy's, and the time to start."""

import itertools
import statistics
import subprocess
import sys
import time
from functools import partial

from scipy.optimize import differential_evolution

import pcmpi
from benchmarks.harness import PAIRS, PCMPI, compare, timed
from pcmpi.core.arrays import Floats

CASES = [*itertools.product((2, 10, 100), (300, 3000)), (1000, 100)]
"""Variables, and evaluations for each."""
STARTS = {
    "import pcmpi": [sys.executable, "-c", "import pcmpi"],
    "pcmpi --help": [*PCMPI, "--help"],
    "a small minimize": [
        sys.executable,
        "-c",
        "import pcmpi; pcmpi.minimize(lambda x: x @ x, [(-1, 2)] * 2)",
    ],
    "pcmpi solve knapsack:7": [*PCMPI, "solve", "knapsack:7"],
}


def per_evaluation(peer: bool, dimension: int, vectorized: bool, each: int) -> float:
    points = 0

    def bowl(x: Floats) -> Floats:
        nonlocal points
        points += x.shape[1] if vectorized else 1
        return x[0] * x[0]

    job = {"bounds": [(-1, 2)] * dimension, "vectorized": vectorized, "rng": 0}
    start = time.perf_counter()
    if peer:
        # Deferred updating is scipy's faster mode.
        maxiter = min(each // 15, 1000 // dimension, 40)
        differential_evolution(bowl, **job, maxiter=maxiter, polish=False, updating="deferred")
    else:
        pcmpi.minimize(bowl, **job, max_evaluations=each * dimension)
    return (time.perf_counter() - start) / points


def main() -> None:
    for vectorized in (True, False):
        for dimension, each in CASES:
            kind = "vectorised" if vectorized else "scalar"
            sides = (
                partial(per_evaluation, peer, dimension, vectorized, each) for peer in (False, True)
            )
            compare(f"{kind}, D = {dimension}, {each:,} a variable, faster than scipy", *sides)
    for label, command in STARTS.items():
        start = timed(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
        print(f"{label:<58}{statistics.median([start() for _ in range(PAIRS + 1)][1:]):7.2f} s")
