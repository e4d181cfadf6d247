"""Exploit and explore (the thesis's section 4.1), as pure functions."""

import math
from collections.abc import Mapping

import numpy as np

from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.ranking import share_beaten
from pcmpi.learners.protocol import Range

_FACTORS = (0.8, 1.2)


def standings(best: Floats, reached: Floats) -> Floats:
    """From each rank's trial costs, (rank, run): the mean share of the others that it beats.

    A rank with a NaN has diverged, and gets NaN.
    """
    shares = share_beaten(best, reached).mean(axis=1)
    return np.where(np.isnan(best).any(axis=1), np.nan, shares)


def choose_donors(scores: Floats, quantile: float, rng: np.random.Generator) -> Ints:
    """For each rank, the rank to copy, or -1.

    The bottom quantile copies from the top one. A diverged rank always copies and never gives.
    """
    count = min(math.ceil(round(quantile * len(scores), 9)), len(scores) // 2)
    diverged = np.isnan(scores)
    order = np.argsort(np.where(diverged, -np.inf, scores), kind="stable")
    top = [rank for rank in order[len(order) - count :] if not diverged[rank]]
    donors = np.full(len(scores), -1)
    if top:
        for rank in sorted({*order[:count], *np.flatnonzero(diverged)}):
            donors[rank] = rng.choice(top)
    return donors


def explore(
    values: Mapping[str, float],
    space: Mapping[str, Range],
    resample: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Draw each hyperparameter anew with the chance ``resample``, or scale it by 0.8 or 1.2."""
    explored = {}
    for name, limits in space.items():
        # No factor moves a zero.
        fresh = rng.random() < resample or values[name] == 0
        scaled = limits.clip(values[name] * float(rng.choice(_FACTORS)))
        explored[name] = limits.sample(rng) if fresh else scaled
    return explored
