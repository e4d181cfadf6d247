"""Ratios from interleaved pairs, and the memory of a tree of processes."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from scipy.stats import gmean

from pcmpi.analysis.statistics import rank_sum, verdict
from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Floats
from pcmpi.core.policy import initial_weights
from pcmpi.core.problem import Problem
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for

PAIRS = 5
ERROR_FLOOR = 0.005
"""The precision of the thesis's tables, below which a mean error counts as this."""
PCMPI = [sys.executable, "-m", "pcmpi"]
STRATEGY_STUDY = Path(__file__).parents[1] / "jobs" / "strategy.toml"
Measurement = Callable[[], float]


class SpentError(Exception):
    """Stops a solver that would go beyond its budget."""


def timed(call: Callable[[], object], per: float = 1) -> Measurement:
    """Measures the seconds that a call takes for each of its units of work."""

    def measure() -> float:
        start = time.perf_counter()
        call()
        return (time.perf_counter() - start) / per

    return measure


def compare(label: str, ours: Measurement, theirs: Measurement) -> None:
    """Print the median of theirs over ours, after a warm-up of each."""
    pairs = [(ours(), theirs()) for _ in range(PAIRS + 1)][1:]
    ratio = statistics.median(other / own for own, other in pairs)
    own, other = (1e6 * statistics.median(side) for side in zip(*pairs, strict=True))
    print(f"{label:<58}{ratio:7.2f} x   ({own:,.2f} against {other:,.2f} us)", flush=True)


def footprint(command: list[object], **options: object) -> tuple[float, float]:
    """A command's seconds, and the peak PSS of its process tree in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, peak / 1e9


def policies(algorithm: str, problem: Problem, members: int = 1) -> Neural:
    """Untrained 2x64 policies on the compact state, which decide at every iteration."""
    shape = task_for(Setup(algorithm), problem).architecture("compact", (64, 64), 1)
    rng = np.random.default_rng(0)
    return Neural(shape, np.array([initial_weights(shape.sizes, rng) for _ in range(members)]))


def record(
    ours: Floats,
    theirs: Floats,
    average: Callable[..., Floats] = np.mean,
    floor: float = ERROR_FLOOR,
) -> str:
    """Of (problem, run) errors: wins/ties/losses, and our geometric-mean error over theirs."""
    verdicts = [verdict(*rank_sum(*pair)) for pair in zip(ours, theirs, strict=True)]
    own, other = (gmean(average(errors, axis=1).clip(floor)) for errors in (ours, theirs))
    counts = "/".join(str(verdicts.count(word)) for word in ("win", "tie", "loss"))
    return f"{counts} ({own / other:.2f})"


def paired_record(ours: Floats, theirs: Floats, floor: float = 1e-3) -> str:
    """Of one error for each problem: how often ours is lower, equal and higher, and their ratio."""
    ratios = ours.clip(floor) / theirs.clip(floor)
    counts = "/".join(str((np.sign(ratios - 1) == sign).sum()) for sign in (-1, 0, 1))
    return f"{counts} ({gmean(ratios):.2f})"
