"""``minimize`` against minionpy's solvers and lq-CMA-ES, at equal evaluations.

Cells are its wins/ties/losses, and in brackets the geometric mean of its median error over the
rival's. ``python -m benchmarks.competition FOLDER [SOLVER ...]`` keeps each solver's runs in that
folder, and resumes from them.
"""

import itertools
import sys
import tempfile
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import minionpy
import numpy as np

import pcmpi
from benchmarks.harness import SpentError, record
from pcmpi.core.arrays import Floats
from pcmpi.core.machine import core_count
from pcmpi.problems.catalogue import expand
from pcmpi.processes.isolated import Isolated
from pcmpi.processes.workers import Workers

RUNS = 10
FLOOR = 1e-3
"""A median error below this counts as this."""
MINIONPY = ("RCMAES", "BIPOP_aCMAES", "ARRDE", "LSRTDE", "RDEX", "jSO", "Dual_Annealing")
OURS = {
    "minimize": {},
    "schedule": {"controller": Path(__file__).parent / "schedule.h5"},
    "human": {"algorithm": "portfolio", "controller": "human"},
    "pbest": {"algorithm": "pbest"},
}


class Case(NamedTuple):
    problems: str
    evaluations: int
    """For each variable."""
    rivals: tuple[str, ...] = MINIONPY


CASES = [
    *(
        Case(problems, each, (*MINIONPY, "lq-CMA-ES") if each <= 300 else MINIONPY)
        for problems in ("cec2017:*:d10", "bbob:*:d10")
        for each in (50, 300, 2000)
    ),
    Case("cec2017:*:d30", 10_000, ("LSRTDE",)),
]


class Metered:
    """A function of (n, dimension), clipped to its box, that notes its least error in a budget."""

    def __init__(self, name: str, evaluations: int) -> None:
        self._problem, self.error = pcmpi.problem(name), np.inf
        self.lower, self.upper = self._problem.space.lower, self._problem.space.upper
        self.left = evaluations * len(self.lower)

    def __call__(self, points: Floats) -> Floats:
        values = self._problem.costs(np.clip(points, self.lower, self.upper)[None])[0]
        least = np.fmin.reduce(values[: max(self.left, 0)], initial=np.inf)
        self.error, self.left = (
            min(self.error, least - self._problem.optimum),
            self.left - len(values),
        )
        return values

    @property
    def done(self) -> bool:
        return self.left <= 0 or self.error < 1e-8


def solve(solver: str, name: str, evaluations: int, seed: int) -> float:
    function = Metered(name, evaluations)
    bounds = list(zip(function.lower, function.upper, strict=True))
    if solver in OURS:
        settings = {"vectorized": True, "max_evaluations": function.left, "rng": seed}
        pcmpi.minimize(lambda x: function(x.T), bounds, **settings, **OURS[solver])
    elif solver == "lq-CMA-ES":
        run_lq_cma(function, seed)
    # A rival that stops early starts again with what is left.
    for restart in range(100 * (solver in MINIONPY)):
        if not function.done:
            settings = {"maxevals": function.left, "seed": seed + 1000 * restart}
            if solver == "Dual_Annealing":
                start = np.random.default_rng([seed, restart]).uniform(
                    function.lower, function.upper
                )
                settings["x0"] = [start.tolist()]
            getattr(minionpy, solver)(lambda x: function(x).tolist(), bounds, **settings).optimize()
    return max(function.error, 1e-8)


def completed(solver: str, name: str, evaluations: int, seed: int) -> float:
    """minionpy now and then raises or crashes. Such a run is made again, on another seed."""
    if solver not in MINIONPY:
        return solve(solver, name, evaluations, seed)
    # The kernels are loaded once, before the fork.
    (function := Metered(name, 1))(function.lower[None])
    with closing(Isolated(partial(solve, solver, name, evaluations), None)) as process:
        for other in range(seed, 1000, RUNS):
            with suppress(RuntimeError):
                return process(other)
    raise RuntimeError(f"{solver} always crashes on {name}")


def run_lq_cma(function: Metered, seed: int) -> None:
    """With IPOP restarts, random starts in the middle 80%, and a fifth of the range as sigma."""
    import cma

    def value(shares: Floats) -> float:
        if function.done:
            raise SpentError
        return float(
            function((function.lower + shares * (function.upper - function.lower))[None])[0]
        )

    start = partial(np.random.default_rng(seed).uniform, 0.1, 0.9, len(function.lower))
    options = {"seed": seed, "verbose": -9, "bounds": [0, 1], "tolx": 1e-15, "verb_log": 0}
    with suppress(SpentError):
        cma.fmin_lq_surr2(value, start, 0.2, options, restarts=20)


def errors(solver: str, case: Case, folder: Path, workers: Workers) -> Floats:
    """(problem, run)"""
    path = folder / f"{solver} {case.problems} {case.evaluations}.npy"
    if not path.exists():
        runs = itertools.product(expand([case.problems]), range(1, RUNS + 1))
        calls = [partial(completed, solver, name, case.evaluations, seed) for name, seed in runs]
        np.save(path, np.reshape(workers.map(calls), (-1, RUNS)))
    return np.load(path)


def main(folder: Path | None = None, solvers: tuple[str, ...] = ()) -> None:
    with tempfile.TemporaryDirectory() as temporary, Workers(core_count()) as workers:
        for case in CASES:
            results = partial(errors, case=case, folder=folder or Path(temporary), workers=workers)
            for rival in (*case.rivals, "schedule", "human", "pbest"):
                if rival in (solvers or [rival]):
                    cell = record(results("minimize"), results(rival), np.median, FLOOR)
                    print(
                        f"{case.problems}, {case.evaluations:,} a variable, {rival}: {cell}",
                        flush=True,
                    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), tuple(sys.argv[2:]))
