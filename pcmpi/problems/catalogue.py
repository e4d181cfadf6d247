"""From the names that users type to problems."""

import os
import re
from collections.abc import Iterable

from pcmpi.core.errors import InputError
from pcmpi.core.problem import Problem
from pcmpi.problems.cec2017 import FUNCTIONS, cec2017


def problem(name: str | os.PathLike[str], *, overweight: str = "graded") -> Problem:
    """The problem with this name, such as ``"cec2017:f5:d10"``."""
    text = os.fspath(name)
    if match := re.fullmatch(r"cec2017:f(\d+):d(\d+)", text.strip().lower()):
        return cec2017(int(match[1]), int(match[2]))
    raise InputError(f"unknown problem {text!r}; names look like cec2017:f5:d10")


def expand(patterns: Iterable[str]) -> list[str]:
    """The names that these stand for, each once. ``cec2017:*:d10`` is all 29 functions."""
    names = []
    for pattern in patterns:
        if match := re.fullmatch(r"cec2017:f?\*:(d\d+)", pattern.strip().lower()):
            names += [f"cec2017:f{function}:{match[1]}" for function in FUNCTIONS]
        else:
            names.append(pattern)
    return list(dict.fromkeys(names))
