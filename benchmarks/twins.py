"""The twin-task experiment: five CEC2017 functions under DE, each present twice."""

import numpy as np

from pcmpi.core.machine import core_count
from pcmpi.core.registry import resolve
from pcmpi.learners.protocol import Context
from pcmpi.problems.cec2017 import cec2017
from pcmpi.rollouts.tasks import ControlTask
from pcmpi.rollouts.workers import Workers
from pcmpi.search.setup import Setup

FUNCTIONS, EPOCHS, SEEDS = (1, 4, 7, 10, 22), 10, 3


def main() -> None:
    function = np.repeat(np.arange(len(FUNCTIONS)), 2)
    unrelated = function[:, None] != function
    twins = ~unrelated & ~np.eye(len(function), dtype=bool)
    with Workers(core_count()) as workers:
        setup = Setup("de", ranges={"F": (0.01, 1.2)}, iterations=100)
        tasks = [ControlTask(setup, cec2017(k, 10), workers) for k in FUNCTIONS]
        for name in ("amfea", "aml"):
            settings = resolve("learner", name)(copies=2)
            for seed in range(SEEDS):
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
