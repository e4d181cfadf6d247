"""Which version of each part a study's folder is working with.

``versions.json`` keeps the probes of every version of a part that the folder has met. A part that
matches none of them is a new version, whose number goes into the fingerprints of all that depends
on it. So stale results are never reused, and undoing a change makes the earlier ones count again.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pcmpi.core.problem import TOLERANCE, Problem
from pcmpi.core.registry import is_reference, source_digest
from pcmpi.core.seeds import digest
from pcmpi.problems.catalogue import is_built_in
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.store import files
from pcmpi.store.plan import VERSIONS_FILE
from pcmpi.study import probes
from pcmpi.study.probes import Probe


class Versions:
    """With ``probing`` off, every part is taken to be as it was when the folder was prepared.

    ``problems`` lists those that are named as ``module:object``, to be probed with their modules.

    Attributes
    ----------
    changes
        A sentence for each part that differs from the folder's last version of it.
    errors
        The errors of the problems that failed at their probe points.
    """

    def __init__(self, root: Path, problems: list[str], probing: bool = True) -> None:
        self._path, self._references, self._probing = root / VERSIONS_FILE, problems, probing
        stored = None
        with suppress(files.DamagedError):
            stored = files.read_json(self._path)
        parts = (stored or {}).get("parts", {})
        self._seen = {k: [Probe(**probe) for probe in part["probes"]] for k, part in parts.items()}
        self._current: dict[str, int] = {k: part["current"] for k, part in parts.items()}
        self._checked: set[str] = set()
        self._modules: dict[str, tuple[Probe, dict[str, Probe]]] = {}
        self._problems: dict[Problem, Problem] = {}
        self.changes: list[str] = []
        self.errors: list[str] = []

    def save(self) -> None:
        parts = {
            key: {"current": self._current[key], "probes": list(map(asdict, seen))}
            for key, seen in self._seen.items()
        }
        files.write_json(self._path, {"parts": parts})

    def code(self, kind: str, name: str, setup: Setup) -> str:
        """Changes whenever this part, as used with this algorithm, does."""
        source = source_digest(kind, name)
        if is_reference(name):
            module = name.partition(":")[0]
            return source + self._version(module, source, lambda: self._module(module)[0])[0]
        if kind not in ("algorithm", "controller", "state") or is_reference(setup.algorithm):
            return source
        run_probe = partial(
            probes.of_search, setup, **({} if kind == "algorithm" else {kind: name})
        )
        context = digest(source, setup.algorithm, str(sorted(setup.options.items())))
        return source + self._version(f"the {kind} {name}", context, run_probe)[0]

    def problem(self, reference: str, problem: Problem) -> Problem:
        """The problem with its version in its fingerprint, and with what its probe shows."""
        if problem not in self._problems:
            is_users = reference in self._references
            module = reference.partition(":")[0]
            suffix, probe = self._version(
                problem.name,
                problem.fingerprint,
                lambda: (
                    self._module(module)[1][reference] if is_users else probes.of_problem(problem)
                ),
            )
            suite = module.strip().lower() if is_built_in(reference) else "file"
            revision = "" if is_users else source_digest("problem", suite)
            found = problem.changed(fingerprint=problem.fingerprint + revision + suffix)
            if probe.spread and not is_built_in(reference):
                found.tolerance = TOLERANCE * min(probe.spread, 1.0)
            if probe.spread and is_users and problem.aliases:
                # Equal values within equal bounds show one objective under two names.
                found.aliases |= {f"values:{digest(probe.facts['its bounds'], probe.values)}"}
            self._problems[problem] = found
        return self._problems[problem]

    def _version(self, part: str, source: str, run_probe: Callable[[], Probe]) -> tuple[str, Probe]:
        """A suffix for fingerprints, which is empty for the first version, and its probe."""
        key = f"{part} ({source})"
        if self._probing and key not in self._checked:
            self._checked.add(key)
            if (now := run_probe()).error:
                self.errors.append(now.error)
            else:
                self._recognise(key, part, now)
        if key not in self._current:
            return "", Probe()
        number = self._current[key]
        return f"+{number}" if number else "", self._seen[key][number]

    def _recognise(self, key: str, part: str, now: Probe) -> None:
        seen = self._seen.setdefault(key, [now])
        if not (difference := seen[self._current.setdefault(key, 0)].difference(now)):
            return
        self.changes.append(f"{part} differs from the last run here in {difference}")
        if all(probe.difference(now) for probe in seen):
            seen.append(now)
        self._current[key] = next(k for k, probe in enumerate(seen) if not probe.difference(now))

    def _module(self, module: str) -> tuple[Probe, dict[str, Probe]]:
        if module not in self._modules:
            problems = [name for name in self._references if name.partition(":")[0] == module]
            with Workers(1) as worker:
                (self._modules[module],) = worker.map([partial(probes.of_module, module, problems)])
        return self._modules[module]
