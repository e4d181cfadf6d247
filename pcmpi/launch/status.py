"""Where each task stands, from the study's own files and one query of Slurm's queue."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm.ledger import Ledger
from pcmpi.launch.slurm.queue import is_installed
from pcmpi.store.claims import TaskState, owners
from pcmpi.store.plan import Plan, StudyTask

StateName = Literal["done", "running", "queued", "submitted", "failed", "partial", "waiting"]
"""``submitted`` is in a job that Slurm could not be asked about. ``partial`` was made from
incomplete inputs. ``waiting`` is neither done nor submitted."""


@dataclass(frozen=True)
class Status:
    task: str
    stage: str
    state: StateName
    progress: float = 0.0
    seconds_left: float | None = None
    job: str = ""
    cause: str = ""
    log: str = ""


class Survey:
    """A study's outputs, claims and jobs. ``also`` and ``patience`` are as for ``Ledger.queue``."""

    def __init__(
        self, plan: Plan, also: Iterable[tuple[str, int]] = (), patience: float = 0
    ) -> None:
        self.plan, self.ledger = plan, Ledger(plan.root)
        claimants = [(o.cluster, o.user) for o in owners(plan.root).values() if o.job]
        # The queue is read first: a job that ends meanwhile then shows as done, not as lost.
        self.queue = self.ledger.queue([*claimants, *also], patience)
        self.placements = self.ledger.placements(self.queue)
        self.snapshot = plan.snapshot()
        self._likely_cause = functools.cache(likely_cause)

    def state(self, task: StudyTask) -> TaskState:
        return TaskState(self.plan.root, task.key, self.queue.job_runs)

    def statuses(self) -> list[Status]:
        return [self._status(task) for task in self.plan.tasks.values()]

    def require_free(self, tasks: Iterable[StudyTask]) -> None:
        """Raise InputError if any of these tasks is running or queued, or may be."""
        for task in tasks:
            self.state(task).require_free()
            if (place := self.placements.get(task.key)) is None:
                continue
            if place.is_active:
                raise InputError(
                    f"{self.plan.root} has Slurm jobs, such as {place.job}; cancel them first"
                )
            # A laptop with a copy of a study can never ask, and need not.
            if not place.known and is_installed() and not self.snapshot.is_done(task):
                raise InputError(
                    f"job {place.job} may still be queued, as {self.queue.silence}; if it has "
                    f"ended, delete {self.ledger.path(place.entry)}"
                )

    def _status(self, task: StudyTask) -> Status:
        name, snapshot = (task.key, task.stage), self.snapshot
        if snapshot.is_done(task):
            return Status(*name, "done", 1.0)
        place, state = self.placements.get(task.key), self.state(task)
        job, owner = place.job if place else "", state.owner()
        log = str(self.ledger.log(job)) if job else ""
        if failure := state.failure():
            return Status(*name, "failed", job=job, cause=failure["cause"], log=failure["log"])
        if owner and state.is_alive(owner):
            return Status(
                *name, "running", owner.progress, owner.seconds_left(), owner.job, log=log
            )
        if place and place.listed and place.is_active:
            reason = place.listed.reason if place.listed.state == "PENDING" else ""
            return Status(*name, "queued", job=job, cause=reason.replace("None", ""), log=log)
        if loss := snapshot.loss(task):
            return Status(
                *name, "failed", cause=f"{loss}; run or submit the study again to redo it"
            )
        if snapshot.current(task):
            return Status(*name, "partial", 1.0)
        if place and not place.known:
            return Status(*name, "submitted", job=job, cause=self.queue.silence, log=log)
        if task.stage == "validate" and not snapshot.available(task):
            return Status(*name, "waiting")
        if place:
            ending = f"ended as {place.listed.state}" if place.listed else "ended"
            words = self._likely_cause(*self.ledger.logs(job, place.entry.ranks))
            cause = f"job {job} {ending} before the task was done: {words}"
            return Status(*name, "failed", job=job, cause=cause, log=log)
        if owner:
            return Status(*name, "failed", owner.progress, cause=f"{owner} was stopped")
        return Status(*name, "waiting")


def require_idle(plan: Plan) -> None:
    """Raise InputError if any of the folder's tasks is running or queued."""
    Survey(plan).require_free(plan.tasks.values())


def likely_cause(*logs: Path) -> str:
    """The line that most likely says why these processes ended, from the first log if it can."""
    if not logs[0].is_file():
        return "it left no log"
    lines = []
    for log in filter(Path.is_file, logs[::-1]):
        with log.open("rb") as file:
            file.seek(max(log.stat().st_size - 20_000, 0))
            lines += [line.strip() for line in file.read().decode(errors="replace").splitlines()]
    for pattern in ("^error: ", r"(?i)error|killed|signal|cancelled", r"\w"):
        if matches := [line for line in lines if re.search(pattern, line)]:
            return matches[-1].removeprefix("error: ")[:300]
    return "its log is empty"
