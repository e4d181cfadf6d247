"""``minimize``'s own time for each evaluation against scipy's, and the time to start."""

import statistics
import subprocess
import sys
import time
from functools import partial

from scipy.optimize import differential_evolution

import pcmpi
from benchmarks.harness import PAIRS, PCMPI, compare, timed
from pcmpi.core.arrays import Floats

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


def per_evaluation(peer: bool, dimension: int, vectorized: bool) -> float:
    points = 0

    def first_variable_squared(x: Floats) -> Floats:
        nonlocal points
        points += x.shape[1] if vectorized else 1
        return x[0] * x[0]

    job = {"bounds": [(-1, 2)] * dimension, "polish": False, "vectorized": vectorized, "rng": 0}
    start = time.perf_counter()
    if peer:
        # Deferred updating is scipy's faster mode.
        differential_evolution(first_variable_squared, **job, maxiter=40, updating="deferred")
    else:
        pcmpi.minimize(first_variable_squared, **job)
    return (time.perf_counter() - start) / points


def main() -> None:
    for vectorized in (True, False):
        for dimension in (2, 10, 100):
            label = (
                f"{'vectorised' if vectorized else 'scalar'} objective, D = "
                f"{dimension}, faster than scipy"
            )
            compare(
                label,
                *(partial(per_evaluation, peer, dimension, vectorized) for peer in (False, True)),
            )
    for label, command in STARTS.items():
        start = timed(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
        print(f"{label:<58}{statistics.median([start() for _ in range(PAIRS + 1)][1:]):7.2f} s")
