"""The one way in which results are ranked.

A lower cost is better. Of equal costs, the one that was reached earlier is better. Results that are
equal in both share their mean rank, and NaN comes last.
"""

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.core.arrays import Bools, Floats, Ints


def dense_ranks(costs: Floats, reached: ArrayLike = 0.0) -> Ints:
    """Along the last axis: 0 for the best result, 1 for the next that differs, and so on."""
    keys = np.broadcast_arrays(np.nan_to_num(reached), np.where(np.isnan(costs), np.inf, costs))
    order = np.lexsort(keys)
    ordered = np.take_along_axis(np.array(keys), order[None], axis=-1)
    ranks = np.zeros_like(order)
    steps = (ordered[..., 1:] != ordered[..., :-1]).any(axis=0)
    np.put_along_axis(ranks, order[..., 1:], steps.cumsum(axis=-1), axis=-1)
    return ranks


def mean_ranks(dense: Ints, among: Bools | slice = slice(None)) -> Floats:
    """From (contest, entry) dense ranks: each entry's rank from 1, among the chosen entries.

    It needs no sorting, so many subsets of a large pool can be ranked quickly.
    """
    ranks = np.empty(dense.shape)
    for contest, row in enumerate(dense):
        counts = np.bincount(row[among], minlength=len(row))
        ranks[contest] = (counts.cumsum() - (counts - 1) / 2)[row]
    return ranks


def share_beaten(costs: Floats, reached: Floats) -> Floats:
    """For each entry along the first axis, the share of the others that it beats."""
    count = len(costs)
    dense = dense_ranks(*(np.reshape(values, (count, -1)).T for values in (costs, reached)))
    shares = 1 - (mean_ranks(dense) - 1) / (count - 1) if count > 1 else np.full(dense.shape, 0.5)
    return shares.T.reshape(costs.shape)
