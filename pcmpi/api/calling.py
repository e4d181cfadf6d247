"""Calling the user's function on a batch of points, here or in worker processes."""

import inspect
import pickle
import reprlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError, WorkerError, exit_as_error
from pcmpi.core.machine import process_count
from pcmpi.problems.objectives import as_numbers, as_values
from pcmpi.processes.group import ProcessGroup, become_worker

Function = Callable[..., Any]
_RESIDUALS = "the residuals must be the same number of real values at every point"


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


Evaluate = Callable[[Floats, list[Any]], Any]
"""Gives what the function returns for (n, dimension). After a failure the list has what it gave."""


class CountedFunction:
    """From (n, dimension) to n values, counting the points.

    Attributes
    ----------
    unfinished
        If a batch was cut short: its points, and what the function returned for the first ones.
    """

    def __init__(self, evaluate: Evaluate, vectorized: bool) -> None:
        self._evaluate, self._vectorized, self.count = evaluate, vectorized, 0
        self.unfinished: tuple[Floats, list[Any]] | None = None

    def __call__(self, points: Floats) -> Floats:
        first: list[Any] = []
        try:
            # The function gets a copy, which it may change.
            returned = self._evaluate(points.copy(), first)
        except BaseException:
            self.unfinished = points, first
            raise
        self.count += len(points)
        return self._values(returned, len(points))

    def accept(self, returned: Any, count: int) -> Floats:
        """Count and check values that were found in another way."""
        self.count += count
        return self._values(returned, count)

    def residuals_of(self, point: int) -> Floats | None:
        return None

    def _values(self, returned: Any, count: int) -> Floats:
        return as_values(returned, count)


class SumOfSquares(CountedFunction):
    """Keeps the last batch's ``residuals``, (point, residual)."""

    residuals, _width = np.empty((0, 0)), 0

    def residuals_of(self, point: int) -> Floats:
        return self.residuals[point].copy()

    def _values(self, returned: Any, count: int) -> Floats:
        self.residuals = rows = as_residuals(returned, count, self._vectorized)
        if rows.shape[1] != self._width and not np.isnan(rows).all():
            if self._width:
                raise InputError(f"{_RESIDUALS}, but there were {rows.shape[1]}")
            self._width = rows.shape[1]
        return np.einsum("ij,ij->i", rows, rows)


def as_residuals(returned: Any, count: int, vectorized: bool) -> Floats:
    """What a function returned for ``count`` points, as (point, residual)."""
    numbers = as_numbers(returned, _RESIDUALS)
    if vectorized and numbers.shape[-1:] != (count,):
        raise InputError(f"vectorized residuals need the shape (m, {count}), not {numbers.shape}")
    if not numbers.size:
        raise InputError(f"{_RESIDUALS}, but there were 0")
    return (np.moveaxis(numbers, -1, 0) if vectorized else numbers).reshape(count, -1)


@contextmanager
def calling(function: Function, vectorized: bool, workers: Any) -> Iterator[Evaluate]:
    def one_by_one(points: Floats, values: list[Any]) -> list[Any]:
        for point in points:
            values.append(function(point))
        return values

    if callable(workers):
        yield partial(_collected, partial(workers, function))
    elif vectorized:
        yield lambda points, _: function(points.T)
    elif workers == 1:
        yield one_by_one
    else:
        with _in_processes(function, process_count(workers)) as mapped:
            yield partial(_collected, mapped)


def _collected(
    mapped: Callable[[Floats], Iterable[Any]], points: Floats, values: list[Any]
) -> list[Any]:
    values.extend(mapped(points))
    return values


@contextmanager
def _in_processes(function: Function, count: int) -> Iterator[Callable[[Floats], Iterable[Any]]]:
    """Processes start in the platform's usual way, so whatever works in scipy works here."""

    def evaluate(points: Floats) -> Iterable[Any]:
        try:
            # A forked worker inherits the function. Otherwise it is pickled here.
            return pool.map(_call_installed, points, chunksize=-(-len(points) // (4 * count)))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"the objective cannot be sent to other processes: {error}") from error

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
