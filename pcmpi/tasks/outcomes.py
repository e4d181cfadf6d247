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
        self._curve = np.empty((runs, CURVE_POINTS))
        self._schedule = np.zeros((runs, CURVE_POINTS, parameters))
        self._on_progress, self._due_at = on_progress, 0.0
        self._point = self._filled = 0

    def __call__(self, batch: Batch) -> None:
        if batch.progress < self._due_at and not batch.finished:
            return
        view, points = batch.view, CURVE_POINTS - 1
        due = 1 + (points if batch.finished else int(batch.progress * points + 1e-9))
        self._curve[:, self._point : due] = batch.best()[0][:, None]
        if view.iteration:
            # No parameters are applied to a first population, so its points get the next values.
            self._schedule[:, self._filled : due] = view.applied.mean(axis=2).T[:, None]
            self._filled, self._due_at = due, (due - 2e-9) / points
        self._point = due
        self._on_progress(batch.progress)

    def outcome(self, batch: Batch) -> Outcome:
        best, reached, solution = batch.best()
        evaluations = np.full(len(best), batch.evaluations)
        return Outcome(best, reached, evaluations, solution, self._curve, self._schedule)
