"""Dividing tasks into job arrays within a site's limits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm.site import Resources, Site
from pcmpi.store.plan import Stage, Task


@dataclass(frozen=True)
class JobArray:
    """Elements that ask for the same resources. Each runs its tasks one after another."""

    stage: Stage
    resources: Resources
    ranks: int
    workers: int
    minutes: int
    elements: list[list[Task]]

    @property
    def cpus(self) -> int:
        """For each rank."""
        return self.resources.cpus or self.workers

    @property
    def cpu_hours(self) -> float:
        return len(self.elements) * self.ranks * self.cpus * self.minutes / 60


def job_arrays(tasks: Sequence[Task], site: Site, free_slots: float) -> list[JobArray]:
    """Tasks are packed more tightly than the site asks only if they would not fit the queue."""
    groups: defaultdict[tuple[Stage, Resources, int, int], list[Task]] = defaultdict(list)
    for task in tasks:
        resources = site.resources_for(task.stage, task.algorithm)
        workers = task.rl_workers if task.stage == "train" else resources.cpus or task.rl_workers
        groups[task.stage, resources, task.ranks, workers].append(task)
    if len(groups) > free_slots:
        raise InputError(
            f"the study needs at least {len(groups)} jobs, but max_submitted leaves room for "
            f"{max(free_slots, 0)}"
        )
    counts = {shape: math.ceil(len(members) / shape[1].pack) for shape, members in groups.items()}
    while sum(counts.values()) > free_slots:
        # Take a job from the group whose elements would then still be the shortest.
        shape = min(
            (shape for shape in counts if counts[shape] > 1),
            key=lambda shape: shape[1].minutes * len(groups[shape]) / (counts[shape] - 1),
        )
        counts[shape] -= 1
    arrays = []
    for shape, members in groups.items():
        elements = [members[first :: counts[shape]] for first in range(counts[shape])]
        minutes = min(shape[1].minutes * len(elements[0]), site.max_minutes)
        arrays += [
            JobArray(*shape, minutes, elements[first : first + site.max_array_size])
            for first in range(0, len(elements), site.max_array_size)
        ]
    return arrays
