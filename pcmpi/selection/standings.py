"""Choosing a policy for a problem without looking at that problem (the thesis's section 4.3)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pcmpi.core.arrays import Bools, Floats, Ints

Rule = Literal["percentile", "rank"]
"""Compare policies by their mean over runs, as the thesis does, or run by run on shared seeds."""


@dataclass(frozen=True)
class Standings:
    """Validation costs of shape (policy, problem, run), ready to be compared in any subset.

    ``counted`` is (policy, problem): whether those results count towards that policy's score.
    """

    best: Floats
    reached: Floats
    counted: Bools
    rule: Rule

    @cached_property
    def _places(self) -> Ints:
        """(problem, column, policy): 0 for the best result, and equal for equal results."""
        best, reached = np.where(np.isnan(self.best), np.inf, self.best), self.reached
        if self.rule == "percentile":
            best, reached = best.mean(axis=2, keepdims=True), reached.mean(axis=2, keepdims=True)
        places = np.empty((*best.shape[1:], len(best)), np.int64)
        for problem, column in np.ndindex(best.shape[1:]):
            costs, times = best[:, problem, column], reached[:, problem, column]
            order = np.lexsort((times, costs))
            differs = (costs[order][1:] != costs[order][:-1]) | (np.diff(times[order]) != 0)
            places[problem, column, order] = np.r_[0, differs.cumsum()]
        return places

    def shares(self, problem: int, rivals: Bools) -> Floats:
        """(policy,): the share of the other rivals that each beats on one problem."""
        total = np.zeros(len(rivals))
        for places in self._places[problem]:
            tally = np.bincount(places[rivals], minlength=len(places))
            total += (tally.sum() - tally.cumsum())[places]
        return total / (self._places.shape[1] * max(rivals.sum() - 1, 1))

    def scores(self, candidates: Bools, problems: Bools) -> Floats:
        """(policy,): the mean share beaten over those problems, or -inf for no candidate."""
        total, count = np.zeros((2, len(candidates)))
        for problem in np.flatnonzero(problems).tolist():
            rivals = candidates & self.counted[:, problem]
            total += rivals * self.shares(problem, rivals)
            count += rivals
        return np.divide(total, count, out=np.full(len(total), -np.inf), where=count > 0)


def leaders(scores: Floats, count: int) -> Ints:
    """The highest-scoring candidates, best first."""
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > -np.inf]
