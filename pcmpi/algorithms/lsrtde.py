"""L-SRTDE (Stanovov and Semenkin, 2024): a DE with two populations, for long runs."""

import math

import numpy as np

from pcmpi.algorithms.common import (
    clip,
    drop_worst,
    index_below,
    rank_order,
    require_population,
    scatter,
    shrinking_mean,
    worst_index,
)
from pcmpi.core.arrays import Array, Floats, Ints, Keys
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import bits, normal, uniform, uniform_pair
from pcmpi.core.spaces import Box

_FINAL_POPULATION = 4
_SLOTS = 5
"""Iterations whose successful crossover rates are remembered."""
_F, _F_BOOST, _CR_SPREAD, _P, _P_DECAY, _PRESSURE = range(6)
_NEXT_NEWEST, _NEXT_SLOT = range(2)


class SuccessRateDE(Algorithm):
    """mutant = x + F * (one of the top p - x) + F * (a - b).

    x and a come from the *newest* successful trials, and the others from the *top* points so far.
    With s the last iteration's success rate, F is near ``F + F_boost * tanh(5 s)``, and the share
    that counts as best is ``p * exp(-p_decay * s)``. ``pressure`` favours good individuals as a.
    Both populations fall linearly to four, so the budget should be in evaluations.
    """

    space_type = Box
    parameters = (
        Parameter("F", 0.1, 0.9, human=(0.4, 0.4)),
        Parameter("F_boost", 0.0, 0.5, human=(0.25, 0.25)),
        Parameter("CR_spread", 0.0, 0.3, human=(0.05, 0.05)),
        Parameter("p", 0.05, 1.0, human=(0.7, 0.7)),
        Parameter("p_decay", 0.0, 14.0, human=(7.0, 7.0)),
        Parameter("pressure", 0.1, 8.0, human=(3.0, 3.0)),
    )
    per_individual = False
    summary_names = ("success_rate",)

    @staticmethod
    def usual_population(dimension: int, evaluations: int) -> int:
        # The published 20 for each variable go with 10,000 evaluations for each.
        return min(max(min(20 * dimension, evaluations // 100), _FINAL_POPULATION), 2000)

    @staticmethod
    def mean_population(first: int) -> float:
        return shrinking_mean(first, _FINAL_POPULATION)

    def __init__(self, space: Box, runs: int, population: int) -> None:
        require_population(population, _FINAL_POPULATION)
        self._box, self._first_size, self._started = space, population, False
        self._top, self._newest, self._trials = np.zeros((3, runs, space.dimension, population))
        self.costs, self._newest_costs = np.full((2, runs, population), np.inf)
        self._memory, self._turns = np.ones((runs, _SLOTS)), np.zeros((runs, 2), np.int64)
        # For each trial: its target's cost, and the share of its variables that crossed.
        self._origins = np.zeros((runs, 2, population))
        self._picks, self._draws = np.empty((7, population), np.uint32), np.empty((2, population))
        self.summaries = np.full((runs, 1), 0.5)

    @property
    def positions(self) -> Floats:  # type: ignore[override]
        return self._top[:, :, : self.costs.shape[1]].mT

    def initialise(self, keys: Keys) -> Floats:
        scatter(self._box, keys, self._trials)
        return self._trials.mT

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Floats:
        wanted = round(self._first_size + progress * (_FINAL_POPULATION - self._first_size))
        if wanted < self.costs.shape[1]:
            self.costs = drop_worst(self._top, self.costs, wanted)
            self._newest_costs = drop_worst(self._newest, self._newest_costs, wanted)
            self._trials = np.empty((*self._trials.shape[:2], wanted))
        state = (self._top, self.costs, self._newest, self._newest_costs, self._memory)
        limits, scratch = (self._box.lower, self._box.upper), (self._picks, self._draws)
        _breed(
            *state, self.summaries, parameters, keys, *limits, *scratch, self._origins, self._trials
        )
        return self._trials.mT

    def tell(self, costs: Floats) -> None:
        if self._started:
            state = (self._top, self.costs, self._newest, self._newest_costs, self._memory)
            _select(self._trials, costs, self._origins, *state, self._turns, self.summaries)
        else:
            self._top[:] = self._newest[:] = self._trials
            self.costs[:] = self._newest_costs[:] = costs
            self._started = True


@kernel
def _breed(
    top: Floats,
    top_costs: Floats,
    newest: Floats,
    newest_costs: Floats,
    memory: Floats,
    summaries: Floats,
    parameters: Floats,
    keys: Keys,
    lower: Floats,
    upper: Floats,
    picks: Array,
    draws: Floats,
    origins: Floats,
    trials: Floats,
) -> None:
    runs, dimension, size = trials.shape
    top_order, newest_order, forced = picks[0], picks[1], picks[2]
    target, leader, plus, minus = picks[3], picks[4], picks[5], picks[6]
    weight, crossover = draws[0], draws[1]
    for run in range(runs):
        values, success, crossed = parameters[:, run, 0], summaries[run, 0], origins[run, 1]
        key, gene_key = bits(keys[run], 0), bits(keys[run], 1)
        rank_order(top_costs[run], top_order)
        rank_order(newest_costs[run], newest_order)
        elite = min(max(2, int(size * values[_P] * math.exp(-values[_P_DECAY] * success))), size)
        centre = values[_F] + values[_F_BOOST] * math.tanh(5.0 * success)
        pressure = max(values[_PRESSURE], 1e-6)
        mass = 1.0 - math.exp(-pressure)
        for i in range(size):
            u, v = uniform_pair(key, 5 * i)
            target[i], leader[i] = index_below(u, size), top_order[index_below(v, elite)]
            u, v = uniform_pair(key, 5 * i + 1)
            place = index_below(-math.log(1.0 - mass * u) / pressure, size)
            plus[i], minus[i] = newest_order[min(place, size - 1)], index_below(v, size)
            u, v = uniform_pair(key, 5 * i + 2)
            forced[i], remembered = index_below(u, dimension), memory[run, index_below(v, _SLOTS)]
            weight[i] = clip(centre + 0.02 * normal(key, 5 * i + 3), 0.0, 1.0)
            crossover[i] = remembered + values[_CR_SPREAD] * normal(key, 5 * i + 4)
            origins[run, 0, i], crossed[i] = newest_costs[run, target[i]], 0.0
        for d in range(dimension):
            low, high = lower[d], upper[d]
            for i in range(size):
                parent = newest[run, d, target[i]]
                towards = top[run, d, leader[i]] - parent
                across = newest[run, d, plus[i]] - top[run, d, minus[i]]
                mutant = parent + weight[i] * (towards + across)
                fresh = min(
                    low + uniform(gene_key, (dimension + d) * size + i) * (high - low), high
                )
                crosses = (uniform(gene_key, d * size + i) < crossover[i]) | (forced[i] == d)
                mutant = mutant if (low <= mutant) & (mutant <= high) else fresh
                trials[run, d, i] = mutant if crosses else parent
                crossed[i] += crosses / dimension


@kernel
def _select(
    trials: Floats,
    costs: Floats,
    origins: Floats,
    top: Floats,
    top_costs: Floats,
    newest: Floats,
    newest_costs: Floats,
    memory: Floats,
    turns: Ints,
    summaries: Floats,
) -> None:
    runs, dimension, size = trials.shape
    for run in range(runs):
        successes, rates, squares = 0, 0.0, 0.0
        for i in range(size):
            if costs[run, i] > origins[run, 0, i]:
                continue
            # A success takes the next place in the ring, not that of its parent.
            place = turns[run, _NEXT_NEWEST] % size
            turns[run, _NEXT_NEWEST], newest_costs[run, place] = place + 1, costs[run, i]
            for d in range(dimension):
                newest[run, d, place] = trials[run, d, i]
            place = worst_index(top_costs[run])
            if costs[run, i] <= top_costs[run, place]:
                top_costs[run, place] = costs[run, i]
                for d in range(dimension):
                    top[run, d, place] = trials[run, d, i]
            successes, gain = successes + 1, origins[run, 0, i] - costs[run, i]
            weighted = gain * origins[run, 1, i] if gain < 1e304 else 0.0
            rates, squares = rates + weighted, squares + weighted * origins[run, 1, i]
        summaries[run, 0] = successes / size
        if rates > 0.0:
            slot = turns[run, _NEXT_SLOT]
            memory[run, slot] = 0.5 * (memory[run, slot] + squares / rates)
            turns[run, _NEXT_SLOT] = (slot + 1) % _SLOTS
