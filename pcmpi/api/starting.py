"""The controlled search behind ``minimize`` and ``Optimizer``, from a user's arguments."""

import os
from pathlib import Path
from typing import Any, cast

import numpy as np

from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.errors import InputError
from pcmpi.search.controlled import ControlledSearch
from pcmpi.search.setup import Setup
from pcmpi.store.controllers import ControllerLike, controller_for
from pcmpi.store.policies import read_policy

_SELF_ADAPTING = ("cma", "lsrtde")
"""These have no shipped policy, and run under their published rules."""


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
    if controller == "pretrained" and setup.algorithm in _SELF_ADAPTING:
        controller = "human"
    control, setup = controller_for(controller, setup, setup.description.parameters)
    box, seeds = variables.searched, np.array([seed], np.uint64)
    return ControlledSearch(
        setup, box, control, seeds, -np.inf, first_points, variables.extent, coarse
    )


def usual_algorithm(controller: ControllerLike, has_one_population: bool) -> str:
    """The portfolio, unless the call or its controller is meant for one population."""
    if isinstance(controller, str) and controller == "pretrained":
        return "pbest" if has_one_population else "portfolio"
    is_file = isinstance(controller, str | os.PathLike) and Path(controller).is_file()
    return read_policy(Path(cast(str, controller))).algorithm if is_file else "pbest"


def elite(count: int, wanted: int) -> Ints:
    """Ranks to start from, among ``count`` sorted points: the best, and ever fewer of the rest.

    The best alone would often be all but copies of one point.
    """
    if count <= wanted:
        return np.arange(count)
    return np.arange(wanted) + np.geomspace(1, count - wanted + 1, wanted).astype(int) - 1
