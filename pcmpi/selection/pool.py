"""The pool as selection sees it: every policy's validation results, without its weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Array, Bools, Floats
from pcmpi.selection.standings import Rule, Standings
from pcmpi.store import files, pool


@dataclass(frozen=True)
class ValidatedPool:
    """One algorithm's policies with their validation results, without weights.

    Attributes
    ----------
    table
        Columns by policy: ``scenario`` (an index into ``folders``), ``row``, ``id``, ``learner``,
        ``epoch``, ``worker``, ``late`` for the later half of its scenario's epochs, and
        ``open_loop`` for the candidates of the baseline ``schedule``.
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
                    "open_loop": np.full(count, policies.attributes.get("open_loop", False)),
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

    def policy(self, number: int) -> Neural:
        folder = self.folders[self.table["scenario"][number]]
        return pool.read_pooled_policy(folder, self.table["row"][number])

    def standings(self, rule: Rule, own_problems: bool) -> Standings:
        return Standings(self.best, self.reached, ~self.seen | own_problems, rule)

    def candidates(self, open_loop: bool = False) -> Bools:
        """(policy,): the sound policies with feedback, or else the sound schedules."""
        return self.sound & (self.table["open_loop"] == open_loop)

    def blind_to(self, problem: int, open_loop: bool = False) -> tuple[Bools, Bools]:
        """The candidates and the problems that have nothing to do with this problem's family."""
        unseen = self.candidates(open_loop) & ~self.seen[:, problem]
        return unseen, self.families != self.families[problem]
