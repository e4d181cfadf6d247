"""Search spaces, which are all that an algorithm knows of a problem."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Box:
    """Real vectors between two corners. A variable with equal bounds is fixed."""

    lower: Floats
    upper: Floats
    start_region: tuple[float, float] = (0.0, 1.0)
    """Where first populations are drawn, as fractions of each side."""

    def __post_init__(self) -> None:
        for corner in ("lower", "upper"):
            object.__setattr__(self, corner, np.array(getattr(self, corner), float, ndmin=1))
        if self.lower.ndim != 1 or self.lower.shape != self.upper.shape or not self.lower.size:
            raise InputError("bounds need one lower and one upper limit for each variable")
        with np.errstate(over="ignore", invalid="ignore"):
            width = self.upper - self.lower
        for faulty, fault in ((~np.isfinite(width), "not finite"), (width < 0, "reversed")):
            if faulty.any():
                i = faulty.argmax()
                pair = f"({self.lower[i]}, {self.upper[i]})"
                raise InputError(f"the bounds of variable {i} are {fault}: {pair}")

    @property
    def dimension(self) -> int:
        return len(self.lower)

    def checked(self, candidates: Array) -> Array:
        """Validate a user's candidates, and convert them to this space's dtype."""
        return candidates.astype(np.float64, copy=False)

    def extent(self, points: Floats) -> float:
        """The share of its range that the points span, in the median of the free variables."""
        widths = self.upper - self.lower
        shares = np.ptp(points, axis=0)[widths > 0] / widths[widths > 0]
        return float(np.median(shares)) if len(shares) else 0.0


@dataclass(frozen=True)
class Bits:
    """Strings of zeros and ones, as uint8."""

    dimension: int

    def checked(self, candidates: Array) -> Array:
        """Validate a user's candidates, and convert them to this space's dtype."""
        if not ((candidates == 0) | (candidates == 1)).all():
            raise InputError("a bit string may hold only 0 and 1")
        return candidates.astype(np.uint8, copy=False)


@dataclass(frozen=True, eq=False)
class Items(Bits):
    """Bit strings that choose items for a knapsack."""

    profits: Floats
    weights: Floats
    capacity: float


@dataclass(frozen=True, eq=False)
class Tours:
    """Orders in which to visit every city once, as int32 indices from 0."""

    distances: Floats
    """From each row's city to each column's."""

    @cached_property
    def is_symmetric(self) -> bool:
        return np.array_equal(self.distances, self.distances.T)

    @property
    def dimension(self) -> int:
        return len(self.distances)

    def checked(self, candidates: Array) -> Array:
        """Validate a user's candidates, and convert them to this space's dtype."""
        if (np.sort(candidates) != np.arange(self.dimension)).any():
            raise InputError(f"a tour must hold each city from 0 to {self.dimension - 1} once")
        return candidates.astype(np.int32, copy=False)


@dataclass(frozen=True, eq=False)
class Environment:
    """A Gymnasium environment. It has episodes to play, and no candidates to evaluate."""

    name: str
    make: Callable[[], Any]
    top_reward: float = 0.0
    """The most that a step can earn, in an environment whose ``info`` reports ``success``."""
    dimension: int = 1

    def checked(self, candidates: Array) -> Array:
        raise InputError(f"{self.name} has no candidates to evaluate; use pcmpi.evaluate")


Space = Box | Bits | Tours | Environment
