"""DE/current-to-pbest/1/bin with an archive and a shrinking population.

The operators are those of JADE (Zhang and Sanderson, 2009), L-SHADE (Tanabe and Fukunaga, 2014)
and jSO (Brest, Maucec and Boskovic, 2017). What those fix by rule is left to the controller.
"""

import numpy as np

from pcmpi.algorithms.common import (
    clip,
    drop_worst,
    index_below,
    rank_order,
    require_population,
    scatter,
    shrinking_mean,
)
from pcmpi.core.arrays import Array, Floats, Keys
from pcmpi.core.kernel import kernel
from pcmpi.core.mixed import MixedBox
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import Key, bits, uniform, uniform_pair
from pcmpi.core.reductions import extremes
from pcmpi.core.spaces import Box

FINAL_POPULATION = 6
_SLOTS = 5
"""Iterations whose successful F and CR are remembered."""
_F, _F_SPREAD, _F_TRUST, _CR, _CR_SPREAD, _CR_TRUST, _P, _PULL, _PRESSURE, _ARCHIVE = range(10)


class CurrentToPBest(Algorithm):
    """mutant = x + pull * F * (one of the best p - x) + F * (a - b).

    Each individual draws its own F and CR. The centre of a draw lies between the controller's value
    and a remembered successful one, as ``*_trust`` goes from 0 to 1. ``pressure`` favours good
    individuals as a. With the chance ``archive``, b is a parent that was replaced earlier. The
    population falls linearly to six, so the budget should be in evaluations, unless ``shrink`` is
    off.
    """

    space_type = Box
    # The human schedule is close to L-SHADE's rule.
    parameters = (
        Parameter("F", 0.05, 1.05, human=(0.5, 0.5)),
        Parameter("F_spread", 0.0, 0.2, human=(0.1, 0.1)),
        Parameter("F_trust", 0.0, 1.0, human=(1.0, 1.0)),
        Parameter("CR", 0.0, 1.3, human=(0.5, 0.5)),
        Parameter("CR_spread", 0.0, 0.4, human=(0.1, 0.1)),
        Parameter("CR_trust", 0.0, 1.0, human=(1.0, 1.0)),
        Parameter("p", 0.02, 0.6, human=(0.11, 0.11)),
        Parameter("pull", 0.0, 2.0, human=(1.0, 1.0)),
        Parameter("pressure", 0.0, 1.0, human=(0.0, 0.0)),
        Parameter("archive", 0.0, 1.0, human=(0.6, 0.6)),
    )
    per_individual = False
    redraws = True
    summary_names = ("successful_F", "successful_CR", "F_advantage", "CR_advantage")

    @staticmethod
    def usual_population(dimension: int, evaluations: int) -> int:
        size = round(0.75 * evaluations**0.5 * dimension**0.1)
        return min(max(size, FINAL_POPULATION), 1000)

    @staticmethod
    def mean_population(first: int) -> float:
        return shrinking_mean(first, FINAL_POPULATION)

    def __init__(self, space: Box, runs: int, population: int, *, shrink: bool = True) -> None:
        require_population(population, 4)
        self._box, self._first_size = space, population
        self._last_size = FINAL_POPULATION if shrink else population
        # The population comes first, and the archive starts at the population's first size.
        self._members = np.zeros((runs, space.dimension, 2 * population))
        self._room = np.zeros(runs * space.dimension * population)
        self._trials = self._room.reshape(runs, space.dimension, population)
        self.draws = np.zeros((runs, 3, population))
        self._memory = np.empty((runs, 2, _SLOTS))
        self._memory[:, 0], self._memory[:, 1] = 0.5, 0.8
        self._picks, self._gains = np.empty((5, population), np.uint32), np.empty(population)
        self._told = 0
        self.summaries = np.zeros((runs, len(self.summary_names)))
        self.costs = np.full((runs, population), np.inf)

    @property
    def positions(self) -> Floats:  # type: ignore[override]
        return self._members[:, :, : self.costs.shape[1]].mT

    def initialise(self, keys: Keys) -> Floats:
        scatter(self._box, keys, self._trials)
        return self._mutated(keys)

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Floats:
        runs, size = self.costs.shape
        wanted = round(self._first_size + progress * (self._last_size - self._first_size))
        if wanted < size:
            self.costs = drop_worst(self._members, self.costs, wanted)
            shape = (runs, self._box.dimension, wanted)
            self._trials = self._room[: runs * shape[1] * wanted].reshape(shape)
        box = self._box
        state = (self._members, self.costs, self._memory, self.draws)
        _breed(*state, parameters, keys, box.lower, box.upper, self._picks, self._trials)
        return self._mutated(keys)

    def _mutated(self, keys: Keys) -> Floats:
        if isinstance(self._box, MixedBox):
            self._box.mutate(self._trials.mT, keys)
        return self._trials.mT

    def tell(self, costs: Floats) -> None:
        if self._told:
            slot, gains = self._told % _SLOTS, self._gains[: costs.shape[1]]
            _learn(costs, self.costs, self.draws, slot, gains, self._memory, self.summaries)
            _select(self._trials, costs, self.draws, self._picks[0], self._members, self.costs)
        else:
            self._members[:], self.costs = np.tile(self._trials, 2), costs
        self._told += 1


