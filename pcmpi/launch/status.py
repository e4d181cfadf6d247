"""Where each task stands, from the study's own files and ``squeue``."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.ledger import Ledger
from pcmpi.store.claims import TaskState
from pcmpi.store.plan import Plan, Task

State = Literal["done", "running", "queued", "failed", "partial", "waiting"]
"""``partial`` was made from incomplete inputs. ``waiting`` is neither done nor submitted."""


@dataclass(frozen=True)
class Status:
    task: str
    stage: str
    state: State
    progress: float = 0.0
    seconds_left: float | None = None
    job: str = ""
    cause: str = ""
    log: str = ""


def statuses(plan: Plan) -> list[Status]:
    ledger = Ledger(plan.root)
    # The queue is read first: a job that ends meanwhile then shows as done, not as lost.
    queue = commands.queue() if ledger.jobs else {}
    snapshot = plan.snapshot()

    def status(task: Task) -> Status:
        name, job = (task.key, task.stage), ledger.jobs.get(task.key, "")
        log = str(ledger.log(job)) if job else ""
        if snapshot.is_done(task):
            return Status(*name, "done", 1.0)
        state = TaskState(plan.root, task.key, commands.job_runs)
        owner, active = state.owner(), job in queue and queue[job].is_active
        if failure := state.failure():
            return Status(*name, "failed", job=job, cause=failure["cause"], log=failure["log"])
        if owner and state.is_alive(owner):
            return Status(
                *name, "running", owner.progress, owner.seconds_left(), owner.job, log=log
            )
        if active:
            return Status(*name, "queued", job=job, log=log)
        if loss := snapshot.loss(task):
            return Status(
                *name, "failed", cause=f"{loss}; run or submit the study again to redo it"
            )
        if snapshot.current(task):
            return Status(*name, "partial", 1.0)
        if task.stage == "validate" and not snapshot.available(task):
            return Status(*name, "waiting")
        if job:
            ending = f"ended as {queue[job].state}" if job in queue else "ended"
            cause = f"job {job} {ending} before the task was done: {last_words(Path(log))}"
            return Status(*name, "failed", job=job, cause=cause, log=log)
        if owner:
            return Status(*name, "failed", owner.progress, cause=f"{owner} was stopped")
        return Status(*name, "waiting")

    return [status(task) for task in plan.tasks.values()]


def require_idle(plan: Plan) -> None:
    """Raise InputError if any of the folder's tasks is running or queued."""
    for task in plan.tasks.values():
        TaskState(plan.root, task.key, commands.job_runs).require_free()
    if jobs := Ledger(plan.root).active():
        raise InputError(
            f"{plan.root} has SLURM jobs, such as {min(jobs.values())}; cancel them first"
        )


def last_words(log: Path) -> str:
    """The line of a log that most likely says why its process ended."""
    if not log.is_file():
        return "it left no log"
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 20_000, 0))
        lines = [line.strip() for line in file.read().decode(errors="replace").splitlines()]
    for pattern in ("^error: ", r"(?i)error|killed|signal|cancelled", r"\w"):
        if matches := [line for line in lines if re.search(pattern, line)]:
            return matches[-1].removeprefix("error: ")[:300]
    return "its log is empty"
