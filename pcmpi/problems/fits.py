"""Fitting a sum of curves to data: sums of squares with narrow valleys and wrong basins."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pcmpi.core.arrays import Array, Floats, Ints, by_dimension
from pcmpi.core.elementary import cos_turns, exp
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import WIDTH, Lanes, full, if_less, load
from pcmpi.core.problem import Problem
from pcmpi.problems.tiles import pack, scratch_tiles, unpack

TIMES = np.linspace(0.02, 1, 24)


class Curve(IntEnum):
    CONSTANT = 0
    DECAY = 1
    SATURATION = 2
    PEAK = 3
    LOGISTIC = 4
    WAVE = 5


SHAPE_RANGES = {
    Curve.CONSTANT: (),
    Curve.DECAY: ((0.5, 20),),
    Curve.SATURATION: ((0.03, 1),),
    Curve.PEAK: ((0.2, 0.9), (0.06, 0.3)),
    Curve.LOGISTIC: ((0.2, 0.9), (4, 30)),
    Curve.WAVE: ((0.5, 3), (0.1, 1)),
}
"""A curve's variables are its height, and then one for each of these ranges of true values."""


@dataclass(eq=False, repr=False, kw_only=True)
class Fit(Problem):
    """The squared residuals of ``data`` at ``TIMES``. A curve is a kind and a first variable."""

    curves: Ints
    data: Floats

    def costs(self, candidates: Array) -> Floats:
        return squared_residuals(candidates, self.curves, TIMES, self.data)


def squared_residuals(candidates: Array, curves: Ints, times: Floats, data: Floats) -> Floats:
    costs, tile = np.empty(candidates.shape[:2]), scratch_tiles(candidates.shape[2])[0]
    _evaluate(by_dimension(candidates, np.float64), curves, times, data, tile, costs)
    return costs


@kernel(inline=True)
def _shape(kind: int, x: Floats, time: float) -> Lanes:
    match kind:
        case Curve.DECAY:
            return exp(load(x, 1) * -time)
        case Curve.SATURATION:
            return time / (load(x, 1) + time)
        case Curve.PEAK:
            distance = (time - load(x, 1)) / (load(x, 2) + 1e-9)
            return exp(0.0 - distance * distance)
        case Curve.LOGISTIC:
            power = (load(x, 1) - time) * load(x, 2)
            return 1.0 / (1.0 + exp(if_less(power, 500.0, power, 500.0)))
        case Curve.WAVE:
            return 1.0 + cos_turns(load(x, 1) * time + load(x, 2))
    return full(1.0)


@kernel
def _evaluate(
    columns: Floats, curves: Ints, times: Floats, data: Floats, x: Floats, costs: Floats
) -> None:
    for first in range(0, costs.size, WIDTH):
        pack(columns, first, x)
        total = full(0.0)
        for k in range(len(times)):
            residual = full(data[k])
            for curve in range(len(curves)):
                own = x[curves[curve, 1] :]
                residual -= load(own, 0) * _shape(curves[curve, 0], own, times[k])
            total += residual * residual
        unpack(total, first, x, costs)
