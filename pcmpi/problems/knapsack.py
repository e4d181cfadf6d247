"""The 0-1 knapsack problem, and its built-in instances."""

import functools
import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pcmpi.core.arrays import Array, Floats, Ints
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.problem import Problem
from pcmpi.core.spaces import Items
from pcmpi.solvers.packing import best_packing

MAX_ITEMS = 100_000
FLAT_PROFIT = 1e-5
_OPTIMUM_SECONDS = 0.5
"""The optimum is worked out if dynamic programming is expected to take no longer."""

# Pisinger's type, item count and instance number, in the order of the thesis's spreadsheet.
_THESIS = (
    (11, 20, 19), (11, 50, 21), (11, 50, 27),
    (12, 20, 46), (12, 20, 65), (12, 50, 71), (12, 50, 79),
    (13, 20, 13), (13, 20, 31), (13, 50, 37), (13, 50, 80),
    (14, 20, 36), (14, 20, 3), (14, 50, 100), (14, 50, 21),
    (15, 20, 87), (15, 20, 56), (15, 50, 10), (15, 50, 2),
    (16, 20, 85), (16, 20, 51), (16, 50, 35), (16, 50, 43),
)  # fmt: skip


@dataclass(eq=False, repr=False, kw_only=True)
class Knapsack(Problem):
    """Choose items for the greatest profit within the capacity.

    With ``overweight="graded"`` a choice that is too heavy is worth minus its excess weight, which
    is below every feasible one. With ``"flat"`` it is worth 1e-5, as in the thesis.

    ``names`` and the units are those of its file, and ``reading`` says how that was understood.
    ``rows`` gives each item's row in the file, where a row may stand for several equal items.
    """

    space: Items
    rows: Ints
    overweight: str = "graded"
    names: Sequence[str] = ()
    unit: str = ""
    weight_unit: str = ""
    reading: str = ""

    def costs(self, candidates: Array) -> Floats:
        choices, items = np.ascontiguousarray(candidates, np.uint8), self.space
        return _pack(
            choices, items.profits, items.weights, items.capacity, self.overweight == "flat"
        )


def knapsack(
    name: str,
    profits: Floats,
    weights: Floats,
    capacity: float,
    overweight: str = "graded",
    optimum: float | None = None,
) -> Knapsack:
    """A problem from items, with its optimum where that is given or quickly found."""
    if not 1 <= len(profits) <= MAX_ITEMS:
        raise InputError(f"{name}: a knapsack takes 1 to {MAX_ITEMS:,} items, not {len(profits):,}")
    profits, weights = np.array(profits, float), np.array(weights, float)
    whole = (weights == np.rint(weights)).all()
    # Decimal weights that fill the knapsack exactly must not fail by a rounding error.
    items = Items(
        len(profits), profits, weights, float(capacity if whole else capacity * (1 + 1e-12))
    )
    if optimum is None and (packing := best_packing(items, _OPTIMUM_SECONDS, False)).is_optimal:
        optimum = packing.profit
    content = hashlib.sha256(np.r_[profits, weights, capacity].tobytes()).hexdigest()[:16]
    return Knapsack(
        name=name,
        # The same items are one family, in any order and with any capacity.
        family=f"items:{hashlib.sha256(np.sort(profits + 1j * weights).data).hexdigest()[:16]}",
        aliases=frozenset([f"knapsack:{content}"]),
        fingerprint=f"{content}:{overweight}",
        space=items,
        optimum=optimum,
        maximise=True,
        rows=np.arange(len(profits)),
        overweight=overweight,
    )


@functools.cache
def thesis_knapsack(number: int, overweight: str = "graded") -> Knapsack:
    if not 1 <= number <= len(_THESIS):
        raise InputError(f"the built-in knapsack instances are 1 to {len(_THESIS)}, not {number}")
    return knapsack(f"knapsack:{number}", *pisinger(*_THESIS[number - 1]), overweight)


@functools.cache
def generated_knapsack(number: int, items: int, overweight: str = "graded") -> Knapsack:
    """Pisinger's types 11 to 16 in turn. The number is also the capacity, in 101ths of all."""
    name = f"knapsack:{number}:n{items}"
    if not (1 <= number <= 100 and 1 <= items <= MAX_ITEMS):
        raise InputError(f"{name}: the numbers are 1 to 100, with 1 to {MAX_ITEMS:,} items")
    return knapsack(name, *pisinger(11 + (number - 1) % 6, items, number), overweight)


def pisinger(kind: int, items: int, number: int) -> tuple[Floats, Floats, float]:
    """Profits, weights and capacity of a hard instance of types 11 to 16 (Pisinger, 2005)."""
    state = 65536 * number + 13070

    def draw(limit: int) -> int:
        nonlocal state
        state = (25214903917 * state + 11) % 2**48
        return (state >> 17) % limit

    profit_for: Callable[[int], int] = {
        11: lambda _: 1 + draw(1000),
        12: lambda weight: max(1, weight - 100 + draw(201)),
        13: lambda weight: weight + 100,
        14: lambda weight: weight + (200 if weight % 6 else 300),
        15: lambda weight: 3 * math.ceil(weight / 3),
        16: lambda weight: math.isqrt(4 * weight * (4000 - weight)) // 3,
    }[kind]

    def fresh_item() -> Floats:
        weight = 1 + draw(1000)
        return np.array([profit_for(weight), weight], float)

    spanners = [np.ceil(fresh_item() / 5) for _ in range(2)] if kind <= 13 else []
    rows = []
    for _ in range(items):
        draw(1)  # Pisinger's generator throws one number away for each item.
        rows.append((1 + draw(10)) * spanners[draw(2)] if spanners else fresh_item())
    profits, weights = np.array(rows).T
    return profits, weights, max(number * weights.sum() // 101, weights.max())


@kernel(sums=True, allocates=True)
def _pack(choices: Array, profits: Floats, weights: Floats, capacity: float, flat: bool) -> Floats:
    runs, population, items = choices.shape
    costs = np.empty((runs, population))
    for run in range(runs):
        for i in range(population):
            profit = weight = 0.0
            for item in range(items):
                profit += profits[item] * choices[run, i, item]
                weight += weights[item] * choices[run, i, item]
            if flat:
                costs[run, i] = -max(profit if weight <= capacity else 0.0, FLAT_PROFIT)
            else:
                costs[run, i] = -profit if weight <= capacity else weight - capacity
    return costs
