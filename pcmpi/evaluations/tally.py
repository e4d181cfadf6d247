"""How many evaluations a call has made, how they fared, and how many more it has time for."""

import math
import time
from collections import deque
from collections.abc import Iterable

from pcmpi.core.errors import ObjectiveError
from pcmpi.store.journal import Row

_FIRST_FAILURES, _LATER_FAILURES = 20, 100
"""So many failures in a row end a search: before its first success, and after."""
_OVERHEAD_SECONDS = 2e-5


class Tally:
    """``limit`` and ``seconds`` may be infinite.

    Attributes
    ----------
    count, failures
        These include the evaluations of earlier calls.
    latest
        The last few rows of this call.
    """

    def __init__(self, limit: float, seconds: float, workers: int) -> None:
        self.limit, self.seconds, self.workers = limit, seconds, workers
        self.deadline = time.monotonic() + seconds
        self.latest: deque[Row] = deque(maxlen=max(4, workers))
        self._streak = 0
        self.start_from([])

    def start_from(self, rows: Iterable[Row]) -> None:
        """Count these as all that was evaluated before the next search."""
        self.count = self.failures = self._timed = 0
        self.lowest, self._began = math.inf, math.inf
        for row in rows:
            self.recall(row)

    def recall(self, row: Row) -> None:
        self.count, self.failures = self.count + 1, self.failures + bool(row.error)
        self.lowest = min(self.lowest, row.cost)

    def add(self, row: Row) -> None:
        """Count a new evaluation. Raises ObjectiveError if it seems that all will fail."""
        self.recall(row)
        self.latest.append(row)
        self._timed, self._streak = self._timed + 1, self._streak + 1 if row.error else 0
        usual = _FIRST_FAILURES if self.has_only_failures else _LATER_FAILURES
        # Failures are often quick, so many workers may report some before the first success.
        if self._streak >= usual + 4 * (self.workers - 1):
            raise self.failure()

    @property
    def has_only_failures(self) -> bool:
        return 0 < self.count == self.failures

    def failure(self) -> ObjectiveError:
        last = f", the last with {self.latest[-1].error}" if self.latest else ""
        return ObjectiveError(f"{self._streak or self.count} evaluations in a row failed{last}")

    @property
    def left(self) -> float:
        return self.limit - self.count

    @property
    def seconds_left(self) -> float | None:
        return self.deadline - time.monotonic() if self.deadline < math.inf else None

    @property
    def progress(self) -> float:
        spent = 1 - (self.deadline - time.monotonic()) / self.seconds if self.seconds_left else 0
        return min(max(self.count / self.limit, spent), 1.0)

    def start_clock(self) -> None:
        self._began = min(self._began, time.monotonic())

    def affordable(self) -> float:
        """The evaluations that fit into the time that is left, at the rate so far."""
        if self.deadline == math.inf or not self.latest:
            return math.inf
        now = time.monotonic()
        # One round of the latest evaluations stands in for the rate, until there is one.
        usual = sum(row.seconds for row in self.latest) / len(self.latest) + _OVERHEAD_SECONDS
        rate = (self._timed + self.workers) / (max(now - self._began, 0) + usual)
        return max(math.floor(rate * (self.deadline - now)), 0)
