"""The validate stage: every policy of one scenario on every problem, on shared seeds."""

import numpy as np

from pcmpi.core.seeds import run_seeds
from pcmpi.store import files, pool
from pcmpi.study.stages.execution import Execution
from pcmpi.study.stages.runs import StoredRuns


def validate(execution: Execution, runs: StoredRuns) -> None:
    design, folder = execution.design, execution.output.parent
    problems, count = design.problems, design.study.validation.runs
    policies = files.read(folder / pool.POLICIES, "policies")
    ids, trained = policies.arrays["id"], set(policies.attributes["training_families"])
    best, reached = np.full((2, len(ids), len(problems), count), np.nan)
    done = 0
    for members, stack in pool.read_stacks(folder, range(len(ids))):
        # A diverged policy keeps NaN, which no selection picks.
        sound = np.count_nonzero(~np.isfinite(stack.weights), axis=1) == 0
        rows, stack = np.array(members)[sound], stack[sound]
        for column, problem in enumerate(problems if len(rows) else ()):
            execution.on_progress((done + len(members) * column / len(problems)) / len(ids))
            seeds = run_seeds("validation", design.seed, problem.name, runs=count)
            scores = runs.score(problem, stack, ids[rows].tolist(), seeds)
            best[rows, column], reached[rows, column] = problem.sign * scores.best, scores.reached
        done += len(members)
    labels = {
        "policy": ids,
        "problem": [problem.name for problem in problems],
        "family": [problem.family for problem in problems],
        "seen": [not trained.isdisjoint(problem.family_names) for problem in problems],
        "sign": [problem.sign for problem in problems],
    }
    results = {"best": best, "reached": reached}
    execution.write({"cpu_seconds": runs.cpu_seconds()}, labels | results)
