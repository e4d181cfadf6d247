"""The state of an open-loop schedule."""

import numpy as np

from pcmpi.core.arrays import Singles
from pcmpi.core.view import View


class ProgressState:
    """The share of the budget that is spent, scaled to [-1, 1]."""

    names = ("progress",)

    def __init__(self, search: View) -> None:
        self._search = search

    def observe(self) -> Singles:
        return np.full((len(self._search.seeds), 1), 2 * self._search.progress - 1, np.float32)
