"""A short state of summaries that ignore the objective's sign, offset and scale."""

import math

import numpy as np

from pcmpi.core.arrays import Floats, Singles, by_dimension
from pcmpi.core.kernel import kernel
from pcmpi.core.reductions import extremes
from pcmpi.core.spaces import Box
from pcmpi.search import stepper
from pcmpi.search.states.geometry import Geometry, euclidean
from pcmpi.search.stepper import Search

_SUMMARIES = (
    "progress",
    "success_rate",
    "recent_success_rate",
    "long_success_rate",
    "improvement_rate",
    "stagnation",
    "mean_gain",
    "gap",
    "gap_trend",
    "spread",
    "spread_trend",
    "skew",  # The mean cost's place between the best and the worst. Stored policies use this name.
    "cost_variation",
    "fitness_distance_correlation",
    "lag_behind_best",
    "axis_ratio",
    "best_offset",
)
_AXIS_RATIO, _BEST_OFFSET = _SUMMARIES.index("axis_ratio"), _SUMMARIES.index("best_offset")
# What one observation remembers for the next.
_FIRST_GAP, _FIRST_SPREAD, _LAST_GAP, _LAST_SPREAD, _LAST_MEAN = range(5)
_TINY = 1e-14
"""Ratios are floored here before their logs are taken."""


class CompactState:
    """The summaries, each roughly within [-1, 1], then the last parameters' means.

    The *gap* runs from the population's best cost to its mean. The *spread* is the mean distance to
    the best candidate so far. Trends are changes since the last observation, per ten iterations.

    Each summary is scaled and shifted so that a typical run uses most of [-1, 1]. Trained policies
    depend on these constants, so changing one makes a new state.
    """

    def __init__(self, search: Search) -> None:
        self._search = search
        self._geometry, self._in_box = Geometry(search.space), isinstance(search.space, Box)
        self._ranges = np.array([(p.low, p.high) for p in search.parameters])
        self._memory = np.zeros((len(search.seeds), 5))
        self._last_iteration = -1
        self.names = (*_SUMMARIES, *(f"last_{p.name}" for p in search.parameters))
        self._features = np.zeros((len(search.seeds), len(self.names)), np.float32)

    def observe(self) -> Singles:
        search = self._search
        if search.iteration == self._last_iteration:
            return self._features
        costs, positions = search.algorithm.costs, search.algorithm.positions
        if self._in_box:
            columns, distances = by_dimension(positions), np.empty(costs.shape)
            _describe_cloud(
                columns, search.best_position, self._geometry.units, distances, self._features
            )
        else:
            distances = self._geometry.distances(positions, search.best_position[:, None])
        _summarise(
            costs,
            distances,
            search.trace,
            search.applied,
            self._ranges,
            search.progress,
            search.iteration - self._last_iteration if self._last_iteration >= 0 else 0,
            self._memory,
            self._features,
        )
        self._last_iteration = search.iteration
        return self._features


@kernel(inline=True)
def _log_ratio(value: float, reference: float) -> float:
    if not reference > 0.0:
        return 0.0
    return math.log(min(max(value / reference, _TINY), 1 / _TINY))


@kernel(inline=True)
def _squash(value: float) -> float:
    """The softsign function, which maps any number into [-1, 1]. NaN becomes 0."""
    if abs(value) < 1e12:
        return value / (1.0 + abs(value))
    return 0.0 if math.isnan(value) else math.copysign(1.0, value)


@kernel(inline=True)
def _ratio_feature(ratio: float) -> float:
    """Zero at 2/3, which is near the coefficient of variation of uniformly spread values."""
    return 4.0 * _squash(ratio) - 1.6


@kernel(inline=True)
def _decline_feature(log_ratio: float) -> float:
    """For a quantity that only shrinks: 0.8 at its first size, and towards -1.2 as it vanishes."""
    return 2.0 * _squash(log_ratio) + 0.8


@kernel(inline=True, sums=True)
def _moments(
    costs: Floats, lowest: float, highest: float, distances: Floats
) -> tuple[float, float, float, float]:
    """Mean and deviation of the costs scaled to [0, 1], mean distance, and their correlation."""
    # Halves keep the difference of two huge costs finite.
    span = 0.5 * highest - 0.5 * lowest
    x = xx = y = yy = xy = 0.0
    for i in range(len(costs)):
        scaled = (0.5 * min(costs[i], highest) - 0.5 * lowest) / span if span > 0.0 else 0.0
        distance = distances[i]
        x, xx, xy = x + scaled, xx + scaled * scaled, xy + scaled * distance
        y, yy = y + distance, yy + distance * distance
    n = len(costs)
    x_variance, y_variance = max(xx / n - (x / n) ** 2, 0.0), max(yy / n - (y / n) ** 2, 0.0)
    norm = math.sqrt(x_variance * y_variance)
    correlation = min(max((xy / n - x / n * y / n) / norm, -1.0), 1.0) if norm > 0.0 else 0.0
    return x / n, math.sqrt(x_variance), y / n, correlation


