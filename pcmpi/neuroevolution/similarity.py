"""How alike two policies behave, and groups of tasks whose policies do."""

import numpy as np
from scipy.cluster import hierarchy

from pcmpi.core.arrays import Array, Bools, Floats, Ints


def linear_cka(one: Array, other: Array) -> float:
    """Centred kernel alignment of two (sample, unit) arrays (Kornblith et al., 2019)."""
    x, y = one - one.mean(axis=0), other - other.mean(axis=0)
    norms = np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y)
    return float(np.linalg.norm(x.T @ y) ** 2 / norms) if norms > 0 else 0.0


def meta_groups(affinity: Floats, eligible: Bools, least: float) -> Ints:
    """Each task's group, from 0, or -1. Within a group every pair has ``least`` both ways.

    Complete linkage finds such groups in quadratic time, where trying all subsets is exponential.
    """
    groups, members = np.full(len(affinity), -1), np.flatnonzero(eligible)
    if len(members) > 1:
        mutual = np.minimum(affinity, affinity.T)[np.ix_(members, members)]
        tree = hierarchy.complete((1 - mutual)[np.triu_indices(len(members), 1)].clip(0))
        labels = hierarchy.fcluster(tree, 1 - least, "distance")
        shared = [label for label in dict.fromkeys(labels) if (labels == label).sum() > 1]
        for number, label in enumerate(shared):
            groups[members[labels == label]] = number
    return groups
