"""Pisinger's files of knapsack instances."""

import re

import numpy as np

from pcmpi.problems.files.text import Line, is_number
from pcmpi.problems.knapsack import Knapsack, knapsack

_ITEM_COUNT = re.compile(r'(?i)[\s"]*n[\s,;:="]+\d+[\s,;"]*')


def instance_starts(lines: list[Line]) -> list[int]:
    """Where each instance has its item count. Empty for a file of another kind."""
    return [place for place, line in enumerate(lines) if _ITEM_COUNT.fullmatch(line.text)]


def read_instance(name: str, lines: list[Line], overweight: str) -> Knapsack:
    """The instance whose item count is on the first of these lines."""
    header: dict[str, float] = {}
    items: list[list[float]] = []
    for line in lines:
        words = re.findall(r'[^\s,;:="]+', line.text)
        if words and is_number(words[0]):
            values = line.values()
            if len(values) != 4 or values[0] != len(items) + 1 or min(values) < 0:
                expected = f"item {len(items) + 1}'s number, profit, weight and 0 or 1"
                raise line.error(f"expected {expected}, none negative")
            items.append(values)
        elif items:
            break
        elif len(words) > 1 and words[0].lower() in ("n", "c", "z"):
            header[words[0].lower()] = line.value(" ".join(words[1:]))
    if header.get("c", -1) < 0:
        raise lines[0].error("this instance has no capacity, c, of 0 or more")
    if len(items) != header["n"] or not items:
        raise line.error(f"the instance has {len(items)} items, not {header['n']:g}")
    _, profits, weights, _ = np.array(items).T
    return knapsack(name, profits, weights, header["c"], overweight, header.get("z"))
