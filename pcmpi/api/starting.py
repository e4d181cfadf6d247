"""The controlled search behind ``minimize`` and ``Optimizer``, from a user's arguments."""

from typing import Any

import numpy as np

from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.search.controlled import ControlledSearch
from pcmpi.search.setup import Setup
from pcmpi.store.controllers import ControllerLike, controller_for


def seed_from(rng: Any) -> int:
    """From a number or any of numpy's generators. None draws from numpy's global state."""
    if rng is None or rng is np.random or isinstance(rng, np.random.RandomState):
        rng = (rng or np.random).randint(2**31, size=4)
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed of at least 0 or a generator, not {rng!r}") from error


def start_search(
    setup: Setup,
    variables: Variables,
    controller: ControllerLike,
    seed: int,
    first_points: Floats | None,
    coarse: bool = False,
) -> ControlledSearch:
    control, setup = controller_for(controller, setup, setup.description.parameters)
    box, seeds = variables.searched, np.array([seed], np.uint64)
    return ControlledSearch(
        setup, box, control, seeds, -np.inf, first_points, variables.extent, coarse
    )
