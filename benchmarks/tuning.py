"""Is ``tuned`` a strong opponent? For DE, against a dense grid and against twice the budget."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.harness import record
from pcmpi.controllers.simple import Static
from pcmpi.core.arrays import Floats, Keys
from pcmpi.core.machine import core_count
from pcmpi.core.problem import Problem
from pcmpi.core.ranking import share_beaten
from pcmpi.core.seeds import run_seeds
from pcmpi.processes.workers import Workers
from pcmpi.study.design import Design
from pcmpi.study.loading import load_study
from pcmpi.study.planning import plan_study
from pcmpi.study.stages.tuning import race_without
from pcmpi.tasks.outcomes import Scores
from pcmpi.tasks.search import task_for

HELD_OUT = (0, 10, 20)


def design_of_de(*changes: str) -> Design:
    study = load_study("full", ['algorithms=["de"]', *changes])
    with tempfile.TemporaryDirectory() as folder:
        return plan_study(study, Path(folder)).designs["", "de"]


def main() -> None:
    usual = design_of_de()
    doubled = design_of_de(f"tuning.runs={2 * usual.study.tuning.runs}")
    grid = np.array(list(itertools.product(np.linspace(0.05, 1.2, 24), np.linspace(0.05, 1, 20))))
    with Workers(core_count()) as workers:
        tasks = [task_for(usual.setup, problem, workers) for problem in usual.problems]

        def score(problem: Problem, constants: Static, seeds: Keys) -> Scores:
            return task_for(usual.setup, problem, workers).score(constants, seeds)

        def results(values: Floats, purpose: str, runs: int) -> Floats:
            """(2, configuration, problem, run)"""
            seeds = run_seeds("validation", purpose, runs=runs)
            return np.stack([task.score(Static(values), seeds) for task in tasks], axis=2)

        # Every point twice on every problem, then the best 25 fifteen times more.
        leaders = grid[np.argsort(-share_beaten(*results(grid, "grid", 2)).mean(axis=(1, 2)))[:25]]
        standings = share_beaten(*results(leaders, "leaders", 15)).mean(axis=2)
        for held_out in HELD_OUT:
            problem, training = usual.problems[held_out], np.arange(len(tasks)) != held_out
            found = [
                list(race_without(d, problem, score))[-1].configuration for d in (usual, doubled)
            ]
            values = np.array([*found, leaders[standings[:, training].mean(axis=1).argmax()]])
            costs = results(values, "final", 30)[0][:, training]
            errors = costs - np.array([p.optimum for p in usual.problems])[training, None]
            print(f"without {problem.name}: tuned is {values[0].round(2)}")
            for label, rival in (("twice the budget", 1), ("the grid's best", 2)):
                effects = [
                    stats.mannwhitneyu(b, a).statistic / 900 - 0.5
                    for a, b in zip(errors[0], errors[rival], strict=True)
                ]
                p_value = stats.wilcoxon(effects, alternative="less").pvalue
                print(
                    f"  against {label}, {values[rival].round(2)}: "
                    f"{record(errors[0], errors[rival])}; worse over all with p = {p_value:.2f}",
                    flush=True,
                )
