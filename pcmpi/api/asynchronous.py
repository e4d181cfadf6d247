"""``minimize`` with workers that never wait: each value frees one for a new point."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from pcmpi.api.judge import Judge, constrained
from pcmpi.api.polish import local_kind
from pcmpi.api.repair import Repaired
from pcmpi.api.run import CONVERGED, SPENT, STOPPED, Run
from pcmpi.api.starting import start_search
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.evaluations.stream import Stream
from pcmpi.portfolio.choices import PARAMETERS
from pcmpi.portfolio.concurrent import ConcurrentPortfolio, Ticket
from pcmpi.portfolio.starts import Starts
from pcmpi.search.any_order import AnyOrder, Offer
from pcmpi.search.setup import Setup
from pcmpi.store.controllers import ControllerLike, controller_for


class Asynchronous(Run):
    """Keeps ``workers`` points under way, for as long as the search has any."""

    def __init__(self, variables: Variables, judge: Judge, stream: Stream, workers: int) -> None:
        super().__init__(variables, judge)
        self._stream, self._workers = stream, workers
        self._running: dict[int, tuple[Any, Floats, Repaired | None]] = {}

    @abstractmethod
    def _offer(self) -> Offer | Ticket | None: ...

    @abstractmethod
    def _settle(self, offer: Any, cost: float) -> bool:
        """Gives whether this ended an iteration."""

    @property
    @abstractmethod
    def _converged(self) -> bool: ...

    def _iterate(self) -> bool:
        while True:
            self._fill()
            if not self._running:
                return False
            number, value = self._stream.take()
            offer, point, admitted = self._running.pop(number)
            values = self.judge.objective.accept(self._stream.stacked([value]), 1)
            if self._settle(offer, self.judge.rate(point, values, admitted).item()):
                return True

    def _fill(self) -> None:
        variables, judge = self.variables, self.judge
        while len(self._running) < self._workers and self._stream.has_room:
            if (offer := self._offer()) is None:
                return
            point = variables.decoded(offer.x[None])
            if admitted := judge.admit(point):
                offer.x[variables.continuous] = point[0, variables.continuous]
            if admitted and not admitted.feasible[0]:
                self._settle(offer, judge.rate(point, np.array([np.inf]), admitted).item())
            elif (number := self._stream.submit(point)[0]) is not None:
                self._running[number] = offer, point, admitted

    def _finish(self, stopped: bool) -> OptimizeResult:
        message = STOPPED if stopped else CONVERGED if self._converged else SPENT
        return self.result(message == CONVERGED, message)


class AsynchronousPortfolio(Asynchronous):
    def __init__(
        self,
        variables: Variables,
        judge: Judge,
        controller: ControllerLike,
        seed: int,
        first: Floats | None,
        polish: bool,
        *,
        limit: int,
        stream: Stream,
        workers: int,
    ) -> None:
        super().__init__(variables, judge, stream, workers)
        control, setup = controller_for(controller, Setup("portfolio"), PARAMETERS)
        free = variables.continuous if polish else variables.continuous[:0]
        local = local_kind(judge, lambda: self._search.residuals)
        starts = Starts(variables.searched, limit, free, local, workers)
        self._search: ConcurrentPortfolio = ConcurrentPortfolio(
            starts, setup.with_ranges(PARAMETERS), control, seed, first
        )

    def pace(self, left: int) -> None:
        self._search.replan(self._search.evaluations + max(left, self._workers))

    def _offer(self) -> Ticket:
        return self._search.offer()

    def _settle(self, offer: Ticket, cost: float) -> bool:
        search, before = self._search, self._search.part_iterations
        search.settle(offer, cost, self.judge.objective.residuals_of(0))
        return search.part_iterations > before

    @property
    def _converged(self) -> bool:
        return self._search.converged

    def _population(self) -> tuple[Floats, Floats]:
        return self._search.population_so_far()


class AsynchronousPopulation(Asynchronous):
    """One algorithm with restarts, and no polish."""

    def __init__(
        self,
        variables: Variables,
        judge: Judge,
        controller: ControllerLike,
        seed: int,
        first: Floats | None,
        *,
        setup: Setup,
        constraints: list[Any],
        vectorized: bool,
        stream: Stream,
        workers: int,
    ) -> None:
        self._search = start_search(setup, variables, controller, seed, first, bool(constraints))
        self._points = AnyOrder(self._search)
        judge = constrained(judge, constraints, variables, vectorized)
        super().__init__(variables, judge, stream, workers)

    def pace(self, left: int) -> None:
        self._search.replan(self._search.evaluations + max(left, self._workers))

    def _offer(self) -> Offer | None:
        return self._points.ask()

    def _settle(self, offer: Offer, cost: float) -> bool:
        return self._points.tell(offer, cost)

    @property
    def _converged(self) -> bool:
        return self._search.converged

    def _population(self) -> tuple[Floats, Floats]:
        algorithm = self._search.view.algorithm
        return algorithm.positions[0], algorithm.costs[0]
