"""From ``max_evaluations`` and scipy's ``maxiter``, ``popsize`` and ``init`` to a search's plan."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.algorithms.pbest import FINAL_POPULATION
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError, suggest, whole_number
from pcmpi.core.registry import load
from pcmpi.search.setup import Setup

_EVALUATIONS_PER_VARIABLE = 3000
"""The budget where none is given."""
_SCIPY_POPSIZE = 15
_FEWEST_PACED = 20
"""A ``maxiter`` below this cuts the default search short, since no schedule converges in it."""
_BUNCHED = 0.25
"""A few ``init`` points within this share of each range are treated as a single point."""
_DESIGNS = {"latinhypercube": "LatinHypercube", "sobol": "Sobol", "halton": "Halton", "random": ""}


@dataclass(frozen=True)
class Budget:
    """The search's set-up, and the user's limits on generations and on all evaluations."""

    setup: Setup
    generations: float
    evaluations: int | None


def plan(
    algorithm: str,
    variables: Variables,
    limit: int | None,
    maxiter: int | None,
    popsize: int | None,
    init: ArrayLike | str | None,
    polish: bool,
) -> Budget:
    box = variables.searched
    free = max(int((box.lower < box.upper).sum()), 1)
    multiple = _SCIPY_POPSIZE if popsize is None else whole_number("popsize", popsize, 1)
    scipys_size = max(multiple * free, 5)
    if limit:
        evaluations = limit - (polish_reserve(variables, limit) if polish else 0)
    else:
        evaluations = _EVALUATIONS_PER_VARIABLE * free
    setup = Setup(algorithm, population=0, evaluations=evaluations)
    usual = setup.population_in(box)
    size = min(usual, evaluations if limit else scipys_size) if popsize is None else scipys_size

    # The parameter schedule is spread over whichever limit comes first.
    generations = 0 if maxiter is None else whole_number("maxiter", maxiter, 0)
    batches = 1 + generations * setup.description.rounds
    by_generations = maxiter is not None and (
        not limit or setup.evaluations_for(generations, size) < evaluations
    )
    if by_generations and popsize is None:
        size = min(scipys_size, max(evaluations // batches, 5)) if limit else scipys_size
    size = _size_for(init, size, free, limit, by_generations)

    if by_generations and (limit or generations >= _FEWEST_PACED):
        evaluations = min(size * batches, evaluations) if limit else size * batches
        setup = replace(setup, options={"shrink": False} if algorithm == "pbest" else {})
    elif not limit:
        evaluations = max(evaluations, size * max(30, 10 * generations))
    if limit and evaluations < size <= limit:
        evaluations = size
    # Left at 0, the population is chosen anew for the budget that a restart has left.
    population = 0 if limit and size == usual and init is popsize is maxiter is None else size
    setup = replace(setup, population=population, evaluations=evaluations)
    return Budget(setup, np.inf if maxiter is None else generations, limit)


def _size_for(init: Any, size: int, free: int, limit: int | None, exact: bool) -> int:
    """The population that ``init`` asks for. Given points are topped up, unless ``exact``."""
    if init is None:
        return size
    if isinstance(init, str):
        power = 1 << (size - 1).bit_length()
        return size if init != "sobol" else power // 2 if limit and power > limit else power
    given = len(_rows(init))
    # A few points, such as the survivors of a shrinking population, cannot span the space.
    return given if exact and given > max(FINAL_POPULATION, free) else max(size, given)


def _rows(init: Any) -> Floats:
    try:
        rows = np.array(init, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"init must be rows of numbers, or one of {', '.join(_DESIGNS)}"
        ) from error
    if not rows.size:
        raise InputError("init holds no points")
    return rows


def polish_reserve(variables: Variables, limit: int) -> int:
    """Evaluations to keep for the polish: a tenth, or 5 to 50 gradients, but at most half."""
    gradient = len(variables.continuous) + 1
    reserve = min(max(limit // 10, 5 * gradient), 50 * gradient, limit // 2, limit - 4)
    return reserve if gradient > 1 and reserve > gradient else 0


def first_points(
    variables: Variables, size: int, init: Any, first: Floats | None, seed: int
) -> Floats | None:
    """What ``init`` and ``first`` put at the head of the first population."""
    box, points = variables.searched, None
    if isinstance(init, str):
        if init not in _DESIGNS:
            raise InputError(f"unknown init {init!r}; {suggest(init, _DESIGNS)}")
        if _DESIGNS[init]:
            sampler = load(f"scipy.stats.qmc:{_DESIGNS[init]}")(box.dimension, rng=seed)
            points = box.lower + sampler.random(size) * (box.upper - box.lower)
    elif init is not None:
        rows = _rows(init)
        if rows.shape[-1] == box.dimension:
            rows = rows.clip(variables.bounds.lower, variables.bounds.upper)
        points = variables.checked(rows, "init")
        # Copies of one point would draw the whole population to it before it has explored.
        bunched = (np.ptp(points, axis=0) <= _BUNCHED * variables.widths).all()
        if bunched and len(points) <= FINAL_POPULATION < size:
            points = points[:1]
    if first is not None:
        points = (first if points is None else np.vstack([first, points[len(first) :]]))[:size]
    return points
