"""Fitting models: NIST's nonlinear regressions, and the calibration of an ODE.

``python -m benchmarks.fitting FOLDER`` takes the folder of NIST's files (StRD, *.dat).
"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy import exp
from scipy import optimize

import pcmpi
from benchmarks.harness import SpentError
from pcmpi.core.arrays import Floats

RUNS = 10


def _cubics(b: Floats, x: Floats) -> Floats:
    return np.polyval(b[3::-1], x) / (1 + x * np.polyval(b[:3:-1], x))


def _peak(x: Floats, height: float, place: float, width: float) -> Floats:
    return height * exp(-(((x - place) / width) ** 2))


MODELS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Chwirut1": lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": lambda b, x: b[0] * exp(-b[1] * x) + _peak(x, *b[2:5]) + _peak(x, *b[5:]),
    "Hahn1": _cubics,
    "Lanczos3": lambda b, x: b[::2] @ exp(-b[1::2, None] * x),
    "MGH09": lambda b, x: b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "Misra1a": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Thurber": _cubics,
}


def read_nist(path: Path) -> tuple[Callable[[Floats], Floats], Floats, float]:
    """Residuals, bounds from 0 to ten times the second start, and the certified sum of squares."""
    text = path.read_text()
    rows = np.array(re.findall(r"b\d+ = +\S+ +(\S+) +(\S+)", text), float)
    reach, same_side = 10 * rows[:, 0], rows[:, 0] * rows[:, 1] > 0
    bounds = np.sort(np.column_stack([np.where(same_side, 0, -reach), reach]))
    y, x = np.loadtxt(path, skiprows=60, unpack=True)
    certified = float(re.findall(r"Residual Sum of Squares: +(\S+)", text)[0])
    return lambda b: MODELS[path.stem](b, x) - y, bounds, certified


def sum_of_squares(residuals: Callable[[Floats], Floats], b: Floats) -> float:
    values = residuals(b)
    return float(values @ values)


def compare_on_nist(folder: Path, **options: Any) -> None:
    solved: dict[str, list[int]] = {"minimize": [], "least_squares": []}
    for name in MODELS:
        residuals, bounds, certified = read_nist(folder / f"{name}.dat")
        total, line = partial(sum_of_squares, residuals), f"{name:<10}"
        for solver, function in (("minimize", total), ("least_squares", residuals)):
            results = [
                getattr(pcmpi, solver)(function, bounds, rng=k, **options) for k in range(RUNS)
            ]
            solved[solver].append(sum(total(r.x) <= certified * (1 + 1e-4) for r in results))
            each = np.median([result.nfev for result in results]) / len(bounds)
            line += f"  {solver} {solved[solver][-1]:>2}/{RUNS} in {each:>6,.0f} a variable"
        print(line, flush=True)
    for solver, counts in solved.items():
        print(f"{solver} solves {np.mean(counts) / RUNS:.0%} of the runs to 4 digits")


# Rates of infection, incubation, recovery, waning, admission and discharge, the depth of the
# seasons, and the share that is infected at first.
TRUE_RATES = np.array([0.55, 0.25, 0.14, 0.012, 0.03, 0.09, 0.25, 0.002])
RATE_BOUNDS = [(0, 3), (0, 1), (0, 1), (0, 0.2), (0, 0.3), (0, 1), (0, 1), (0, 0.05)]


@numba.njit
def epidemic(rates: Floats) -> Floats:
    """A seasonal SEIRS model with a hospital: the infected and the admitted, every 10 days."""
    infection, incubation, recovery, waning, admission, discharge, seasons, first = rates
    s, e, i, h, step, seen = 1 - first, 0.0, first, 0.0, 0.25, np.empty((30, 2))
    for k in range(30 * 40):
        new = infection * (1 + seasons * np.cos(2 * np.pi * k * step / 120)) * s * i
        s, e, i, h = (
            s + step * (waning * (1 - s - e - i - h) - new),
            e + step * (new - incubation * e),
            i + step * (incubation * e - (recovery + admission) * i),
            h + step * (admission * i - discharge * h),
        )
        seen[k // 40, 0], seen[k // 40, 1] = i, 4 * h
    return seen.ravel()


def calibrate(solver: str, budget: int, seed: int) -> bool:
    """Whether the fit is good: within 5% of the noise's own sum of squares, or below it."""
    noise = 0.003 * np.random.default_rng(seed).standard_normal(60)
    data, sums = epidemic(TRUE_RATES) + noise, []

    def residuals(rates: Floats) -> Floats:
        if len(sums) == budget:
            raise SpentError
        values = epidemic(rates) - data
        sums.append(values @ values)
        return values

    function = residuals if solver == "least_squares" else partial(sum_of_squares, residuals)
    with suppress(SpentError):
        if solver == "dual annealing":
            optimize.dual_annealing(function, RATE_BOUNDS, maxfun=budget, rng=seed)
        else:
            getattr(pcmpi, solver)(function, RATE_BOUNDS, max_evaluations=budget, rng=seed)
    return bool(np.nanmin(sums) <= 1.05 * noise @ noise)


def main(folder: Path | None = None) -> None:
    with np.errstate(all="ignore"):
        for budget in (500, 2000):
            for solver in ("dual annealing", "minimize", "least_squares"):
                good = sum(calibrate(solver, budget, seed) for seed in range(30))
                print(f"ODE, {budget:,} evaluations, {solver}: {good} good fits of 30", flush=True)
        if folder:
            compare_on_nist(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
