"""One call of the objective, wherever it runs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import exit_as_error

_LONGEST_CAUSE = 500


class Job(NamedTuple):
    """Points of shape (n, dimension) for one call. Unless it is vectorised, n is 1."""

    numbers: list[int]
    points: Floats


class Outcome(NamedTuple):
    """``values`` has a row for each of the job's points, unless it failed."""

    job: Job
    values: Floats | None
    began: float
    seconds: float
    error: str = ""


@dataclass(frozen=True)
class Call:
    """``convert`` checks what was returned for so many points, and makes it an array.

    A ``numbered`` function also gets the evaluation's number.
    """

    function: Callable[..., Any]
    convert: Callable[[Any, int], Floats]
    vectorized: bool
    numbered: bool

    def __call__(self, job: Job) -> Floats:
        # The function gets a copy, which it may change.
        points, more = job.points.copy(), job.numbers[: self.numbered]
        with exit_as_error("the objective"):
            function = self.function
            returned = function(points.T) if self.vectorized else [function(points[0], *more)]
        return self.convert(returned, len(points))


@dataclass(frozen=True)
class Attempt:
    """Times a call. With ``skips``, its failure is an outcome and not an exception."""

    call: Callable[[Job], Floats]
    skips: bool

    def __call__(self, job: Job) -> Outcome:
        began, clock, values, cause = time.time(), time.perf_counter(), None, ""
        try:
            values = self.call(job)
        except Exception as error:
            if isinstance(error, StopIteration) and not self.skips:
                # A map would take it for its own end.
                raise RuntimeError("the objective raised StopIteration") from error
            if not self.skips:
                raise
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_CAUSE]
        return Outcome(job, values, began, time.perf_counter() - clock, cause)
