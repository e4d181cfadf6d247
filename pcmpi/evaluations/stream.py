"""The numbered evaluations of a search: replayed from its journal, and then made and kept."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.evaluations.attempts import Job, Outcome
from pcmpi.evaluations.dispatch import Dispatcher
from pcmpi.evaluations.tally import Tally
from pcmpi.store.journal import Row

Value = float | Floats | None
"""A number, the residuals of a fit, or None for a failure."""


class DivergedError(Exception):
    """The search asks for other points than the journal has."""


class ExhaustedError(Exception):
    """The evaluations or the time are spent."""


class Stream:
    """Points go in by ``submit``, and their values come out by ``take``, in any order.

    A search is determined by the order of its values. So it is resumed by giving it the journal's
    values in the journal's order, and nothing is evaluated until all of those have fitted.

    Parameters
    ----------
    natural
        From points of shape (n, dimension) to what the journal holds of them.
    first
        The number of the first evaluation.
    recorded
        The rows to replay.
    known
        Values from before ``first``, by their points' bytes. Each serves once, at no cost.
    keep
        Gets new rows as soon as they are known.
    most
        A limit on its evaluations, beside the tally's.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        tally: Tally,
        natural: Callable[[Floats], Floats],
        vectorized: bool,
        first: int,
        recorded: Iterable[Row],
        known: dict[bytes, Value],
        keep: Callable[[list[Row]], None],
        most: float,
    ) -> None:
        self._dispatcher, self._tally, self._natural = dispatcher, tally, natural
        self._vectorized, self._known, self._keep = vectorized, known, keep
        self._numbers, self._free_numbers = itertools.count(first), itertools.count(-1, -1)
        self._recorded, self._room = deque(recorded), min(tally.left, most)
        self._waiting: dict[int, Floats] = {}
        self._places: dict[int, list[float]] = {}
        self._ready: deque[tuple[int, Value]] = deque()
        self._arrived: deque[Row] = deque()
        self._shape: tuple[int, ...] = ()

    @property
    def has_room(self) -> bool:
        return self._room > 0 or bool(self._known)

    @property
    def is_replaying(self) -> bool:
        return bool(self._recorded)

    def submit(self, points: Floats) -> list[int | None]:
        """The points' numbers. One that the budget has no room for gets None."""
        numbers: list[int | None] = []
        for k, place in enumerate(self._natural(points).tolist()):
            point, number = points[k], None
            if self._known and point.tobytes() in self._known:
                number = next(self._free_numbers)
                self._ready.append((number, self._known.pop(point.tobytes())))
            elif self._room > 0:
                number, self._room = next(self._numbers), self._room - 1
                self._waiting[number], self._places[number] = point, place
            else:
                self._known = {}
            numbers.append(number)
        return numbers

    def take(self) -> tuple[int, Value]:
        """Waits for the next value. There must be a point that has not given its own yet."""
        if self._ready:
            return self._ready.popleft()
        if self._recorded:
            row = self._recorded.popleft()
            if self._places.get(row.number) != row.x:
                raise DivergedError
            del self._waiting[row.number]
            self._tally.recall(row)
        else:
            row = self._next_new()
            self._tally.add(row)
        del self._places[row.number]
        return row.number, row.value

    def __call__(self, points: Floats, returned: list[Any]) -> Floats:
        """A whole batch's values. If it is cut short, ``returned`` has those that there are."""
        numbers = self.submit(points)
        values: dict[int | None, Value] = {}
        try:
            for _ in range(len(numbers) - numbers.count(None)):
                number, values[number] = self.take()
            if None in numbers:
                raise ExhaustedError
        except BaseException:
            returned[:] = self.stacked([values.get(number) for number in numbers])
            raise
        return self.stacked([values[number] for number in numbers])

    def stacked(self, values: list[Value]) -> Floats:
        """A failure becomes NaN, in the shape of the other values."""
        found = np.array([value for value in values if value is not None])
        self._shape = found.shape[1:] if len(found) else self._shape
        if len(found) == len(values):
            return found
        return np.array([np.full(self._shape, np.nan) if v is None else v for v in values])

    def _next_new(self) -> Row:
        if self._waiting and self._tally.deadline > time.monotonic():
            self._tally.start_clock()
            numbers, points = list(self._waiting), np.array(list(self._waiting.values()))
            size = len(numbers) if self._vectorized else 1
            cuts = range(0, len(numbers), size)
            jobs = [Job(numbers[k : k + size], points[k : k + size]) for k in cuts]
            self._dispatcher.start(jobs, lambda outcome: self._keep(self._rows(outcome)))
            self._waiting = {}
        if not self._arrived:
            if (outcome := self._dispatcher.next(self._tally.seconds_left)) is None:
                raise ExhaustedError
            self._arrived += self._rows(outcome)
        return self._arrived.popleft()

    def _rows(self, outcome: Outcome) -> list[Row]:
        (numbers, _), found, began, seconds, error = outcome
        if found is None:
            values: list[Value] = [None] * len(numbers)
        else:
            values = found.tolist() if found.ndim == 1 else list(found)
        each = round(seconds / len(numbers), 7)
        return [
            Row(number, self._places[number], value, round(began, 4), each, error)
            for number, value in zip(numbers, values, strict=True)
        ]
