"""Differential evolution (Storn and Price, 1997), with generational replacement."""

from types import MappingProxyType

import numpy as np

from pcmpi.algorithms.common import (
    choose,
    index_below,
    keep_better,
    require_population,
    scatter,
    skipping,
    spread_parameters,
)
from pcmpi.core.arrays import Array, Floats, Keys, aligned_zeros
from pcmpi.core.errors import require_choice
from pcmpi.core.kernel import kernel
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import as_pair, bits, fill_bits, uniform_pair
from pcmpi.core.reductions import lowest_index
from pcmpi.core.spaces import Box


class DifferentialEvolution(Algorithm):
    """DE/rand/1/bin or DE/best/1/bin.

    With ``repair="resample"`` a variable that leaves the box is drawn anew inside it. With
    ``"none"`` it stays outside, as in the code behind the thesis's tables.
    """

    space_type = Box
    parameters = (
        Parameter("F", 0.01, 4.0, human=(2.0, 2.0)),
        Parameter("CR", 0.01, 1.0, human=(0.5, 0.5)),
    )
    textbook = MappingProxyType({"F": 0.5, "CR": 0.9})

    def __init__(
        self,
        space: Box,
        runs: int,
        population: int,
        *,
        strategy: str = "rand/1/bin",
        repair: str = "resample",
    ) -> None:
        require_choice("strategy", strategy, ("rand/1/bin", "best/1/bin"))
        require_choice("repair", repair, ("resample", "none"))
        require_population(population, 4)
        self._box = space
        self._from_best = strategy == "best/1/bin"
        self._repairs = repair == "resample"
        self._parents, self._trials = aligned_zeros(2, runs, space.dimension, population)
        self._values, self._picks = np.empty((2, population)), np.empty((4, population), np.uint32)
        self._words = np.empty(population, np.uint64)
        self.costs = np.full((runs, population), np.inf)

    @property
    def positions(self) -> Floats:  # type: ignore[override]
        return self._parents.mT

    def initialise(self, keys: Keys) -> Floats:
        scatter(self._box, keys, self._trials)
        return self._trials.mT

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Floats:
        _breed(
            self._parents,
            self.costs,
            parameters,
            keys,
            self._box.lower,
            self._box.upper,
            self._from_best,
            self._repairs,
            self._values,
            self._picks,
            self._words,
            self._trials,
        )
        return self._trials.mT

    def tell(self, costs: Floats) -> None:
        keep_better(self._trials, costs, self._parents, self.costs)


@kernel
def _breed(
    parents: Floats,
    costs: Floats,
    parameters: Floats,
    keys: Keys,
    lower: Floats,
    upper: Floats,
    from_best: bool,
    repairs: bool,
    values: Floats,
    picks: Array,
    words: Keys,
    trials: Floats,
) -> None:
    runs, dimension, population = parents.shape
    weight, crossover = values[0], values[1]
    plus, minus, base, forced = picks[0], picks[1], picks[2], picks[3]
    for run in range(runs):
        spread_parameters(parameters, run, values)
        pick_key, gene_key = bits(keys[run], 0), bits(keys[run], 1)
        for i in range(population):
            # Three partners that differ from each other and from i, drawn as offsets from i.
            u, v = uniform_pair(pick_key, i)
            w, gene = uniform_pair(pick_key, population + i)
            a = index_below(u, population - 1)
            b = skipping(index_below(v, population - 2), a)
            c = skipping(skipping(index_below(w, population - 3), min(a, b)), max(a, b))
            plus[i] = _wrapped(i + 1 + a, population)
            minus[i] = _wrapped(i + 1 + b, population)
            base[i] = _wrapped(i + 1 + c, population)
            forced[i] = index_below(gene, dimension)
        if from_best:
            base[:] = lowest_index(costs[run])

        for d in range(dimension):
            low, high, genes = lower[d], upper[d], parents[run, d]
            least, most = (low, high) if repairs else (-np.inf, np.inf)
            fill_bits(gene_key, d * population, words)
            for i in range(population):
                trials[run, d, i] = genes[base[i]] + weight[i] * (genes[plus[i]] - genes[minus[i]])
            for i in range(population):
                (chance, place), mutant = as_pair(words[i]), trials[run, d, i]
                if (mutant < least) | (mutant > most):
                    mutant = low + place * (high - low)
                crosses = (chance < crossover[i]) | (forced[i] == d)
                trials[run, d, i] = choose(crosses, mutant, genes[i])


@kernel(inline=True)
def _wrapped(index: int, population: int) -> int:
    return index - population if index >= population else index
