"""The portfolio for many workers: all of its arms search at once, and none waits for another."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.protocols import Controller, Parameter
from pcmpi.portfolio.arms import shares_of
from pcmpi.portfolio.choices import ARMS, POLISH
from pcmpi.portfolio.descent import Descent
from pcmpi.portfolio.part import Part
from pcmpi.portfolio.search import Portfolio
from pcmpi.portfolio.sprint import Quorum, Sprint
from pcmpi.portfolio.starts import Starts
from pcmpi.search.any_order import AnyOrder, Offer

_LEAST_SHARE = 1e-4


@dataclass
class _Lane:
    """A search that is under way, and the residuals of its current batch by place."""

    part: Part
    points: AnyOrder | Quorum
    iterations: int = 0
    residuals: dict[int, Floats] = field(default_factory=dict)


class Ticket(NamedTuple):
    x: Floats
    offer: Offer
    lane: _Lane | None


class ConcurrentPortfolio(Portfolio):
    """Driven by ``offer`` and ``settle``, one point at a time and in any order.

    A free worker goes to the arm that is furthest behind its share, among those that have a point
    ready. A descent or a CMA-ES has none while it waits for a batch. The DE always has one, so it
    takes up the slack.

    Attributes
    ----------
    residuals
        Those of the batch that a search is being told, (point, residual).
    """

    def __init__(
        self,
        starts: Starts,
        parameters: tuple[Parameter, ...],
        controller: Controller,
        seed: int,
        first_points: Floats | None,
    ) -> None:
        # With fewer workers, a plain descent keeps enough of them busy.
        if starts.local is Descent and starts.workers >= 2 * len(starts.free):
            starts = replace(starts, local=Sprint)
        super().__init__(starts, parameters, controller, seed, first_points)
        self._first_points = list(self.sample.points)
        self._first_results: list[tuple[Floats, float]] = []
        self._lanes: dict[Part, _Lane] = {}
        self._gains: dict[int, float] = {}
        self._has_begun, self.residuals = False, np.empty((0, 0))

    def offer(self) -> Ticket:
        if not self._has_begun:
            if not self._first_points:
                self._first_points = list(self.starts.scattered(2, self.arms[POLISH].rng))
            return Ticket(x := self._first_points.pop(0), Offer(x), None)
        if self.evaluations >= self._next_decision:
            self._decide_anew()
        # Each arm's clock runs faster the smaller its share is.
        order = sorted(range(len(ARMS)), key=self._clocks.__getitem__)
        number, ticket = next((k, ticket) for k in order if (ticket := self._offer_of(k)))
        self.arms[number].spent += 1
        self._gains.setdefault(number, 0.0)
        self._clocks[number] += 1 / self._shares[number]
        return ticket

    def settle(self, ticket: Ticket, cost: float, residuals: Floats | None = None) -> None:
        self.evaluations += 1
        if (lane := ticket.lane) is None:
            self._settle_first(ticket.x, cost)
            return
        number = next((k for k, arm in enumerate(self.arms) if arm.part is lane.part), None)
        if number is None:
            self._consider(ticket.x, cost)
            return
        if residuals is not None and isinstance(lane.points, AnyOrder):
            lane.residuals[ticket.offer.place] = residuals
            if lane.points.wanted == 1:
                self.residuals = np.array([row for _, row in sorted(lane.residuals.items())])
                lane.residuals.clear()
        if not lane.points.tell(ticket.offer, cost):
            return
        part, before = lane.part, self.cost
        self.part_iterations += part.iterations - lane.iterations
        lane.iterations = part.iterations
        if self._is_hopeless(number, part, 10**self._choices.patience):
            self._conclude(number, part)
        elif self.cost < before:
            self._gains[number] = self._gains.get(number, 0.0) + before - self.cost

    def _settle_first(self, x: Floats, cost: float) -> None:
        """The arms begin once there is a whole sample that does not lie on one plateau."""
        self._consider(x, cost)
        if self._has_begun:
            return
        size = len(self.sample.points)
        self._first_results = latest = [*self._first_results, (x, cost)][-size:]
        points, costs = map(np.array, zip(*latest, strict=True))
        if len(latest) == size and costs.max() > self.cost:
            self.sample.points[:] = points
            self.sample.ask()
            self.sample.tell(costs[None])
            self._controller.start(self)
            self._has_begun = True
            self._decide_anew()

    def _consider(self, x: Floats, cost: float) -> None:
        """For a point that no search is waiting for."""
        if cost < self.cost:
            self.x, self.cost = x, cost

    def _decide_anew(self) -> None:
        for number, gain in self._gains.items():
            self._note_gain(number, gain)
        self._note_progress()
        weights, self._choices = self._decide()
        for number in range(len(ARMS)):
            self._hand_over(number, self._choices)
        shares = shares_of(self.arms, weights, self._choices, self.cost)
        # An arm that has no work now may get some before the next decision.
        self._shares = [max(share, _LEAST_SHARE) for share in shares]
        self._clocks, self._gains = [0.5 / share for share in self._shares], {}
        parts = {arm.part for arm in self.arms}
        self._lanes = {part: lane for part, lane in self._lanes.items() if part in parts}
        self._next_decision: int = self.evaluations + self._slice_length
        self.iteration += 1

    def population_so_far(self) -> tuple[Floats, Floats]:
        if self._has_begun:
            return super().population_so_far()
        return self.x[None], np.array([self.cost])

    def _offer_of(self, number: int) -> Ticket | None:
        arm = self.arms[number]
        while arm.part or self._has_work(number):
            part = self._current(number, self._choices)
            if (lane := self._lanes.get(part)) is None:
                points = Quorum(part) if isinstance(part, Sprint) else AnyOrder(part)
                lane = self._lanes[part] = _Lane(part, points)
            if offer := lane.points.ask():
                return Ticket(offer.x, offer, lane)
            if not part.finished:
                break
            self._conclude(number, part)
        return None
