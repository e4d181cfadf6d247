"""Everything that is checked before a study writes a file or spends any compute."""

import shutil
from dataclasses import replace

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.errors import InputError, exit_as_error
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.registry import resolve
from pcmpi.search.setup import Setup
from pcmpi.store import files
from pcmpi.store.controllers import controller_for
from pcmpi.store.plan import STUDY_FILE
from pcmpi.study.baselines import STUDY_CONTROLLERS
from pcmpi.study.continuation import require_continuation
from pcmpi.study.design import Design
from pcmpi.study.loading import study_text
from pcmpi.study.planning import PlannedStudy
from pcmpi.tasks.outcomes import CURVE_POINTS
from pcmpi.tasks.search import task_for

_FILE_BYTES = 30_000
"""The size of an HDF5 file without its arrays."""
_RANK_BYTES = 32e9


def check(planned: PlannedStudy, only: Design | None = None, disk: bool = True) -> None:
    """Raise InputError unless the study can run in its folder. Writes nothing.

    With ``only``, the other algorithms' parts are not tried.
    """
    for name in planned.study.algorithm:
        resolve("algorithm", name)
    if planned.versions.errors:
        raise InputError(planned.versions.errors[0])
    require_continuation(planned)
    designs = [only] if only else list(planned.designs.values())
    with exit_as_error("a part of the study"):
        for design in designs:
            _check_memory(design)
        if disk:
            require_disk(planned)
        for design in designs:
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
    planned.versions.save()
    files.write_bytes(planned.plan.root / STUDY_FILE, study_text(planned.study).encode())


def disk_needed(planned: PlannedStudy) -> int:
    """Bytes that the unfinished tasks will write, roughly and on the high side."""
    total, largest, snapshot = 0, 0, planned.plan.snapshot()
    for task in planned.plan.of("train", "validate", "tune", "test"):
        if snapshot.is_done(task):
            continue
        design, size = planned.design(task), _FILE_BYTES
        if task.stage in ("train", "validate"):
            scenario = design.scenarios[task.subject]
            policies = design.pool_size(scenario)
            if task.stage == "train":
                weights = policies * design.architecture(scenario).weight_count
                state = scenario.ranks * design.needs(scenario).checkpoint_floats
                size += 4 * (weights + state) + 2 * _FILE_BYTES
            else:
                cells = policies * len(design.problems)
                # Both the output and the run store hold each run.
                size += 40 * cells * design.study.validation.runs
        elif task.stage == "test":
            runs = len(design.tested) * (len(design.controllers) + 4) * design.study.runs
            size += 24 * runs * CURVE_POINTS * (1 + len(design.parameters)) + 5_000_000
        total, largest = total + size, max(largest, size)
    # A merge holds its scenario twice for a moment.
    return total + 2 * largest


def _check_parts(design: Design) -> None:
    """Try every part once. This also compiles the kernels before many ranks need them."""
    for scenario in {s.learner: s for s in design.scenarios.values()}.values():
        scenario.settings.check(scenario.tasks)
        _try(design.setup, design.problems[0], Neural.blank(design.architecture(scenario)))
    for name in design.controllers:
        if name not in STUDY_CONTROLLERS:
            controller, setup = controller_for(name, design.setup, design.parameters)
            _try(setup, design.problems[0], controller)
    for member in design.problems + design.test_problems:
        task_for(design.setup, member).blank_view()


def _try(setup: Setup, member: Problem, controller: Controller) -> None:
    task = task_for(
        replace(setup, iterations=1, evaluations=None, on_convergence="continue"), member
    )
    task.run(controller, np.zeros(2, np.uint64))


def _check_memory(design: Design) -> None:
    for scenario in {s.learner: s for s in design.scenarios.values()}.values():
        needs = design.needs(scenario).memory
        if (size := 4 * sum(needs.values())) > _RANK_BYTES:
            raise InputError(
                f"learner.{scenario.learner} would need {size / 1e9:,.0f} GB a rank, and the limit "
                f"is {_RANK_BYTES / 1e9:.0f}; lower {max(needs, key=needs.__getitem__)}"
            )
