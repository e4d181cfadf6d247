"""A quadratic model of the costs, on which CMA-ES makes generations that cost no evaluations.

The ideas are those of s*ACM-ES (Loshchilov and others, 2012) and lq-CMA-ES (Hansen, 2019).
"""

import numpy as np

from pcmpi.algorithms.cma import MEAN, CovarianceMatrixAdaptation
from pcmpi.core.arrays import Floats
from pcmpi.core.kernel import kernel
from pcmpi.core.spaces import Box
from pcmpi.core.triangular import dot, factorise, first_column

_LARGEST_FULL = 12
"""With more variables the model has no products, since a fit's time grows with the sixth power."""
_POINTS_PER_TERM = 2.5
_FREE_GENERATIONS = 10
"""On a perfect model. There are fewer as its agreement falls, and none at 0.5."""


class Surrogate:
    """Fitted to the latest points, in the coordinates in which CMA-ES samples a standard normal.

    Attributes
    ----------
    agreement
        A running mean of Kendall's tau between the model and the costs of new points.
    """

    def __init__(self, box: Box, cma: CovarianceMatrixAdaptation, key: int) -> None:
        dimension, self._cma, self._population = box.dimension, cma, cma.costs.shape[1]
        pairs = dimension * (dimension - 1) // 2 if dimension <= _LARGEST_FULL else 0
        terms = 1 + 2 * dimension + pairs
        room = max(int(_POINTS_PER_TERM * terms), 2 * self._population)
        self._points, self._costs = np.zeros((dimension, room)), np.full(room, np.inf)
        self._design, self._fresh = np.empty((terms + 1, room)), np.empty((terms, self._population))
        self._systems, self._model = np.empty((2, terms + 1, terms + 1)), np.zeros(terms)
        self._widths, self._keys = box.upper - box.lower, np.array([key], np.uint64)
        self._rests_until = 2 * dimension + 2
        self._seen, self.agreement, self._predicted = 0, 0.4, np.zeros((1, self._population))

    def improve(self, parameters: Floats) -> None:
        """Refit, and replace the generation that has just been sampled by a later one."""
        cma = self._cma
        self._is_resting = self._seen < self._rests_until
        if self._is_resting:
            return
        self._frame = (
            cma.vectors[0, MEAN].copy(),
            cma.sigmas[0] * self._widths,
            cma.factors[0].copy(),
        )
        _fit(self._points, self._costs, *self._frame, self._design, self._systems, self._model)
        for _ in range(round(_FREE_GENERATIONS * (2 * self.agreement - 1))):
            cma.tell(self._predict())
            self._keys += np.uint64(1)
            cma.ask(parameters, self._keys, 0.0)
        self._predict()

    def _predict(self) -> Floats:
        _predict(self._cma.positions[0].T, *self._frame, self._model, self._fresh, self._predicted)
        return self._predicted

    def learn(self, costs: Floats) -> None:
        tau = _remember(
            self._cma.positions[0].T, costs, self._predicted, self._seen, self._points, self._costs
        )
        self._seen += self._population
        if not self._is_resting:
            self.agreement += 0.5 * (tau - self.agreement)
            # A fit takes longer than all the rest, so a poor model is tried less often.
            self._rests_until = self._seen + self._population * int(12 * (0.5 - self.agreement))


@kernel(inline=True)
def _terms(
    points: Floats, mean: Floats, units: Floats, factor: Floats, terms: Floats, count: int
) -> None:
    """Write (term, point): 1, the whitened variables, their squares, and any products."""
    dimension, size = points.shape
    for i in range(dimension):
        first, z, scale = first_column(factor, i), terms[1 + i], 1.0 / units[i] if units[i] else 0.0
        for k in range(size):
            z[k] = (points[i, k] - mean[i]) * scale
        for j in range(i - first):
            for k in range(size):
                z[k] -= factor[i, j] * terms[1 + j, k]
        for k in range(size):
            z[k] /= factor[i, i - first]
            terms[0, k], terms[1 + dimension + i, k] = 1.0, z[k] * z[k]
    row = 1 + 2 * dimension
    for i in range(dimension if row < count else 0):
        for j in range(i):
            for k in range(size):
                terms[row, k] = terms[1 + i, k] * terms[1 + j, k]
            row += 1


@kernel
def _fit(
    points: Floats,
    costs: Floats,
    mean: Floats,
    units: Floats,
    factor: Floats,
    design: Floats,
    systems: Floats,
    model: Floats,
) -> None:
    """Weighted least squares. With the costs as a last term, one factorisation nearly solves it."""
    (dimension, size), count = points.shape, len(model)
    _terms(points, mean, units, factor, design, count)
    lowest, span = np.inf, 1e-300
    for k in range(size):
        lowest = min(lowest, costs[k])
    for k in range(size):
        span = max(span, costs[k] - lowest if costs[k] < np.inf else 0.0)
    weights = design[0]
    for k in range(size):
        squared = 0.0
        for i in range(dimension):
            squared += design[1 + dimension + i, k]
        # Far points count less, since the function is less likely to be quadratic out there.
        near = 1.0 / (1.0 + squared / (2.0 * dimension))
        weights[k] = near * near if costs[k] < np.inf else 0.0
        design[count, k] = (costs[k] - lowest) / span if costs[k] < np.inf else 0.0
    for i in range(1, count + 1):
        for k in range(size):
            design[i, k] *= weights[k]
    normal, lower = systems[0], systems[1]
    for i in range(count + 1):
        for j in range(i + 1):
            normal[i, j] = dot(design[i], design[j], size)
        normal[i, i] += normal[0, 0] * (1e-4 if i > 2 * dimension else 1e-12)
    factorise(normal, lower)
    for i in range(count):
        model[i] = lower[count, i]
    for i in range(count - 1, -1, -1):
        model[i] /= lower[i, i]
        for j in range(i):
            model[j] -= model[i] * lower[i, j]


@kernel
def _predict(
    points: Floats,
    mean: Floats,
    units: Floats,
    factor: Floats,
    model: Floats,
    terms: Floats,
    costs: Floats,
) -> None:
    _terms(points, mean, units, factor, terms, len(model))
    for k in range(points.shape[1]):
        total = 0.0
        for i in range(len(model)):
            total += model[i] * terms[i, k]
        costs[0, k] = total if abs(total) < np.inf else np.inf


@kernel
def _remember(
    points: Floats, costs: Floats, predicted: Floats, seen: int, kept: Floats, kept_costs: Floats
) -> float:
    """Add a generation to the ring of points. Gives Kendall's tau of the predictions."""
    size, balance = costs.shape[1], 0
    for k in range(size):
        place = (seen + k) % len(kept_costs)
        kept_costs[place] = costs[0, k]
        for d in range(len(points)):
            kept[d, place] = points[d, k]
        for j in range(size):
            is_lower = costs[0, j] < costs[0, k]
            balance += is_lower * (2 * (predicted[0, j] < predicted[0, k]) - 1)
    return balance / (size * (size - 1) / 2)
