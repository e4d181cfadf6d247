"""Handing jobs to whatever ``workers`` is: this process, new ones, a map or an executor."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from pcmpi.core.arrays import Floats
from pcmpi.core.machine import process_count
from pcmpi.evaluations.attempts import Attempt, Call, Job, Outcome
from pcmpi.processes.isolated import Isolated

Keep = Callable[[Outcome], None]


class Dispatcher(Protocol):
    def start(self, jobs: Sequence[Job], keep: Keep) -> None:
        """``keep`` gets each outcome as soon as it is known, perhaps in another thread."""

    def next(self, timeout: float | None) -> Outcome | None:
        """The outcomes in the order in which they were kept. None if the time ran out first."""


def worker_count(workers: Any) -> int | None:
    """How many evaluations can run at once, if ``workers`` tells."""
    if isinstance(workers, Executor):
        # mpi4py's executor has the first, and those of the standard library and loky the second.
        return getattr(workers, "num_workers", None) or getattr(workers, "_max_workers", None)
    return None if callable(workers) else process_count(workers)


@contextmanager
def dispatching(
    call: Call, workers: Any, timeout: float | None, skips: bool
) -> Iterator[Dispatcher]:
    """When it ends, so does every process that it started."""
    with ExitStack() as stack:
        if isinstance(workers, Executor) or callable(workers):
            attempt = Attempt(_InNewProcess(call, timeout) if timeout else call, skips)
        elif (count := process_count(workers)) == 1 and not timeout:
            attempt, workers = Attempt(call, skips), map
        else:
            # Each thread only waits for its process, which can be killed as no thread can.
            workers = stack.enter_context(ThreadPoolExecutor(count))
            attempt = Attempt(stack.enter_context(closing(_Processes(call, timeout, count))), skips)
        if isinstance(workers, Executor):
            yield stack.enter_context(closing(_Futures(workers, attempt)))
        else:
            yield _Mapped(workers, attempt)


class _Mapped:
    def __init__(self, mapping: Callable[..., Any], attempt: Attempt) -> None:
        self._mapping, self._attempt = mapping, attempt
        self._batches: deque[tuple[Iterator[Outcome], Keep]] = deque()

    def start(self, jobs: Sequence[Job], keep: Keep) -> None:
        self._batches.append((iter(self._mapping(self._attempt, jobs)), keep))

    def next(self, timeout: float | None) -> Outcome | None:
        if timeout is not None and timeout <= 0:
            return None
        while (outcome := next(self._batches[0][0], None)) is None:
            self._batches.popleft()
        self._batches[0][1](outcome)
        return outcome


class _Futures:
    def __init__(self, executor: Executor, attempt: Attempt) -> None:
        self._executor, self._attempt, self._closed = executor, attempt, False
        self._running: set[Future[Outcome]] = set()
        self._ended: queue.SimpleQueue[Outcome | BaseException] = queue.SimpleQueue()
        self._keeping = threading.Lock()

    def start(self, jobs: Sequence[Job], keep: Keep) -> None:
        def on_end(future: Future[Outcome]) -> None:
            with self._keeping:
                self._running.discard(future)
                # What the end of the search cuts off is no failure of the objective.
                if not self._closed:
                    try:
                        keep(outcome := future.result())
                        self._ended.put(outcome)
                    except BaseException as error:
                        self._ended.put(error)

        for job in jobs:
            self._running.add(future := self._executor.submit(self._attempt, job))
            future.add_done_callback(on_end)

    def next(self, timeout: float | None) -> Outcome | None:
        try:
            ended = self._ended.get(timeout=timeout and max(timeout, 0))
        except queue.Empty:
            return None
        if isinstance(ended, BaseException):
            raise ended
        return ended

    def close(self) -> None:
        with self._keeping:
            self._closed, running = True, list(self._running)
        for future in running:
            future.cancel()


class _Processes:
    """Calls from several threads go to as many processes."""

    def __init__(self, call: Call, timeout: float | None, count: int) -> None:
        self._all = [Isolated(call, timeout) for _ in range(count)]
        self._idle: queue.SimpleQueue[Isolated] = queue.SimpleQueue()
        for process in self._all:
            # Forking is safest before there are threads.
            process.start()
            self._idle.put(process)

    def __call__(self, job: Job) -> Floats:
        process = self._idle.get()
        try:
            return process(job)
        finally:
            self._idle.put(process)

    def close(self) -> None:
        for process in self._all:
            process.close()


@dataclass(frozen=True)
class _InNewProcess:
    """Another executor's worker cannot be killed, so under a timeout it starts one that can."""

    call: Call
    timeout: float

    def __call__(self, job: Job) -> Floats:
        with closing(Isolated(self.call, self.timeout)) as process:
            return process(job)
