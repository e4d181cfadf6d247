"""What one element of a job array runs, in each process that srun starts."""

import os
from dataclasses import dataclass
from pathlib import Path

from pcmpi.launch.ranks import train_tasks, world
from pcmpi.launch.runner import Runner, print_failure, task_state
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.ledger import Ledger
from pcmpi.launch.slurm.signals import pausing_on_signals, requeue
from pcmpi.rollouts.workers import Workers
from pcmpi.store.plan import Task
from pcmpi.study.job import Paused
from pcmpi.study.planning import PlannedStudy


@dataclass(frozen=True)
class Element:
    root: Path
    keys: tuple[str, ...]
    workers: int
    warning_seconds: int
    max_requeues: int

    def __call__(self) -> None:
        try:
            succeeded = self._run()
        except Exception as error:
            print_failure(error)
            succeeded = False
        if not succeeded:
            # Without MPI's own farewell, which would wait for the other ranks.
            os._exit(1)

    def _run(self) -> bool:
        with (
            pausing_on_signals(self.warning_seconds, self.max_requeues) as must_pause,
            Workers(self.workers) as workers,
        ):
            planned = PlannedStudy.open(self.root)
            log = Ledger(self.root).log(commands.this_job()[0], os.environ["SLURM_PROCID"])
            runner = Runner(planned, workers, log, must_pause)
            # The study may have been narrowed since. A task that failed waits for the next submit.
            tasks = [planned.plan.tasks[key] for key in self.keys if key in planned.plan.tasks]
            tasks = [task for task in tasks if not task_state(self.root, task).failure()]
            if tasks and tasks[0].stage == "train":
                self._train(runner, tasks)
                return True
            results = []
            for task in tasks:
                if must_pause():
                    raise Paused
                results.append(runner.run(task))
            return all(results)

    def _train(self, runner: Runner, tasks: list[Task]) -> None:
        def save_the_rest(failed: Task) -> None:
            if failed != tasks[-1]:
                requeue(self.max_requeues)

        runner.workers.start()
        train_tasks(runner, tasks, world(tasks[0].ranks), before_abort=save_the_rest)
