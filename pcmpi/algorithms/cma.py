"""Active CMA-ES, with the constants of Hansen's tutorial (2016).

It keeps a Cholesky factor in place of an eigendecomposition (Krause, Arbones and Igel, 2016), which
is many times cheaper and does not depend on the scales of the variables.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from pcmpi.algorithms.common import clip, rank_order, require_population, scatter
from pcmpi.core.arrays import Array, Floats, Keys, aligned_zeros
from pcmpi.core.elementary import cos_turns, log
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import WIDTH, full, if_less, lane_sum, load, sqrt, store
from pcmpi.core.protocols import Algorithm, Parameter
from pcmpi.core.random import Key, bits, uniform_pair
from pcmpi.core.spaces import Box
from pcmpi.core.triangular import factorise, first_column, over_factor, times_factor

LARGEST_FULL = 100
"""With more variables, the covariance is diagonal (Ros and Hansen, 2008)."""
_STEP_RATE, _STEP_DRIFT, _COVARIANCE_RATE, _ACTIVE = range(4)
# The rows of a run's vectors, and the entries of its constants.
MEAN, _STEP_PATH, _COVARIANCE_PATH = range(3)
_MU, _C_STEP, _DAMPING, _C_PATH, _C_ONE, _C_MU = range(6)


class CovarianceMatrixAdaptation(Algorithm):
    """Samples a normal distribution, and moves its mean, step size and covariance by their ranks.

    ``step_rate`` and ``covariance_rate`` multiply the published learning rates, ``active`` the
    negative weights, and ``step_drift`` is added to the log of the step size in each iteration.
    Samples are clipped to the box, and the update uses the points that were evaluated.

    The options are the first step size ``sigma``, as a share of each range, and the first mean.
    """

    space_type = Box
    parameters = (
        Parameter("step_rate", 0.0, 3.0, human=(1.0, 1.0)),
        Parameter("step_drift", -0.1, 0.1, human=(0.0, 0.0)),
        Parameter("covariance_rate", 0.0, 4.0, human=(1.0, 1.0)),
        Parameter("active", 0.0, 1.0, human=(1.0, 1.0)),
    )
    per_individual = False

    @staticmethod
    def usual_population(dimension: int, evaluations: int) -> int:
        return 4 + int(3 * math.log(dimension))

    def __init__(
        self,
        space: Box,
        runs: int,
        population: int,
        *,
        sigma: float = 0.3,
        mean: Sequence[float] | None = None,
    ) -> None:
        require_population(population, 4)
        dimension, tiles = space.dimension, -(-population // WIDTH)
        if not 0 < sigma < np.inf or (mean is not None and len(mean) != dimension):
            raise InputError(f"cma needs a positive sigma, and a mean of {dimension} variables")
        self._box, self._first_mean, self._generation = space, mean, 0
        self._weights, self._constants = _published(dimension, population)
        self.vectors, self.sigmas = np.zeros((runs, 3, dimension)), np.full(runs, float(sigma))
        identity = np.eye(dimension) if dimension <= LARGEST_FULL else np.ones((dimension, 1))
        self._covariances, self.factors = np.tile(identity, (2, runs, 1, 1))
        # Steps from the mean in units of sigma, and the same steps whitened.
        self._steps = aligned_zeros(runs, 2, tiles, dimension, WIDTH)
        self._shares, self._order = aligned_zeros(2, tiles, WIDTH), np.empty(population, np.uint32)
        self._points = np.empty((runs, dimension, population))
        self.positions, self.costs = self._points.mT, np.full((runs, population), np.inf)

    def initialise(self, keys: Keys) -> Floats:
        if self._first_mean is None:
            scatter(self._box, keys, self._points)
        self.vectors[:, MEAN] = (
            self.positions[:, 0] if self._first_mean is None else self._first_mean
        )
        return self.ask(np.zeros((len(self.parameters), len(keys), 1)), keys, 0.0)

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Floats:
        # The update waits until now, since it needs this iteration's parameters.
        _next_generation(
            self.costs,
            parameters,
            keys,
            self._generation,
            self._box.lower,
            self._box.upper,
            self._weights,
            self._constants,
            self.vectors,
            self.sigmas,
            self._covariances,
            self.factors,
            self._steps,
            self._shares,
            self._order,
            self._points,
        )
        return self.positions

    def tell(self, costs: Floats) -> None:
        self.costs, self._generation = costs, self._generation + 1


@functools.lru_cache(maxsize=256)
def _published(dimension: int, population: int) -> tuple[Floats, Floats]:
    """The weights by rank, and the constants."""
    weights = math.log((population + 1) / 2) - np.log(np.arange(1, population + 1))
    positive, negative = weights.clip(0), -weights.clip(None, 0)
    mu, mu_negative = (side.sum() ** 2 / (side @ side) for side in (positive, negative))
    c_step = (mu + 2) / (dimension + mu + 5)
    damping = 1 + 2 * max(0, math.sqrt((mu - 1) / (dimension + 1)) - 1) + c_step
    c_path = (4 + mu / dimension) / (dimension + 4 + 2 * mu / dimension)
    faster = 1 if dimension <= LARGEST_FULL else (dimension + 2) / 3
    c_one = faster * 2 / ((dimension + 1.3) ** 2 + mu)
    c_mu = min(faster * 2 * (mu - 1.75 + 1 / mu) / ((dimension + 2) ** 2 + mu), 1 - c_one)
    mass = min(1 + c_one / c_mu, 1 + 2 * mu_negative / (mu + 2))
    weights = positive / positive.sum() - mass * negative / negative.sum()
    return weights, np.array([mu, c_step, damping, c_path, c_one, c_mu])


@kernel
def _next_generation(
    costs: Floats,
    parameters: Floats,
    keys: Keys,
    generation: int,
    lower: Floats,
    upper: Floats,
    weights: Floats,
    constants: Floats,
    vectors: Floats,
    sigmas: Floats,
    covariances: Floats,
    factors: Floats,
    steps: Floats,
    shares: Floats,
    order: Array,
    points: Floats,
) -> None:
    for run in range(len(keys)):
        own, values, factor = vectors[run], parameters[:, run, 0], factors[run]
        plain, white = steps[run, 0], steps[run, 1]
        if generation:
            _measure(points[run], own[MEAN], sigmas[run], lower, upper, plain)
            rank_order(costs[run], order)
            _weigh(order, weights, factor, plain, white, shares)
            length = _move(constants, sigmas[run], lower, upper, plain, white, shares[0], own)
            _reshape(constants, values, weights, own, plain, shares[1], covariances[run])
            change = constants[_C_STEP] / constants[_DAMPING] * (length - 1.0)
            change = min(values[_STEP_RATE] * change, 1.0) + values[_STEP_DRIFT]
            sigmas[run] = clip(sigmas[run] * math.exp(change), 1e-50, 1e20)
            # A large covariance changes slowly, so its factor may lag.
            if generation % (1 + factor.shape[1] // 16) == 0:
                factorise(covariances[run], factor)
        _draw(bits(keys[run], 0), white)
        for tile in range(len(plain)):
            times_factor(factor, white[tile], plain[tile])
        _place(plain, own[MEAN], sigmas[run], lower, upper, points[run])


@kernel(inline=True)
def _draw(key: Key, white: Floats) -> None:
    """Standard normal numbers, by Box and Muller's transform on two rows at once."""
    tiles, dimension, _ = white.shape
    for t in range(tiles):
        tile = white[t]
        for d in range(0, dimension, 2):
            other = min(d + 1, dimension - 1)
            for lane in range(WIDTH):
                tile[d, lane] = uniform_pair(key, (t * dimension + d) * WIDTH + lane)[0]
            radius = sqrt(-2.0 * log(1.0 - load(tile, d)) + 1e-15)
            for lane in range(WIDTH):
                tile[d, lane] = uniform_pair(key, (t * dimension + d) * WIDTH + lane)[1]
            turns = load(tile, d)
            store(tile, other, radius * cos_turns(turns - 0.25))
            store(tile, d, radius * cos_turns(turns))


