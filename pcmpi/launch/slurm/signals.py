"""Stopping in good order when Slurm warns of the time limit, preempts or cancels."""

import math
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Self

from pcmpi.core.errors import InputError
from pcmpi.launch.runner import print_failure
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.queue import QueuedJob, listed, this_job
from pcmpi.study.stages.execution import Paused

_SIGNALS = (signal.SIGUSR2, signal.SIGTERM)


class Pause:
    """Inside a job, turns Slurm's signals into a request to pause. A pause ends the process.

    USR2 warns of the time limit. TERM comes with a preemption, with the limit itself and with
    scancel, and only the job's state tells them apart. The first rank requeues the job.
    """

    def __init__(self, warning_seconds: float = 120, max_requeues: int = 20) -> None:
        self._warning_seconds, self._max_requeues = warning_seconds, max_requeues
        self._leads = os.environ.get("SLURM_PROCID", "0") == "0"
        self._received: set[int] = set()

    def __enter__(self) -> Self:
        if this_job().id:
            # A handler would wait for the main thread, which may be stuck in MPI. A pipe does not.
            reader, writer = os.pipe()
            os.set_blocking(writer, False)
            signal.set_wakeup_fd(writer)
            for number in _SIGNALS:
                signal.signal(number, lambda number, frame: None)
            threading.Thread(target=self._listen, args=[reader], daemon=True).start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not isinstance(error, Paused):
            return
        # srun ends the other ranks when the first one leaves. None calls MPI_Finalize, since
        # Slurm could deliver its messages to the requeued job.
        try:
            if not self._leads:
                threading.Event().wait()
            if not self.requeue_if_interrupted():
                raise InputError("stopped by SIGTERM")
        except InputError as failure:
            print_failure(failure)
        finally:
            os._exit(1)

    def is_requested(self) -> bool:
        return bool(self._received)

    def requeue(self) -> bool:
        """Put the job back in the queue, unless it is being cancelled."""
        return self._requeue(lambda job: not job.is_ending or _timed_out(job))

    def requeue_if_interrupted(self) -> bool:
        """Put the job back in the queue if its time is up or it is being preempted."""
        if signal.SIGUSR2 in self._received:
            return self.requeue()
        # Before Slurm 24.05, a job that ends within its grace time is not requeued by Slurm.
        return self.is_requested() and self._requeue(
            lambda job: (job.preempted and not job.is_ending) or _timed_out(job)
        )

    def _listen(self, reader: int) -> None:
        while True:
            (number,) = os.read(reader, 1)
            if number not in _SIGNALS or number in self._received:
                continue
            self._received.add(number)
            if self._leads:
                # An epoch may outlast the warning, and an outage may swallow the warning itself.
                # The job then goes on from its last periodic checkpoint.
                if number == signal.SIGUSR2:
                    timer = threading.Timer(0.8 * self._warning_seconds, self.requeue)
                else:
                    timer = threading.Timer(0, self._requeue, [_timed_out])
                timer.daemon = True
                timer.start()

    def _requeue(self, is_due: Callable[[QueuedJob], bool]) -> bool:
        # No time limit is enforced while the controller is away, so waiting costs nothing.
        return commands.patiently(partial(self._try_to_requeue, is_due), math.inf, longest=8)

    def _try_to_requeue(self, is_due: Callable[[QueuedJob], bool]) -> bool:
        id, restarts, _ = this_job()
        job = listed(f"--jobs={id}").get(id)
        if job and job.restarts > restarts:
            return True
        if not (job and is_due(job)):
            return False
        if restarts >= self._max_requeues and not job.preempted:
            raise InputError(f"stopped after {restarts} requeues; allow more minutes, and submit")
        print(f"Requeueing job {id}.", file=sys.stderr, flush=True)
        try:
            commands.slurm("scontrol", "requeue", id)
        except InputError as error:
            # Another rank or thread was quicker.
            if "pending execution" not in str(error):
                raise
        return True


def _timed_out(job: QueuedJob) -> bool:
    return job.state == "TIMEOUT" or job.reason == "TimeLimit"
