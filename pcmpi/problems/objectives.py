"""Users' own Python objectives as problems."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError, exit_as_error
from pcmpi.core.problem import Problem
from pcmpi.core.registry import load
from pcmpi.core.spaces import Bits, Box, Space

_PLAIN_TYPES = {float, int, np.float64, np.ndarray}
_FLOAT = np.dtype(float)


def box_from(bounds: Any) -> Box:
    """From (lower, upper) pairs, or from anything with ``lb`` and ``ub``, like scipy's Bounds."""
    if hasattr(bounds, "lb"):
        lower, upper = np.broadcast_arrays(bounds.lb, bounds.ub)
        return Box(lower, upper)
    try:
        pairs = np.array(bounds, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"bounds must be (lower, upper) pairs of numbers: {error}") from error
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"bounds must be (lower, upper) pairs, not of shape {pairs.shape}")
    return Box(*pairs.T)


def as_numbers(returned: Any, demand: str) -> Floats:
    """What a user's function returned, as a new array in which a masked value is NaN.

    Anything but real numbers raises an InputError that starts with ``demand``.
    """
    try:
        numbers = np.array(_unmasked(returned))
        if numbers.dtype.kind == "O" and not any(number is None for number in numbers.flat):
            numbers = numbers.astype(float)
        if numbers.dtype.kind in "biuf":
            return numbers.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        pass
    example = returned[0] if isinstance(returned, list) and returned else returned
    raise InputError(f"{demand}, but gave {' '.join(reprlib.repr(example).split())}")


def _unmasked(value: Any) -> Any:
    if isinstance(value, list | tuple) and not _PLAIN_TYPES.issuperset(map(type, value)):
        return [_unmasked(item) for item in value]
    is_masked = isinstance(value, np.ma.MaskedArray)
    return np.ma.filled(value.astype(float), np.nan) if is_masked else value


def as_values(returned: Any, count: int) -> Floats:
    """What an objective returned for ``count`` candidates, as a new array."""
    if type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype == _FLOAT:
        return returned.copy()
    demand = f"the objective must give one real number for each of {count} candidates"
    values = as_numbers(returned, demand)
    if values.size != count:
        raise InputError(f"{demand}, but gave an array of shape {values.shape}")
    return values.reshape(count)


@dataclass(eq=False, repr=False, kw_only=True)
class Objective(Problem):
    """A Python function as a problem. Make one with ``pcmpi.objective``."""

    function: Callable[[Any], Any] = field(repr=False)
    vectorized: bool = False
    reference: str = ""

    def costs(self, candidates: Array) -> Floats:
        # The function gets a copy, which it may change.
        rows = np.array(candidates, order="C").reshape(-1, self.space.dimension)
        with exit_as_error(f"the objective {self.name}".strip()):
            function = self.function
            returned = function(rows.T) if self.vectorized else [function(row) for row in rows]
        return self.sign * as_values(returned, len(rows)).reshape(candidates.shape[:2])

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Workers import it by name, so that lambdas and closures serve as well as any function.
        if self.reference:
            return _imported, (self.reference, self.tolerance)
        return super().__reduce_ex__(protocol)


def _imported(reference: str, tolerance: float) -> Problem:
    return load("pcmpi.problems.catalogue:problem")(reference).changed(tolerance=tolerance)


def objective(
    function: Callable[[Any], Any],
    bounds: Sequence[tuple[float, float]] | None = None,
    *,
    bits: int | None = None,
    vectorized: bool = False,
    maximise: bool = False,
    optimum: float | None = None,
    name: str = "",
    family: str = "",
) -> Objective:
    """Describe your own objective, for ``evaluate``, ``pcmpi solve`` and studies.

    Parameters
    ----------
    function
        Takes one candidate and gives a number. With ``vectorized`` it takes shape (dimension, n)
        and gives n numbers, as in scipy.
    bounds, bits
        One of them: (lower, upper) for each real variable, or the length of a bit string.
    name
        In results. By default, the name that it has in its module.
    family
        Objectives of one family are held out together. By default, those of one function are.
    """
    if not callable(function):
        raise InputError(f"an objective needs a function, not {function!r}")
    if (bounds is None) == (bits is None) or (bits is not None and bits < 1):
        raise InputError("an objective needs either bounds or a positive number of bits")
    space: Space = Bits(bits) if bits else box_from(bounds)
    return Objective(
        name=name,
        family=family,
        fingerprint="",
        space=space,
        optimum=optimum,
        maximise=maximise,
        function=function,
        vectorized=vectorized,
    )
