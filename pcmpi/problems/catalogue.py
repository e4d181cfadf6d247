"""From the names that users type to problems."""

import functools
import glob
import math
import os
import re
import sys
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.core.problem import Problem
from pcmpi.core.registry import is_reference, load, source_digest
from pcmpi.core.seeds import digest
from pcmpi.problems import bbob, cec2017
from pcmpi.problems.environments import environment
from pcmpi.problems.files import pisinger
from pcmpi.problems.files.layouts import read_layout
from pcmpi.problems.files.tables import Table, find_header
from pcmpi.problems.files.text import Line, read_sheets
from pcmpi.problems.files.tsplib import is_tsplib, read_tsplib
from pcmpi.problems.generated import generated
from pcmpi.problems.knapsack import Knapsack, generated_knapsack, knapsack, thesis_knapsack
from pcmpi.problems.objectives import Objective
from pcmpi.problems.tsp import built_in_tsp, generated_tsp
from pcmpi.problems.varied import varied

MAX_PROBLEMS = 5000
_EXAMPLES = (
    "cec2017:f5:d10, bbob:f5:d10, knapsack:7, tsp:3, generated:1:d20, a file, or module:object"
)
_NUMBERS = {
    "cec2017": cec2017.FUNCTIONS,
    "bbob": bbob.FUNCTIONS,
    "knapsack": range(1, 24),
    "tsp": range(1, 24),
    "generated": (),
    "varied": (),
}


def problem(
    name: str | os.PathLike[str], *, overweight: str = "graded", capacity: float | None = None
) -> Problem:
    """The problem that a name stands for.

    Parameters
    ----------
    name
        ``cec2017:f5:d10``, ``bbob:f5:d10``, ``knapsack:7``, ``tsp:3``, ``generated:1:d20``, the
        path of a file, or ``module:object``. ``#3`` after a path picks its third instance or sheet.
    overweight
        What an overfull knapsack is worth: minus its excess if ``"graded"``, 1e-5 if ``"flat"``.
    capacity
        A knapsack's, in the unit of its weights. It replaces any that the problem has.
    """
    if capacity is not None and not 0 <= capacity < math.inf:
        raise InputError(f"the capacity must be a number of 0 or more, not {capacity}")
    found = _named(name, overweight, capacity)
    if capacity is None:
        return found
    if not isinstance(found, Knapsack):
        hint = "for a table of items, add the header 'profit,weight'"
        raise InputError(f"{found.name} is no knapsack, so it takes no capacity; {hint}")
    fresh = knapsack(found.name, found.space.profits, found.space.weights, capacity, overweight)
    return found.changed(space=fresh.space, optimum=fresh.optimum, fingerprint=fresh.fingerprint)


def _named(name: str | os.PathLike[str], overweight: str, capacity: float | None) -> Problem:
    if not isinstance(name, str | os.PathLike):
        raise InputError(
            f"{name!r} is no problem; give a name, or make one with "
            "pcmpi.objective(function, bounds)"
        )
    text = os.fspath(name)
    word = text.strip().lower()
    if overweight not in ("graded", "flat"):
        raise InputError(f"overweight must be 'graded' or 'flat', not {overweight!r}")
    if match := re.fullmatch(r"cec2017:f(\d+):d(\d+)", word):
        return cec2017.cec2017(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"bbob:f(\d+):d(\d+)(?::i(\d+))?", word):
        return bbob.bbob(int(match[1]), int(match[2]), int(match[3] or 1))
    if match := re.fullmatch(r"generated:(\d+):d(\d+)", word):
        return generated(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"varied:(\d+):d(\d+)", word):
        return varied(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"knapsack:(\d+):n(\d+)", word):
        return generated_knapsack(int(match[1]), int(match[2]), overweight)
    if match := re.fullmatch(r"tsp:(\d+):n(\d+)", word):
        return generated_tsp(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"knapsack:(\d+)", word):
        return thesis_knapsack(int(match[1]), overweight)
    if match := re.fullmatch(r"tsp:(\d+)", word):
        return built_in_tsp(int(match[1]))
    if match := re.fullmatch(r"(gym|metaworld):(.+)", text):
        return environment(match[1], match[2])
    path, instance = _split_instance(text)
    if os.path.isfile(path):  # noqa: PTH113 (a name of any length may come here)
        return _from_file(path, _version(path), instance, overweight, capacity)
    if is_reference(text) and not is_built_in(text):
        return _from_module(text)
    raise InputError(f"unknown problem {text!r}; give a name such as {_EXAMPLES}")


def is_built_in(name: str) -> bool:
    suite, colon, _ = name.strip().lower().partition(":")
    return bool(colon) and suite in (*_NUMBERS, "gym", "metaworld")


