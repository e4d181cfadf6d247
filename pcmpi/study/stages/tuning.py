"""The tune stage: the best constant parameters, found without some families of problems."""

from collections.abc import Callable, Iterator

import numpy as np

from pcmpi.controllers.simple import Static
from pcmpi.core.arrays import Floats, Keys
from pcmpi.core.problem import Problem
from pcmpi.core.seeds import derive, run_seeds
from pcmpi.selection.racing import Incumbent, iterated_race
from pcmpi.study.design import Design
from pcmpi.study.stages.execution import Execution
from pcmpi.study.stages.runs import StoredRuns
from pcmpi.tasks.outcomes import Scores
from pcmpi.tasks.search import task_for


def race(
    design: Design, subject: str, score: Callable[[Problem, Static, Keys], Scores]
) -> Iterator[Incumbent]:
    """The incumbents of one of the design's races, in the parameters' own units."""
    problems = design.races[subject].training
    low, high = np.array([(p.low, p.high) for p in design.parameters]).T
    seed = derive(design.seed, design.algorithm, subject)

    def run_step(configurations: Floats, step: int) -> Floats:
        lap, place = divmod(step, len(problems))
        problem = problems[np.random.default_rng([seed, lap]).permutation(len(problems))[place]]
        seeds = run_seeds("tuning", seed, runs=1, first=step)
        return np.hstack(score(problem, Static(low + configurations * (high - low)), seeds)).T

    rng = np.random.default_rng(seed)
    known = ((_published(design) - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    for runs, leader in iterated_race(run_step, known, design.study.tuning, rng):
        yield Incumbent(runs, low + leader * (high - low))


def _published(design: Design) -> Floats:
    """The textbook constants, if there are any, and the middle of the human schedule."""
    textbook = task_for(design.setup, design.problems[0]).textbook
    middle = [np.mean(p.human) for p in design.parameters]
    return np.array(
        [[textbook[p.name] for p in design.parameters], middle] if textbook else [middle]
    )


def tune(execution: Execution, runs: StoredRuns) -> None:
    design, settings, history = execution.design, execution.design.study.tuning, []
    training, held_out = design.races[execution.task.subject]

    def score(problem: Problem, constants: Static, seeds: Keys) -> Scores:
        return runs.score(problem, constants, constants.values.tolist(), seeds)

    execution.on_progress(0.0)
    for spent, leader in race(design, execution.task.subject, score):
        history.append((spent, runs.seconds, leader))
        execution.on_progress(spent / settings.runs)
    attributes = {
        "held_out": [problem.name for problem in held_out],
        "training_set": [problem.name for problem in training],
        "parameters": [parameter.name for parameter in design.parameters],
        "settings": settings.model_dump(),
        "cpu_seconds": runs.cpu_seconds(),
    }
    names = ("runs", "elapsed_seconds", "incumbent")
    execution.write(attributes, dict(zip(names, zip(*history, strict=True), strict=True)))
