"""What an MPI rank does: train scenarios with its team, one after another."""

import atexit
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from pcmpi.core.errors import InputError
from pcmpi.launch.mpiexec import NO_MPI, NO_NETWORK
from pcmpi.launch.runner import Runner, print_failure, task_state
from pcmpi.pbt.team import Team
from pcmpi.processes.workers import Workers
from pcmpi.store.claims import ClaimError
from pcmpi.store.plan import StudyTask
from pcmpi.study.planning import PlannedStudy
from pcmpi.study.stages.execution import Paused
from pcmpi.study.stages.training import train

if TYPE_CHECKING:
    from mpi4py import MPI

# Asks MPICH to give way to other processes while it waits.
os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")


def world(size: int) -> "MPI.Intracomm":
    """Start MPI, and make sure that the launcher joined ``size`` ranks."""
    if size == 1:
        os.environ.update(NO_NETWORK)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(NO_MPI) from error
    # With torch loaded, the last garbage collection would take half a second in every rank.
    atexit.register(gc.freeze)
    found = MPI.COMM_WORLD.size
    if found == size:
        return MPI.COMM_WORLD
    if found == 1 and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        raise InputError(
            f"srun started separate MPI worlds of one rank each; {MPI.get_vendor()[0]} needs "
            "another --mpi= plugin (the site profile's mpi key): usually pmi2 for MPICH and pmix "
            "for Open MPI"
        )
    raise InputError(f"this scenario needs {size} MPI ranks but has {found}; see pbt.workers")


def train_tasks(
    runner: Runner,
    tasks: Sequence[StudyTask],
    communicator: "MPI.Intracomm",
    skip_taken: bool = False,
    before_abort: Callable[[StudyTask], object] = lambda task: None,
) -> None:
    """Train those of the tasks that are not done. An error in any rank ends all ranks at once.

    With ``skip_taken``, a task that another team has claimed or failed at is passed over.
    """
    from mpi4py import MPI

    team, root = Team(communicator), runner.planned.plan.root
    for task in tasks:
        claim = None
        try:
            if team.rank == 0 and not (skip_taken and task_state(root, task).failure()):
                with suppress(*[ClaimError] * skip_taken):
                    claim = runner.claim(task)
            if team.gather([claim is not None]).any():
                train(runner.execution(task, claim), team)
        except Paused:
            raise
        except BaseException as error:
            # A rank that merely returned would leave the others waiting for ever.
            try:
                print_failure(error)
                # A lost peer is no fault of the task, which a requeued job should try again.
                if isinstance(error, Exception) and not isinstance(
                    error, ClaimError | MPI.Exception
                ):
                    runner.record_failure(task, error)
                    before_abort(task)
            finally:
                abort()
        finally:
            if claim:
                claim.release()


def abort() -> None:
    from mpi4py import MPI

    sys.stderr.flush()
    # A launcher may drop output that it has not yet passed on.
    time.sleep(0.2)
    MPI.COMM_WORLD.Abort(1)
    os._exit(1)


def main(root: str, log: str, launcher: str, teams: str, *keys: str) -> None:
    """A rank that ``pcmpi run`` started."""
    threading.Thread(target=_leave_with, args=[int(launcher)], daemon=True).start()
    # The command that launched this rank has just probed the study's parts.
    planned = PlannedStudy.open(Path(root), probing=False)
    tasks = [planned.plan.tasks[key] for key in keys]
    with Workers(tasks[0].rl_workers) as workers:
        workers.start()
        everyone = world(int(teams) * tasks[0].ranks)
        mine = everyone.Split(everyone.rank // tasks[0].ranks)
        train_tasks(Runner(planned, workers, Path(log)), tasks, mine, skip_taken=True)  # type: ignore[arg-type]
    Team(everyone).wait()


def _leave_with(launcher: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(launcher)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        print_failure(error)
        # A normal exit would wait in MPI_Finalize for the other ranks.
        os._exit(1)
