"""``least_squares``: the global search of ``minimize``, with Gauss-Newton steps."""

from collections.abc import Callable
from typing import Any

from scipy.optimize import OptimizeResult

from pcmpi.api.calling import Residuals
from pcmpi.api.minimization import minimize
from pcmpi.core.errors import InputError


def least_squares(
    residuals: Callable[..., Any], bounds: Any, args: Any = (), **options: Any
) -> OptimizeResult:
    """Find the global minimum of a sum of squares within bounds.

    Parameters
    ----------
    residuals
        Takes a point and gives an array of residuals, of the same size every time. With
        ``vectorized`` it takes shape (dimension, n) and gives (residuals, n).
    options
        Those of ``minimize``. Its ``callback`` sees the sum of squares as ``fun``.

    Returns
    -------
    OptimizeResult
        As from ``minimize``, but as in ``scipy.optimize.least_squares``, ``fun`` holds the
        residuals at ``x``, ``cost`` is half the sum of their squares, and ``jac`` is their Jacobian
        if a Gauss-Newton search ended there.
    """
    if not callable(residuals):
        raise InputError("least_squares needs a function that gives residuals")
    return minimize(Residuals(residuals), bounds, args, **options)
