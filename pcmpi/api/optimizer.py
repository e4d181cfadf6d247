"""Ask and tell, for objectives that are simulations or lab work."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.api.calling import CountedFunction
from pcmpi.api.constraints import constraint_list
from pcmpi.api.history import REJECTED, History, events_of_batches
from pcmpi.api.judge import Judge, constrained
from pcmpi.api.named import NamedVariables, domain_from, variables_from
from pcmpi.api.starting import seed_from
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError, whole_number
from pcmpi.core.registry import BUILT_IN
from pcmpi.problems.objectives import as_values
from pcmpi.search.setup import Setup
from pcmpi.store import files
from pcmpi.store.controllers import ControllerLike

_ROUNDING = 1e-3
"""A told point within this share of each range from an asked one is taken for it, as rounded."""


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
        constraints: Any = (),
        x0: Any = None,
        rng: Any = None,
    ) -> None:
        variables = variables_from(bounds, integrality)
        settings = {
            "algorithm": algorithm,
            "max_evaluations": whole_number("max_evaluations", max_evaluations, 4),
            "population": whole_number("population", population, 1) if population else 0,
            "seed": seed_from(rng),
            "x0": None if x0 is None else variables.checked(np.ravel(x0), "x0").tolist(),
        }
        self._start(variables, controller, constraints, settings)

    def _start(
        self,
        variables: Variables,
        controller: ControllerLike,
        constraints: Any,
        settings: dict[str, Any],
    ) -> None:
        if settings["algorithm"] == "portfolio":
            # Its batches' sizes depend on rounding, so another machine could not replay them.
            raise InputError("an Optimizer runs one population; the portfolio is for minimize")
        setup = Setup(
            settings["algorithm"],
            population=settings["population"],
            evaluations=settings["max_evaluations"],
            on_convergence="restart",
        )
        parts = [variables.adapted_constraint(part, False) for part in constraint_list(constraints)]
        first = settings["x0"] and np.array(settings["x0"])
        self._history = History(setup, variables, controller, settings["seed"], first, bool(parts))
        unused = CountedFunction(_never_evaluate, False)
        self._variables, self._judge = (
            variables,
            constrained(Judge(unused), parts, variables, False),
        )
        self._values: dict[int, float] = {}
        self._settings = settings | {"controller": _storable(controller), "constraints": len(parts)}

    @property
    def finished(self) -> bool:
        """Whether no value is awaited, and the budget has no room for another generation."""
        return self._history.room <= 0 and not self._history.pending

    @property
    def evaluations(self) -> int:
        """The values that were asked for and told."""
        return self._history.told

    @property
    def max_evaluations(self) -> int:
        """It can be raised at any time."""
        return self._history.budget

    @max_evaluations.setter
    def max_evaluations(self, budget: int) -> None:
        if whole_number("max_evaluations", budget, self._history.budget) > self._history.budget:
            self._history.replan(int(budget))

    @property
    def x(self) -> Any:
        """The best point so far."""
        return self._presented([self._best()])[0]

    @property
    def fun(self) -> float:
        """Its value, which is infinite if it breaks a constraint."""
        return self._judge.values_of(np.array([self._history.costs[self._best()]])).item()

    @property
    def pending(self) -> Any:
        """The points that were asked for and not yet told."""
        return self._presented(list(self._history.pending))

    def ask(self, count: int | None = None) -> Any:
        """Points of shape (n, dimension), or for named variables a list of dicts.

        With ``count``, up to that many new ones. Without it, the pending ones again or, if there
        are none, the next generation.
        """
        history = self._history
        if self.finished:
            raise InputError("the budget is spent; see x and fun, or raise max_evaluations")
        if count is None and history.pending:
            return self.pending
        wanted = history.wanted() if count is None else whole_number("count", count, 1)
        numbers: list[int] = []
        while len(numbers) < wanted and (number := history.ask()) is not None:
            numbers += [number] if self._is_admitted(number) else []
        return self._presented(numbers)

    def tell(self, values: ArrayLike, points: Any = None) -> None:
        """The values of these points, or else of all pending ones in their order.

        Give NaN for one that failed. A point that was not asked for is a measurement of your own:
        the search uses it, and it costs none of the budget.
        """
        history, variables = self._history, self._variables
        numbers: list[int | None] = list(history.pending)
        if points is None and not numbers:
            raise InputError("ask for points before telling their values")
        rows = self._decoded(list(history.pending))
        if points is not None:
            asked, rows = rows, variables.decoded(variables.checked(points, "points"))
            numbers = self._matched(asked, rows)
        if not len(told := as_values(values, len(rows))):
            return
        costs = self._judge.rate(rows, told.copy(), self._judge.assess(rows))
        for number, row, value, cost in zip(numbers, rows, told, costs.tolist(), strict=True):
            if number is None:
                number = history.measure(row, cost)
            else:
                history.points[number][variables.continuous] = row[variables.continuous]
                history.tell(number, cost)
            self._values[number] = value

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and every point and value so far, as HDF5."""
        # Only another saved optimizer may be replaced.
        files.read_attributes(Path(path), "optimizer")
        variables, history = self._variables, self._history
        numbers = range(len(history.points))
        arrays = {
            "bounds": np.column_stack([variables.bounds.lower, variables.bounds.upper]),
            "integrality": variables.whole,
            "events": np.array(history.events, int).reshape(-1, 2),
            "points": np.reshape(history.points, (-1, variables.bounds.dimension)),
            "values": np.array([self._values.get(k, np.nan) for k in numbers]),
            "costs": np.array([history.costs.get(k, np.nan) for k in numbers]),
        }
        named = {}
        if isinstance(variables, NamedVariables):
            named = {"variables": variables.description, "own_choices": variables.has_own_choices}
        files.write(Path(path), "optimizer", self._settings | named, arrays)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        algorithm: str | None = None,
        controller: ControllerLike | None = None,
        constraints: Any = (),
        bounds: Any = None,
    ) -> "Optimizer":
        """Resume from a file, which holds no code.

        So constraints must be given again, as must an algorithm, controller or policy of your own,
        and the ``bounds`` if a choice is among other things than text and numbers.
        """
        record = files.read(Path(path), "optimizer")
        saved, arrays = record.attributes, record.arrays
        if algorithm is None and saved["algorithm"] not in BUILT_IN["algorithm"]:
            raise InputError(f"{path} needs your algorithm; pass algorithm={saved['algorithm']!r}")
        if controller is None and (controller := _storable(saved["controller"])) is None:
            raise InputError(f"{path} was saved with a controller of your own; pass it again")
        if len(constraint_list(constraints)) != (count := saved.get("constraints", 0)):
            raise InputError(f"{path} was saved with {count} constraints; pass the same again")
        settings = {name: saved[name] for name in ("max_evaluations", "population", "seed", "x0")}
        settings["algorithm"] = algorithm or saved["algorithm"]
        optimizer = cls.__new__(cls)
        optimizer._start(_stored_variables(path, record, bounds), controller, constraints, settings)
        values = arrays["values"]
        if "batch_sizes" in arrays:
            arrays["events"] = events_of_batches(arrays["batch_sizes"], len(values))
            arrays["costs"] = np.where(np.isfinite(values), values, np.inf)
        try:
            optimizer._history.replay(arrays["events"], arrays["points"], arrays["costs"])
        except InputError as error:
            raise InputError(f"{path} does not fit this algorithm: {error}") from None
        optimizer._values = dict(enumerate(values))
        return optimizer

    def _is_admitted(self, number: int) -> bool:
        """Repair a point that was asked for. If that fails, the search is told at once."""
        if not self._settings["constraints"]:
            return True
        point, free = self._decoded([number]), self._variables.continuous
        admitted = self._judge.admit(point)
        self._history.points[number][free] = point[0, free]
        if admitted and not admitted.feasible[0]:
            cost = self._judge.rate(point, np.array([np.inf]), admitted).item()
            self._history.tell(number, cost, REJECTED)
        return number in self._history.pending

    def _matched(self, asked: Floats, rows: Floats) -> list[int | None]:
        """For each row, the number of the pending point that it is."""
        variables, waiting = self._variables, list(self._history.pending)
        reach = np.where(variables.whole, 0, _ROUNDING * variables.widths) + 1e-300
        numbers: list[int | None] = []
        asked = asked.copy()
        for row in rows:
            with np.errstate(over="ignore"):
                distances = (np.abs(asked - row) / reach).max(axis=1)
            if is_asked := distances.min(initial=np.inf) <= 1:
                asked[distances.argmin()] = np.inf
            numbers.append(waiting[distances.argmin()] if is_asked else None)
        return numbers

    def _decoded(self, numbers: list[int]) -> Floats:
        points = [self._history.points[number] for number in numbers]
        return self._variables.decoded(np.reshape(points, (-1, self._variables.bounds.dimension)))

    def _presented(self, numbers: list[int]) -> Any:
        return self._variables.presented(self._decoded(numbers))

    def _best(self) -> int:
        if not (costs := self._history.costs):
            raise InputError("no values have been told yet")
        return min(costs, key=costs.__getitem__)


def _never_evaluate(points: Floats, values: list[Any]) -> None:
    """The judge gets its values by ``tell``. Unlike a lambda, this can be pickled."""
    raise NotImplementedError


def _stored_variables(path: object, record: files.Record, bounds: Any) -> Variables:
    if not (described := record.attributes.get("variables")):
        return variables_from(record.arrays["bounds"], record.arrays["integrality"])
    if bounds is None and not record.attributes["own_choices"]:
        bounds = {variable["name"]: domain_from(variable) for variable in described}
    if bounds is None or (variables := variables_from(bounds, None)).description != described:
        raise InputError(f"{path} has choices among your own objects; pass the same bounds again")
    return variables


def _storable(controller: ControllerLike) -> str | dict[str, float] | None:
    """A file names only built-in parts, so loading one never imports or reads anything else."""
    if isinstance(controller, Mapping):
        return {name: float(value) for name, value in controller.items()}
    built_in = ("pretrained", *BUILT_IN["controller"])
    return controller if isinstance(controller, str) and controller in built_in else None
