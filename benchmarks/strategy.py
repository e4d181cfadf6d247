"""The evolution strategy as jobs/strategy.toml trains it, with one setting undone at a time.

Each training is of full length, on two thirds of the problems. Its last policy runs on the other
third, on validation seeds. ``python -m benchmarks.strategy FOLDER SEEDS`` keeps its results in
the folder, and resumes from them.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.harness import ERROR_FLOOR, STRATEGY_STUDY
from pcmpi.analysis.statistics import rank_sum
from pcmpi.core.arrays import Floats
from pcmpi.core.seeds import run_seeds
from pcmpi.learners.protocol import Context
from pcmpi.processes.workers import Workers
from pcmpi.study.loading import load_study
from pcmpi.study.planning import plan_study
from pcmpi.tasks.search import task_for

CHANGES = {
    "ga": ["haste=false", "feedback=0.6"],
    "hclpso": ["anchor=0"],
    "fss": ["anchor=0", "human_share=1", "whiten=false", "tilts=[]", "knots=2"],
    "de": ["caution=0", "hidden=[0]"],
}
RUNS = 100


def held_out_errors(algorithm: str, change: str, seed: int, folder: Path) -> Floats:
    """(problem, run). Each seed holds out another third of the problems."""
    changes = [f"algorithms=['{algorithm}']", *[f"learner.es.{change}"] * bool(change)]
    design = plan_study(load_study(STRATEGY_STUDY, changes), folder, probing=False).designs[
        "", algorithm
    ]
    settings = design.study.learner_settings("es")
    with Workers(1) as workers:
        tasks = [task_for(design.setup, problem, workers) for problem in design.problems]
        context = Context([task for k, task in enumerate(tasks) if k % 3 != seed % 3], seed)
        learner, rng = settings.build(context), context.rng("hyperparameters")
        learner.hyperparameters = {k: limits.sample(rng) for k, limits in settings.space.items()}
        for epoch in range(design.study.generalists.epochs):
            (policy,) = learner.epoch(epoch).policies
        seeds = run_seeds("validation", "strategy", seed, runs=RUNS)
        return np.array(
            [t.score(policy, seeds).best[0] - t.problem.target for t in tasks[seed % 3 :: 3]]
        )


def main(folder: Path, seeds: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(seeds):
        for algorithm, changes in CHANGES.items():
            errors = {}
            for change in ["", *changes]:
                path = folder / f"{algorithm}-{change}-{seed}.npy"
                if not path.exists():
                    np.save(path, held_out_errors(algorithm, change, seed, folder))
                errors[change] = np.load(path)
            for change in changes:
                pair = errors[""], errors[change]
                effect = np.mean([rank_sum(*runs).effect for runs in zip(*pair, strict=True)])
                kept, undone = (gmean(side.mean(axis=1).clip(ERROR_FLOOR)) for side in pair)
                label = f"{algorithm}, seed {seed}, against {change}"
                print(f"{label:<44}effect {effect:.2f}, error {kept / undone:.2f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
