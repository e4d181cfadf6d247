"""Probes: short, seeded runs of a study's parts, whose results show whether a part has changed."""

import hashlib
import os
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pcmpi.core.arrays import Array
from pcmpi.core.errors import InputError
from pcmpi.core.problem import Problem
from pcmpi.core.registry import load, resolve
from pcmpi.core.seeds import digest
from pcmpi.core.spaces import Bits, Box, Space, Tours
from pcmpi.problems import catalogue
from pcmpi.search.setup import Setup
from pcmpi.tasks.outcomes import Batch
from pcmpi.tasks.search import task_for

_POINTS = 8
_SMALL_PROBLEMS = ("generated:0:d4", "knapsack:1", "tsp:1")
_HASHED_BYTES = 250_000_000
_SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr/lib", "/usr/share")


@dataclass(frozen=True)
class Probe:
    """What a probe found.

    Attributes
    ----------
    facts
        Digests by name, such as of a problem's bounds or of a file that it read.
    values
        Empty unless they repeat exactly.
    precision
        The share by which another processor's rounding may change the values.
    """

    facts: dict[str, str] = field(default_factory=dict)
    values: list[float] = field(default_factory=list)
    precision: float = 1e-9
    error: str = ""

    def difference(self, other: "Probe") -> str:
        """What differs between two probes of one part, of all that both of them know."""
        for name, fact in self.facts.items():
            if other.facts.get(name, fact) != fact:
                return name
        if not (self.values and other.values):
            return ""
        slack = self.precision * self.spread
        same = len(self.values) == len(other.values) and np.allclose(
            self.values, other.values, self.precision, slack, equal_nan=True
        )
        return "" if same else "its values"

    @property
    def spread(self) -> float:
        """The typical distance between the values, or 0 if they show none."""
        distinct = np.unique([value for value in self.values if np.isfinite(value)])
        return float(np.median(np.diff(distinct))) if len(distinct) > 1 else 0.0


def of_problem(problem: Problem) -> Probe:
    space, points = problem.space, probe_points(problem.space)
    corners = [space.lower.tolist(), space.upper.tolist()] if isinstance(space, Box) else []
    optimum = None if problem.optimum is None else float(problem.optimum)
    kind = "Bits" if isinstance(space, Bits) else type(space).__name__
    facts = {
        "its bounds": digest(kind, int(space.dimension), corners),
        "its direction or optimum": digest(bool(problem.maximise), optimum),
    }
    if points is None:
        return Probe(facts)
    first, second = problem.evaluate(points), problem.evaluate(points)
    return Probe(facts, first.tolist() if np.array_equal(first, second, equal_nan=True) else [])


def of_search(setup: Setup, controller: str = "", state: str = "") -> Probe:
    """A few iterations of a built-in algorithm: its best costs, or a built-in state's features."""
    brief = Setup(setup.algorithm, setup.options, population=12, iterations=6)
    tasks = (task_for(brief, catalogue.problem(name)) for name in _SMALL_PROBLEMS)
    if (task := next((task for task in tasks if task.suits_problem()), None)) is None:
        return Probe()
    seen: list[float] = []

    def note(batch: Batch) -> None:
        seen.extend([batch.view.observe(state).mean()] if state else batch.view.costs.mean(axis=1))

    seeds = np.arange(2, dtype=np.uint64)
    for part in task.batches(len(seeds)):
        task.drive(resolve("controller", controller or "random")(), seeds[part], note)
    return Probe(values=list(map(float, seen)), precision=1e-4)


def of_module(module: str, problems: Sequence[str]) -> tuple[Probe, dict[str, Probe]]:
    """Probe the files that a user's module uses, and its problems. It needs a fresh process."""
    read: set[str] = set()
    written: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            (written if writes else read).add(os.path.realpath(os.fsdecode(arguments[0])))

    def digests() -> dict[Path, str]:
        modules = (sys.modules[name] for name in set(sys.modules) - loaded)
        sources = filter(None, (getattr(m, "__dict__", {}).get("__file__") for m in modules))
        paths = map(Path, {*read, *map(os.path.realpath, sources)} - written)
        return {path: _file_digest(path) for path in sorted(paths) if _is_users(path)}

    loaded = set(sys.modules)
    sys.addaudithook(note)
    own_file = Path(getattr(load(module), "__file__", None) or ".").resolve()
    for name in problems:
        _tried(name)
    before = digests()
    probes = {name: _tried(name) for name in problems}
    # A file that changes meanwhile, such as a simulator's output, is no input.
    files = {
        os.path.relpath(path, own_file.parent): now
        for path, now in digests().items()
        if before.get(path) == now and path != own_file
    }
    return Probe(files), {name: replace(p, facts=files | p.facts) for name, p in probes.items()}


def _tried(name: str) -> Probe:
    try:
        return of_problem(catalogue.problem(name))
    except InputError as error:
        return Probe(error=f"{name}: {error}")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return Probe(error=f"{name} failed with {cause} ({place.filename}, line {place.lineno})")


def probe_points(space: Space) -> Array | None:
    # numpy promises never to change this generator's numbers.
    shares = np.random.RandomState(0).random_sample((_POINTS, space.dimension))
    if isinstance(space, Box):
        return np.minimum(space.lower + shares * (space.upper - space.lower), space.upper)
    if isinstance(space, Bits):
        return shares < np.geomspace(0.05, 0.9, _POINTS)[:, None]
    return shares.argsort(axis=1) if isinstance(space, Tours) else None


def _is_users(path: Path) -> bool:
    """Whether a file is neither the system's, an installed library's, nor a cache of code."""
    installed = (sysconfig.get_path("stdlib"), Path(__file__).parents[1], *_SYSTEM_FOLDERS)
    return (
        path.is_file()
        and path.suffix not in (".pyc", ".nbi", ".nbc")
        and {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        and not any(part.endswith(".egg-info") for part in path.parts)
        and not any(path.is_relative_to(Path(folder).resolve()) for folder in installed)
    )


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return digest(path.stat().st_size, hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest())
