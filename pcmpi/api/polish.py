"""A final local search from the best point, within a fixed number of evaluations."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from pcmpi.api.calling import SumOfSquares
from pcmpi.api.judge import ConstrainedJudge, Judge
from pcmpi.api.sqp import Frame, StopError, sqp
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.portfolio.descent import Descent
from pcmpi.portfolio.gauss_newton import GaussNewton
from pcmpi.portfolio.starts import LocalKind

_SQP_ROUNDS = 6
_NEGLIGIBLE = 1e-6


def left_to_polish(limit: int | None, variables: Variables, spent: int) -> int:
    """Without a limit from the user, the polish comes on top of the search, as in scipy."""
    return 1000 * (variables.bounds.dimension + 1) if limit is None else limit - spent


def local_kind(judge: Judge, residuals: Callable[[], Floats] | None = None) -> LocalKind:
    """``residuals`` gives those of the batch that is being told, if it is not the last one."""
    objective = judge.objective
    if isinstance(objective, SumOfSquares):
        return partial(GaussNewton, residuals=residuals or (lambda: objective.residuals))
    return Descent


class Polish:
    """Improves ``judge.best``, which it replaces only by a better point.

    Attributes
    ----------
    jac
        The objective's gradient at the best point, where the local search found it.
    """

    def __init__(self, judge: Judge, variables: Variables, evaluations: int) -> None:
        self._judge, self._variables = judge, variables
        self._last_count = judge.objective.count + evaluations
        self._first_value, self._cut_short = judge.best.fun, False
        self.jac: Any = None

    @property
    def unfinished(self) -> bool:
        """Whether it ran out of evaluations, after showing that the search had not converged."""
        gain = self._first_value - self._judge.best.fun
        return self._cut_short and gain > _NEGLIGIBLE * abs(self._first_value)

    def run(self) -> None:
        """A descent or, under constraints, SLSQP followed by a repair."""
        judge = self._judge
        if not isinstance(judge, ConstrainedJudge):
            self._descend()
            return
        # One evaluation is kept for the repaired point.
        self._last_count -= 1
        for number in range(_SQP_ROUNDS):
            before = judge.best
            # Forward differences are cheaper, and central ones reach the last digits.
            self._sqp(judge, central=number > 0)
            if self._cut_short or (number and judge.best is before):
                return

    def run_users(self, solver: Callable[..., Any], constraints: Any) -> None:
        """A solver with the signature of ``scipy.optimize.minimize``."""
        judge, box, start = self._judge, self._variables.bounds, self._judge.best.x
        whole = self._variables.whole
        bounds = optimize.Bounds(*np.where(whole, start, [box.lower, box.upper]))
        lowest = (np.inf, start)

        # In scipy such a solver passes the objective's arguments itself. Here they are bound.
        def function(x: Floats, *args: Any) -> float:
            nonlocal lowest
            point = np.array(x, float)
            value = float(self._values(point[None])[0, 0])
            lowest = (value, point) if value < lowest[0] else lowest
            return value

        self._last_count -= 1
        result = optimize.OptimizeResult()
        with suppress(StopError):
            result = solver(function, start.copy(), bounds=bounds, constraints=constraints)
        if not isinstance(result, optimize.OptimizeResult):
            raise InputError(
                "The result from a user defined polishing function must be an OptimizeResult, "
                f"not {type(result).__name__}"
            )
        end = np.clip(result.get("x", lowest[1]), box.lower, box.upper)
        if np.isfinite(end).all():
            before = judge.best
            judge.costs(self._variables.decoded(end[None]))
            self.jac = result.get("jac") if judge.best is not before else None

    @property
    def _left(self) -> int:
        return self._last_count - self._judge.objective.count

    def _values(self, points: Floats, judged: bool = False) -> Floats:
        """(point, 1). A point that is ``judged`` may become the best."""
        self._cut_short = len(points) > self._left
        if self._cut_short or not np.isfinite(points).all():
            raise StopError
        return (self._judge.costs if judged else self._judge.objective)(points)[:, None]

    def _descend(self) -> None:
        judge, variables, best = self._judge, self._variables, self._judge.best
        descent = local_kind(judge)(variables.bounds, variables.continuous, best.x, best.cost)
        with suppress(StopError):
            while (points := descent.ask()) is not None:
                descent.tell(self._values(points[0], judged=True).T)
        self.jac = descent.gradient if descent.iterations else None

    def _sqp(self, judge: ConstrainedJudge, central: bool) -> None:
        constraints, frame = judge.repair.constraints, Frame(self._variables, judge.best.x)

        def values(points: Floats) -> Floats:
            try:
                return self._values(points)
            except (ArithmeticError, ValueError):
                # SLSQP steps outside the constraints, where the objective need not be defined.
                if constraints.violations(constraints.values(points)).any():
                    raise StopError from None
                raise

        before = judge.best
        end, gradient = sqp(values, constraints, frame, central)
        if (end != before.x).any() and self._left >= 0:
            judge.costs(end[None], thorough=True)
        if judge.best is not before or (end == before.x).all():
            self.jac = self.jac if gradient is None else gradient