@kernel(inline=True)
def _draw_controls(values: Floats, memory: Floats, key: Key, size: int, draws: Floats) -> None:
    """Each individual's F, CR, and a uniform number for its parent's place in the archive."""
    f, f_spread, f_trust = values[_F], values[_F_SPREAD], values[_F_TRUST]
    cr, cr_spread, cr_trust = values[_CR], values[_CR_SPREAD], values[_CR_TRUST]
    for i in range(size):
        slot, draws[2, i] = uniform_pair(key, i)
        remembered = np.uint32(index_below(slot, _SLOTS))
        draws[0, i], draws[1, i] = memory[0, remembered], memory[1, remembered]
    for i in range(size):
        # F's noise is a rational function with Cauchy's tails and quartiles, and CR's is triangular
        # with a variance of 1. Both are much cheaper than the exact distributions.
        signed = 1.998 * uniform(key, size + i) - 0.999
        heavy = signed * (1.727 - 0.454 * abs(signed)) / (1.0 - signed * signed)
        u, v = uniform_pair(key, 2 * size + i)
        draws[0, i] = clip(abs(f + f_trust * (draws[0, i] - f) + f_spread * heavy), 0.01, 1.0)
        draws[1, i] = clip(
            cr + cr_trust * (draws[1, i] - cr) + cr_spread * 2.45 * (u - v), 0.0, 1.0
        )


@kernel
def _breed(
    members: Floats,
    costs: Floats,
    memory: Floats,
    draws: Floats,
    parameters: Floats,
    keys: Keys,
    lower: Floats,
    upper: Floats,
    picks: Array,
    trials: Floats,
) -> None:
    runs, dimension, size = trials.shape
    order, leader, plus, minus, forced = picks[0], picks[1], picks[2], picks[3], picks[4]
    for run in range(runs):
        values, own = parameters[:, run, 0], draws[run]
        pick_key, gene_key = bits(keys[run], 0), bits(keys[run], 1)
        _draw_controls(values, memory[run], bits(keys[run], 2), size, own)
        rank_order(costs[run], order)
        elite = min(max(2, round(values[_P] * size)), size)
        pull, pressure, archive = values[_PULL], clip(values[_PRESSURE], 0.0, 1.0), values[_ARCHIVE]
        for i in range(size):
            u, v = uniform_pair(pick_key, 3 * i)
            w, chance = uniform_pair(pick_key, 3 * i + 1)
            leader[i] = order[np.uint32(index_below(u, elite))]
            plus[i] = order[np.uint32(index_below(v + pressure * (v * v * v - v), size))]
            other = index_below(w, size - 1)
            other += other >= plus[i]
            minus[i] = other + members.shape[2] // 2 if chance < archive else other
            forced[i] = index_below(uniform(pick_key, 3 * i + 2), dimension)
        weight, crossover = own[0], own[1]
        for d in range(dimension):
            for i in range(size):
                towards = members[run, d, leader[i]] - members[run, d, i]
                across = members[run, d, plus[i]] - members[run, d, minus[i]]
                trials[run, d, i] = pull * towards + across
        for d in range(dimension):
            low, high = lower[d], upper[d]
            for i in range(size):
                parent = members[run, d, i]
                mutant = parent + weight[i] * trials[run, d, i]
                # A variable that leaves the box goes half way from its parent to that side.
                inside = clip(mutant, low, high)
                mutant = mutant if inside == mutant else 0.5 * inside + 0.5 * parent
                crosses = (uniform(gene_key, d * size + i) < crossover[i]) | (forced[i] == d)
                trials[run, d, i] = mutant if crosses else parent


@kernel(sums=True)
def _weighted_means(gains: Floats, unit: float, draws: Floats) -> tuple[float, float, float, float]:
    """Weighted by gain: F's Lehmer mean, CR's mean, and each mean's lead over the plain one."""
    mass = f = ff = cr = plain_f = plain_cr = 0.0
    for i in range(len(gains)):
        share = gains[i] / unit
        mass, cr = mass + share, cr + share * draws[1, i]
        f, ff = f + share * draws[0, i], ff + share * draws[0, i] ** 2
        plain_f, plain_cr = plain_f + draws[0, i], plain_cr + draws[1, i]
    return ff / f, cr / mass, f / mass - plain_f / len(gains), cr / mass - plain_cr / len(gains)


@kernel
def _learn(
    trial_costs: Floats,
    costs: Floats,
    draws: Floats,
    slot: int,
    gains: Floats,
    memory: Floats,
    summaries: Floats,
) -> None:
    for run in range(len(costs)):
        for i in range(len(gains)):
            gain = costs[run, i] - trial_costs[run, i]
            gains[i] = gain if 0.0 < gain < np.inf else 0.0
        most = extremes(gains)[1]
        if most > 0.0:
            f, cr, f_lead, cr_lead = _weighted_means(gains, most, draws[run])
            memory[run, 0, slot] = 0.5 * (memory[run, 0, slot] + f)
            memory[run, 1, slot] = 0.5 * (memory[run, 1, slot] + cr)
            # The summaries are moving averages, centred at 0.6 for F and CR and scaled to about 1.
            for k, value in enumerate((4 * f - 2.4, 3 * cr - 1.8, 10 * f_lead, 10 * cr_lead)):
                summaries[run, k] += 0.1 * (value - summaries[run, k])


@kernel
def _select(
    trials: Floats,
    trial_costs: Floats,
    draws: Floats,
    winners: Array,
    members: Floats,
    costs: Floats,
) -> None:
    runs, dimension, size = trials.shape
    for run in range(runs):
        count = 0
        for i in range(size):
            winners[count] = i
            count += trial_costs[run, i] <= costs[run, i]
        for i in winners[:count]:
            place = np.uint32(members.shape[2] // 2 + index_below(draws[run, 2, i], size))
            costs[run, i] = trial_costs[run, i]
            for d in range(dimension):
                members[run, d, place] = members[run, d, i]
                members[run, d, i] = trials[run, d, i]
