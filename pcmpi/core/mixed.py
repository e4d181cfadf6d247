"""A box in which some coordinates stand for categories and whole numbers."""

from dataclasses import dataclass

import numpy as np

from pcmpi.core.arrays import Floats, Keys
from pcmpi.core.spaces import Box

OTHER_KEY, CHOSEN_KEY = 0.25, 0.75
_TIE_BREAK = 0.01
_MOST_SWITCHES, _MOST_STEPS = 0.5, 0.1
"""The largest shares of trials that get another option, and the next whole number."""


@dataclass(frozen=True, eq=False)
class MixedBox(Box):
    """A choice has a coordinate for each option, and the largest wins (Bean's random keys).

    So no option lies between two others, and any algorithm can search it. DE also calls ``mutate``,
    since its differences cannot bring back a value that the population has lost.

    Attributes
    ----------
    choices
        The coordinates of each choice.
    wholes
        For each whole number, its coordinate and whether that is a logarithm.
    """

    choices: tuple[slice, ...] = ()
    wholes: tuple[tuple[int, bool], ...] = ()

    def mutate(self, candidates: Floats, keys: Keys) -> None:
        """Change (run, individual, dimension) in place."""
        sizes = np.array([columns.stop - columns.start for columns in self.choices], int)
        others = (sizes - 1).sum()
        # One flag among many numbers must not take half of the evaluations.
        switches = min(others / max(self.dimension - len(sizes), 1), _MOST_SWITCHES)
        steps = min(len(self.wholes) / self.dimension, _MOST_STEPS)
        for points, key in zip(candidates, keys, strict=True):
            rng, count = np.random.default_rng(key), len(points)
            switched = np.floor(rng.random(count) * len(sizes) / (switches or 1e-300))
            for k, (columns, size) in enumerate(zip(self.choices, sizes, strict=True)):
                shifts = (switched == k) * rng.integers(1, max(size, 2), count)
                chosen = (points[:, columns].argmax(axis=1) + shifts) % size
                # With only two levels, a difference of keys is a vote for one option over another.
                levels = np.where(chosen[:, None] == np.arange(size), CHOSEN_KEY, OTHER_KEY)
                points[:, columns] = levels + rng.uniform(-_TIE_BREAK, _TIE_BREAK, levels.shape)
            stepped = np.floor(rng.random(count) * len(self.wholes) / (steps or 1e-300))
            for k, (column, is_log) in enumerate(self.wholes):
                rows = np.flatnonzero(stepped == k)
                signs, old = rng.choice([-1.0, 1.0], len(rows)), points[rows, column]
                new = np.log(np.maximum(np.exp(old) + signs, 0.5)) if is_log else old + signs
                points[rows, column] = new.clip(self.lower[column], self.upper[column])