def expand(patterns: Iterable[str]) -> list[str]:
    """The names that these stand for, each once.

    A built-in name's number may be ``*`` or a range such as ``3-10``. A path may be a glob, and a
    file of several instances stands for them all.
    """
    names: dict[str, None] = {}
    for pattern in patterns:
        names |= dict.fromkeys(_numbered(pattern) if is_built_in(pattern) else _matching(pattern))
        if len(names) > MAX_PROBLEMS:
            raise InputError(f"a study may have at most {MAX_PROBLEMS:,} problems")
    return list(names)


def _numbered(pattern: str) -> list[str]:
    match = re.fullmatch(
        r"(\w+):f?(?:\*|(\d+)-f?(\d+))(:[dn]\d+(?::i\d+)?)?", pattern.strip().lower()
    )
    if match is None:
        return [pattern]
    suite, numbers = match[1], _NUMBERS.get(match[1], ())
    if match[2]:
        span = range(int(match[2]), int(match[3]) + 1)[: MAX_PROBLEMS + 1]
        numbers = [number for number in span if (suite, number) != ("cec2017", 2)]
    if not numbers:
        raise InputError(f"{pattern!r} names no problem; give a range such as 1-20")
    letter = "f" if suite in ("cec2017", "bbob") else ""
    return [f"{suite}:{letter}{number}{match[4] or ''}" for number in numbers]


def _matching(pattern: str) -> list[str]:
    path, instance = _split_instance(pattern)
    found = [str(path)] if path.is_file() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    names = []
    for file in filter(os.path.isfile, found):
        count = len(_instances(Path(file), _version(Path(file))))
        numbers = [instance] if instance else range(1, count + 1) if count > 1 else []
        names += [f"{file}#{number}" for number in numbers] or [file]
    if not names and "*" in pattern:
        raise InputError(f"no file matches {pattern!r}")
    return names or [pattern]


def _split_instance(text: str) -> tuple[Path, int | None]:
    match = re.fullmatch(r"(.+)#(\d+)", text)
    if match and not os.path.isfile(text):  # noqa: PTH113
        return Path(match[1]).expanduser(), int(match[2])
    return Path(text).expanduser(), None


def _version(path: Path) -> tuple[int, int, int]:
    """Changes with the file, so that the caches below never serve an old one."""
    facts = path.stat()
    return facts.st_ino, facts.st_mtime_ns, facts.st_size


@functools.lru_cache(maxsize=1)
def _instances(path: Path, version: object) -> list[list[Line]]:
    """The lines of each instance in a file: of each sheet, or of each of Pisinger's."""
    instances = []
    for lines in read_sheets(path):
        starts = [] if is_tsplib(lines) else pisinger.instance_starts(lines)
        instances += [lines[slice(*ends)] for ends in pairwise([*starts, None])] or [lines]
    return instances


@functools.lru_cache(maxsize=MAX_PROBLEMS)
def _from_file(
    path: Path, version: object, instance: int | None, overweight: str, capacity: float | None
) -> Problem:
    instances = _instances(path, version)
    count = len(instances)
    if (instance is None and count > 1) or (instance is not None and not 1 <= instance <= count):
        raise InputError(
            f"{path} holds {count} instances or sheets; pick one from {path}#1 to #{count}"
        )
    lines, stem = instances[(instance or 1) - 1], Path(path.name.removesuffix(".gz")).stem
    name = f"{stem}#{instance}" if count > 1 else stem
    if is_tsplib(lines):
        return read_tsplib(name, lines)
    if pisinger.instance_starts(lines[:1]):
        return pisinger.read_instance(name, lines, overweight)
    if header := find_header(lines):
        table = Table(lines, *header)
        return table.items(name, overweight, capacity) if table.holds_items else table.cities(name)
    return read_layout(name, lines, overweight)


@functools.cache
def _from_module(reference: str) -> Problem:
    found = load(reference)
    if not isinstance(found, Problem):
        raise InputError(
            f"{reference} is no problem; make it with pcmpi.objective(function, bounds)"
        )
    found = found.changed(
        name=found.name or reference.partition(":")[2],
        fingerprint=digest(found.fingerprint, reference, source_digest("problem", reference)),
    )
    if not found.family:
        found.family, found.aliases = _first_name(found, reference), frozenset([reference])
    if isinstance(found, Objective):
        found.reference = reference
    return found


def _first_name(found: Problem, reference: str) -> str:
    """The first name that an objective's function has, however many objectives are made of it."""
    if isinstance(found, Objective):
        for module in (getattr(found.function, "__module__", ""), reference.partition(":")[0]):
            for name, value in getattr(sys.modules.get(module), "__dict__", {}).items():
                if (value.function if isinstance(value, Objective) else value) is found.function:
                    return f"{module}:{name}"
    return reference
