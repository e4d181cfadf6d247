"""Levenberg and Marquardt's method, which takes the place of a descent for sums of squares."""

from collections.abc import Callable, Generator

import numpy as np
from scipy.linalg import svd

from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.spaces import Box
from pcmpi.portfolio.descent import STALLED, LocalSearch
from pcmpi.portfolio.part import Steps

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 1e-30, 1e8
"""As shares of the largest curvature."""


class GaussNewton(LocalSearch):
    """``residuals`` gives those of the last batch that was evaluated, (point, residual).

    Steps are damped in units of the ranges. Damping by the Jacobian's own scale would send any
    variable that has little effect straight to its bound (Transtrum and Sethna, 2012).
    """

    def __init__(
        self, box: Box, free: Ints, x: Floats, cost: float, residuals: Callable[[], Floats]
    ) -> None:
        super().__init__(box, free, x, cost)
        self._residuals, self._damping = residuals, _FIRST_DAMPING

    def tell(self, costs: Floats) -> None:
        super().tell(costs)
        self._told = self._residuals()

    def steps(self) -> Steps:
        x, central = self.x, False
        cost, residuals = (yield x[None, None].copy()).item(), self._told[0].copy()
        while 0 < cost < np.inf:
            columns = []
            for along in self.blocks:
                points, offsets = self.differences(x, along, central)
                yield points
                columns.append(_slopes(self._told, residuals, offsets))
            self.gradient = np.zeros((len(residuals), len(x)))
            self.gradient[:, self._free] = np.vstack(columns).T
            before = cost
            x, cost, residuals = yield from self._damped_step(x, cost, residuals)
            self.note_gain(before - cost)
            if before - cost <= STALLED * before:
                if central:
                    break
                central, self._damping = True, _LEAST_DAMPING**0.5
        self.converged = cost < np.inf

    def _damped_step(
        self, x: Floats, cost: float, residuals: Floats
    ) -> Generator[Floats, Floats, tuple[Floats, float, Floats]]:
        """The first step that lowers the cost, as the damping rises. Without one, x itself."""
        widths, size = self._upper - self._lower, cost**0.5
        with np.errstate(all="ignore"):
            jacobian = np.nan_to_num(self.gradient * (widths / size)).clip(-1e100, 1e100)
        pushed = residuals / size @ jacobian
        jacobian *= np.where(pushed > 0, x > self._lower, x < self._upper)
        left, values, right = svd(jacobian, False, check_finite=False, lapack_driver="gesvd")
        along, growth = residuals / size @ left, 4.0
        while values[0] > 1e-100 and self._damping < _MOST_DAMPING:
            shares = values / (values**2 + self._damping * values[0] ** 2)
            expected = cost * (along**2 * (1 - (1 - shares * values) ** 2)).sum()
            trial = (x - widths * (shares * along @ right).clip(-1, 1)).clip(
                self._lower, self._upper
            )
            if not expected > STALLED * cost or (trial == x).all():
                break
            lower = (yield trial[None, None]).item()
            if lower < cost:
                # Nielsen's rule, which lowers the damping only as far as the model proved right.
                ratio = min((cost - lower) / expected, 1.0)
                change = max(0.1, 1 - (2 * ratio - 1) ** 3)
                self._damping = max(self._damping * change, _LEAST_DAMPING)
                return trial, lower, self._told[0].copy()
            self._damping, growth = self._damping * growth, 2 * growth
        return x, cost, residuals


def _slopes(beside: Floats, residuals: Floats, offsets: Floats) -> Floats:
    """(variable, residual). A slope that cannot be measured is 0."""
    with np.errstate(all="ignore"):
        sides = (beside.reshape(*offsets.shape, -1) - residuals) / offsets[..., None]
        slopes = sides[0]
        if len(sides) == 2:
            slopes = (
                slopes + (slopes - sides[1]) * (offsets[0] / (offsets[1] - offsets[0]))[:, None]
            )
    return np.where(np.isfinite(slopes), slopes, 0.0)
