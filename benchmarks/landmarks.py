"""Would features of the unseen problem choose a better policy? Its argument is a finished study.

A problem's features are what the compact state sees in a few short runs under published values.
Policies are then scored on the most similar problems only, in place of all. Both choices are made
from a finished study's first round of validation, and run on new validation seeds.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import record
from pcmpi.analysis import Study
from pcmpi.analysis.statistics import rank_sum
from pcmpi.controllers.simple import Human, Textbook
from pcmpi.core.arrays import Floats
from pcmpi.core.seeds import run_seeds
from pcmpi.study.planning import PlannedStudy
from pcmpi.tasks.outcomes import Batch
from pcmpi.tasks.protocol import Task
from pcmpi.tasks.search import task_for

NEIGHBOURS = (4, 10)
RUNS = 30


def landmarks(task: Task) -> Floats:
    seen = []

    def note(batch: Batch) -> None:
        if batch.view.iteration % 20 == 0:
            seen.append(batch.view.observe().mean(axis=0))

    brief = replace(task, setup=replace(task.setup, iterations=100))
    controller = Textbook() if task.textbook else Human()
    brief.drive(controller, run_seeds("validation", "landmarks", runs=8), note)
    return np.concatenate(seen)


def main(folder: Path) -> None:
    designs = PlannedStudy.open(folder, probing=False).designs
    for algorithm in ("de", "hclpso", "fss"):
        design, pool = designs["", algorithm], Study(folder).pool(algorithm)
        tasks = [task_for(design.setup, problem) for problem in design.problems]
        features = np.array([landmarks(task) for task in tasks])
        features /= features.std(axis=0) + 0.02
        standings, errors = pool.standings("rank", own_problems=True), []
        for column, task in enumerate(tasks):
            candidates, others = pool.blind_to(column)
            distances = np.where(
                others, np.linalg.norm(features - features[column], axis=1), np.inf
            )
            judges = [others, *(distances <= np.sort(distances)[k - 1] for k in NEIGHBOURS)]
            chosen = [standings.scores(candidates, problems).argmax() for problems in judges]
            seeds = run_seeds("validation", "landmarks", column, runs=RUNS)
            costs = {k: task.score(pool.policy(k), seeds).best[0] for k in set(chosen)}
            errors.append([costs[k] - task.problem.optimum for k in chosen])
        usual, *by_features = np.swapaxes(errors, 0, 1)
        for count, theirs in zip(NEIGHBOURS, by_features, strict=True):
            effect = np.mean([rank_sum(*pair).effect for pair in zip(theirs, usual, strict=True)])
            print(f"{algorithm}, {count} neighbours: {record(theirs, usual)}, effect {effect:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
