"""Queueing what is missing from a study, chained so that nothing stays on the login node."""

import math
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.accounting import allowance
from pcmpi.launch.slurm.arrays import JobArray, job_arrays
from pcmpi.launch.slurm.ledger import JOB_PREFIX, Entry, Ledger, array_of
from pcmpi.launch.slurm.scripts import Script, warning_seconds
from pcmpi.launch.slurm.site import Site
from pcmpi.launch.status import Survey
from pcmpi.store.claims import ClaimError, Owner, TaskState
from pcmpi.store.plan import PLAN_FILE, Plan, StudyTask
from pcmpi.study import preparation
from pcmpi.study.durations import Durations
from pcmpi.study.planning import PlannedStudy

_OVER_THE_LIMIT = re.compile(r"(Max|Grp)Submit|job submit limit")
_FALLBACK_SLOTS = (64, 8, 2, 1)
"""Numbers of jobs to try in turn, where sbatch enforces a limit that could not be read."""


class Submission:
    """The tasks of a study that are neither done, queued nor running, as job arrays."""

    def __init__(self, planned: PlannedStudy, site: Site, dry_run: bool = False) -> None:
        self.planned, self.site, self.root = planned, site, planned.plan.root.absolute()
        mine = [] if dry_run else [(site.cluster, os.getuid())]
        self._survey = survey = Survey(planned.plan, mine, 0 if dry_run else commands.PATIENCE)
        self._ledger, self._durations = survey.ledger, Durations(planned)
        self._cluster = site.cluster or survey.queue.cluster
        self._active = {key: place for key, place in survey.placements.items() if place.is_active}
        tasks = planned.plan.tasks.values()
        self.tasks = [t for t in tasks if not (t.key in self._active or survey.snapshot.is_done(t))]
        self._require_same_tasks()
        self._slots: float = site.max_submitted or math.inf
        if self.tasks and not dry_run:
            survey.require_free(self.tasks)
            self._read_limits()
        self.arrays = self._pack()
        self.scripts = [self._script(array, self._entry(array)).text for array in self.arrays]

    def submit(self) -> None:
        """Save the study and queue all of its arrays, or else none."""
        with self._alone():
            preparation.save(self.planned)
            for task in self.tasks:
                self._survey.state(task).clear_failure()
            while not self._queue_all():
                self.arrays = self._pack()

    def _pack(self) -> list[JobArray]:
        # Joined stages could not be put in order with the jobs of an earlier submission.
        return job_arrays(self.tasks, self._durations.of, self.site, self._slots, not self._active)

    def _read_limits(self) -> None:
        queue, site = self._survey.queue, self.site
        if (jobs := queue.jobs(site.cluster, os.getuid())) is None:
            raise InputError(f"cannot submit, as {queue.silence}")
        for place in self._active.values():
            if queue.other(place.entry.cluster) != queue.other(self._cluster):
                raise InputError(
                    f"{self.root} has jobs on the cluster {place.entry.cluster}; submit it there"
                )
        queued = sum(job.is_active for job in jobs.values())
        if queued >= self._slots:
            raise InputError(f"you have {queued} jobs, and max_submitted leaves room for no more")
        self._slots -= queued
        with suppress(InputError):
            allowed = allowance(self._cluster, site.partition, site.account, site.qos)
            # Some of the user's jobs may count against another limit, so sbatch has the last word.
            self._slots = min(self._slots, max(allowed.jobs - queued, 1))
        if not queue.other(self._cluster):
            size = max(int(queue.configuration.get("MaxArraySize", site.max_array_size)), 1)
            self.site = site.model_copy(update={"max_array_size": min(site.max_array_size, size)})

    def _queue_all(self) -> bool:
        """False if the site's limit on jobs calls for fewer. Nothing is left queued then."""
        phases = {array_of(place.job): place.entry.phase for place in self._active.values()}
        earlier, entries = list(phases), []
        try:
            for array in self.arrays:
                entries.append(entry := self._entry(array))
                self._ledger.write(entry)
                after = _dependency(phases, entry.phase)
                job = self._script(array, entry).queue(*[f"--dependency={after}"] * bool(after))
                self._ledger.write(replace(entry, id=job))
                phases[job] = entry.phase
        except commands.OutageError as error:
            raise InputError(
                f"{error}; the study may be queued in part, so submit again"
            ) from error
        except (InputError, KeyboardInterrupt) as error:
            self._withdraw(entries)
            count = sum(len(array.elements) for array in self.arrays)
            if _OVER_THE_LIMIT.search(str(error)) and count > 1:
                self._slots = next(slots for slots in _FALLBACK_SLOTS if slots < count)
                return False
            cause = str(error) or "interrupted"
            raise InputError(f"{cause}; nothing new is queued") from error
        self._hold_back(earlier if entries else [], phases)
        return True

    def _withdraw(self, entries: Sequence[Entry]) -> None:
        self._ledger.cancel(list(entries))
        for entry in entries:
            self._ledger.path(entry).unlink(missing_ok=True)

    def _hold_back(self, arrays: list[str], phases: dict[str, int]) -> None:
        """Make jobs of an earlier submission wait for the tasks that are being rerun."""
        update = partial(commands.slurm, "scontrol", *commands.on(self.site.cluster), "update")
        for array in arrays:
            if after := _dependency(phases, phases[array]):
                # One that has started cannot wait. Its result is then partial, and is redone later.
                with suppress(InputError):
                    commands.patiently(partial(update, f"JobId={array}", f"Dependency={after}"))

    def _entry(self, array: JobArray) -> Entry:
        return Entry(
            name=f"{JOB_PREFIX}{array.stages[0]}-{uuid.uuid4().hex[:8]}",
            number=1 + max((entry.number for entry in self._ledger.entries), default=0),
            phase=array.phase,
            elements=[[task.key for task in tasks] for tasks in array.elements],
            ranks=array.ranks,
            workers=array.workers,
            warning_seconds=warning_seconds(array, self.site),
            max_requeues=self.site.max_requeues,
            origin=str(self.root.resolve()),
            cluster=self._cluster,
        )

    def _script(self, array: JobArray, entry: Entry) -> Script:
        arguments = ("-m", "pcmpi.launch.slurm", str(self._ledger.path(entry)))
        return Script(self._ledger.folder, self.site, array, entry.name, arguments)

    def _require_same_tasks(self) -> None:
        if self._active and (self.root / PLAN_FILE).exists():
            stored, wanted = Plan.read(self.root).tasks, self.planned.plan.tasks
            for key, place in self._active.items():
                then, now = stored.get(key), wanted.get(key)
                if then and now and then.stage == "train" and _shape(then) != _shape(now):
                    raise InputError(
                        f"job {place.job} is to train {key} with other settings; cancel it first"
                    )

    @contextmanager
    def _alone(self) -> Iterator[None]:
        try:
            claim = TaskState(self.root, "submit").claim(Owner.this_process())
        except ClaimError as error:
            raise InputError(f"{self.root} is being submitted by another process") from error
        try:
            if Ledger(self.root).entries != self._ledger.entries:
                raise InputError(f"{self.root} was submitted by another process just now")
            yield
        finally:
            claim.release()


def _shape(task: StudyTask) -> tuple[str, int]:
    return task.fingerprint, task.ranks


def _dependency(phases: dict[str, int], phase: int) -> str:
    """A dependency on the end of all arrays of earlier phases, however they end."""
    arrays = [array for array, earlier in phases.items() if earlier < phase]
    return ":".join(["afterany", *arrays]) if arrays else ""
