"""What a running task is given."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcmpi.core.problem import Problem
from pcmpi.processes.workers import Workers
from pcmpi.store import files
from pcmpi.store.plan import OUTPUT_KINDS, StudyTask
from pcmpi.study.planning import PlannedStudy
from pcmpi.tasks.protocol import Task
from pcmpi.tasks.search import task_for


class Paused(Exception):  # noqa: N818
    """The task was asked to stop, and has saved what it can."""


@dataclass
class Job:
    """A task with the means to run it.

    Attributes
    ----------
    must_pause
        Whether the scheduler wants the task to stop soon.
    """

    planned: PlannedStudy
    task: StudyTask
    workers: Workers
    on_progress: Callable[[float], None] = field(default=lambda share: None)
    must_pause: Callable[[], bool] = field(default=lambda: False)

    def __post_init__(self) -> None:
        self.design = self.planned.design(self.task)
        self.root = self.planned.plan.root
        self.output = self.root / self.task.output
        self.inputs = self.planned.plan.snapshot()
        self._cpu_at_start = time.process_time() + self.workers.cpu_seconds()

    @property
    def checkpoint_seconds(self) -> float:
        """For the stages after training, whose steps can be far shorter than a write."""
        return max(self.design.study.training.checkpoint_seconds, 10)

    def cpu_seconds(self) -> float:
        """What this process and its workers have spent on the task."""
        return time.process_time() + self.workers.cpu_seconds() - self._cpu_at_start

    def on(self, problem: Problem) -> Task:
        return task_for(self.design.setup, problem, self.workers)

    def earlier_output(self) -> files.Record | None:
        """What an earlier run of this task left, however out of date."""
        kind = OUTPUT_KINDS[self.task.stage]
        try:
            return files.read(self.output, kind) if self.output.exists() else None
        except files.DamagedError:
            return None

    def header(self) -> dict[str, Any]:
        design = self.design
        return self.inputs.seal(self.task) | {
            "algorithm": design.algorithm,
            "conditions": design.conditions,
            "seed": design.study.seed,
            "replicate": design.replicate,
            "cpu_seconds": self.cpu_seconds(),
        }

    def write(self, attributes: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        files.remove_leftovers(self.output.parent, self.output.name)
        header = self.header() | dict(attributes)
        files.write(self.output, OUTPUT_KINDS[self.task.stage], header, arrays)

    def folder_of(self, task: StudyTask) -> Path:
        return (self.root / task.output).parent
