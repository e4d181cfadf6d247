"""Packing tasks into job arrays that ask for what they need, within a site's limits."""

import heapq
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pcmpi.launch.slurm.site import Resources, Site
from pcmpi.store.plan import PHASES, Stage, StudyTask
from pcmpi.study.durations import Work

_MARGIN = 2.0
"""Time is asked for as this multiple of the estimate. A job that runs out requeues itself."""
_SPARE_MINUTES = 1.5
"""The least margin, for start-up and for the time limit's warning, which may come 30 s early."""
_UNESTIMATED_MINUTES = 60
_MOST_CPUS: dict[Stage, int] = {"validate": 4, "tune": 2, "test": 8, "report": 1}
_MOST_ARRAYS = 8
"""The most arrays for one kind of task. Beyond that, jobs get longer, to spare sbatch."""


@dataclass(frozen=True)
class JobArray:
    """Elements that ask for the same resources. Each runs its tasks one after another."""

    resources: Resources
    ranks: int
    workers: int
    minutes: int
    elements: list[list[StudyTask]]

    @property
    def stages(self) -> list[Stage]:
        return list(dict.fromkeys(task.stage for tasks in self.elements for task in tasks))

    @property
    def phase(self) -> int:
        """The latest phase of its tasks."""
        return next(k for k, stages in enumerate(PHASES) if self.stages[-1] in stages)

    @property
    def cpus(self) -> int:
        """The CPUs of each rank."""
        return self.resources.cpus or self.workers

    @property
    def cpu_hours(self) -> float:
        return len(self.elements) * self.ranks * self.cpus * self.minutes / 60


@dataclass(frozen=True)
class _Group:
    """Tasks that can share jobs, in the order of their phases, with the minutes allowed to each."""

    resources: Resources
    ranks: int
    workers: int
    tasks: list[StudyTask]
    minutes: list[float]

    @property
    def trains(self) -> bool:
        return self.tasks[0].stage == "train"

    def usual_jobs(self, site: Site) -> int:
        """The number of jobs that makes each as long as the longest task or the site's minimum."""
        if self.tasks[0].stage != self.tasks[-1].stage:
            return 1
        if self.resources.pack:
            count = math.ceil(len(self.tasks) / self.resources.pack)
        else:
            shortest = min(_MARGIN * site.min_minutes, site.max_minutes)
            total, longest = sum(self.minutes), max(self.minutes)
            # All jobs ask for the longest one's time, so they must hold equally many tasks.
            tasks_each = math.ceil(shortest / longest)
            count = math.ceil(round(total / longest) / tasks_each) if total > 2 * shortest else 1
        return min(max(count, 1), _MOST_ARRAYS * site.max_array_size)


