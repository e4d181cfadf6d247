"""Ranking results."""

import numpy as np

from pcmpi.core.arrays import Floats


def share_beaten(costs: Floats, reached: Floats) -> Floats:
    """For each entry along the first axis, the share of the others that it beats.

    Of equal costs the one reached earlier wins, and a full tie counts half. NaN loses to all.
    """
    count = len(costs)
    # numpy orders complex numbers by their real parts, then by their imaginary parts.
    results = np.empty(costs.shape, complex)
    results.real, results.imag = np.where(np.isnan(costs), np.inf, costs), np.nan_to_num(reached)
    columns = results.reshape(count, -1).T
    shares = np.full(columns.shape, 0.5)
    if count > 1:
        for share, column, ordered in zip(shares, columns, np.sort(columns), strict=True):
            ahead = ordered.searchsorted(column, "left") + ordered.searchsorted(column, "right") - 1
            share[:] = 1 - ahead / (2 * (count - 1))
    return shares.T.reshape(costs.shape)