@kernel(inline=True)
def _place(
    steps: Floats, mean: Floats, sigma: float, lower: Floats, upper: Floats, points: Floats
) -> None:
    for d in range(len(mean)):
        unit = sigma * (upper[d] - lower[d])
        for i in range(points.shape[1]):
            points[d, i] = clip(
                mean[d] + unit * steps[i // WIDTH, d, i % WIDTH], lower[d], upper[d]
            )


@kernel(inline=True)
def _measure(
    points: Floats, mean: Floats, sigma: float, lower: Floats, upper: Floats, steps: Floats
) -> None:
    """The reverse of ``_place``. A fixed variable keeps its steps, as if it made no difference."""
    for d in range(len(mean)):
        scale = 1.0 / (sigma * (upper[d] - lower[d]))
        for i in range(points.shape[1] if scale < np.inf else 0):
            steps[i // WIDTH, d, i % WIDTH] = (points[d, i] - mean[d]) * scale


@kernel(inline=True)
def _weigh(
    order: Array, weights: Floats, factor: Floats, plain: Floats, white: Floats, shares: Floats
) -> None:
    """Whiten the steps, and write each one's share in the mean and in the covariance.

    A point that was repaired or put in from outside may lie far out. It counts as if it lay at the
    edge of the distribution (Hansen, 2011).
    """
    dimension = len(factor)
    furthest = math.sqrt(dimension) + 2.0 * dimension / (dimension + 2) + 1.0
    for rank in range(len(order)):
        shares[0, order[rank] // WIDTH, order[rank] % WIDTH] = weights[rank]
    for tile in range(len(plain)):
        over_factor(factor, plain[tile], white[tile])
        squared = full(1e-30)
        for d in range(dimension):
            squared += load(white[tile], d) * load(white[tile], d)
        weight = load(shares[0], tile)
        inwards = if_less(squared, furthest**2, 1.0, furthest / sqrt(squared))
        positive = if_less(weight, 0.0, 0.0, weight * inwards)
        store(shares[0], tile, positive)
        store(
            shares[1], tile, if_less(weight, 0.0, weight * dimension / squared, positive * inwards)
        )


@kernel(inline=True)
def _move(
    constants: Floats,
    sigma: float,
    lower: Floats,
    upper: Floats,
    plain: Floats,
    white: Floats,
    shares: Floats,
    vectors: Floats,
) -> float:
    """Update the mean and both paths. Gives the step path's length over that under no selection."""
    mu, c_step, c_path, dimension = (
        constants[_MU],
        constants[_C_STEP],
        constants[_C_PATH],
        len(lower),
    )
    squared = 0.0
    for d in range(dimension):
        whitened = full(0.0)
        for tile in range(len(plain)):
            whitened += load(shares, tile) * load(white[tile], d)
        vectors[_STEP_PATH, d] *= 1.0 - c_step
        vectors[_STEP_PATH, d] += math.sqrt(c_step * (2.0 - c_step) * mu) * lane_sum(whitened)
        squared += vectors[_STEP_PATH, d] ** 2
    length = math.sqrt(squared / dimension) / (1.0 - 0.25 / dimension + 1 / (21 * dimension**2))
    # While the step size is growing fast, the covariance must not grow with it.
    gain = math.sqrt(c_path * (2.0 - c_path) * mu) if length < 1.4 + 2 / (dimension + 1) else 0.0
    for d in range(dimension):
        total = full(0.0)
        for tile in range(len(plain)):
            total += load(shares, tile) * load(plain[tile], d)
        step = lane_sum(total)
        moved = vectors[MEAN, d] + sigma * (upper[d] - lower[d]) * step
        vectors[MEAN, d] = clip(moved, lower[d], upper[d])
        vectors[_COVARIANCE_PATH, d] = (1.0 - c_path) * vectors[_COVARIANCE_PATH, d] + gain * step
    return length


@kernel(inline=True)
def _reshape(
    constants: Floats,
    values: Floats,
    weights: Floats,
    vectors: Floats,
    plain: Floats,
    shares: Floats,
    covariance: Floats,
) -> None:
    """The rank-one and rank-mu updates of the covariance's lower triangle."""
    rate = clip(values[_COVARIANCE_RATE], 0.0, 1.0 / (constants[_C_ONE] + constants[_C_MU]))
    c_one, c_mu, path = rate * constants[_C_ONE], rate * constants[_C_MU], vectors[_COVARIANCE_PATH]
    negative = 0.0
    for weight in weights:
        negative -= min(weight, 0.0)
    # This limit on the negative weights keeps the covariance positive definite.
    safe = (1.0 - c_one - c_mu) / (len(path) * c_mu * negative + 1e-300)
    active = clip(values[_ACTIVE], 0.0, max(safe, 0.0))
    for tile in range(len(plain)):
        share = load(shares, tile)
        store(shares, tile, c_mu * if_less(share, 0.0, active * share, share))
    kept = 1.0 - c_one - c_mu * (1.0 - active * negative)
    for i in range(len(path)):
        first = first_column(covariance, i)
        for j in range(first, i + 1):
            total = full(0.0)
            for tile in range(len(plain)):
                total += load(shares, tile) * load(plain[tile], i) * load(plain[tile], j)
            earlier = kept * covariance[i, j - first]
            covariance[i, j - first] = earlier + c_one * path[i] * path[j] + lane_sum(total)
        covariance[i, i - first] += 1e-100
