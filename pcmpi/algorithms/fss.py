"""Fish school search (Bastos Filho, Lima Neto, Lins, Nascimento and Lima, 2008)."""

import math
from types import MappingProxyType

import numpy as np

from pcmpi.algorithms.common import (
    choose,
    clip,
    require_population,
    scatter,
    spread_parameters,
)
from pcmpi.core.arrays import Bools, Floats, Keys, aligned_zeros
from pcmpi.core.errors import require_choice
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import as_uniform, fill_bits, uniform
from pcmpi.core.reductions import extremes
from pcmpi.core.spaces import Box

MAX_WEIGHT = 5000.0


class FishSchool(Algorithm):
    """Each iteration evaluates twice: after the individual moves and after the collective ones.

    Steps are fractions of the box's sides. With ``direction="sign"`` a positive volitive step
    contracts the school and a negative one expands it. With ``"weight"``, the original rule, the
    school contracts when it has gained weight.
    """

    space_type = Box
    parameters = (
        Parameter("individual_step", 0.0, 0.1, human=(0.1, 1e-6)),
        Parameter("volitive_step", -0.2, 0.2, human=(0.2, 2e-6)),
    )
    rounds = 2
    human_options = MappingProxyType({"direction": "weight"})

    def __init__(self, space: Box, runs: int, population: int, *, direction: str = "sign") -> None:
        require_choice("direction", direction, ("sign", "weight"))
        require_population(population, 2)
        self._box = space
        self._by_weight = direction == "weight"
        self._places, self._trials = aligned_zeros(2, runs, space.dimension, population)
        self._weights = np.full((runs, population), MAX_WEIGHT / 2)
        self._drifts = np.zeros((runs, space.dimension))
        self._gained = np.zeros(runs, np.bool_)
        self._moving_alone = False
        self.costs = np.full((runs, population), np.inf)

    @property
    def positions(self) -> Floats:  # type: ignore[override]
        return self._places.mT

    def initialise(self, keys: Keys) -> Floats:
        scatter(self._box, keys, self._places)
        return self.positions

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Floats:
        self._moving_alone = not self._moving_alone
        shared = (self._places, parameters, keys, self._box.lower, self._box.upper)
        if self._moving_alone:
            _move_alone(*shared, self._trials)
            return self._trials.mT
        _move_together(*shared, self._weights, self._drifts, self._gained, self._by_weight)
        return self.positions

    def tell(self, costs: Floats) -> None:
        if self._moving_alone:
            school = (self._places, self.costs, self._weights, self._drifts, self._gained)
            _feed(self._trials, costs, *school)
        else:
            self.costs = costs


@kernel(allocates=True)
def _move_alone(
    places: Floats, parameters: Floats, keys: Keys, lower: Floats, upper: Floats, trials: Floats
) -> None:
    runs, dimension, population = places.shape
    steps, words = np.empty((2, population)), np.empty(population, np.uint64)
    for run in range(runs):
        spread_parameters(parameters, run, steps)
        key = keys[run]
        for d in range(dimension):
            low, high = lower[d], upper[d]
            fill_bits(key, d * population, words)
            for i in range(population):
                move = (2.0 * as_uniform(words[i]) - 1.0) * steps[0, i] * (high - low)
                trials[run, d, i] = clip(places[run, d, i] + move, low, high)


@kernel(inline=True, sums=True)
def _weighted_difference(weights: Floats, values: Floats, origins: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * (values[i] - origins[i])
    return total


@kernel(inline=True, sums=True)
def _weighted_mean(weights: Floats, values: Floats) -> float:
    total = mass = 0.0
    for i in range(len(weights)):
        total += weights[i] * values[i]
        mass += weights[i]
    return total / mass


@kernel(allocates=True)
def _feed(
    trials: Floats,
    trial_costs: Floats,
    places: Floats,
    costs: Floats,
    weights: Floats,
    drifts: Floats,
    gained: Bools,
) -> None:
    """Keep improving moves, update the weights (Eq. 2.15) and find the drift (Eq. 2.16)."""
    runs, dimension, population = places.shape
    food = np.empty(population)
    for run in range(runs):
        for i in range(population):
            gain = costs[run, i] - trial_costs[run, i]
            food[i] = gain if 0.0 < gain < np.inf else 0.0
        most, total, grew = extremes(food)[1], 0.0, False
        if most > 0.0:
            for i in range(population):
                food[i] /= most
                grew |= (food[i] > 0.0) & (weights[run, i] < MAX_WEIGHT)
                weights[run, i] = min(weights[run, i] + food[i], MAX_WEIGHT)
            total = food.sum()
        gained[run] = grew
        for d in range(dimension):
            moved = _weighted_difference(food, trials[run, d], places[run, d])
            drifts[run, d] = moved / total if total > 0.0 else 0.0
            for i in range(population):
                better = trial_costs[run, i] < costs[run, i]
                places[run, d, i] = choose(better, trials[run, d, i], places[run, d, i])


@kernel(allocates=True)
def _move_together(
    places: Floats,
    parameters: Floats,
    keys: Keys,
    lower: Floats,
    upper: Floats,
    weights: Floats,
    drifts: Floats,
    gained: Bools,
    by_weight: bool,
) -> None:
    """The instinctive move, then the volitive one about the barycentre (Eqs. 2.16 to 2.19)."""
    runs, dimension, population = places.shape
    steps, centre, reach = np.empty((2, population)), np.empty(dimension), np.empty(population)
    for run in range(runs):
        spread_parameters(parameters, run, steps)
        reach[:] = 0.0
        for d in range(dimension):
            low, high, drift = lower[d], upper[d], drifts[run, d]
            for i in range(population):
                places[run, d, i] = clip(places[run, d, i] + drift, low, high)
            middle = centre[d] = _weighted_mean(weights[run], places[run, d])
            unit = 1.0 / (high - low) if high > low else 0.0
            for i in range(population):
                reach[i] += ((places[run, d, i] - middle) * unit) ** 2
        key, sense = keys[run], 1.0 if gained[run] else -1.0
        for i in range(population):
            step = sense * abs(steps[1, i]) if by_weight else steps[1, i]
            reach[i] = step * uniform(key, i) / math.sqrt(reach[i]) if reach[i] > 0.0 else 0.0
        for d in range(dimension):
            low, high, middle = lower[d], upper[d], centre[d]
            for i in range(population):
                place = places[run, d, i]
                places[run, d, i] = clip(place - reach[i] * (place - middle), low, high)
