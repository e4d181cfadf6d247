"""Selection in two rounds: a few runs for every policy, then many for the leaders."""

from dataclasses import dataclass

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Array, Bools, Floats, Ints
from pcmpi.core.seeds import derive, digest, run_seeds
from pcmpi.selection.pool import ValidatedPool
from pcmpi.selection.standings import Standings, leaders
from pcmpi.store.pool import read_pooled_policy
from pcmpi.study.stages.execution import Job, Paused


@dataclass(frozen=True)
class Choice:
    """A policy of the pool, and its score in the first round."""

    policy: int
    score: float


class Chooser:
    """Each choice reads only the results that it asks for, so held-out ones cannot leak in."""

    def __init__(self, job: Job, pool: ValidatedPool, earlier: dict[str, Array]) -> None:
        self._job, self.pool, self._settings = job, pool, job.design.study.validation
        self._first_round = pool.standings(self._settings.rule, self._settings.own_problems)
        self._by_means = pool.standings("percentile", own_problems=True)
        self._earlier = dict(zip(earlier.get("key", ()), earlier.get("results", ()), strict=True))
        self._results: dict[str, Floats] = {}

    def policy(self, number: int) -> Neural:
        table = self.pool.table
        return read_pooled_policy(
            self.pool.folders[table["scenario"][number]], table["row"][number]
        )

    def choose(self, candidates: Bools, problems: Bools) -> Choice | None:
        """The candidate that does best on these problems, if any has results there."""
        scores = self._first_round.scores(candidates, problems)
        shortlist = leaders(scores, max(self._settings.shortlist, 1))
        if len(shortlist) > 1:
            columns = np.flatnonzero(problems)
            best, reached = self._second_round(shortlist, columns)
            counted = self._first_round.counted[np.ix_(shortlist, columns)]
            final = Standings(best, reached, counted, self._settings.rule)
            everyone, everywhere = np.ones(len(shortlist), bool), np.ones(len(columns), bool)
            shortlist = shortlist[leaders(final.scores(everyone, everywhere), 1)]
        return Choice(int(shortlist[0]), scores[shortlist[0]]) if len(shortlist) else None

    def place(self, policy: int, candidates: Bools, problem: int) -> float:
        """The share of the other candidates whose mean on this problem is at least as good."""
        if not self._settings.rivals:
            return self._by_means.share_no_worse(policy, problem, candidates)
        # One order for every choice on a problem, so that they share most of their runs.
        rng = np.random.default_rng(derive(self._job.design.seed, "rivals", problem))
        order = rng.permutation(len(candidates))
        rivals = order[candidates[order] & (order != policy)][: self._settings.rivals]
        best, reached = self._second_round(np.r_[policy, rivals], np.array([problem]))
        everyone = np.ones(len(best), bool)
        return Standings(best, reached, everyone[:, None], "percentile").share_no_worse(
            0, 0, everyone
        )

    def cache(self) -> dict[str, Array]:
        """The second round's results, which a later selection can start from."""
        return {
            "key": np.array(list(self._results), str),
            "results": np.array([*self._results.values()]),
        }

    def _second_round(self, shortlist: Ints, columns: Ints) -> Floats:
        """(2, policy, problem, run)"""
        design, runs = self._job.design, self._settings.shortlist_runs
        results = np.empty((2, len(shortlist), len(columns), runs))
        conditions = digest(design.conditions, design.seed, runs)
        for row, number in enumerate(shortlist):
            policy = None
            for place, column in enumerate(columns):
                problem = design.problems[column]
                key = digest(
                    conditions, self.pool.table["id"][number], problem.name, problem.fingerprint
                )
                if key in self._earlier:
                    self._results[key] = self._earlier[key]
                elif key not in self._results:
                    if self._job.must_pause():
                        raise Paused
                    policy = policy or self.policy(number)
                    seeds = run_seeds(
                        "validation", design.seed, "shortlist", problem.name, runs=runs
                    )
                    self._results[key] = np.vstack(self._job.on(problem).score(policy, seeds))
                results[:, row, place] = self._results[key]
        return results
