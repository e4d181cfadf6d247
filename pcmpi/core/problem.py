"""The base class of all problems."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError
from pcmpi.core.spaces import Space

TOLERANCE = 1e-8
"""Values closer than this are equal, as in the CEC competitions."""


@dataclass(eq=False, repr=False, kw_only=True)
class Problem(ABC):
    """An objective over a space.

    Users see natural units, such as profit. Everything inside minimises ``sign`` times that value,
    the cost.

    Attributes
    ----------
    family
        Problems of one family, such as F5 at any dimension, are held out together.
    aliases
        Further names of its family. Two problems that share a name are of one family.
    fingerprint
        Changes whenever the objective does, so that stale results are never reused.
    optimum
        The best possible value in natural units, or None where it is unknown.
    tolerance
        Values closer than this are equal. A study lowers it for an objective of a small scale.
    """

    name: str
    family: str
    fingerprint: str
    space: Space
    optimum: float | None = None
    maximise: bool = False
    aliases: frozenset[str] = frozenset()
    tolerance: float = TOLERANCE

    @abstractmethod
    def costs(self, candidates: Array) -> Floats:
        """(run, individual, dimension) in any layout to a new (run, individual) array."""

    def evaluate(self, candidates: ArrayLike) -> Floats:
        """The values of candidates of shape (n, dimension), in natural units."""
        rows = np.asarray(candidates)
        if rows.ndim != 2 or rows.shape[1] != self.space.dimension:
            shape = f"(n, {self.space.dimension})"
            raise InputError(f"{self.name} takes candidates of shape {shape}, not {rows.shape}")
        return self.sign * self.costs(self.space.checked(rows)[None])[0]

    def changed(self, **fields: Any) -> Self:
        """A shallow copy with these attributes, whatever a subclass does to be built or pickled."""
        problem = object.__new__(type(self))
        vars(problem).update(vars(self), **fields)
        return problem

    @property
    def family_names(self) -> frozenset[str]:
        return self.aliases | {self.family}

    @property
    def sign(self) -> float:
        return -1.0 if self.maximise else 1.0

    @property
    def target(self) -> float:
        """The cost at which the problem counts as solved."""
        return -np.inf if self.optimum is None else self.sign * self.optimum + self.tolerance

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
