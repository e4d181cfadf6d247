"""What a stage is given to carry out one of a study's tasks."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pcmpi.processes.workers import Workers
from pcmpi.store import files
from pcmpi.store.plan import OUTPUT_KINDS, StudyTask
from pcmpi.study.planning import PlannedStudy


class Paused(Exception):  # noqa: N818
    """The task was asked to stop, and has saved what it can."""


@dataclass
class Execution:
    """A task with the means to run it. ``must_pause`` says that the scheduler wants it to stop."""

    planned: PlannedStudy
    task: StudyTask
    workers: Workers
    on_progress: Callable[[float], None]
    must_pause: Callable[[], bool]

    def __post_init__(self) -> None:
        self.design = self.planned.design(self.task)
        self.root = self.planned.plan.root
        self.output = self.root / self.task.output
        self.inputs = self.planned.plan.snapshot()
        self._cpu_at_start = time.process_time() + self.workers.cpu_seconds()

    def cpu_seconds(self) -> float:
        """What this process and its workers have spent on the task."""
        return time.process_time() + self.workers.cpu_seconds() - self._cpu_at_start

    def header(self) -> dict[str, Any]:
        design = self.design
        return self.inputs.seal(self.task) | {
            "algorithm": design.algorithm,
            "conditions": design.conditions,
            "seed": design.study.seed,
            "replicate": design.replicate,
        }

    def write(self, attributes: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        files.remove_leftovers(self.output.parent, self.output.name)
        header = self.header() | dict(attributes)
        files.write(self.output, OUTPUT_KINDS[self.task.stage], header, arrays)
