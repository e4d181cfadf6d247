"""Choosing a policy for a problem without looking at that problem (the thesis's section 4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from pcmpi.core.arrays import Array, Bools, Floats, Ints
from pcmpi.store import files, pool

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


@dataclass(frozen=True)
class ValidatedPool:
    """One algorithm's policies with their validation results, without weights.

    Attributes
    ----------
    table
        Columns by policy: ``scenario`` (an index into ``folders``), ``row``, ``id``, ``learner``,
        ``epoch``, ``worker``, and ``late`` for the later half of its scenario's epochs.
    seen
        (policy, problem): whether it was trained on that problem's family.
    best, reached
        (policy, problem, run), as costs. NaN marks a diverged policy.
    """

    folders: list[Path]
    problems: list[str]
    families: Array
    table: dict[str, Array]
    seen: Bools
    best: Floats
    reached: Floats

    @classmethod
    def read(cls, folders: Sequence[Path]) -> "ValidatedPool":
        tables, seen, best, reached = [], [], [], []
        for number, folder in enumerate(folders):
            policies = files.read(folder / pool.POLICIES, "policies")
            results = files.read(folder / pool.VALIDATION, "validation").arrays
            epochs, count = policies.arrays["epoch"], len(policies.arrays["id"])
            tables.append(
                {name: policies.arrays[name] for name in ("id", "epoch", "worker")}
                | {
                    "scenario": np.full(count, number),
                    "row": np.arange(count),
                    "learner": np.full(count, policies.attributes["learner"]),
                    "late": epochs >= policies.attributes["epochs"] // 2,
                }
            )
            # Files of release 0.2.0 have no "seen", and only one name for each family.
            trained = np.isin(results["family"], policies.attributes["training_families"])
            seen.append(np.tile(results.get("seen", trained), (count, 1)))
            best.append(results["best"] * results["sign"][:, None])
            reached.append(results["reached"])
        table = {name: np.concatenate([part[name] for part in tables]) for name in tables[0]}
        arrays = map(np.concatenate, (seen, best, reached))
        return cls(list(folders), results["problem"].tolist(), results["family"], table, *arrays)

    @cached_property
    def sound(self) -> Bools:
        """(policy,): not diverged."""
        return np.count_nonzero(~np.isnan(self.best), axis=(1, 2)) > 0

    def standings(self, rule: Rule, own_problems: bool) -> Standings:
        return Standings(self.best, self.reached, ~self.seen | own_problems, rule)

    def blind_to(self, problem: int) -> tuple[Bools, Bools]:
        """The policies and the problems that have nothing to do with this problem's family."""
        return self.sound & ~self.seen[:, problem], self.families != self.families[problem]
