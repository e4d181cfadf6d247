"""Selection in two rounds: a few runs for every policy, then many for the leaders."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import Field

from pcmpi.core.arrays import Bools, Floats, Ints
from pcmpi.core.seeds import derive
from pcmpi.core.settings import CountOrZero, Settings
from pcmpi.selection.pool import ValidatedPool
from pcmpi.selection.standings import Rule, Standings, leaders
from pcmpi.tasks.outcomes import Scores


class ValidationSettings(Settings):
    runs: int = Field(default=3, ge=1, le=10_000)
    """The runs of every policy on every problem."""
    shortlist: CountOrZero = 8
    """Leaders that are compared again on ``shortlist_runs`` fresh seeds. 0 takes the first."""
    shortlist_runs: int = Field(default=30, ge=1, le=10_000)
    rivals: CountOrZero = 0
    """Policies drawn at random, among which a chosen one is placed on ``shortlist_runs`` runs.

    0 places it among all candidates on ``runs`` runs, whose noise pulls it towards the middle.
    """
    rule: Rule = "rank"
    own_problems: bool = True
    """Whether results on a policy's own training problems count towards its score."""
    haste: bool = True
    """Whether the earlier of two equal results is the better. Where most problems are easy, that
    favours greedy policies, which fail on the hard ones."""


class Choice(NamedTuple):
    """A policy's number in the pool, and its score in the first round."""

    policy: int
    score: float


class Selector:
    """Each choice reads only the results that it asks for, so held-out ones cannot leak in.

    ``rerun`` makes the second round's runs of a policy on a problem, both given by their numbers.
    """

    def __init__(
        self,
        pool: ValidatedPool,
        settings: ValidationSettings,
        seed: int,
        rerun: Callable[[int, int], Scores],
    ) -> None:
        pool = pool if settings.haste else replace(pool, reached=np.zeros_like(pool.reached))
        self.pool, self._settings, self._seed = pool, settings, seed
        self._rerun = functools.cache(rerun)
        self._choices: dict[tuple[bytes, bytes], Choice | None] = {}
        self._first_round = pool.standings(settings.rule, settings.own_problems)
        self._by_means = pool.standings("percentile", own_problems=True)

    def choose(self, candidates: Bools, problems: Bools) -> Choice | None:
        """The candidate that does best on these problems, if any has results there."""
        contest = (candidates.tobytes(), problems.tobytes())
        if contest not in self._choices:
            self._choices[contest] = self._winner(candidates, problems)
        return self._choices[contest]

    def _winner(self, candidates: Bools, problems: Bools) -> Choice | None:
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
        # All choices on a problem draw in the same order, so that they share most of their runs.
        rng = np.random.default_rng(derive(self._seed, "rivals", problem))
        order = rng.permutation(len(candidates))
        rivals = order[candidates[order] & (order != policy)][: self._settings.rivals]
        best, reached = self._second_round(np.r_[policy, rivals], np.array([problem]))
        everyone = np.ones(len(best), bool)
        standings = Standings(best, reached, everyone[:, None], "percentile")
        return standings.share_no_worse(0, 0, everyone)

    def _second_round(self, policies: Ints, problems: Ints) -> Floats:
        """(2, policy, problem, run)"""
        results = [[self._rerun(k, problem) for problem in problems] for k in policies]
        best, reached = np.array(results)[:, :, :, 0].transpose(2, 0, 1, 3)
        return np.array([best, reached * self._settings.haste])
