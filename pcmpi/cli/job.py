"""``python -m pcmpi.cli.job ENTRY``: each rank of the job that ``pcmpi solve --site`` queues."""

import os
import signal
import sys
from pathlib import Path

# Only the first rank acts on the time limit's warning. The programs inherit this and survive it.
signal.signal(signal.SIGUSR2, signal.SIG_IGN)
if os.environ.get("SLURM_PROCID") == "0":
    # Imports can take minutes on a shared file system, and the warning must wait for its handler.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

from pcmpi.cli import modelling  # noqa: E402
from pcmpi.core.machine import ONE_THREAD  # noqa: E402
from pcmpi.launch.ranks import world  # noqa: E402
from pcmpi.launch.runner import print_failure  # noqa: E402
from pcmpi.launch.slurm.ledger import Entry  # noqa: E402
from pcmpi.launch.slurm.queue import this_job  # noqa: E402
from pcmpi.launch.slurm.signals import Pause  # noqa: E402


def main(path: Path) -> None:
    """The search goes on after the warning, until ``Pause`` requeues the job near its end.

    Slurm's TERM then ends the evaluating ranks along with their programs, so an evaluation that it
    cuts off is never recorded as a failure.
    """
    entry, root = Entry.read(path), path.parents[1]
    # The job may have been queued twice, because sbatch's answer was lost.
    if entry is None or entry.id not in ("", this_job().id):
        return
    os.environ.update(dict.fromkeys(ONE_THREAD, os.environ.get("SLURM_CPUS_PER_TASK", "1")))
    everyone = world(entry.ranks)
    from mpi4py.futures import MPICommExecutor

    with MPICommExecutor(everyone) as executor:
        if executor is None:
            return
        try:
            with Pause(entry.warning_seconds, entry.max_requeues):
                request = modelling.Request.stored(root, entry.workers)
                request.run(executor)
        except Exception as error:
            print_failure(error)
            # Leaving the executor would wait for evaluations that may take hours.
            os._exit(1)
        print(modelling.as_text(modelling.summary(request.journal)), flush=True)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Exception as error:
        print_failure(error)
        # A normal exit would wait in MPI_Finalize for the other ranks.
        os._exit(1)
