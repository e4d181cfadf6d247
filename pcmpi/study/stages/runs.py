"""How validation, selection, tuning and tests get their runs: from the store, or else anew."""

import time
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from pcmpi.core.arrays import Array, Floats, Ints, Keys
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.seeds import derive, digest
from pcmpi.search.setup import Setup
from pcmpi.store.runs import FOLDER, RunStore
from pcmpi.study.stages.execution import Execution, Paused
from pcmpi.tasks.outcomes import CURVE_POINTS, Scores
from pcmpi.tasks.search import task_for

_SLICE_SECONDS = (0.25, 10.0)
"""Runs are made in slices of a quarter of the checkpoint interval, within these limits."""


class StoredRuns:
    """Makes the runs that the store lacks. Between slices of them it checkpoints, or pauses.

    A controller's *identity* is any value that JSON can hold, and is equal for two controllers only
    if they give the same runs. Seeds must be consecutive, as ``run_seeds`` gives them.

    Attributes
    ----------
    seconds
        The wall-clock time that all the runs asked for so far took, whenever they were made.
    """

    def __init__(self, execution: Execution) -> None:
        self._execution, task = execution, execution.task
        # Sweep points and replicates also read the runs of the same task in the study itself.
        name = "+".join(task.key.split("/")[bool(task.variant) :]) + ".h5"
        root = execution.root
        self._store = RunStore(root / task.variant / FOLDER / name, root / FOLDER / name)
        self._interval = execution.design.study.training.checkpoint_seconds
        self._slice_seconds = float(np.clip(self._interval / 4, *_SLICE_SECONDS))
        self._seconds_per_run: dict[str, float] = {}
        self._saved, self.seconds = time.monotonic(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._save()

    def cpu_seconds(self) -> float:
        """What the task has cost in all its attempts."""
        return self._store.earlier_cpu_seconds + self._execution.cpu_seconds()

    def score(
        self, problem: Problem, stack: Controller, identities: Sequence[object], seeds: Keys
    ) -> Scores:
        """Every member of the stack on every seed."""
        task = task_for(self._execution.design.setup, problem, self._execution.workers)

        def make(members: Ints, seeds: Keys) -> Floats:
            return task.score_each(stack.pick(members), seeds).T

        rows = self._rows("score", problem, identities, seeds, make)
        return Scores(rows[..., 0], rows[..., 1])

    def test(
        self, setup: Setup, problem: Problem, controller: Controller, identity: object, seeds: Keys
    ) -> dict[str, Array]:
        """Whole runs with their curves, in the problem's natural units."""
        task = task_for(setup, problem, self._execution.workers)

        def make(members: Ints, seeds: Keys) -> Floats:
            runs = task.run(controller, seeds)
            schedule = runs.schedule.reshape(len(seeds), -1)
            return np.column_stack(
                [runs.best, runs.reached, runs.evaluations, runs.curve, schedule]
            )

        (rows,) = self._rows("test", problem, [identity], seeds, make)
        totals, curve, schedule = np.hsplit(rows, [3, 3 + CURVE_POINTS])
        return {
            "best": problem.sign * totals[:, 0],
            "reached": totals[:, 1],
            "evaluations": totals[:, 2].astype(int),
            "curve": problem.sign * curve,
            "schedule": schedule.reshape(len(seeds), CURVE_POINTS, -1).astype(np.float32),
        }

    def _rows(
        self,
        kind: str,
        problem: Problem,
        identities: Sequence[object],
        seeds: Keys,
        make: Callable[[Ints, Keys], Floats],
    ) -> Floats:
        """(member, run, column). The store keeps each run's seconds as one more column."""
        conditions = self._execution.design.conditions
        series = digest(kind, conditions, problem.name, problem.fingerprint, int(seeds[0]))
        keys = [derive(series, identity) for identity in identities]
        missing = [
            (member, run)
            for key, member in dict(zip(keys, range(len(keys)), strict=True)).items()
            for run in range(len(self._store[key]), len(seeds))
        ]
        while missing:
            # Until a problem has been timed, each worker gets one run.
            pace = self._seconds_per_run.get(problem.name, np.inf)
            count = max(int(self._slice_seconds / pace), self._execution.workers.count)
            (members, runs), missing = np.transpose(missing[:count]), missing[count:]
            began = time.monotonic()
            rows = make(members, seeds[runs])
            pace = self._seconds_per_run[problem.name] = (time.monotonic() - began) / len(rows)
            rows = np.column_stack([rows, np.full(len(rows), pace)])
            starts = np.flatnonzero(np.diff(members, prepend=-1))
            for member, own in zip(members[starts], np.split(rows, starts[1:]), strict=True):
                self._store.extend(keys[member], own)
            if self._execution.must_pause():
                raise Paused
            if time.monotonic() + self._slice_seconds >= self._saved + self._interval:
                self._save()
        rows = np.array([self._store[key][: len(seeds)] for key in keys])
        self.seconds += rows[..., -1].sum()
        return rows[..., :-1]

    def _save(self) -> None:
        self._saved = time.monotonic()
        self._store.save(self.cpu_seconds())
