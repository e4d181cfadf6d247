"""Everything that is checked before a study writes a file or spends any compute."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.errors import InputError
from pcmpi.core.policy import Architecture
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.registry import resolve
from pcmpi.problems.catalogue import expand, problem
from pcmpi.rollouts.episodes import CURVE_POINTS, drive
from pcmpi.rollouts.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.store import files
from pcmpi.store.plan import PLAN_FILE, STUDY_FILE
from pcmpi.store.pool import ScenarioStore
from pcmpi.study.controllers import controller_for
from pcmpi.study.design import Design
from pcmpi.study.loading import study_text
from pcmpi.study.planning import STUDY_CONTROLLERS, PlannedStudy

_FILE_BYTES = 30_000
"""What an HDF5 file takes besides its arrays."""


def check(planned: PlannedStudy, only: Design | None = None, disk: bool = True) -> None:
    """Raise InputError unless the study can run in its folder. Writes nothing.

    With ``only``, the other algorithms' parts are not tried.
    """
    root, study = planned.plan.root, planned.study
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file, not a folder")
    ours = (STUDY_FILE, "results.h5", "runs.csv", "report.html", "figures", "tables")
    # The plan is written first and looked for last, as many tasks may start one folder at once.
    taken = [name for name in ours if (root / name).exists()]
    if taken and not (root / PLAN_FILE).exists():
        raise InputError(f"{root} holds no study, and its {taken[0]} would be overwritten")
    for name in study.algorithm:
        resolve("algorithm", name)
    for design in planned.designs.values():
        _check_against_stored(design, root)
    if disk:
        require_disk(planned)
    for design in [only] if only else planned.designs.values():
        _check_parts(design)


def require_disk(planned: PlannedStudy) -> None:
    root = planned.plan.root
    nearest = next(folder for folder in (root, *root.absolute().parents) if folder.exists())
    needed, free = disk_needed(planned), shutil.disk_usage(nearest).free
    if needed > free:
        sizes = f"{needed / 1e6:,.0f} MB, but only {free / 1e6:,.0f} MB are free"
        raise InputError(f"the rest of the study needs about {sizes} in {nearest}")


def save(planned: PlannedStudy) -> None:
    planned.plan.write()
    files.write_bytes(planned.plan.root / STUDY_FILE, study_text(planned.study).encode())


def notices(planned: PlannedStudy) -> list[str]:
    """What the study names but will leave out."""
    study, used = planned.study, planned.plan.variants[0].problems
    lines = [
        f"No problem suits {name}; it is left out." for name in study.algorithms if name not in used
    ]
    names = {problem(name).name for name in expand(study.problems)}
    if unused := names.difference(*used.values()):
        lines.append(f"{len(unused)} problems, such as {min(unused)}, suit no algorithm here.")
    for algorithm in used:
        design = planned.designs["", algorithm]
        if len(design.families) < (2 if design.study.validation.own_problems else 3):
            lines.append(f"{algorithm} has too few problems to select a policy for a held-out one.")
    return lines


def disk_needed(planned: PlannedStudy) -> int:
    """Bytes that the unfinished tasks will write, roughly and on the high side."""
    total, largest, snapshot = 0, 0, planned.plan.snapshot()
    architectures: dict[tuple[Design, str], Architecture] = {}
    for task in planned.plan.of("train", "validate", "tune", "test"):
        if snapshot.is_done(task):
            continue
        design, size = planned.design(task), _FILE_BYTES
        if task.stage in ("train", "validate"):
            scenario = design.scenarios[task.subject]
            # A wall-clock budget comes with an epoch limit that is rarely meant to be reached.
            epochs = min(scenario.epochs, 100) if design.study.training.seconds else scenario.epochs
            policies = (
                scenario.ranks
                * epochs
                * scenario.settings.policies_per_epoch(len(scenario.problems))
            )
            if task.stage == "train":
                if (kind := (design, scenario.learner)) not in architectures:
                    architectures[kind] = scenario.settings.architecture(
                        scenario.tasks(Workers(0))[0]
                    )
                architecture = architectures[kind]
                decisions = design.setup.iterations // architecture.interval
                state = scenario.settings.checkpoint_floats(
                    architecture, len(scenario.problems), decisions
                )
                size += (
                    4 * (policies * architecture.weight_count + scenario.ranks * state)
                    + 2 * _FILE_BYTES
                )
            else:
                cells = policies * len(design.problems)
                size += 16 * cells * design.study.validation.runs
        elif task.stage == "test":
            runs = len(design.problems) * (len(design.controllers) + 4) * design.study.runs
            size += 16 * runs * CURVE_POINTS * (1 + len(design.setup.parameters)) + 5_000_000
        total, largest = total + size, max(largest, size)
    # A merge holds its scenario twice for a moment.
    return total + 2 * largest


def _check_parts(design: Design) -> None:
    """Try every part once. This also compiles the kernels before many ranks need them."""
    for scenario in {s.learner: s for s in design.scenarios.values()}.values():
        tasks = scenario.tasks(Workers(0))
        scenario.settings.check(tasks)
        architecture = scenario.settings.architecture(tasks[0])
        blank = Neural(architecture, np.zeros(architecture.weight_count, np.float32))
        _try(design.setup, design.problems[0], blank)
    for name in design.controllers:
        if name not in STUDY_CONTROLLERS:
            controller, setup = controller_for(name, design.setup)
            _try(setup, design.problems[0], controller)
    for member in design.problems:
        design.setup.build(member.space, runs=1)


def _try(setup: Setup, member: Problem, controller: Controller) -> None:
    brief = replace(setup, iterations=1, evaluations=None)
    drive(brief, member, controller, np.zeros(2, np.uint64), lambda search: None)


def _check_against_stored(design: Design, root: Path) -> None:
    for scenario in design.scenarios.values():
        stored = ScenarioStore(root / design.folder(scenario)).progress()
        if stored is None:
            continue
        where = f"{root} has trained {design.algorithm}"
        for key in sorted({*stored["settings"], *scenario.identity}):
            then, now = stored["settings"].get(key), scenario.identity.get(key)
            if then != now:
                by_content = key.startswith("problems.") or key.endswith("code")
                change = f"another {key}" if by_content else f"{key} = {then}, not {now}"
                raise InputError(f"{where} with {change}; undo the change or use a new folder")
        if stored["epochs"] > scenario.epochs:
            raise InputError(f"{where} for {stored['epochs']} epochs; epochs can only be raised")
