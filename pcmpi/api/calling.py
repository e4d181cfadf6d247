"""Calling the user's function on a batch of points, here or in worker processes."""

import inspect
import pickle
import reprlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError, WorkerError, exit_as_error
from pcmpi.core.machine import process_count
from pcmpi.problems.objectives import as_numbers, as_values
from pcmpi.processes.group import ProcessGroup, become_worker

Function = Callable[..., Any]


@dataclass
class _WithArguments:
    """Unlike a closure, this can be sent to another process."""

    function: Function
    args: tuple[Any, ...]

    def __call__(self, x: Floats) -> Any:
        return self.function(x, *self.args)


def with_arguments(function: Function, args: Any) -> Function:
    """A function of the point alone. ``args=(data)``, without its comma, is one argument."""
    readings = [()] if args is None else [args] if isinstance(args, tuple) else [(args,)]
    if args is not None and not isinstance(args, tuple) and np.iterable(args):
        readings.insert(0, tuple(args))
    for reading in readings:
        if _takes(function, reading):
            return _WithArguments(function, reading) if reading else function
    signature = inspect.signature(function, follow_wrapped=False)
    raise InputError(f"an objective of {signature} cannot take x and args={reprlib.repr(args)}")


def _takes(function: Function, args: tuple[Any, ...]) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(None, *args)
    except TypeError:
        return False
    except ValueError:  # Many compiled functions do not tell their signature.
        pass
    return True


@dataclass(frozen=True)
class Residuals:
    """Marks a function whose values are to be squared and summed."""

    function: Function


class CountedFunction:
    """From (n, dimension) to n values, counting the points."""

    def __init__(self, evaluate: Callable[[Floats], Any], vectorized: bool) -> None:
        self._evaluate, self._vectorized, self.count = evaluate, vectorized, 0

    def __call__(self, points: Floats) -> Floats:
        self.count += len(points)
        # The function gets a copy, which it may change.
        return self._values(self._evaluate(points.copy()), len(points))

    def residuals_of(self, point: int) -> Floats | None:
        return None

    def _values(self, returned: Any, count: int) -> Floats:
        return as_values(returned, count)


class SumOfSquares(CountedFunction):
    """Keeps the last batch's ``residuals``, (point, residual)."""

    residuals = np.empty((0, 0))

    def residuals_of(self, point: int) -> Floats:
        return self.residuals[point].copy()

    def _values(self, returned: Any, count: int) -> Floats:
        demand = "the residuals must be the same number of real values at every point"
        numbers, known = as_numbers(returned, demand), self.residuals.shape[1]
        if self._vectorized and numbers.shape[-1:] != (count,):
            raise InputError(
                f"vectorized residuals need the shape (m, {count}), not {numbers.shape}"
            )
        rows = (np.moveaxis(numbers, -1, 0) if self._vectorized else numbers).reshape(count, -1)
        if not rows.size or known not in (0, rows.shape[1]):
            raise InputError(f"{demand}, but there were {rows.shape[1]}")
        self.residuals = rows
        return np.einsum("ij,ij->i", rows, rows)


@contextmanager
def calling(
    function: Function, vectorized: bool, workers: Any
) -> Iterator[Callable[[Floats], Any]]:
    """Gives what the function returns for (n, dimension)."""
    if callable(workers):
        yield lambda points: list(workers(function, points))
    elif vectorized:
        yield lambda points: function(points.T)
    elif workers == 1:
        yield lambda points: [function(point) for point in points]
    else:
        with _in_processes(function, process_count(workers)) as evaluate:
            yield evaluate


@contextmanager
def _in_processes(function: Function, count: int) -> Iterator[Callable[[Floats], list[Any]]]:
    """Processes start in the platform's usual way, so whatever works in scipy works here."""

    def evaluate(points: Floats) -> list[Any]:
        try:
            # A forked worker inherits the function. Otherwise it is pickled here.
            values = pool.map(_call_installed, points, chunksize=-(-len(points) // (4 * count)))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"the objective cannot be sent to other processes: {error}") from error
        return list(values)

    with ProcessGroup() as group:
        pool = ProcessPoolExecutor(count, initializer=_install, initargs=(function, group.id))
        try:
            yield evaluate
        except BaseException as error:
            # Shutting down would wait for evaluations that may take hours.
            group.close()
            if isinstance(error, BrokenProcessPool):
                raise WorkerError("a worker process died while it ran the objective") from error
            raise
        finally:
            pool.shutdown(cancel_futures=True)


_installed: list[Function] = []


def _install(function: Function, group: int) -> None:
    become_worker(group)
    _installed[:] = [function]


def _call_installed(x: Floats) -> Any:
    with exit_as_error("the objective"):
        return _installed[0](x)
