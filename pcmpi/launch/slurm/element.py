"""What one element of a job array runs, in each process that srun starts."""

import os
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from pcmpi.launch.ranks import train_tasks, world
from pcmpi.launch.runner import Runner, print_failure, task_state
from pcmpi.launch.slurm.ledger import Entry, Ledger, array_of
from pcmpi.launch.slurm.queue import this_job
from pcmpi.launch.slurm.signals import Pause
from pcmpi.pbt.team import Team
from pcmpi.processes.workers import Workers
from pcmpi.store.claims import ClaimError
from pcmpi.store.plan import StudyTask
from pcmpi.study.planning import PlannedStudy
from pcmpi.study.stages.execution import Paused


def main(path: Path) -> None:
    try:
        entry = Entry.read(path)
        # The array may have been withdrawn, or queued twice because sbatch's answer was lost.
        if entry is None or entry.id not in ("", array_of(this_job().id)):
            return
        if _run(entry, path.parents[1]):
            return
    except Exception as error:
        print_failure(error)
    # A normal exit would wait in MPI_Finalize for the other ranks.
    os._exit(1)


def _run(entry: Entry, root: Path) -> bool:
    """Gives False if a task failed."""
    rank, index = os.environ["SLURM_PROCID"], int(os.environ.get("SLURM_ARRAY_TASK_ID", 0))
    with (
        Pause(entry.warning_seconds, entry.max_requeues) as pause,
        Workers(entry.workers) as workers,
    ):
        planned = PlannedStudy.open(root, probing=rank == "0")
        # Only now does the search path, which workers inherit, hold the study's modules.
        workers.start()
        runner = Runner(planned, workers, Ledger(root).log(this_job().id, rank), pause.is_requested)
        # The study may have been changed since.
        tasks = [task for key in entry.elements[index] if (task := planned.plan.tasks.get(key))]
        if training := [task for task in tasks if task.stage == "train"]:
            _train(runner, training, entry.ranks, pause, last=tasks[-1])
        for task in tasks[len(training) :] if rank == "0" else ():
            if pause.is_requested():
                raise Paused
            # A task that failed waits for the next submit, and a claimed one is left to its owner.
            if not task_state(root, task).failure():
                with suppress(ClaimError):
                    if not runner.run(task) and pause.is_requested():
                        raise Paused
        return rank != "0" or not any(task_state(root, task).failure() for task in tasks)


def _train(
    runner: Runner, tasks: list[StudyTask], size: int, pause: Pause, last: StudyTask
) -> None:
    def save_the_rest(failed: StudyTask) -> None:
        if not pause.requeue_if_interrupted() and failed != last:
            pause.requeue()

    everyone = world(size)
    from mpi4py import MPI

    # Only a tight limit on jobs puts scenarios with fewer ranks into this one.
    for ranks, group in groupby(tasks, key=lambda task: task.ranks):
        team = everyone.Split(everyone.rank < ranks)
        if everyone.rank < ranks:
            train_tasks(runner, list(group), team, skip_taken=True, before_abort=save_the_rest)  # type: ignore[arg-type]
        Team(everyone).wait()
    # The other ranks can now leave, while the first goes on to later stages.
    MPI.Finalize()