@kernel
def _summarise(
    costs: Floats,
    distances: Floats,
    trace: Floats,
    applied: Floats,
    ranges: Floats,
    progress: float,
    elapsed: int,
    memory: Floats,
    features: Singles,
) -> None:
    for run in range(len(costs)):
        lowest, highest = extremes(costs[run])
        if lowest == np.inf:
            lowest = highest = 0.0
        place, deviation, spread, correlation = _moments(
            costs[run], lowest, highest, distances[run]
        )
        # Costs are halved here too; only their ratios are used.
        gap = place * (0.5 * highest - 0.5 * lowest)
        mean = 0.5 * lowest + gap
        if elapsed == 0:
            memory[run, _LAST_GAP], memory[run, _LAST_SPREAD] = gap, spread
            memory[run, _FIRST_SPREAD], memory[run, _LAST_MEAN] = spread, mean
        if memory[run, _FIRST_GAP] == 0.0:
            memory[run, _FIRST_GAP] = gap
        pace = 10.0 / max(elapsed, 1)
        # Rates are mostly small, so square roots spread them out.
        summaries = (
            2.0 * progress - 1.0,
            2.0 * math.sqrt(trace[run, stepper.SUCCESSES]) - 1.0,
            2.0 * math.sqrt(trace[run, stepper.FAST_SUCCESS]) - 1.0,
            2.0 * math.sqrt(trace[run, stepper.SLOW_SUCCESS]) - 1.0,
            2.0 * math.sqrt(trace[run, stepper.IMPROVEMENT_RATE]) - 1.0,
            2.0 * _squash(trace[run, stepper.STALLED] / 15) - 1.0,
            _squash(2 * pace * ((memory[run, _LAST_MEAN] - mean) / memory[run, _LAST_GAP])),
            _decline_feature(_log_ratio(gap, memory[run, _FIRST_GAP]) / 8),
            _squash(2 * pace * _log_ratio(gap, memory[run, _LAST_GAP])),
            _decline_feature(_log_ratio(spread, memory[run, _FIRST_SPREAD]) / 3),
            _squash(4 * pace * _log_ratio(spread, memory[run, _LAST_SPREAD])),
            3.0 * place - 1.5,
            _ratio_feature(deviation / place),
            1.5 * correlation - 0.5,
            _squash(4.0 * ((0.5 * lowest - 0.5 * trace[run, stepper.BEST]) / gap)),
        )
        for k, summary in enumerate(summaries):
            features[run, k] = summary
        memory[run, _LAST_GAP], memory[run, _LAST_SPREAD] = gap, spread
        memory[run, _LAST_MEAN] = mean
        for k in range(len(ranges) if elapsed else 0):
            width = ranges[k, 1] - ranges[k, 0]
            total = 0.0
            for i in range(applied.shape[2]):
                total += applied[k, run, i]
            share = (total / applied.shape[2] - ranges[k, 0]) / width if width > 0.0 else 0.5
            features[run, len(_SUMMARIES) + k] = 2.0 * share - 1.0


@kernel(sums=True)
def _describe_cloud(
    columns: Floats, best: Floats, units: Floats, distances: Floats, features: Singles
) -> None:
    """Write the distances to the best candidate, the axis ratio, and the best one's offset."""
    euclidean(columns, best, units, distances)
    runs, dimension, population = columns.shape
    for run in range(runs):
        narrowest, widest, variances, offsets = np.inf, 0.0, 0.0, 0.0
        for d in range(dimension):
            origin, total, squares = best[run, d], 0.0, 0.0
            for i in range(population):
                difference = columns[run, d, i] - origin
                total, squares = total + difference, squares + difference * difference
            if units[d] > 0.0:
                offset = (total / population * units[d]) ** 2
                variance = max(squares / population * units[d] ** 2 - offset, 0.0)
                narrowest, widest = min(narrowest, variance), max(widest, variance)
                variances, offsets = variances + variance, offsets + offset
        features[run, _AXIS_RATIO] = _decline_feature(_log_ratio(narrowest, widest) / 4)
        features[run, _BEST_OFFSET] = _ratio_feature(math.sqrt(offsets / variances))
