"""A descent for spare workers, which makes more evaluations so as to wait for fewer."""

from collections.abc import Callable, Generator

import numpy as np

from pcmpi.core.arrays import Bools, Floats
from pcmpi.portfolio import line_search
from pcmpi.portfolio.curvature import Curvature
from pcmpi.portfolio.descent import FIRST_STEP, STALLED, Descent
from pcmpi.portfolio.part import Steps
from pcmpi.search.any_order import Offer

_STEPS = np.array([1.0, 0.5, 2.0, 0.2, 4.0, 0.05, 10.0])
"""Of a line search's first batch, as multiples of the expected step."""
_ENOUGH_STEPS = 5


class Sprint(Descent):
    """An iteration is two batches, and neither waits for its slowest points.

    The first has several steps along the line. The second has the vertex of a parabola through
    those, and both neighbours of that point in each variable, of which either gives the slope.
    When it stalls, it goes on as a plain descent.

    Attributes
    ----------
    is_enough
        Tells from the points whose costs have arrived whether the batch can close.
    """

    is_enough: Callable[[Bools], bool | np.bool_] = staticmethod(np.all)

    def steps(self) -> Steps:
        memory = Curvature(self._lower, self._upper, self._free)
        x, expected = self.x, 1.0
        cost = yield from self._differentiate(x, self.cost)
        while cost < np.inf:
            before, (direction, slope, length) = cost, memory.direction(x, self.gradient)
            if not slope < 0 < length < np.inf:
                break
            first = min(expected, 1 / length) if memory.pairs else FIRST_STEP / length
            x, cost, step = yield from self._search_line(x, cost, direction, slope, first)
            # The next step is expected between the last few and the full quasi-Newton step.
            expected = (expected * step) ** 0.3 if memory.pairs and step else 1.0
            self.stride = (self.stride * max(step * length, 1e-9)) ** 0.5
            self.note_gain(before - cost)
            if not before - cost > STALLED * abs(before):
                break
            memory.has_moved = True
        self.is_enough = np.all
        yield from super().steps()

    def _search_line(
        self, x: Floats, cost: float, direction: Floats, slope: float, first: float
    ) -> Generator[Floats, Floats, tuple[Floats, float, float]]:
        """Gives the next point, its cost and its step, and finds the gradient there."""
        steps, box = first * _STEPS, (self._lower, self._upper)
        self.is_enough = lambda arrived: arrived.sum() >= _ENOUGH_STEPS
        costs = (yield (x + steps[:, None] * direction).clip(*box)[None])[0]
        known = sorted(zip(steps[costs < np.inf], costs[costs < np.inf], strict=True))
        known = known or [(steps.min(), np.inf)]
        trials, point = np.zeros((line_search.MOST_TRIALS + 2, 2)), np.empty((1, 1, len(x)))
        trials[: (count := 1 + len(known))] = [(0, cost), *known]
        self.is_enough = np.all
        while (best := line_search.advance(x, direction, slope, *box, trials, count, point)) < 0:
            if trials[:count, 1].min() < cost:
                found = yield from self._differentiate(vertex := point[0, 0].copy(), None)
                if found < cost:
                    return vertex, found, trials[count, 0]
                best = int(trials[:count, 1].argmin())
                point[0, 0] = (x + trials[best, 0] * direction).clip(*box)
                break
            trials[count, 1], count = (yield point).item(), count + 1
        if best:
            yield from self._differentiate(point[0, 0], trials[best, 1])
        return point[0, 0], trials[best, 1].item(), trials[best, 0].item()

    def _differentiate(self, x: Floats, cost: float | None) -> Generator[Floats, Floats, float]:
        """Find the gradient at x. Gives the cost there, which is evaluated too if it is None."""
        free, own = self._free, int(cost is None)
        ahead, offsets = self.differences(x, free, central=False)
        behind = 2 * x - ahead[0]
        # At a bound, both neighbours lie on the inner side.
        outside = (behind < self._lower) | (behind > self._upper)
        behind = np.where(outside, 2 * ahead[0] - x, behind).clip(self._lower, self._upper)
        offsets = np.vstack([offsets, (behind - x)[np.arange(len(free)), free]])
        self.is_enough = lambda got: got[:own].all() and got[own:].reshape(2, -1).any(axis=0).all()
        costs = (yield np.vstack([*[x] * own, ahead[0], behind])[None])[0]
        self.is_enough, cost = np.all, costs.item(0) if cost is None else cost
        with np.errstate(all="ignore"):
            slopes = np.ma.masked_invalid((costs[own:].reshape(2, -1) - cost) / offsets)
        self.gradient[free] = slopes.mean(axis=0).filled(0.0)
        return cost


class Quorum:
    """A sprint's batches as single points. It ignores costs that come after their batch closed."""

    def __init__(self, sprint: Sprint) -> None:
        self._sprint, self._first = sprint, 0
        self._offers: list[Offer] = []
        self._costs = np.empty((1, 0))

    def ask(self) -> Offer | None:
        if not self._costs.size and (batch := self._sprint.ask()) is not None:
            self._offers = [Offer(x.copy(), self._first + k) for k, x in enumerate(batch[0])]
            self._costs = np.full((1, batch.shape[1]), np.nan)
        return self._offers.pop(0) if self._offers else None

    def tell(self, offer: Offer, cost: float) -> bool:
        """Gives whether this closed a batch."""
        if offer.place < self._first:
            return False
        costs = self._costs
        costs[0, offer.place - self._first] = cost
        if not self._sprint.is_enough(~np.isnan(costs[0])):
            return False
        self._first, self._offers, self._costs = self._first + costs.size, [], np.empty((1, 0))
        self._sprint.tell(costs)
        return True
