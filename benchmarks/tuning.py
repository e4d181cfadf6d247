"""Is ``tuned`` a strong opponent? ``full``'s race against others, on its first fold's problems."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import record
from pcmpi.analysis.statistics import rank_sum
from pcmpi.controllers.simple import Static, Textbook
from pcmpi.core.arrays import Floats, Keys
from pcmpi.core.machine import core_count
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.seeds import run_seeds
from pcmpi.processes.workers import Workers
from pcmpi.study.design import Design
from pcmpi.study.loading import load_study
from pcmpi.study.planning import plan_study
from pcmpi.study.stages.tuning import race
from pcmpi.tasks.outcomes import Scores
from pcmpi.tasks.search import task_for

RUNS = 50


def design_of(algorithm: str, race_like: str, *kept: str) -> Design:
    """``full``, with a preset's race but for the ``kept`` settings."""
    tuning = load_study(race_like, [f'algorithms=["{algorithm}"]', 'problems=["tsp:1"]'])
    values = tuning.for_algorithm(algorithm).tuning.model_dump(exclude={"folds", *kept})
    changes = [f"tuning.{key}={value}" for key, value in values.items()]
    study = load_study("full", [f'algorithms=["{algorithm}"]', *changes])
    with tempfile.TemporaryDirectory() as folder:
        return plan_study(study, Path(folder)).designs["", algorithm]


def compare(algorithm: str, workers: Workers) -> None:
    usual = design_of(algorithm, "full")
    subject, (problems, _) = next(iter(usual.races.items()))

    def score(problem: Problem, controller: Controller, seeds: Keys) -> Scores:
        return task_for(usual.setup, problem, workers).score(controller, seeds)

    def tuned(design: Design) -> Static:
        return Static(list(race(design, subject, score))[-1].configuration)

    def errors(controller: Controller) -> Floats:
        seeds = run_seeds("validation", "races", runs=RUNS)
        return np.array([score(p, controller, seeds).best[0] - p.optimum for p in problems])

    rivals = {
        "the thesis's race with as many runs": tuned(design_of(algorithm, "thesis", "runs")),
        "plain's race": tuned(design_of(algorithm, "plain")),
    }
    if task_for(usual.setup, problems[0]).textbook:
        rivals["textbook"] = Textbook()
    ours = errors(tuned(usual))
    for label, rival in rivals.items():
        theirs = errors(rival)
        effect = np.mean([rank_sum(*pair).effect for pair in zip(ours, theirs, strict=True)])
        print(
            f"{algorithm}, against {label}: {record(ours, theirs)}, effect {effect:.2f}", flush=True
        )


def main() -> None:
    with Workers(core_count()) as workers:
        for algorithm in ("de", "hclpso", "fss"):
            compare(algorithm, workers)
