"""Timing the activities of training."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Wall-clock seconds by activity. Time in a nested activity counts for that one alone."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._activities: list[str] = []

    @contextmanager
    def __call__(self, activity: str) -> Iterator[None]:
        self._activities.append(activity)
        start = time.perf_counter()
        try:
            yield
        finally:
            spent = time.perf_counter() - start
            self._seconds[self._activities.pop()] += spent
            if self._activities:
                self._seconds[self._activities[-1]] -= spent

    def lap(self) -> defaultdict[str, float]:
        """The seconds since the last lap."""
        seconds, self._seconds = self._seconds, defaultdict(float)
        return seconds
