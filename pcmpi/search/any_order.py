"""A search's batches as single points, whose costs may come back in any order."""

from collections import deque
from typing import NamedTuple, Protocol

import numpy as np

from pcmpi.core.arrays import Floats


class Batches(Protocol):
    """One run, whose candidates of shape (1, n, dimension) may be overwritten before ``tell``."""

    finished: bool

    def ask(self) -> Floats | None:
        """The next batch, or None if the search has ended."""

    def redraw(self) -> Floats | None:
        """Other candidates for the same batch, if the search can make any."""

    @property
    def draws(self) -> Floats | None:
        """(kind, n): the random settings behind the candidates, which ``tell`` learns from."""

    def tell(self, costs: Floats) -> None:
        """Takes shape (1, n)."""


class Offer(NamedTuple):
    """A point, with its place in the batch that it came from. One from outside has no place."""

    x: Floats
    place: int = -1
    draws: Floats | None = None


class AnyOrder:
    """A batch closes as soon as it has as many costs as places, whichever batch they were for.

    A search that cannot redraw offers nothing while it waits for the last costs of a batch. Given
    whole batches in order, any search runs exactly as it does without this class.
    """

    def __init__(self, search: Batches) -> None:
        self._search = search
        self._batch: Floats | None = None
        self._offers: deque[Offer] = deque()
        self._arrived: list[tuple[Offer, float]] = []

    @property
    def wanted(self) -> int:
        """The costs that would close the current batch. It is 0 once the search has ended."""
        batch = self._open()
        return 0 if batch is None else batch.shape[1] - len(self._arrived)

    def ask(self) -> Offer | None:
        if self._open() is not None and not self._offers:
            self._queue(self._search.redraw())
        return self._offers.popleft() if self._offers else None

    def tell(self, offer: Offer, cost: float) -> bool:
        """Gives whether this closed a batch."""
        if (batch := self._open()) is None:
            return False
        self._arrived.append((offer, cost))
        if len(self._arrived) < batch.shape[1]:
            return False
        costs, draws = np.empty((1, batch.shape[1])), self._search.draws
        for place, (arrival, costs[0, place]) in self._placed().items():
            batch[0, place] = arrival.x
            if draws is not None and arrival.draws is not None:
                draws[:, place] = arrival.draws
        self._batch, self._offers, self._arrived = None, deque(), []
        self._search.tell(costs)
        return True

    def _open(self) -> Floats | None:
        if self._batch is None and not self._search.finished:
            self._batch = self._search.ask()
            self._queue(self._batch)
        return self._batch

    def _queue(self, batch: Floats | None) -> None:
        if batch is not None:
            draws = self._search.draws
            columns = [None] * batch.shape[1] if draws is None else draws.T.copy()
            self._offers.extend(map(Offer, batch[0].copy(), range(len(columns)), columns))

    def _placed(self) -> dict[int, tuple[Offer, float]]:
        """An arrival gets its own place if that is free, so that in DE it meets its parent."""
        placed, others, size = {}, [], len(self._arrived)
        for arrival in self._arrived:
            if 0 <= (place := arrival[0].place) < size and place not in placed:
                placed[place] = arrival
            else:
                others.append(arrival)
        free = (place for place in range(size) if place not in placed)
        return placed | dict(zip(free, others, strict=True))
