"""The results of runs, and the recording of their curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol

import numpy as np

from pcmpi.core.arrays import Array, Floats, Ints
from pcmpi.core.view import View

CURVE_POINTS = 31
"""Curves and schedules are sampled at this many evenly spaced shares of the budget."""


class Batch(Protocol):
    """Runs of one task under a controller, which advance together."""

    progress: float
    finished: bool

    @property
    def view(self) -> View: ...

    @property
    def evaluations(self) -> int: ...

    def best(self) -> tuple[Floats, Floats, Array]:
        """By run: the lowest cost, the evaluations that it took, and its candidate."""


class Scores(NamedTuple):
    """Of shape (member, seed): the lowest cost, and the evaluations it took to get there."""

    best: Floats
    reached: Floats


@dataclass(frozen=True)
class Outcome:
    """The results of some runs, as costs. Every array starts with the run axis.

    Attributes
    ----------
    reached
        Evaluations spent when ``best``, or else the problem's optimum, was reached.
    curve
        (run, point): the best cost so far.
    schedule
        (run, point, parameter): the population's mean parameter values.
    """

    best: Floats
    reached: Floats
    evaluations: Ints
    solution: Array
    curve: Floats
    schedule: Floats

    @classmethod
    def joined(cls, parts: Sequence["Outcome"]) -> "Outcome":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


class Recorder:
    """Watches a batch, and samples its curves and schedules."""

    def __init__(self, runs: int, parameters: int, on_progress: Callable[[float], None]) -> None:
        self._curve = np.empty((CURVE_POINTS, runs))
        self._schedule = np.zeros((CURVE_POINTS, parameters, runs))
        self._on_progress, self._due_at = on_progress, 0.0
        self._curve_points = self._schedule_points = 0

    def watch(self, batch: Batch) -> None:
        if batch.progress < self._due_at and not batch.finished:
            return
        applied, last = batch.view.applied, CURVE_POINTS - 1
        due = 1 + (last if batch.finished else int(batch.progress * last + 1e-9))
        self._curve[self._curve_points : due], self._curve_points = batch.best()[0], due
        # No parameters are applied to a first population, so its points get the next values.
        if batch.view.iteration:
            means = applied.mean(axis=2) if applied.shape[2] > 1 else applied[:, :, 0]
            self._schedule[self._schedule_points : due], self._schedule_points = means, due
            self._due_at = (due - 2e-9) / last
        self._on_progress(batch.progress)

    def outcome(self, batch: Batch) -> Outcome:
        best, reached, solution = batch.best()
        tracks = self._curve.T, self._schedule.transpose(2, 0, 1)
        return Outcome(best, reached, np.full(len(best), batch.evaluations), solution, *tracks)
