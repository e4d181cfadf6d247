"""Local worker processes, which load neither torch nor MPI and never outlive their parent."""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, Self, TypeVar

import cloudpickle
import psutil

from pcmpi.core.errors import InputError, WorkerError, exit_as_error
from pcmpi.core.machine import child_environment
from pcmpi.processes.group import PARENTS_SIGNALS, ProcessGroup, become_worker, ending
from pcmpi.processes.shared import Layout, SharedArrays

Result = TypeVar("Result")


class Workers:
    """Processes that run picklable calls. They start on first use and serve until closed."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._group: ProcessGroup | None = None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._pipes: list[Connection] = []
        self._busy: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def start(self) -> None:
        while len(self._processes) < self.count:
            self._group = group = self._group or ProcessGroup()
            ours, theirs = Pipe()
            program = f"import {__name__} as workers; workers.serve({theirs.fileno()}, {group.id})"
            # The worker unblocks them once its handlers are in place.
            usual = signal.pthread_sigmask(signal.SIG_BLOCK, PARENTS_SIGNALS)
            try:
                process = subprocess.Popen(
                    [sys.executable, "-c", program],
                    pass_fds=[theirs.fileno()],
                    env=child_environment(),
                    process_group=group.id,
                )
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, usual)
            theirs.close()
            self._processes.append(process)
            self._pipes.append(ours)

    def close(self) -> None:
        if self._group:
            self._group.close()
        for process, pipe in zip(self._processes, self._pipes, strict=True):
            process.kill()
            process.wait()
            pipe.close()
        self._group, self._processes, self._pipes, self._busy = None, [], [], set()

    @property
    def idle(self) -> list[int]:
        return [worker for worker in range(self.count) if worker not in self._busy]

    def cpu_seconds(self) -> float:
        """The CPU time that the living workers have used."""
        return sum(sum(psutil.Process(p.pid).cpu_times()[:2]) for p in self._processes)

    def submit(self, worker: int, call: Callable[[], Any]) -> None:
        """Give an idle worker a call, without waiting."""
        try:
            message = cloudpickle.dumps(call)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the work cannot be sent to another process: {error}") from error
        self.start()
        with self._watching(worker):
            self._pipes[worker].send_bytes(message)
        self._busy.add(worker)

    def finished(self, timeout: float | None = None) -> Iterator[tuple[int, Any]]:
        """The workers that have answered, with their results. A call's exception is raised here."""
        pipes = {self._pipes[worker]: worker for worker in self._busy}
        for pipe in wait(pipes, timeout) if pipes else ():
            worker = pipes[pipe]  # type: ignore[index]
            with self._watching(worker):
                result, error = self._pipes[worker].recv()
            self._busy.remove(worker)
            if error is not None:
                self.close()
                raise error
            yield worker, result

    def map(
        self,
        calls: Sequence[Callable[[], Result]],
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> list[Result]:
        """The results of the calls, in order. Each goes to the next worker that is free."""
        waiting = iter(enumerate(calls))
        running: dict[int, int] = {}
        results: dict[int, Result] = {}
        while len(results) < len(calls):
            for worker, (number, call) in zip(self.idle, waiting, strict=False):
                self.submit(worker, call)
                running[worker] = number
            for worker, result in self.finished():
                results[running[worker]] = result
                on_progress(len(results) / len(calls))
        return [results[number] for number in range(len(calls))]

    def share(self, layout: Layout) -> SharedArrays:
        """Zeroed arrays that this process and all its workers see."""
        arrays = SharedArrays(layout)
        for worker in self.idle:
            self.submit(worker, _Attach(layout, arrays.token))
            with self._watching(worker):
                send_handle(self._pipes[worker], arrays.descriptor, self._processes[worker].pid)
        self._drain()
        return arrays

    def unshare(self, arrays: SharedArrays) -> None:
        for worker in range(len(self._processes)):
            self.submit(worker, partial(SharedArrays.detach, arrays))
        self._drain()
        arrays.detach()

    def _drain(self) -> None:
        while self._busy:
            list(self.finished())

    @contextmanager
    def _watching(self, worker: int) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError) as error:
            code = self._processes[worker].wait()
            self.close()
            raise WorkerError(f"a worker process {ending(code)}") from error


class _Attach:
    def __init__(self, layout: Layout, token: str) -> None:
        self.layout, self.token = layout, token

    def __call__(self) -> None:
        SharedArrays(self.layout, recv_handle(_parent[0]), self.token)


_parent: list[Connection] = []


def serve(descriptor: int, group: int) -> None:
    """A worker's main loop: receive a call, run it and send the result."""
    become_worker(group)
    pipe = Connection(descriptor)
    # The parent learns of a worker's death when this pipe closes, so no child may keep it open.
    os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=pipe.close)
    _parent.append(pipe)
    with suppress(EOFError, ConnectionError):
        while message := pipe.recv_bytes():
            try:
                with exit_as_error("code in a worker process"):
                    answer = pickle.dumps((pickle.loads(message)(), None))
            except Exception as error:
                answer = pickle.dumps((None, portable(error)))
            pipe.send_bytes(answer)


def portable(error: Exception) -> Exception:
    """The error with its traceback as a note, in a form that the parent can unpickle."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"In a worker process:\n{trace}")
    return error
