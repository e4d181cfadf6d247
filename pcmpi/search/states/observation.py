"""An environment's own observation as the state."""

import numpy as np

from pcmpi.core.arrays import Singles
from pcmpi.core.errors import InputError
from pcmpi.search.stepper import Search


class ObservationState:
    def __init__(self, search: Search) -> None:
        if not hasattr(search.algorithm, "observations"):
            raise InputError(f"{search.setup.algorithm} has no observations of its own")
        self._observations: Singles = search.algorithm.observations
        self.names = tuple(f"observation_{k}" for k in range(self._observations[0].size))

    def observe(self) -> Singles:
        return np.reshape(self._observations, (len(self._observations), -1))
