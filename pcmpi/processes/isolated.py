"""A function in a process of its own, which is replaced when it dies or takes too long."""

import multiprocessing
import pickle
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from pcmpi.core.errors import InputError, WorkerError
from pcmpi.processes.group import ProcessGroup, become_worker, ending, kill_tree
from pcmpi.processes.workers import portable

_GLANCE_SECONDS = 0.2
_forking = threading.Lock()


class Isolated:
    """Processes start in the platform's usual way, so a forked one inherits the function."""

    def __init__(self, function: Callable[[Any], Any], timeout: float | None) -> None:
        self._function, self._timeout, self._closed = function, timeout, False
        self._process: multiprocessing.Process | None = None

    def __call__(self, argument: Any) -> Any:
        """Raises the function's own exception, TimeoutError or WorkerError."""
        process = self.start()
        try:
            result, error = self._exchange(process, argument)
        except BaseException as failure:
            self._end()
            if isinstance(failure, EOFError | ConnectionError):
                raise WorkerError(f"the objective's process {ending(process.exitcode)}") from None
            raise
        if error is not None:
            raise error
        return result

    def start(self) -> multiprocessing.Process:
        with _forking:
            if self._closed:
                raise WorkerError("the search has ended")
            if self._process is None:
                self._group, (self._pipe, theirs) = ProcessGroup(), multiprocessing.Pipe()
                arguments = (self._function, theirs, self._group.id)
                process = multiprocessing.Process(target=_serve, args=arguments)
                try:
                    process.start()
                except (pickle.PicklingError, AttributeError, TypeError) as error:
                    self._group.close()
                    message = f"the objective cannot be sent to other processes: {error}"
                    raise InputError(message) from error
                theirs.close()
                self._process, self._is_ready = process, False
            return self._process

    def close(self) -> None:
        """May be called while another thread waits for an answer."""
        self._closed = True
        self._end()

    def _exchange(self, process: multiprocessing.Process, argument: Any) -> Any:
        if not self._is_ready:
            # The time that a new process takes to start is not the evaluation's.
            self._is_ready = self._receive(process, None)
        self._pipe.send(argument)
        return self._receive(process, self._timeout)

    def _receive(self, process: multiprocessing.Process, seconds: float | None) -> Any:
        deadline = time.monotonic() + (seconds or float("inf"))
        # A child of the process may keep the pipe open after its death, so the pipe is not enough.
        while not self._pipe.poll(min(max(deadline - time.monotonic(), 0), _GLANCE_SECONDS)):
            if not process.is_alive():
                raise EOFError
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the evaluation took more than {seconds:g} s")
        return self._pipe.recv()

    def _end(self) -> None:
        with _forking:
            if process := self._process:
                self._process = None
                if process.is_alive() and process.pid:
                    kill_tree(process.pid)
                self._group.close()
                process.join()


def _serve(function: Callable[[Any], Any], pipe: Connection, group: int) -> None:
    global _forking
    # This process was forked with the lock held, and its function may start a search of its own.
    _forking = threading.Lock()
    become_worker(group)
    with suppress(EOFError, ConnectionError):
        pipe.send(True)
        while True:
            argument = pipe.recv()
            try:
                answer: tuple[Any, Exception | None] = function(argument), None
            except Exception as error:
                answer = None, portable(error)
            # The process will end by a kill, which would lose what the function has printed.
            sys.stdout.flush()
            pipe.send(answer)
