"""Iterated F-Race (Balaprakash, Birattari and Stuetzle, 2007), as a pure function."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from pydantic import Field

from pcmpi.core.arrays import Floats
from pcmpi.core.ranking import dense_ranks, mean_ranks
from pcmpi.core.settings import Amount, Count, CountOrZero, Settings, Share
from pcmpi.selection.friedman import contenders

RunStep = Callable[[Floats, int], Floats]
"""Runs configurations, (configuration, parameter) in [0, 1], on the numbered step's problem and
seed. Gives their costs and when those were reached, (2, configuration)."""


class TuningSettings(Settings):
    """I/F-Race. A step runs every surviving configuration once, on one problem."""

    runs: Count = 4000
    """The budget for each race, which holds out one fold of the problems."""
    folds: CountOrZero = 0
    """0 gives each family a fold of its own."""
    configurations: int = Field(default=48, ge=2, le=10_000)
    first_test: int = Field(default=10, ge=2)
    most_steps: Count = 100
    survivors: Count = 4
    deviation: Amount = 0.15
    """The standard deviation of new configurations around a survivor, as a share of each range."""
    shrink: Share = 0.6
    """Multiplies the deviation after each race."""


class Incumbent(NamedTuple):
    runs: int
    """The runs that have been spent so far."""
    configuration: Floats


def iterated_race(
    run_step: RunStep, known: Floats, settings: TuningSettings, rng: np.random.Generator
) -> Iterator[Incumbent]:
    """The leader after each step. The last one is the answer, and the budget is never exceeded.

    The first race holds the ``known`` configurations, (configuration, parameter), among others.
    """
    # A budget that is too small for the usual number of configurations gets fewer.
    size = max(min(settings.configurations, settings.runs // settings.first_test), 1)
    field = np.vstack([known, _latin_hypercube(max(size - len(known), 0), known.shape[1], rng)])[
        :size
    ]
    spent = step = 0
    deviation = settings.deviation
    while True:
        results = np.empty((2, len(field), 0))
        while results.shape[2] < settings.most_steps and spent + len(field) <= settings.runs:
            results = np.dstack([results, run_step(field, step)])
            spent, step = spent + len(field), step + 1
            if results.shape[2] < settings.first_test and spent + len(field) <= settings.runs:
                continue
            ranks = mean_ranks(dense_ranks(results[0].T, results[1].T))
            order = np.argsort(ranks.sum(axis=0), kind="stable")
            keep = max(contenders(ranks).sum(), settings.survivors)
            field, results = field[order[:keep]], results[:, order[:keep]]
            yield Incumbent(spent, field[0])
            if len(field) <= settings.survivors:
                break
        # What is left goes to a smaller race, if it is enough to tell its members apart.
        size = min(settings.configurations, (settings.runs - spent) // (2 * settings.first_test))
        elites = field[: settings.survivors]
        if size <= len(elites):
            return
        field = np.vstack([elites, _offspring(elites, size - len(elites), deviation, rng)])
        deviation *= settings.shrink


def _latin_hypercube(count: int, parameters: int, rng: np.random.Generator) -> Floats:
    # scipy's would take half a second to import, in every job that tunes.
    cells = rng.permuted(np.tile(np.arange(count), (parameters, 1)), axis=1).T
    return (cells + rng.random(cells.shape)) / count


def _offspring(elites: Floats, count: int, deviation: float, rng: np.random.Generator) -> Floats:
    """New configurations around the elites, more of them around the better ones."""
    chances = np.arange(len(elites), 0, -1)
    parents = rng.choice(elites, count, p=chances / chances.sum())
    return np.clip(rng.normal(parents, deviation), 0, 1)
