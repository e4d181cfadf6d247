"""Ask and tell, for objectives that are simulations or lab work."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.api.starting import seed_from, start_search
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError, whole_number
from pcmpi.core.registry import BUILT_IN
from pcmpi.problems.objectives import as_values, box_from
from pcmpi.search.setup import Setup
from pcmpi.store import files
from pcmpi.store.controllers import ControllerLike


class Optimizer:
    """A minimisation that you drive: ``ask`` for points, and ``tell`` their values.

    It can be saved at any moment, also between the two. The arguments are those of ``minimize``,
    and ``population`` is the size of the first batch.
    """

    def __init__(
        self,
        bounds: Any,
        max_evaluations: int,
        *,
        algorithm: str = "pbest",
        controller: ControllerLike = "pretrained",
        population: int | None = None,
        integrality: ArrayLike | None = None,
        x0: ArrayLike | None = None,
        rng: Any = None,
    ) -> None:
        variables = Variables(box_from(bounds), integrality)
        budget = whole_number("max_evaluations", max_evaluations, 4)
        size = whole_number("population", population, 1) if population else 0
        first = None if x0 is None else variables.checked(np.ravel(x0), "x0")
        self._start(variables, algorithm, controller, budget, size, seed_from(rng), first)

    def _start(
        self,
        variables: Variables,
        algorithm: str,
        controller: ControllerLike,
        max_evaluations: int,
        population: int,
        seed: int,
        x0: Floats | None,
    ) -> None:
        if algorithm == "portfolio":
            # Its batches' sizes depend on rounding, so another machine could not replay them.
            raise InputError("an Optimizer runs one population; the portfolio is for minimize")
        setup = Setup(
            algorithm, population=population, evaluations=max_evaluations, on_convergence="restart"
        )
        self._variables = variables
        self._search = start_search(setup, variables, controller, seed, x0)
        self._asked: list[Floats] = []
        self._told: list[Floats] = []
        self._settings = {
            "algorithm": algorithm,
            "controller": _storable(controller),
            "max_evaluations": max_evaluations,
            "population": population,
            "seed": seed,
            "x0": None if x0 is None else x0.tolist(),
        }

    @property
    def finished(self) -> bool:
        """Whether the budget has no room for another batch."""
        return self._search.finished

    @property
    def evaluations(self) -> int:
        return self._search.evaluations

    @property
    def x(self) -> Floats:
        """The best point so far."""
        return self._best()[1]

    @property
    def fun(self) -> float:
        """Its value."""
        return self._best()[0]

    def ask(self) -> Floats:
        """Points of shape (n, dimension). Until ``tell``, it gives the same ones again."""
        if len(self._asked) == len(self._told):
            if self.finished:
                raise InputError("the budget is spent; see x and fun")
            self._asked.append(self._search.ask()[0].copy())
        return self._variables.decoded(self._asked[-1])

    def tell(self, values: ArrayLike) -> None:
        """The asked points' values, in their order. Give NaN for one that failed."""
        if len(self._asked) == len(self._told):
            raise InputError("ask for points before telling their values")
        self._told.append(as_values(values, len(self._asked[-1])))
        self._search.tell(self._told[-1][None].copy())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and every point and value so far, as HDF5."""
        # Only another saved optimizer may be replaced.
        files.read_attributes(Path(path), "optimizer")
        variables = self._variables
        arrays = {
            "bounds": np.column_stack([variables.bounds.lower, variables.bounds.upper]),
            "integrality": variables.whole,
            "batch_sizes": np.array([len(points) for points in self._asked], int),
            "points": np.vstack([np.empty((0, variables.bounds.dimension)), *self._asked]),
            "values": np.concatenate([[], *self._told]),
        }
        files.write(Path(path), "optimizer", self._settings, arrays)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        algorithm: str | None = None,
        controller: ControllerLike | None = None,
    ) -> "Optimizer":
        """Resume from a file. An algorithm, controller or policy of your own must be given again.

        The search is replayed with the stored points, so on any machine each value stays with the
        point that it was measured at.
        """
        record = files.read(Path(path), "optimizer")
        saved, arrays = record.attributes, record.arrays
        if algorithm is None and saved["algorithm"] not in BUILT_IN["algorithm"]:
            raise InputError(f"{path} needs your algorithm; pass algorithm={saved['algorithm']!r}")
        if controller is None and (controller := _storable(saved["controller"])) is None:
            raise InputError(f"{path} was saved with a controller of your own; pass it again")
        optimizer = cls.__new__(cls)
        optimizer._start(
            Variables(box_from(arrays["bounds"]), arrays["integrality"]),
            algorithm or saved["algorithm"],
            controller,
            saved["max_evaluations"],
            saved["population"],
            saved["seed"],
            saved["x0"] and np.array(saved["x0"]),
        )
        stops = np.cumsum(arrays["batch_sizes"])
        for size, stop in zip(arrays["batch_sizes"], stops, strict=True):
            candidates = optimizer._search.ask()[0]
            if len(candidates) != size:
                raise InputError(
                    f"{path} does not fit this algorithm: its batches have other sizes"
                )
            candidates[:] = arrays["points"][stop - size : stop]
            optimizer._asked.append(candidates.copy())
            if stop <= len(arrays["values"]):
                optimizer.tell(arrays["values"][stop - size : stop])
        return optimizer

    def _best(self) -> tuple[float, Floats]:
        if not self._told:
            raise InputError("no values have been told yet")
        cost, _, candidate = self._search.best()
        return float(cost[0]), self._variables.decoded(candidate)[0]


def _storable(controller: ControllerLike) -> str | dict[str, float] | None:
    """A file names only built-in parts, so loading one never imports or reads anything else."""
    if isinstance(controller, Mapping):
        return {name: float(value) for name, value in controller.items()}
    built_in = ("pretrained", *BUILT_IN["controller"])
    return controller if isinstance(controller, str) and controller in built_in else None
