"""What a population of different policies costs, and the share of the evolutionary operators."""

from functools import partial

import numpy as np

from benchmarks.harness import compare, policies, timed
from pcmpi.core.registry import resolve
from pcmpi.learners.protocol import Context
from pcmpi.problems.cec2017 import FUNCTIONS, cec2017
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for


def main() -> None:
    with Workers(1) as workers:
        tasks = [task_for(Setup("de"), cec2017(k, 10), workers) for k in FUNCTIONS[::3]]
        stack, seeds = policies("de", tasks[3].problem, 128), np.arange(128, dtype=np.uint64)
        one, many = (
            partial(tasks[3].score, *runs) for runs in ((stack[:1], seeds), (stack, seeds[:1]))
        )
        compare(
            "a step of 128 different policies over one of a single policy",
            timed(one, 128 * 300),
            timed(many, 128 * 300),
        )
        for name in ("es", "amfea", "aml", "shade_ils"):
            settings, context = resolve("learner", name)(), Context(tasks, seed=0)
            learner = settings.build(context)
            learner.hyperparameters = {key: limits.high for key, limits in settings.space.items()}
            for epoch in range(2):
                context.stopwatch.lap()
                total = timed(partial(learner.epoch, epoch))()
            print(
                f"{name}: all but the runs takes "
                f"{1 - context.stopwatch.lap()['collect'] / total:.1%} of an epoch"
            )
