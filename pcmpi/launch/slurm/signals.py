"""Stopping in good order when SLURM warns of the time limit, preempts or cancels."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm import commands
from pcmpi.study.job import Paused


def requeue(max_requeues: int) -> None:
    """Put this job back in the queue."""
    job, restarts = commands.this_job()
    if restarts >= max_requeues:
        raise InputError(f"stopped after {restarts} requeues; allow more minutes and submit again")
    print(f"Requeueing job {job}.", file=sys.stderr, flush=True)
    commands.slurm("scontrol", "requeue", job)


@contextmanager
def pausing_on_signals(
    warning_seconds: float = 120, max_requeues: int = 20
) -> Iterator[Callable[[], bool]]:
    """Inside a job, gives a test of whether to pause. A pause ends the process.

    After the time limit's warning, USR2, the first rank requeues the job. After TERM it does not:
    SLURM requeues a preempted job by itself, and a cancelled one should stay so.
    """
    received: set[int] = set()
    leads = os.environ.get("SLURM_PROCID", "0") == "0"
    # An epoch may outlast the warning. Then the job goes on from its last periodic checkpoint.
    deadline = threading.Timer(0.8 * warning_seconds, requeue, [max_requeues])
    deadline.daemon = True

    def note(number: int, frame: object) -> None:
        if number == signal.SIGUSR2 and leads and not received:
            deadline.start()
        received.add(number)

    if commands.this_job()[0]:
        signal.signal(signal.SIGUSR2, note)
        signal.signal(signal.SIGTERM, note)
    try:
        yield lambda: bool(received)
    except Paused:
        deadline.cancel()
        if leads and signal.SIGTERM not in received:
            requeue(max_requeues)
        # A failing exit would have srun kill the first rank before it has requeued.
        raise SystemExit(0) from None
    finally:
        deadline.cancel()
