"""The twin-task experiment: five CEC2017 functions under DE, each present twice."""

import numpy as np

from pcmpi.core.machine import core_count
from pcmpi.core.registry import resolve
from pcmpi.learners.protocol import Context
from pcmpi.problems.cec2017 import cec2017
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for

FUNCTIONS, EPOCHS, SEEDS = (1, 4, 7, 10, 22), 10, (1, 2, 3)
# As in the paper, parents are never judged again. These were chosen with seed 0.
SETTINGS = {
    "copies": 2,
    "population": 6,
    "generations": 12,
    "runs": 5,
    "rejudge_every": 1000,
    "transfer_loss": 0.04,
    "crossover_index": {"low": 15, "high": 15},
    "mutation_chance": {"low": 0.1, "high": 0.1},
}


def main() -> None:
    function = np.repeat(np.arange(len(FUNCTIONS)), 2)
    unrelated = function[:, None] != function
    twins = ~unrelated & ~np.eye(len(function), dtype=bool)
    with Workers(core_count()) as workers:
        setup = Setup("de", ranges={"F": (0.01, 1.2)}, iterations=100)
        tasks = [task_for(setup, cec2017(k, 10), workers) for k in FUNCTIONS]
        for name in ("amfea", "aml"):
            settings = resolve("learner", name)(**SETTINGS)
            for seed in SEEDS:
                learner = settings.build(Context(tasks, seed))
                learner.hyperparameters = {
                    k: (r.low + r.high) / 2 for k, r in settings.space.items()
                }
                notes = [learner.epoch(number).notes for number in range(EPOCHS)][-1]
                counts = notes["transfers"]
                line = (
                    f"{name}, seed {seed}: successful transfers a pair: twins "
                    f"{counts[twins].mean():.1f}, unrelated {counts[unrelated].mean():.1f}"
                )
                if "groups" in notes:
                    together = (notes["groups"][:, None] == notes["groups"]) & (
                        notes["groups"] >= 0
                    )
                    line += (
                        f"; grouped: {together[twins].mean():.0%} of twins, "
                        f"{together[unrelated].mean():.0%} of unrelated pairs"
                    )
                print(line, flush=True)
