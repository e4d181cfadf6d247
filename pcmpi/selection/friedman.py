"""Friedman's test, which racing and the report share."""

import math

import numpy as np
from scipy import special

from pcmpi.core.arrays import Bools, Floats

_LEVEL = 0.05


def contenders(ranks: Floats) -> Bools:
    """From (step, configuration) ranks: which are not significantly worse than the leader.

    This is Friedman's test, then Conover's comparisons if it finds a difference.
    """
    steps, count = ranks.shape
    if steps < 2 or friedman_p_value(ranks) >= _LEVEL:
        return np.ones(count, bool)
    sums, squares = ranks.sum(axis=0), (ranks**2).sum()
    freedom = (steps - 1) * (count - 1)
    error = math.sqrt(max(2 * (steps * squares - (sums**2).sum()) / freedom, 0.0))
    return sums - sums.min() <= special.stdtrit(freedom, 1 - _LEVEL / 2) * error


def friedman_p_value(ranks: Floats) -> float:
    """From (block, treatment) ranks. scipy's test refuses two treatments."""
    count = ranks.shape[1]
    centred = ranks - (count + 1) / 2
    within, between = (centred**2).sum(), (count - 1) * (centred.sum(axis=0) ** 2).sum()
    return float(special.chdtrc(count - 1, between / within)) if within else 1.0
