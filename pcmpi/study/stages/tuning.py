"""The tune stage: the best constant parameters, found without one family of problems."""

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


def race_without(
    design: Design, held_out: Problem, score: Callable[[Problem, Static, Keys], Scores]
) -> Iterator[Incumbent]:
    """I/F-Race's incumbents, in the parameters' own units."""
    problems = [p for p in design.problems if p.family != held_out.family]
    low, high = np.array([(p.low, p.high) for p in design.parameters]).T
    seed = derive(design.seed, design.algorithm, held_out.name)

    def run_step(configurations: Floats, step: int) -> Floats:
        lap, place = divmod(step, len(problems))
        problem = problems[np.random.default_rng([seed, lap]).permutation(len(problems))[place]]
        seeds = run_seeds("tuning", seed, runs=1, first=step)
        return np.hstack(score(problem, Static(low + configurations * (high - low)), seeds)).T

    rng = np.random.default_rng(seed)
    for runs, leader in iterated_race(run_step, len(low), design.study.tuning, rng):
        yield Incumbent(runs, low + leader * (high - low))


def tune(execution: Execution, runs: StoredRuns) -> None:
    design, settings, history = execution.design, execution.design.study.tuning, []
    held_out = next(p for p in design.problems if p.name == execution.task.subject)

    def score(problem: Problem, constants: Static, seeds: Keys) -> Scores:
        return runs.score(problem, constants, constants.values.tolist(), seeds)

    execution.on_progress(0.0)
    for spent, leader in race_without(design, held_out, score):
        history.append((spent, runs.seconds, leader))
        execution.on_progress(spent / settings.runs)
    attributes = {
        "family": held_out.family,
        "training_set": [p.name for p in design.problems if p.family != held_out.family],
        "parameters": [parameter.name for parameter in design.parameters],
        "settings": settings.model_dump(),
        "cpu_seconds": runs.cpu_seconds(),
    }
    names = ("runs", "elapsed_seconds", "incumbent")
    execution.write(attributes, dict(zip(names, zip(*history, strict=True), strict=True)))
