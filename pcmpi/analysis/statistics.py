"""The tests and summaries behind every table. Lower is better throughout."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from pcmpi.core.arrays import Floats
from pcmpi.core.problem import TOLERANCE
from pcmpi.core.ranking import dense_ranks, mean_ranks
from pcmpi.selection.friedman import friedman_p_value

LEVEL = 0.05
_RESAMPLES = 2000


class RankSum(NamedTuple):
    p_value: float
    effect: float
    """Vargha and Delaney's A: the chance that a run of the first beats one of the second."""


def ranks(values: ArrayLike, tolerance: float = TOLERANCE) -> Floats:
    """Ranks from 1. Values within the tolerance of the least of their group share its mean rank."""
    merged = np.array(values, float)
    least = -np.inf
    for place in np.argsort(merged):
        least = merged[place] if merged[place] - least >= tolerance else least
        merged[place] = least
    return mean_ranks(dense_ranks(merged[None]))[0]


def rank_sum(first: ArrayLike, second: ArrayLike, tolerance: float = TOLERANCE) -> RankSum:
    """Wilcoxon's two-sided test, by the normal approximation corrected for ties and continuity.

    A missing or non-finite run makes both results NaN, so that it can never pass for a tie.
    scipy's ``mannwhitneyu`` gives the same, but a report makes thousands of these small tests.
    """
    first, second = np.asarray(first, float), np.asarray(second, float)
    pooled, pairs = np.r_[first, second], first.size * second.size
    if not pairs or not np.isfinite(pooled).all():
        return RankSum(math.nan, math.nan)
    places = ranks(pooled, tolerance)
    losses = places[: first.size].sum() - first.size * (first.size + 1) / 2
    deviation = math.sqrt(pairs * places.var(ddof=1) / pooled.size)
    excess = max(abs(losses - pairs / 2) - 0.5, 0.0)
    p_value = 2 * special.ndtr(-excess / deviation) if deviation else 1.0
    return RankSum(float(p_value), 1 - losses / pairs)


def verdict(p_value: float, effect: float) -> str:
    if math.isnan(p_value):
        return "missing"
    return "tie" if p_value >= LEVEL else "win" if effect > 0.5 else "loss"


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values. NaN stays NaN, and does not count towards the family."""
    raw = np.asarray(p_values, float)
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    adjusted = np.full(raw.shape, np.nan)
    adjusted[order] = np.minimum(
        np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)), 1
    )
    return adjusted


def bootstrap_interval(values: ArrayLike) -> tuple[float, float]:
    """A 95% percentile interval of the mean. The same values always give the same interval."""
    sample = np.asarray(values, float)
    if sample.size < 2:
        return math.nan, math.nan
    result = stats.bootstrap([sample], np.mean, n_resamples=_RESAMPLES, method="percentile", rng=0)
    low, high = result.confidence_interval
    return float(low), float(high)


def student_interval(values: ArrayLike) -> tuple[float, float]:
    """A 95% interval of the mean, for samples too small to resample, such as replicates."""
    sample = np.asarray(values, float)
    if sample.size < 2:
        return math.nan, math.nan
    half = special.stdtrit(sample.size - 1, 1 - LEVEL / 2) * stats.sem(sample)
    return float(sample.mean() - half), float(sample.mean() + half)


class Friedman(NamedTuple):
    mean_ranks: Floats
    p_value: float
    critical_difference: float
    """Nemenyi's critical difference: mean ranks that are further apart differ significantly."""


def friedman(costs: Floats) -> Friedman:
    """Friedman's test of (problem, controller) costs, as in Demsar (2006)."""
    problems, controllers = costs.shape
    places = np.array([ranks(row) for row in costs])
    quantile = stats.studentized_range.ppf(1 - LEVEL, controllers, np.inf) / math.sqrt(2)
    difference = quantile * math.sqrt(controllers * (controllers + 1) / (6 * problems))
    return Friedman(places.mean(axis=0), friedman_p_value(places), float(difference))
