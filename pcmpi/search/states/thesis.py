"""The 254 values of the thesis's Table 5, each between 0 and 1."""

import numpy as np

from pcmpi.core.arrays import Floats, Ints, Keys, Singles
from pcmpi.core.kernel import kernel
from pcmpi.core.random import STATE_STREAM, below, bits, streams
from pcmpi.core.reductions import lowest_index
from pcmpi.search import stepper
from pcmpi.search.states.geometry import Geometry
from pcmpi.search.stepper import Search

_PAIRS, _SAMPLES = 100, 10
_ROWS = {
    "mean_to_best": 1,
    "deviation": 1,
    "budget_left": 1,
    "budget_since_improvement": 1,
    "pair_distance": _PAIRS,
    "distance_to_leader": _SAMPLES,
    "pair_difference": _PAIRS,
    "difference_to_leader": _SAMPLES,
    "distance_to_best": _SAMPLES,
    "success_rate": stepper.HISTORY,
    "improved": stepper.HISTORY,
}


class ThesisState:
    """Random pairs are drawn anew each iteration. The *leader* is the current population's best."""

    names = tuple(
        row if length == 1 else f"{row}_{k}" for row, length in _ROWS.items() for k in range(length)
    )

    def __init__(self, search: Search) -> None:
        self._search = search
        self._geometry = Geometry(search.space)
        self._keys = streams(search.seeds, STATE_STREAM)
        self._runs = np.arange(len(search.seeds))[:, None]

    def observe(self) -> Singles:
        search = self._search
        costs, positions = search.algorithm.costs, search.algorithm.positions
        picks = _pick(self._keys, search.iteration, costs)
        ones, others = positions[self._runs, picks]
        others[:, -_SAMPLES:] = search.best_position[:, None]
        features = np.empty((len(costs), len(self.names)), np.float32)
        distances = self._geometry.distances(ones, others)
        _assemble(costs, picks, distances, search.trace, search.progress, features)
        return features


@kernel(allocates=True)
def _pick(keys: Keys, iteration: int, costs: Floats) -> Ints:
    """(2, run, pair): random pairs, then random individuals that are paired with the leader."""
    picks = np.empty((2, len(keys), _PAIRS + 2 * _SAMPLES), np.int64)
    for run in range(len(keys)):
        key, leader = bits(keys[run], iteration), lowest_index(costs[run])
        for k in range(picks.shape[2]):
            picks[0, run, k] = below(key, 2 * k, costs.shape[1])
            picks[1, run, k] = below(key, 2 * k + 1, costs.shape[1]) if k < _PAIRS else leader
    return picks


@kernel(allocates=True)
def _assemble(
    costs: Floats, picks: Ints, distances: Floats, trace: Floats, progress: float, features: Singles
) -> None:
    scaled, compared = np.empty(costs.shape[1]), _PAIRS + _SAMPLES
    for run in range(len(costs)):
        best, worst = 0.5 * trace[run, stepper.BEST], 0.5 * trace[run, stepper.WORST]
        for i in range(len(scaled)):
            cost = min(0.5 * costs[run, i], worst)
            scaled[i] = (cost - best) / (worst - best) if worst > best else 0.0
        features[run, 0], features[run, 1] = scaled.mean(), min(2.0 * scaled.std(), 1.0)
        features[run, 2] = 1.0 - progress
        features[run, 3] = progress - trace[run, stepper.IMPROVED_AT]
        for k in range(compared):
            features[run, 4 + k] = distances[run, k]
            difference = scaled[picks[0, run, k]] - scaled[picks[1, run, k]]
            features[run, 4 + compared + k] = abs(difference)
        for k in range(_SAMPLES):
            features[run, 4 + 2 * compared + k] = distances[run, compared + k]
        for k in range(2 * stepper.HISTORY):
            features[run, 4 + 2 * compared + _SAMPLES + k] = trace[run, stepper.SUCCESSES + k]
