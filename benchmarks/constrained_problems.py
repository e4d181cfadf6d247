"""Constrained problems from the literature, with their known optima.

The g-series is from CEC2006 (Liang and others, 2006), with exact equalities in place of its bands.
The hs-series is from Hock and Schittkowski (1981); where a variable has no bounds there, it gets
[-10, 10] or [-5, 5] here. The mixed-integer problems are by Kocis and Grossmann (1988), Yuan and
others (1988), Sandgren (1990) and Golinski (1973).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import exp, log, pi, sin, sqrt
from scipy.optimize import NonlinearConstraint

from pcmpi.core.arrays import Floats

Formula = Callable[..., Any]


@dataclass(frozen=True)
class Constrained:
    """Formulas take one argument a variable. ``zero`` must be 0, and ``negative`` at most 0."""

    optimum: float
    bounds: Sequence[tuple[float, float]]
    objective: Formula
    zero: Formula | None = None
    negative: Formula | None = None
    whole: Sequence[int] = ()

    def units(self, scale: float) -> Floats:
        """Of the variables. Whole numbers cannot be scaled."""
        return np.where(np.isin(range(len(self.bounds)), self.whole), 1.0, scale)

    def arguments(self, scale: float = 1.0, constraint_scale: float = 1.0) -> dict[str, Any]:
        """For ``minimize`` or scipy, with the variables and the constraints in other units."""
        units = self.units(scale)

        def scaled(formula: Formula, factor: float) -> Formula:
            return lambda x: factor * np.array(formula(*(x / units)))

        return {
            "func": scaled(self.objective, 1.0),
            "bounds": np.array(self.bounds) * units[:, None],
            "integrality": np.isin(range(len(units)), self.whole),
            "constraints": [
                NonlinearConstraint(scaled(formula, constraint_scale), lower, 0)
                for formula, lower in ((self.zero, 0), (self.negative, -np.inf))
                if formula
            ],
        }

    def is_solved_at(self, x: Floats, scale: float = 1.0) -> bool:
        """Within 1e-4 of the optimum, relative above 1, and within 1e-6 of every constraint."""
        x = x / self.units(scale)
        equalities = np.abs(self.zero(*x)) if self.zero else 0
        inequalities = self.negative(*x) if self.negative else 0
        error = abs(self.objective(*x) - self.optimum) / max(abs(self.optimum), 1)
        return bool(error <= 1e-4 and max(np.max(equalities), np.max(inequalities)) <= 1e-6)


def _g01(*x: float) -> list[float]:
    return [
        *(2 * x[i] + 2 * x[j] + x[i + 9] + x[j + 9] - 10 for i, j in ((0, 1), (0, 2), (1, 2))),
        *(x[i + 9] - 8 * x[i] for i in range(3)),
        *(x[i + 9] - 2 * x[2 * i + 3] - x[2 * i + 4] for i in range(3)),
    ]


def _g04(a: float, b: float, c: float, d: float, e: float) -> list[float]:
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    return [u - 92, -u, v - 110, 90 - v, w - 25, 20 - w]


_G14 = (-6.089, -17.164, -34.054, -5.914, -24.721, -14.986, -24.1, -10.708, -26.662, -22.179)
# fmt: off
DEVELOPMENT = {
    "g01": Constrained(
        -15, [(0, 1)] * 9 + [(0, 100)] * 3 + [(0, 1)],
        lambda *x: sum(5 * v - 5 * v * v for v in x[:4]) - sum(x[4:]),
        negative=_g01,
    ),
    "g03": Constrained(
        -1, [(0, 1)] * 10,
        lambda *x: -1e5 * np.prod(x),
        zero=lambda *x: sum(v * v for v in x) - 1,
    ),
    "g05": Constrained(
        5126.4981, [(0, 1200)] * 2 + [(-0.55, 0.55)] * 2,
        lambda a, b, c, d: 3 * a + 1e-6 * a**3 + 2 * b + 2e-6 / 3 * b**3,
        zero=lambda a, b, c, d: [
            1000 * (sin(-c - 0.25) + sin(-d - 0.25)) + 894.8 - a,
            1000 * (sin(c - 0.25) + sin(c - d - 0.25)) + 894.8 - b,
            1000 * (sin(d - 0.25) + sin(d - c - 0.25)) + 1294.8,
        ],
        negative=lambda a, b, c, d: [c - d - 0.55, d - c - 0.55],
    ),
    "g06": Constrained(
        -6961.813876, [(13, 100), (0, 100)],
        lambda a, b: (a - 10) ** 3 + (b - 20) ** 3,
        negative=lambda a, b: [
            100 - (a - 5) ** 2 - (b - 5) ** 2, (a - 6) ** 2 + (b - 5) ** 2 - 82.81,
        ],
    ),
    "g10": Constrained(
        7049.248021, [(100, 10_000)] + [(1000, 10_000)] * 2 + [(10, 1000)] * 5,
        lambda *x: x[0] + x[1] + x[2],
        negative=lambda a, b, c, d, e, f, g, h: [
            0.0025 * (d + f) - 1, 0.0025 * (e + g - d) - 1, 0.01 * (h - e) - 1,
            833.33252 * d + 100 * a - a * f - 83333.333,
            1250 * (e - d) + b * (d - g),
            1_250_000 - 2500 * e + c * (e - h),
        ],
    ),
    "g13": Constrained(
        0.0539498, [(-2.3, 2.3)] * 2 + [(-3.2, 3.2)] * 3,
        lambda *x: exp(np.prod(x)),
        zero=lambda a, b, c, d, e: [
            a * a + b * b + c * c + d * d + e * e - 10, b * c - 5 * d * e, a**3 + b**3 + 1,
        ],
    ),
    "g21": Constrained(
        193.78692, [(0, 1000), (0, 40), (0, 40), (100, 300), (6.3, 6.7), (5.9, 6.4), (4.5, 6.25)],
        lambda *x: x[0],
        zero=lambda a, b, c, d, e, f, g: [
            -300 * c + 7500 * (e - f) + 25 * d * (f - e) + c * d,
            100 * b + 155.365 * d + 2500 * g - b * d - 25 * d * g - 15536.5,
            log(900 - d) - e, log(d + 300) - f, log(700 - 2 * d) - g,
        ],
        negative=lambda a, b, c, *rest: 35 * b**0.6 + 35 * c**0.6 - a,
    ),
    "hs71, one integer": Constrained(
        17.0140173, [(1, 5)] * 4,
        lambda a, b, c, d: a * d * (a + b + c) + c,
        zero=lambda *x: sum(v * v for v in x) - 40,
        negative=lambda *x: 25 - np.prod(x),
        whole=[0],
    ),
    "pressure vessel": Constrained(
        6059.714335, [(1, 99)] * 2 + [(10, 200)] * 2,
        lambda a, b, r, h: (
            0.6224 * a / 16 * r * h + 1.7781 * b / 16 * r * r
            + (a / 16) ** 2 * (3.1661 * h + 19.84 * r)
        ),
        negative=lambda a, b, r, h: [
            0.0193 * r - a / 16, 0.00954 * r - b / 16, 1_296_000 - pi * r * r * (h + 4 / 3 * r),
        ],
        whole=[0, 1],
    ),
}
"""The design and its constants were worked out on these."""

HELD_OUT = {
    "g04": Constrained(
        -30665.538672, [(78, 102), (33, 45)] + [(27, 45)] * 3,
        lambda a, b, c, d, e: 5.3578547 * c * c + 0.8356891 * a * e + 37.293239 * a - 40792.141,
        negative=_g04,
    ),
    "g08": Constrained(
        -0.095825, [(1e-6, 10)] * 2,
        lambda a, b: -sin(2 * pi * a) ** 3 * sin(2 * pi * b) / (a**3 * (a + b)),
        negative=lambda a, b: [a * a - b + 1, 1 - a + (b - 4) ** 2],
    ),
    "g11": Constrained(
        0.75, [(-1, 1)] * 2,
        lambda a, b: a * a + (b - 1) ** 2,
        zero=lambda a, b: b - a * a,
    ),
    "g14": Constrained(
        -47.76109, [(1e-6, 10)] * 10,
        lambda *x: np.dot(x, _G14 + log(np.divide(x, sum(x)))),
        zero=lambda *x: [
            x[0] + 2 * x[1] + 2 * x[2] + x[5] + x[9] - 2,
            x[3] + 2 * x[4] + x[5] + x[6] - 1,
            x[2] + x[6] + x[7] + 2 * x[8] + x[9] - 1,
        ],
    ),
    "g15": Constrained(
        961.715172, [(0, 10)] * 3,
        lambda a, b, c: 1000 - a * a - 2 * b * b - c * c - a * b - a * c,
        zero=lambda a, b, c: [a * a + b * b + c * c - 25, 8 * a + 14 * b + 7 * c - 56],
    ),
    "g23": Constrained(
        -400,
        [(0, most) for most in (300, 300, 100, 200, 100, 300, 100, 200)] + [(0.01, 0.03)],
        lambda a, b, c, d, e, f, g, h, q: 6 * a + 16 * b + 10 * (f + g) - 9 * e - 15 * h,
        zero=lambda a, b, c, d, e, f, g, h, q: [
            a + b - c - d, 0.03 * a + 0.01 * b - q * (c + d), c + f - e, d + g - h,
        ],
        negative=lambda a, b, c, d, e, f, g, h, q: [
            q * c + 0.02 * f - 0.025 * e, q * d + 0.02 * g - 0.015 * h,
        ],
    ),
    "g24": Constrained(
        -5.508013, [(0, 3), (0, 4)],
        lambda a, b: -a - b,
        negative=lambda a, b: [
            -2 * a**4 + 8 * a**3 - 8 * a * a + b - 2,
            -4 * a**4 + 32 * a**3 - 88 * a * a + 96 * a + b - 36,
        ],
    ),
    "hs7": Constrained(
        -sqrt(3), [(-10, 10)] * 2,
        lambda a, b: log(1 + a * a) - b,
        zero=lambda a, b: (1 + a * a) ** 2 + b * b - 4,
    ),
    "hs39": Constrained(
        -1, [(-10, 10)] * 4,
        lambda *x: -x[0],
        zero=lambda a, b, c, d: [b - a**3 - c * c, a * a - b - d * d],
    ),
    "hs40": Constrained(
        -0.25, [(-5, 5)] * 4,
        lambda *x: -np.prod(x),
        zero=lambda a, b, c, d: [a**3 + b * b - 1, a * a * d - c, d * d - b],
    ),
    "hs77": Constrained(
        0.24150513, [(-5, 5)] * 5,
        lambda a, b, c, d, e: (
            (a - 1) ** 2 + (a - b) ** 2 + (c - 1) ** 2 + (d - 1) ** 4 + (e - 1) ** 6
        ),
        zero=lambda a, b, c, d, e: [
            a * a * d + sin(d - e) - 2 * sqrt(2), b + c**4 * d * d - 8 - sqrt(2),
        ],
    ),
    "Kocis and Grossmann": Constrained(
        7.667180, [(0, 10)] * 2 + [(0, 1)] * 3,
        lambda a, b, u, v, w: 2 * a + 3 * b + 1.5 * u + 2 * v - 0.5 * w,
        zero=lambda a, b, u, v, w: [a * a + u - 1.25, b**1.5 + 1.5 * v - 3],
        negative=lambda a, b, u, v, w: [a + u - 1.6, 1.333 * b + v - 3, w - u - v],
        whole=[2, 3, 4],
    ),
    "Yuan": Constrained(
        4.579582, [(0, 1.2), (0, 1.8), (0, 2.5)] + [(0, 1)] * 4,
        lambda a, b, c, t, u, v, w: (
            (t - 1) ** 2 + (u - 2) ** 2 + (v - 1) ** 2 - log(w + 1)
            + (a - 1) ** 2 + (b - 2) ** 2 + (c - 3) ** 2
        ),
        negative=lambda a, b, c, t, u, v, w: [
            t + u + v + a + b + c - 5, v * v + a * a + b * b + c * c - 5.5,
            t + a - 1.2, u + b - 1.8, v + c - 2.5, w + a - 1.2,
            u * u + b * b - 1.64, v * v + c * c - 4.25, u * u + c * c - 4.64,
        ],
        whole=[3, 4, 5, 6],
    ),
    "speed reducer": Constrained(
        2994.471066,
        [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
        lambda b, m, z, p, q, d, e: (
            0.7854 * b * m * m * (3.3333 * z * z + 14.9334 * z - 43.0934)
            - 1.508 * b * (d * d + e * e) + 7.4777 * (d**3 + e**3)
            + 0.7854 * (p * d * d + q * e * e)
        ),
        negative=lambda b, m, z, p, q, d, e: np.subtract([
            27 / (b * m * m * z), 397.5 / (b * (m * z) ** 2),
            1.93 * p**3 / (m * z * d**4), 1.93 * q**3 / (m * z * e**4),
            sqrt((745 * p / (m * z)) ** 2 + 16.9e6) / (110 * d**3),
            sqrt((745 * q / (m * z)) ** 2 + 157.5e6) / (85 * e**3),
            m * z / 40, 5 * m / b, b / (12 * m), (1.5 * d + 1.9) / p, (1.1 * e + 1.9) / q,
        ], 1),
        whole=[2],
    ),
}
"""These were first run once the design was frozen."""
# fmt: on
