"""The kinds of named variable."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from pcmpi.core.errors import InputError


@dataclass(frozen=True)
class Real:
    """Any number from ``low`` to ``high``. With ``log``, each decade gets the same attention."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        ends = (self.low, self.high)
        if not all(isinstance(end, numbers.Real) and math.isfinite(end) for end in ends):
            raise InputError(f"low and high must be finite numbers, not {ends}")
        if self.low > self.high:
            raise InputError(f"low and high are reversed: {ends}")
        if self.log not in (True, False):
            raise InputError(f"log must be true or false, not {self.log!r}")
        if self.log and self.low <= 0:
            raise InputError(f"a logarithmic range must lie above 0, but it is {ends}")


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from ``low`` to ``high``, both included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(abs(end) < 2**52 and end == int(end) for end in (self.low, self.high)):
            raise InputError(
                f"an Integer needs whole numbers below 2**52, not {self.low} and {self.high}"
            )


MOST_OPTIONS = 1000


@dataclass(frozen=True, init=False)
class Choice:
    """One of some options, which have no order. A single list is taken for the options."""

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        if len(options) == 1 and isinstance(options[0], list | tuple | range):
            options = tuple(options[0])
        if not 1 <= len(options) <= MOST_OPTIONS:
            raise InputError(f"a Choice needs 1 to {MOST_OPTIONS:,} options, not {len(options):,}")
        object.__setattr__(self, "options", options)


Domain = Real | Choice
