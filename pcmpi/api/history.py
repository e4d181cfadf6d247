"""One population's search, driven point by point, with the record of events that repeats it."""

from dataclasses import replace
from functools import partial

import numpy as np

from pcmpi.api.starting import elite, start_search
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError
from pcmpi.core.seeds import derive
from pcmpi.search.any_order import AnyOrder, Offer
from pcmpi.search.setup import Setup
from pcmpi.store.controllers import ControllerLike

ASKED, TOLD, REJECTED, MEASURED, REPLANNED = range(5)
"""Kinds of event. The last has a budget, and the others have the number of a point."""


class History:
    """Points are numbered as they are asked for or brought in from outside.

    Attributes
    ----------
    costs
        By number, of the points that have one.
    pending
        By number, the points that wait for their values.
    told
        The evaluations that count against the budget.
    """

    def __init__(
        self,
        setup: Setup,
        variables: Variables,
        controller: ControllerLike,
        seed: int,
        first: Floats | None,
        coarse: bool,
    ) -> None:
        self._setup, self._seed = setup, seed
        self._start = partial(
            start_search, variables=variables, controller=controller, coarse=coarse
        )
        self._search = self._start(setup, seed=seed, first_points=first)
        self._points, self.budget, self.told = AnyOrder(self._search), self._search.budget, 0
        self.points: list[Floats] = []
        self.costs: dict[int, float] = {}
        self.pending: dict[int, Offer] = {}
        self.events: list[tuple[int, int]] = []
        self._unused: list[int] = []

    @property
    def room(self) -> int:
        """The points that may still be asked for."""
        return 0 if self._search.finished else self.budget - self.told - len(self.pending)

    def wanted(self) -> int:
        """The points that would complete the current generation."""
        self._use_measurements()
        return min(self._points.wanted, self.room)

    def ask(self) -> int | None:
        self._use_measurements()
        if self.room <= 0 or (offer := self._points.ask()) is None:
            return None
        self.pending[number := self._add(ASKED, offer.x)] = offer
        return number

    def tell(self, number: int, cost: float, kind: int = TOLD) -> None:
        """A point that is ``REJECTED`` breaks the constraints, and was not evaluated."""
        self.events.append((kind, number))
        self.costs[number], self.told = cost, self.told + (kind == TOLD)
        self._points.tell(self.pending.pop(number), cost)

    def measure(self, x: Floats, cost: float) -> int:
        """Bring in a point that was not asked for."""
        self.costs[number := self._add(MEASURED, x)] = cost
        self._unused.append(number)
        return number

    def replan(self, budget: int) -> None:
        """A new population gets the rest of the budget, and starts from the best points so far."""
        left = budget - self.told
        setup = replace(self._setup, evaluations=max(left, self._setup.population, 4))
        seed = derive(self._seed, len(self.events))
        self._search = self._start(setup, seed=seed, first_points=None)
        self._points, self.budget = AnyOrder(self._search), budget
        self.events.append((REPLANNED, budget))
        self.pending = {number: Offer(offer.x) for number, offer in self.pending.items()}
        self._unused = list(self.costs)

    def replay(self, events: Array, points: Floats, costs: Floats) -> None:
        """The stored points replace the search's, so each cost stays with its own on any CPU."""
        for kind, number in events.tolist():
            if kind == ASKED:
                if self.ask() != number:
                    raise InputError("its batches have other sizes")
                self.points[number][:] = points[number]
            elif kind == MEASURED:
                self.measure(points[number], costs[number])
            elif kind == REPLANNED:
                self.replan(number)
            else:
                self.tell(number, costs[number], kind)

    def _add(self, kind: int, x: Floats) -> int:
        self.events.append((kind, len(self.points)))
        self.points.append(x)
        return len(self.points) - 1

    def _use_measurements(self) -> None:
        """At most a generation of them, so that a long record does not rush the search's plan."""
        if not self._unused:
            return
        ranked = sorted(
            (k for k in self._unused if self.costs[k] < np.inf), key=self.costs.__getitem__
        )
        chosen, self._unused = elite(len(ranked), self._search.view.population), []
        self._search.replan(self._search.budget + len(chosen))
        for number in (ranked[rank] for rank in chosen):
            self._points.tell(Offer(self.points[number]), self.costs[number])


def events_of_batches(sizes: Array, told: int) -> Array:
    """Release 0.2.0 stored the sizes of whole batches, each told before the next was asked for."""
    batches = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
    events = [
        (kind, number)
        for batch in batches
        for kind in (ASKED, TOLD)
        for number in batch
        if kind == ASKED or number < told
    ]
    return np.array(events, int).reshape(-1, 2)
