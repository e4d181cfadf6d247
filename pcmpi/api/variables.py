"""The user's variables: their bounds, which of them are whole numbers, and slopes along them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.errors import InputError
from pcmpi.core.spaces import Box

_BLOCK_FLOATS = 1_000_000
"""Finite differences are evaluated in batches of at most this many numbers."""


class Variables:
    """The user's bounds, of which some may hold whole numbers, and the box that is searched."""

    def __init__(self, box: Box, integrality: ArrayLike | None) -> None:
        self.bounds = box
        try:
            self.whole = np.broadcast_to(np.asarray(integrality, bool), box.dimension).copy()
        except ValueError as error:
            raise InputError(
                f"integrality needs one flag for each of {box.dimension} variables"
            ) from error
        self._rounds = bool(self.whole.any())
        self._least, self._most = np.ceil(box.lower[self.whole]), np.floor(box.upper[self.whole])
        if (self._least > self._most).any():
            raise InputError("the bounds of an integer variable hold no whole number")
        lower, upper = box.lower.copy(), box.upper.copy()
        # Each whole number gets a cell of the same width.
        lower[self.whole], upper[self.whole] = self._least - 0.5, self._most + 0.5
        self.searched = Box(lower, upper)
        self.widths = box.upper - box.lower
        self.continuous = np.flatnonzero(~self.whole & (self.widths > 0))
        """The variables that a local search may move."""

    def decoded(self, points: Floats) -> Floats:
        """A copy of (n, dimension), as the objective should see it."""
        copy = points.copy()
        if self._rounds:
            copy[:, self.whole] = np.rint(copy[:, self.whole]).clip(self._least, self._most) + 0.0
        return copy

    @property
    def description(self) -> list[dict[str, Any]]:
        """Of each variable, in plain values."""
        sides = zip(self.bounds.lower.tolist(), self.bounds.upper.tolist(), strict=True)
        return [
            {
                "name": f"x{k}",
                "low": low,
                "high": high,
                "log": False,
                "integer": bool(self.whole[k]),
            }
            for k, (low, high) in enumerate(sides)
        ]

    def natural(self, points: Floats) -> Floats:
        """(n, variable): decoded points in the user's own units, with a choice as its index."""
        return points

    def from_natural(self, values: Floats) -> Floats:
        return values

    def presented(self, points: Floats) -> Any:
        """Decoded points as the user gets them."""
        return points

    def adapted(self, function: Callable[..., Any], vectorized: bool) -> Callable[..., Any]:
        """The user's function, as one of decoded points."""
        return function

    def adapted_constraint(self, part: Any, vectorized: bool) -> Any:
        return part

    def extent(self, points: Floats) -> float:
        return self.bounds.extent(self.decoded(points))

    def checked(self, points: Any, name: str) -> Floats:
        rows = np.array(points, float, ndmin=2)
        if rows.ndim != 2 or rows.shape[1] != self.bounds.dimension:
            raise InputError(
                f"{name} must have {self.bounds.dimension} variables, as the bounds do"
            )
        if not ((self.bounds.lower <= rows) & (rows <= self.bounds.upper)).all():
            raise InputError(f"{name} lies outside the bounds")
        return rows

    def sizes(self, points: Floats) -> Floats:
        """Each variable's own scale: its magnitude, within a thousandth of its range and all."""
        return np.abs(points).clip(1e-3 * self.widths, self.widths)

    def slopes(
        self,
        function: Callable[[Floats], Floats],
        points: Floats,
        values: Floats,
        along: Ints,
        central: bool = False,
    ) -> Floats:
        """(point, output, variable) by finite differences that stay within the bounds.

        ``function`` maps (n, dimension) to (n, output), and gave ``values`` at ``points``. A slope
        is 0 if its variable is not in ``along``, or if the function is not finite there.
        """
        lower, upper = self.bounds.lower, self.bounds.upper
        # These shares balance truncation against rounding. A step must also change its variable.
        steps = np.maximum((5e-6 if central else 2e-8) * self.sizes(points), 1e-14 * abs(points))
        steps[:, self.whole] = 1.0
        ahead, behind = (self.decoded((points + s).clip(lower, upper)) for s in (steps, -steps))
        if not central:
            ahead, behind = np.where(ahead - points < steps / 2, behind, ahead), points

        def moved(rows: Ints, columns: Ints, ends: Floats) -> Floats:
            shifted = points[rows]
            shifted[np.arange(len(rows)), columns] = ends[rows, columns]
            return function(shifted)

        slopes = np.zeros((*values.shape, points.shape[1]))
        pairs = np.arange(len(points) * len(along))
        block = max(_BLOCK_FLOATS // points.shape[1], 1)
        for first in range(0, len(pairs), block):
            rows, places = np.divmod(pairs[first : first + block], len(along))
            columns = along[places]
            high = moved(rows, columns, ahead)
            low = moved(rows, columns, behind) if central else values[rows]
            with np.errstate(all="ignore"):
                slopes[rows, :, columns] = (high - low) / (ahead - behind)[rows, columns, None]
        return np.where(np.isfinite(slopes), slopes, 0.0)
