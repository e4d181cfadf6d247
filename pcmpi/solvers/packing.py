"""The best packing of a knapsack: bounds fix most items, and the rest are solved exactly."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from pcmpi.core.arrays import Bools, Floats
from pcmpi.core.spaces import Items

_CORE = 100
"""Items that are solved first. Their result is nearly always optimal, and so fixes many others."""
_CELLS_PER_SECOND, _MAX_CELLS, _MAX_CAPACITY = 4e8, 3e9, 1e7
"""Dynamic programming takes a cell for each item and unit of capacity, and keeps a bit for each."""


class Packing(NamedTuple):
    """``bound`` is a profit that no packing can exceed."""

    chosen: Bools
    profit: float
    bound: float
    method: str

    @property
    def is_optimal(self) -> bool:
        return self.profit >= self.bound


def best_packing(items: Items, seconds: float, may_branch: bool = True) -> Packing:
    """Never worse than greedy. Without ``may_branch``, the result does not depend on the clock."""
    deadline = time.monotonic() + seconds
    usable = np.flatnonzero((items.weights <= items.capacity) & (items.profits > 0))
    order = usable[np.argsort(items.weights[usable] / items.profits[usable], kind="stable")]
    profits, weights, capacity = items.profits[order], items.weights[order], items.capacity
    best, method = _greedy(profits, weights, capacity), "a greedy packing"
    bound = profits[best].sum()
    if not best.all():
        # Dantzig's bound takes the first items whole, and a part of the first that does not fit.
        relaxed = weights.cumsum() <= capacity
        split = min(relaxed.sum(), len(order) - 1)
        rate = profits[split] / weights[split]
        dantzig = (profits[relaxed].sum() + rate * (capacity - weights[relaxed].sum())) * (
            1 + 1e-13
        )
        step = _common_unit(profits)
        bound = dantzig // step * step if step else dantzig
        # Changing an item from its place in that solution lowers the bound by at least this much.
        losses = abs(profits - rate * weights)
        by_loss = np.lexsort((abs(np.arange(len(order)) - split), losses))
        for size in (_CORE, len(order)):
            free = by_loss[dantzig - losses[by_loss] >= profits[best].sum() + step]
            core, trial, solved = free[:size], relaxed.copy(), not len(free)
            if len(core):
                trial[core] = False
                left = Items(
                    len(core), profits[core], weights[core], capacity - weights[trial].sum()
                )
                share = (deadline - time.monotonic()) * (1.0 if len(core) == len(free) else 0.3)
                trial[core], solved, way = _solve(left, seconds, share * may_branch)
                if weights[trial].sum() > capacity:
                    solved = False
                elif solved or profits[trial].sum() > profits[best].sum():
                    best, method = max(best, trial, key=lambda c: profits[c].sum()), way
            if solved and len(core) == len(free):
                bound = -np.inf
                break
    chosen = np.zeros(items.dimension, bool)
    chosen[order[best]] = True
    profit = float(items.profits[chosen].sum())
    return Packing(chosen, profit, profit if bound <= profit * (1 + 1e-12) else bound, method)


def _greedy(profits: Floats, weights: Floats, capacity: float) -> Bools:
    """Every item that still fits in this order, or the best single item if that is worth more."""
    chosen = np.zeros(len(weights), bool)
    for item, weight in enumerate(weights.tolist()):
        if weight <= capacity:
            chosen[item], capacity = True, capacity - weight
    if profits.max(initial=0) > profits[chosen].sum():
        return np.arange(len(weights)) == profits.argmax()
    return chosen


def _common_unit(values: Floats) -> float:
    """The largest number of at most six decimals of which all are multiples, or else 0."""
    for scale in 10.0 ** np.arange(7):
        whole = np.rint(values * scale)
        if np.allclose(whole, values * scale, 1e-14, 0) and whole.max() < 2**53:
            return float(np.gcd.reduce(whole.astype(np.int64)) / scale)
    return 0.0


def _solve(items: Items, table_seconds: float, branch_seconds: float) -> tuple[Bools, bool, str]:
    """A choice, whether it is proven to be the best, and the method."""
    if unit := _common_unit(items.weights):
        room = np.floor(min(items.capacity, items.weights.sum()) / unit * (1 + 1e-15) + 1e-9)
        cells = min(_CELLS_PER_SECOND * table_seconds, _MAX_CELLS)
        if room <= _MAX_CAPACITY and room * items.dimension <= cells:
            weights = np.rint(items.weights / unit).astype(int).tolist()
            return _by_table(items.profits, weights, int(room)), True, "dynamic programming"
    if branch_seconds <= 0:
        return np.zeros(items.dimension, bool), False, ""
    return *_by_branching(items, branch_seconds), "integer programming (HiGHS)"


def _by_table(profits: Floats, weights: list[int], room: int) -> Bools:
    table, taken = np.zeros(room + 1), []
    for profit, weight in zip(profits, weights, strict=True):
        without = table[weight:]
        with_item = table[: len(without)] + profit
        taken.append(np.packbits(with_item > without, bitorder="little"))
        np.maximum(without, with_item, out=without)
    chosen = np.zeros(len(weights), bool)
    for item in reversed(range(len(weights))):
        rest = room - weights[item]
        if rest >= 0 and taken[item][rest // 8] >> rest % 8 & 1:
            chosen[item], room = True, rest
    return chosen


def _by_branching(items: Items, seconds: float) -> tuple[Bools, bool]:
    from scipy import optimize  # It takes longer to import than most knapsacks take to solve.

    # HiGHS's tolerances are absolute, so the typical weight and profit are made large.
    weight, profit = (min(np.mean(values) / 1e6, 1) for values in (items.weights, items.profits))
    with _without_output():
        result = optimize.milp(
            -items.profits / profit,
            integrality=1,
            bounds=(0, 1),
            constraints=(items.weights / (weight or 1), 0, items.capacity / (weight or 1)),
            options={"time_limit": seconds, "mip_rel_gap": 0, "presolve": False},
        )
    chosen = np.zeros(items.dimension, bool) if result.x is None else result.x > 0.5
    # Rounding its nearly whole values may lose some profit, and then nothing is proven.
    return chosen, result.success and items.profits[chosen].sum() / profit >= -result.fun - 1e-3


@contextmanager
def _without_output() -> Iterator[None]:
    """HiGHS prints stray lines, which would spoil an answer in JSON."""
    usual = os.dup(1)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(usual, 1)
        os.close(usual)
