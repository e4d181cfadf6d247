"""Asynchronous ``minimize`` against its sequential self and against peers, in simulated time.

Durations are log-normal. Each makes one run on each of BBOB's functions in 10 variables, unless it
is quick enough for more. It needs ``pip install optuna nevergrad``.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

import pcmpi
from benchmarks.harness import SpentError, paired_record
from benchmarks.peers import nevergrad_wizard, optuna_tpe
from pcmpi.core.arrays import Floats
from pcmpi.problems.catalogue import expand

SIGMA, WORKERS, RUNS = 0.7, 32, 5
PROBLEMS = "bbob:*:d10"


def durations(seed: int) -> Iterator[float]:
    rng = np.random.default_rng(seed)
    return (rng.lognormal(0, SIGMA) for _ in itertools.count())


class Timed:
    """A problem's error at one point, with a simulated clock that ``jobs`` end by."""

    def __init__(self, name: str, seed: int) -> None:
        self._problem, self.durations = pcmpi.problem(name), durations(seed)
        self.bounds = np.column_stack([self._problem.space.lower, self._problem.space.upper])
        self.now, self.jobs = 0.0, []

    def __call__(self, x: Floats) -> float:
        return self._problem.costs(np.array(x)[None, None]).item() - self._problem.optimum

    def start(self, finish: Callable[[], Any]) -> None:
        heapq.heappush(self.jobs, (self.now + next(self.durations), id(finish), finish))

    def finish_one(self) -> Any:
        self.now, _, finish = heapq.heappop(self.jobs)
        return finish()


class Simulated(Executor):
    """Its clock moves on whenever all workers are busy, and at the end of the budget."""

    def __init__(self, timed: Timed, workers: int, budget: int) -> None:
        self._timed, self.num_workers, self._left = timed, workers, budget

    def submit(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future, timed, self._left = Future(), self._timed, self._left - 1
        timed.start(lambda: future.set_result(call(*args)))
        while len(timed.jobs) >= (self.num_workers if self._left else 1):
            timed.finish_one()
        return future


def ours(name: str, seed: int, budget: int, workers: int) -> float:
    timed = Timed(name, seed)
    pool = {"workers": Simulated(timed, workers, budget), "asynchronous": True} if workers else {}
    return pcmpi.minimize(timed, timed.bounds, max_evaluations=budget, rng=seed, **pool).fun


def wall_time(seed: int, budget: int) -> float:
    """What that many evaluations take when no worker waits."""
    ends = [0.0] * WORKERS
    for duration in itertools.islice(durations(seed), budget):
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)


def scipys(name: str, seed: int, budget: int, popsize: int) -> float:
    """Without its polish, which would leave most workers idle."""
    timed, deadline, errors = Timed(name, seed), wall_time(seed, budget), []

    def mapped(function: Callable[[Floats], float], points: Floats) -> list[float]:
        ends, values = [timed.now] * WORKERS, [function(point) for point in points]
        for value in values:
            heapq.heapreplace(ends, end := ends[0] + next(timed.durations))
            errors.extend([value] * (end <= deadline))
        if (now := max(ends)) > deadline:
            raise SpentError
        timed.now = now
        return values

    with suppress(SpentError):
        job = {"popsize": popsize, "tol": 0, "maxiter": 10**6, "updating": "deferred"}
        differential_evolution(timed, timed.bounds, workers=mapped, polish=False, rng=seed, **job)
    return min(errors)


def peer(name: str, seed: int, budget: int, kind: Callable[..., Any]) -> float:
    """It never leaves a worker idle, so it makes the same evaluations in the same time."""
    timed, errors = Timed(name, seed), []
    space = {f"x{k}": pcmpi.Real(*side) for k, side in enumerate(timed.bounds)}
    ask = kind(space, budget, WORKERS, seed)

    def finish(point: dict[str, float], tell: Callable[[float], object]) -> None:
        errors.append(timed([point[key] for key in space]))
        tell(errors[-1])

    for left in reversed(range(budget)):
        timed.start(partial(finish, *ask()))
        while len(timed.jobs) >= (WORKERS if left else 1):
            timed.finish_one()
    return min(errors)


def errors(solver: Callable[..., float], runs: int, *settings: Any) -> Floats:
    """Each problem's median."""
    seeds = range(1, runs + 1)
    table = [[solver(name, seed, *settings) for seed in seeds] for name in expand([PROBLEMS])]
    return np.median(table, axis=1)


def main() -> None:
    for budget in (1000, 3000, 20_000):
        own = errors(ours, RUNS, budget, WORKERS)
        rivals = {"the sequential search": (ours, RUNS, budget, 0)}
        rivals |= {f"scipy, popsize {size}": (scipys, RUNS, budget, size) for size in (15, 3)}
        if budget <= 3000:
            rivals["nevergrad's NGOpt"] = (peer, 1, budget, nevergrad_wizard)
        if budget <= 1000:
            rivals["Optuna's TPE"] = (peer, 1, budget, optuna_tpe)
        for label, rival in rivals.items():
            cell = paired_record(own, errors(*rival))
            print(f"{budget:,} evaluations, against {label}: {cell}", flush=True)