def job_arrays(
    tasks: Sequence[StudyTask],
    work: Callable[[StudyTask], Work | None],
    site: Site,
    free_slots: float = math.inf,
    may_join: bool = True,
) -> list[JobArray]:
    """At most ``free_slots`` jobs, which must be at least 1.

    With ``may_join``, the stages after training share one job if together they are short.
    """
    groups = _groups(tasks, work, site)
    training, later = ([g for g in groups if g.trains == trains] for trains in (True, False))
    if len(groups) > free_slots or (may_join and _are_brief(later, site)):
        later = _joined(later)
    if len(training) + len(later) > free_slots:
        training = _joined(training)
    groups = training + later
    if len(groups) > free_slots:
        groups = _joined(groups)
    counts = [group.usual_jobs(site) for group in groups]
    while sum(counts) > free_slots:
        # Take jobs from the group whose elements would then still be the shortest.
        fewer = [
            count - max(min(count // 20, int(sum(counts) - free_slots)), 1) for count in counts
        ]
        _, k = min((sum(g.minutes) / fewer[k], k) for k, g in enumerate(groups) if fewer[k])
        counts[k] = fewer[k]
    return [a for g, count in zip(groups, counts, strict=True) for a in _arrays(g, count, site)]


def _groups(
    tasks: Sequence[StudyTask], work: Callable[[StudyTask], Work | None], site: Site
) -> list[_Group]:
    alike: defaultdict[tuple[object, ...], list[StudyTask]] = defaultdict(list)
    for task in (task for stages in PHASES for s in stages for task in tasks if task.stage == s):
        resources = site.resources_for(task.stage, task.algorithm)
        workers = task.rl_workers if task.stage == "train" else 0
        alike[task.stage, repr(resources), task.ranks, workers].append(task)
    groups = []
    for members in alike.values():
        first = members[0]
        resources = site.resources_for(first.stage, first.algorithm)
        needs = [None if resources.minutes else work(task) for task in members]
        workers = first.rl_workers
        if first.stage != "train":
            workers = resources.cpus or _cpus(first.stage, needs, site)
        cpus = min(workers, resources.cpus or workers)
        minutes = [
            _MARGIN * need.seconds(cpus) / 60 if need else resources.minutes or _UNESTIMATED_MINUTES
            for need in needs
        ]
        groups.append(_Group(resources, first.ranks, workers, members, minutes))
    return groups


def _cpus(stage: Stage, needs: list[Work | None], site: Site) -> int:
    """The CPUs of a job: as many as still have the site's minimum of work each."""
    usual = statistics.fmean(need.shared if need else math.inf for need in needs)
    most = min(_MOST_CPUS[stage], site.node_cpus or math.inf)
    return int(min(max(usual / (60 * site.min_minutes), 1), most))


def _are_brief(groups: list[_Group], site: Site) -> bool:
    """Whether they would fit one short job, and the profile tells them apart by memory alone."""
    asked = {repr(group.resources.model_dump(exclude={"memory_gb"})) for group in groups}
    total = sum(sum(group.minutes) for group in groups)
    return len(asked) == 1 and not groups[0].resources.pack and total <= _MARGIN * site.min_minutes


def _joined(groups: list[_Group]) -> list[_Group]:
    """One group in place of several. It goes where the first would, with the most that any asks."""
    if len(groups) < 2:
        return groups
    # Later stages run on one rank, so their CPUs must not be asked for on every rank of training.
    sizing = [group for group in groups if group.trains == groups[0].trains]
    workers = max(group.workers for group in sizing)
    resources = groups[0].resources.model_copy(
        update={
            "cpus": max(group.resources.cpus or group.workers for group in sizing),
            "memory_gb": max(group.resources.memory_gb for group in groups),
            "gpus_per_node": max(group.resources.gpus_per_node for group in groups),
            "minutes": min(group.resources.minutes for group in groups),
        }
    )
    tasks = [task for group in groups for task in group.tasks]
    minutes = [m * max(group.workers / workers, 1) for group in groups for m in group.minutes]
    return [_Group(resources, max(group.ranks for group in groups), workers, tasks, minutes)]


def _arrays(group: _Group, count: int, site: Site) -> list[JobArray]:
    """The longest task goes first, each to the job that has least so far."""
    loads: list[tuple[float, int, list[int]]] = [(0.0, k, []) for k in range(count)]
    for task in sorted(range(len(group.tasks)), key=lambda task: -group.minutes[task]):
        load, k, members = loads[0]
        heapq.heapreplace(loads, (load + group.minutes[task], k, [*members, task]))
    elements = [
        [group.tasks[k] for k in members] for members in sorted(sorted(m) for *_, m in loads)
    ]
    longest = max(load for load, *_ in loads)
    if not group.resources.minutes:
        longest = max(longest, longest / _MARGIN + _SPARE_MINUTES, site.min_minutes)
    minutes = min(math.ceil(longest), site.max_minutes)
    whole = JobArray(group.resources, group.ranks, group.workers, minutes, [])
    size = site.max_array_size
    return [replace(whole, elements=elements[k : k + size]) for k in range(0, count, size)]
