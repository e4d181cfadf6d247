"""Scoring policies by their validation results (the thesis's section 4.3)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pcmpi.core.arrays import Bools, Floats, Ints
from pcmpi.core.ranking import dense_ranks, mean_ranks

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
    def _dense_ranks(self) -> list[Ints]:
        """By problem: (contest, policy), where a contest is one run or the mean of all."""
        best, reached = self.best, self.reached
        if self.rule == "percentile":
            best, reached = best.mean(axis=2, keepdims=True), reached.mean(axis=2, keepdims=True)
        return [dense_ranks(best[:, k].T, reached[:, k].T) for k in range(best.shape[1])]

    def share_no_worse(self, policy: int, problem: int, rivals: Bools) -> float:
        """The share of the other rivals that do at least as well as this one on one problem."""
        ranks, others = self._dense_ranks[problem], rivals.sum() - 1
        beaten = (ranks[:, rivals] > ranks[:, [policy]]).sum(axis=1).mean()
        return 1 - beaten / max(others, 1)

    def scores(self, candidates: Bools, problems: Bools) -> Floats:
        """(policy,): the mean share beaten over those problems, or -inf for no candidate."""
        total, count = np.zeros((2, len(candidates)))
        for problem in np.flatnonzero(problems).tolist():
            rivals = candidates & self.counted[:, problem]
            beaten = rivals.sum() - mean_ranks(self._dense_ranks[problem], rivals)
            total += rivals * beaten.sum(axis=0) / (len(beaten) * max(rivals.sum() - 1, 1))
            count += rivals
        return np.divide(total, count, out=np.full(len(total), -np.inf), where=count > 0)


def leaders(scores: Floats, count: int) -> Ints:
    """The highest-scoring candidates, best first."""
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > -np.inf]
