"""Random problems with real, logarithmic, whole and categorical variables, and a minimum of 0."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import pcmpi

SHAPES = (
    lambda z: z @ z,
    lambda z: np.geomspace(1, 300, len(z)) @ z**2,
    lambda z: np.abs(z).sum(),
    lambda z: z @ z + (1 - np.cos(2 * np.pi * z)).sum(),
    lambda z: (10 * (z[:-1] ** 2 + 2 * z[:-1] - z[1:]) ** 2 + z[:-1] ** 2).sum(),
    lambda z: np.log1p(z @ z) * 4,
)


class Mixed:
    """A rotated function of the numbers. Each option moves its optimum, scales it and adds to it.

    Neighbouring choices also interact, so the best option of one depends on the next.
    """

    def __init__(self, number: int) -> None:
        rng, self._shape = np.random.default_rng(number), SHAPES[number % len(SHAPES)]
        reals, wholes = rng.integers(2, 7), rng.integers(0, 3)
        sizes = rng.integers(2, 9, rng.integers(1, 6))
        self.space: dict[str, Any] = {
            f"r{k}": pcmpi.Real(1e-5, 1e5, log=True) if k % 2 else pcmpi.Real(-5, 5)
            for k in range(reals)
        }
        self.space |= {f"n{k}": pcmpi.Integer(-10, 10) for k in range(wholes)}
        self.space |= {f"c{k}": pcmpi.Choice(range(size)) for k, size in enumerate(sizes)}
        count, best = reals + wholes, rng.integers(0, sizes)
        self._centre = np.r_[rng.uniform(-3, 3, reals), rng.integers(-6, 7, wholes) / 2]
        self._rotation = np.linalg.qr(rng.standard_normal((count, count)))[0]
        strength = rng.choice([0.0, 0.3, 1.0])
        self._shifts = [strength * rng.standard_normal((size, count)) for size in sizes]
        self._scales = [rng.lognormal(0, 0.3, size) for size in sizes]
        self._extras = [
            rng.uniform(0.2, 3, (size, 1)) + rng.random((size, following))
            for size, following in zip(sizes, np.roll(sizes, -1), strict=True)
        ]
        for k, option in enumerate(best):
            self._shifts[k][option] = 0
            self._extras[k][option] -= self._extras[k][option].min()
            self._extras[k][option, best[(k + 1) % len(best)]] = 0

    def __call__(self, values: Mapping[str, Any]) -> float:
        chosen = [values[name] for name in self.space if name[0] == "c"]
        x = [
            values[name] / 2
            if name[0] == "n"
            else np.log10(values[name])
            if d.log
            else values[name]
            for name, d in self.space.items()
            if name[0] != "c"
        ]
        z, scale, extra = x - self._centre, 1.0, 0.0
        for k, option in enumerate(chosen):
            z, scale = z - self._shifts[k][option], scale * self._scales[k][option]
            extra += self._extras[k][option, chosen[(k + 1) % len(chosen)]]
        return float(scale * self._shape(self._rotation @ z) + extra)
