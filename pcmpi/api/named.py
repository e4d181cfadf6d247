"""Named variables, and the box that stands for them in a search."""

import math
import numbers
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint

from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.domains import Choice, Domain, Integer, Real
from pcmpi.core.errors import InputError, suggest
from pcmpi.core.mixed import CHOSEN_KEY, OTHER_KEY, MixedBox
from pcmpi.core.spaces import Box
from pcmpi.problems.objectives import box_from


def variables_from(bounds: Any, integrality: Any) -> Variables:
    if not isinstance(bounds, Mapping):
        return Variables(box_from(bounds), integrality)
    if integrality is not None:
        raise InputError("named variables take pcmpi.Integer in place of integrality")
    return NamedVariables(bounds)


class NamedVariables(Variables):
    """A number is one coordinate, or its logarithm is. A choice has one for each option."""

    def __init__(self, space: Mapping[str, Any]) -> None:
        if not space or not all(isinstance(name, str) for name in space):
            raise InputError("named variables need a dict with at least one name, as text")
        self.domains = {name: _domain(name, given) for name, given in space.items()}
        self._layout: list[tuple[Domain, slice]] = []
        sides: list[tuple[float, float]] = []
        for domain in self.domains.values():
            own = _sides(domain)
            self._layout.append((domain, slice(len(sides), len(sides) + len(own))))
            sides += own
        super().__init__(Box(*np.transpose(sides)), None)
        for domain, columns in self._layout:
            self.whole[columns] = type(domain) is not Real
        self.continuous = np.flatnonzero(~self.whole & (self.widths > 0))
        choices = tuple(at for domain, at in self._layout if isinstance(domain, Choice))
        wholes = tuple((at.start, d.log) for d, at in self._layout if isinstance(d, Integer))
        if choices or wholes:
            box = self.searched
            self.searched = MixedBox(box.lower, box.upper, choices=choices, wholes=wholes)

    @property
    def description(self) -> list[dict[str, Any]]:
        return [{"name": name} | _described(domain) for name, domain in self.domains.items()]

    @property
    def has_own_choices(self) -> bool:
        """Whether any option is an object that its description cannot stand for."""
        choices = (domain for domain in self.domains.values() if isinstance(domain, Choice))
        return any(_label(option) is not option for c in choices for option in c.options)

    def decoded(self, points: Floats) -> Floats:
        if not self.whole.any():
            return points.copy()
        return np.where(self.whole, self.from_natural(self.natural(points)), points)

    def natural(self, points: Floats) -> Floats:
        values = np.empty((len(points), len(self._layout)))
        for k, (domain, columns) in enumerate(self._layout):
            if isinstance(domain, Choice):
                values[:, k] = points[:, columns].argmax(axis=1)
                continue
            column = np.exp(points[:, columns.start]) if domain.log else points[:, columns.start]
            column = np.rint(column) + 0.0 if isinstance(domain, Integer) else column
            values[:, k] = column.clip(domain.low, domain.high)
        return values

    def from_natural(self, values: Floats) -> Floats:
        points = np.empty((len(values), self.bounds.dimension))
        for (domain, columns), column in zip(self._layout, values.T[..., None], strict=True):
            if isinstance(domain, Choice):
                is_chosen = column == np.arange(len(domain.options))
                points[:, columns] = np.where(is_chosen, CHOSEN_KEY, OTHER_KEY)
            else:
                points[:, columns] = np.log(column) if domain.log else column
        return points.clip(self.bounds.lower, self.bounds.upper)

    def presented(self, points: Floats) -> list[dict[str, Any]]:
        columns = [column.tolist() for column in self.by_name(points).values()]
        return [dict(zip(self.domains, row, strict=True)) for row in zip(*columns, strict=True)]

    def by_name(self, points: Floats) -> dict[str, Any]:
        """For each variable, an array of its values."""
        named = {}
        for (name, domain), column in zip(
            self.domains.items(), self.natural(points).T, strict=True
        ):
            if isinstance(domain, Choice):
                named[name] = np.fromiter(domain.options, object)[column.astype(int)]
            else:
                named[name] = column.astype(int) if isinstance(domain, Integer) else column
        return named

    def checked(self, points: Any, name: str) -> Floats:
        """From a dict, several dicts or a data frame."""
        points = points.to_dict("records") if hasattr(points, "columns") else np.ravel(points)
        if not all(isinstance(point, Mapping) for point in points):
            raise InputError(f"{name} must give the variables by name, as the bounds do")
        rows = [[self._number(point, key, name) for key in self.domains] for point in points]
        return self.from_natural(np.reshape(rows, (len(points), len(self.domains))))

    def adapted(self, function: Callable[..., Any], vectorized: bool) -> Callable[..., Any]:
        return _ByName(function, self, vectorized)

    def adapted_constraint(self, part: Any, vectorized: bool) -> Any:
        if not hasattr(part, "fun"):
            raise InputError("named variables take only a NonlinearConstraint, which gets the dict")
        return NonlinearConstraint(self.adapted(part.fun, vectorized), part.lb, part.ub)

    def _number(self, point: Mapping[str, Any], key: str, name: str) -> float:
        if key not in point:
            raise InputError(f"{name} lacks {key!r}; {suggest(key, map(str, point))}")
        domain, value = self.domains[key], point[key]
        try:
            if isinstance(domain, Choice):
                return domain.options.index(value)
            is_whole = type(domain) is Real or value == int(value)
            if domain.low <= value <= domain.high and is_whole:
                return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
        raise InputError(f"{name} has {key} = {value!r}, which is not in {domain}")


@dataclass
class _ByName:
    """Unlike a closure, this can be sent to another process."""

    function: Callable[..., Any]
    variables: NamedVariables
    vectorized: bool

    def __call__(self, x: Floats, *more: Any) -> Any:
        if self.vectorized:
            return self.function(self.variables.by_name(x.T), *more)
        return self.function(self.variables.presented(x[None])[0], *more)


def domain_from(table: Mapping[str, Any]) -> Domain:
    """The reverse of a variable's description, without its name."""
    if "choices" in table:
        return Choice(table["choices"])
    kind = Integer if table.get("integer") else Real
    return kind(table["low"], table["high"], table.get("log", False))


def _domain(name: str, given: Any) -> Domain:
    if isinstance(given, Domain):
        return given
    ends = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) != 2 or not all(isinstance(end, numbers.Real) for end in ends):
        raise InputError(f"{name} must be (low, high), Real, Integer or Choice, not {given!r}")
    try:
        return Real(*ends)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _sides(domain: Domain) -> list[tuple[float, float]]:
    if isinstance(domain, Choice):
        return [(0.0, 1.0)] * len(domain.options)
    # Each whole number gets the cell that rounds to it.
    margin = 0.5 if isinstance(domain, Integer) and domain.low < domain.high else 0
    low, high = domain.low - margin, domain.high + margin
    return [(math.log(low), math.log(high)) if domain.log else (low, high)]


def _described(domain: Domain) -> dict[str, Any]:
    if isinstance(domain, Choice):
        return {"choices": [_label(option) for option in domain.options]}
    flags = {"log": bool(domain.log), "integer": isinstance(domain, Integer)}
    return {"low": float(domain.low), "high": float(domain.high)} | flags


def _label(option: Any) -> Any:
    """What JSON can hold, and what stays the same in another process."""
    option = option.item() if isinstance(option, np.generic) else option
    if (
        option is None
        or isinstance(option, str | int)
        or (type(option) is float and option == option)
    ):
        return option
    return getattr(option, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(option))
