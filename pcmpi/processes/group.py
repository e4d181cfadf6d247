"""A process group that ends the workers, and any programs that they start, with their owner."""

import os
import resource
import signal
import subprocess
import threading
from contextlib import suppress
from typing import Self

import psutil

PARENTS_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
"""Schedulers and launchers send these to every descendant, but only the parent may act on them."""

# The owner never writes to the guard's standard input, so the read returns only when the owner
# dies. A thread in each worker could not do this job, since C code may hold the interpreter's lock.
_GUARD = "trap '' HUP INT TERM USR1 USR2; read -r _; kill -KILL 0"
_guards: set[subprocess.Popen[bytes]] = set()
_starting = threading.Lock()


class ProcessGroup:
    """Its members are killed when it is closed, or when its owner dies, even by SIGKILL."""

    def __init__(self) -> None:
        with _starting:
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD], bufsize=0, stdin=subprocess.PIPE, process_group=0
            )
            _guards.add(self._guard)
        self.id = self._guard.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._guard in _guards:
            _guards.remove(self._guard)
            with suppress(ProcessLookupError):
                os.killpg(self.id, signal.SIGKILL)
            self._guard.communicate()


def kill_tree(pid: int) -> None:
    """Kill a process and its descendants, also those that have left its group."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def ending(code: int | None) -> str:
    """How a process with this exit code ended, as the end of a sentence."""
    return f"was killed by {signal.Signals(-code).name}" if code and code < 0 else f"exited {code}"


def become_worker(group: int) -> None:
    """Join the group. Programs that this process starts get no input, and the usual signals."""
    os.setpgid(0, group)
    close_standard_input()
    # A new program inherits blocked and ignored signals, but not handlers.
    for number in PARENTS_SIGNALS:
        signal.signal(number, _leave_if_a_program_may_have_died)
    if "SLURM_JOB_ID" in os.environ:
        # This is the warning of the time limit, which the programs must survive as well.
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PARENTS_SIGNALS)


def close_standard_input() -> None:
    """From now on, this process and its children read nothing there."""
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)


def _leave_if_a_program_may_have_died(number: int, frame: object) -> None:
    """An objective whose program got the same signal could report that as a real value."""
    if resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss or psutil.Process().children():
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _release_guards() -> None:
    """A forked child must not keep its parent's groups alive."""
    _starting.release()
    while _guards:
        if pipe := _guards.pop().stdin:
            pipe.close()


os.register_at_fork(
    before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_release_guards
)
