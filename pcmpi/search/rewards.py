"""Rewards. Each maps whole episodes to an array of shape (episode, decision)."""

from dataclasses import dataclass

import numpy as np

from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.ranking import share_beaten


@dataclass(frozen=True)
class Episodes:
    """What a reward may depend on.

    Attributes
    ----------
    leaders
        (episode, decision + 1): the current population's best cost before and after each decision.
    best, reached
        (episode,): the lowest cost of the run, and the evaluations it took to get there.
    task
        (episode,): which problem it ran on.
    sign
        (episode,): -1 where that problem maximises, and 1 elsewhere.
    """

    leaders: Floats
    best: Floats
    reached: Floats
    task: Ints
    sign: Floats


def log_ratio(episodes: Episodes) -> Floats:
    """Eqs. 4.1 and 4.2 of the thesis: log10 of the factor by which the best value improved."""
    sign = episodes.sign[:, None]
    values = np.clip(sign * episodes.leaders, 1e-20, 1e300)
    return -sign * np.diff(np.log10(values))


def final_rank(episodes: Episodes) -> Floats:
    """At the last decision, the run's rank among the runs on its problem, scaled to [-1, 1]."""
    rewards = np.zeros_like(episodes.leaders[:, 1:])
    for task in np.unique(episodes.task):
        same = episodes.task == task
        rewards[same, -1] = 2 * share_beaten(episodes.best[same], episodes.reached[same]) - 1
    return rewards
