"""Users' controllers, whose values are checked before a kernel sees them."""

from typing import Any

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.core.protocols import Controller
from pcmpi.core.view import View

_FURTHEST = 1e6
"""A value may leave its range, but one that exceeds it by this factor counts as diverged."""


def checked(controller: Any) -> Controller:
    """A built-in controller as it is, and a user's in a wrapper that checks its values."""
    if not all(hasattr(controller, name) for name in ("start", "act", "feedback")):
        raise InputError(f"{controller!r} is no controller: it needs start, act and feedback")
    return controller if type(controller).__module__.startswith("pcmpi.") else _Checked(controller)


class _Checked(Controller):
    """Kernels check no bounds, so NaN or an overflow in them could index any memory."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._name = f"{type(controller).__module__}:{type(controller).__qualname__}"

    def start(self, search: View) -> None:
        sizes = [max(abs(p.low), abs(p.high), 1.0) for p in search.parameters]
        self._limits = _FURTHEST * np.array(sizes)[:, None, None]
        self._controller.start(search)

    def act(self, search: View) -> Floats:
        given = self._controller.act(search)
        shape = (len(search.parameters), len(search.seeds), search.population)
        try:
            values = np.ma.filled(np.asanyarray(given, float), np.nan)
            values = values[:, None, None] if values.ndim == 1 else values
            each = shape[2] if values.ndim and values.shape[-1] != 1 else 1
            values = np.broadcast_to(values, (*shape[:2], each)).copy()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the controller {self._name} must give numbers that broadcast to {shape}: {error}"
            ) from error
        if not (sound := np.abs(values) <= self._limits).all():
            place = tuple(np.argwhere(~sound)[0])
            raise InputError(
                f"the controller {self._name} gave {search.parameters[place[0]].name} = "
                f"{values[place]} at iteration {search.iteration}"
            )
        return values

    def feedback(self, parameters: Floats, gains: Floats) -> None:
        self._controller.feedback(parameters, gains)
