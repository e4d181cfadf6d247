"""``minimize`` against Optuna's TPE, on problems with categories. It needs ``pip install optuna``.

Each makes one run on each problem. The mutation of categories was designed on numbers under 1,000.
"""

import numpy as np

import pcmpi
from benchmarks.harness import paired_record
from benchmarks.mixed_problems import Mixed
from benchmarks.peers import optuna_tpe

NUMBERS, BUDGETS = range(1000, 1030), (100, 1000)


def tpe_errors(problem: Mixed, seed: int) -> list[float]:
    """TPE does not know its budget, so one run serves for all."""
    ask, values = optuna_tpe(problem.space, max(BUDGETS), 1, seed), []
    for _ in range(max(BUDGETS)):
        point, tell = ask()
        values.append(problem(point))
        tell(values[-1])
    return [min(values[:budget]) for budget in BUDGETS]


def main() -> None:
    problems = {number: Mixed(number) for number in NUMBERS}
    theirs = np.array([tpe_errors(problem, seed) for seed, problem in problems.items()])
    for budget, errors in zip(BUDGETS, theirs.T, strict=True):
        ours = [
            pcmpi.minimize(problem, problem.space, max_evaluations=budget, rng=seed).fun
            for seed, problem in problems.items()
        ]
        print(f"{budget:,} evaluations, against TPE: {paired_record(np.array(ours), errors)}")
