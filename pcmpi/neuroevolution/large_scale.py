"""SHADE and the two local searches of SHADE-ILS (Molina, LaTorre and Herrera, 2018).

Each improves arrays in place, within a number of evaluations of a batched objective.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import optimize

from pcmpi.controllers.adaptive import draw_around, remember_successes
from pcmpi.core.arrays import Floats, Ints

CostFunction = Callable[[Floats], Floats]
"""(candidate, variable) to (candidate,)"""
Generator = np.random.Generator


def shade(
    objective: CostFunction,
    population: Floats,
    costs: Floats,
    memory: Floats,
    slot: Ints,
    evaluations: int,
    rng: Generator,
) -> None:
    """Current-to-pbest/1/bin with an archive. ``memory`` and ``slot`` are SHADE's."""
    size, variables = population.shape
    archive = population.copy()
    for generation in range(evaluations // size):
        values = draw_around(memory, rng.integers(2**63, size=1, dtype=np.uint64), generation)
        weight, crossover = values[:, 0, :, None]
        leaders = population[rng.choice(np.argsort(costs)[: max(2, size // 5)], size)]
        plus = rng.permutation(population)
        minus = rng.choice(np.vstack([population, archive]), size)
        crosses = rng.random(population.shape) < crossover
        crosses[np.arange(size), rng.integers(variables, size=size)] = True
        trials = population + crosses * weight * (leaders - population + plus - minus)
        gains = costs - (trial_costs := objective(trials))
        remember_successes(values, gains[None], memory, slot)
        kept = gains >= 0
        archive[kept] = population[kept]
        population[kept], costs[kept] = trials[kept], trial_costs[kept]


def multiple_trajectory_search(
    objective: CostFunction,
    point: Floats,
    cost: float,
    steps: Floats,
    evaluations: int,
    rng: Generator,
) -> float:
    """MTS-LS1: try a step down or half a step up in one variable, and halve it if both fail."""
    for variable in np.resize(rng.permutation(len(point)), evaluations // 2):
        trials = np.tile(point, (2, 1))
        trials[:, variable] += steps[variable] * np.array([-1, 0.5])
        costs = objective(trials)
        if costs.min() < cost:
            point[:], cost = trials[costs.argmin()], costs.min()
        else:
            steps[variable] /= 2
    return cost


def quasi_newton(
    objective: CostFunction,
    point: Floats,
    cost: float,
    step: float,
    evaluations: int,
    rng: Generator,
) -> float:
    """L-BFGS-B on as many variables as leave room for four gradients.

    The differences are wide, since a search's result is smooth only on average.
    """
    chosen = rng.permutation(len(point))[: max(evaluations // 4 - 1, 1)]
    origin, left = point.copy(), evaluations

    def value_and_gradient(part: Floats) -> tuple[float, Floats]:
        nonlocal cost, left
        if (left := left - len(chosen) - 1) < 0:
            raise StopIteration
        trials = np.tile(origin, (len(chosen) + 1, 1))
        trials[:, chosen] = part + step * np.eye(len(trials), len(chosen), -1)
        costs = objective(trials)
        if costs.min() < cost:
            point[:], cost = trials[costs.argmin()], costs.min()
        return costs[0], (costs[1:] - costs[0]) / step

    with suppress(StopIteration):
        optimize.minimize(value_and_gradient, origin[chosen], jac=True, method="L-BFGS-B")
    return cost
