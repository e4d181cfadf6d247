"""Queueing what is missing from a study, chained so that nothing stays on the login node."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from pcmpi.core.errors import InputError
from pcmpi.core.machine import ONE_THREAD
from pcmpi.launch.runner import task_state
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.arrays import JobArray, job_arrays
from pcmpi.launch.slurm.element import Element
from pcmpi.launch.slurm.ledger import JOB_PREFIX, Ledger
from pcmpi.launch.slurm.site import Site
from pcmpi.store.claims import Owner, TaskState
from pcmpi.store.plan import PHASES, PLAN_FILE, Plan, Task
from pcmpi.study import preparation
from pcmpi.study.planning import PlannedStudy


class Executor(submitit.SlurmExecutor):
    """submitit's executor for one array."""

    def __init__(
        self, folder: Path, site: Site, array: JobArray, after: Sequence[str] = ()
    ) -> None:
        if unsafe := re.search(r"[%\\\x00-\x1f]", str(folder)):
            raise InputError(
                f"SLURM cannot write logs to a path with {unsafe[0]!r} in it: {folder}"
            )
        super().__init__(folder)
        self._array = array
        resources = array.resources
        nodes = math.gcd(resources.nodes, array.ranks)
        exports = ONE_THREAD | ({"PCMPI_CACHE_DIR": site.scratch} if site.scratch else {})
        optional: dict[str, Any] = {
            "partition": resources.partition,
            "account": resources.account,
            "qos": resources.qos,
            "constraint": resources.constraint,
            "gpus_per_node": resources.gpus_per_node,
            "dependency": _afterany(after),
        }
        self.update_parameters(
            job_name=JOB_PREFIX + array.stage,
            time=array.minutes,
            nodes=nodes,
            ntasks_per_node=array.ranks // nodes,
            cpus_per_task=array.cpus,
            mem=f"{math.ceil(1024 * resources.memory_gb * array.ranks / nodes)}M",
            array_parallelism=site.max_running,
            signal_delay_s=min(site.warning_seconds, 30 * array.minutes),
            stderr_to_stdout=True,
            additional_parameters={"requeue": True},
            setup=[*site.setup, *(f"export {k}={shlex.quote(v)}" for k, v in exports.items())],
            # srun does not inherit the CPUs of a task in every version.
            srun_args=[
                f"--mpi={site.mpi if array.stage == 'train' else 'none'}",
                f"--cpus-per-task={array.cpus}",
                "--kill-on-bad-exit=1",
                *site.srun_arguments,
            ],
            **{name: value for name, value in optional.items() if value},
        )

    @classmethod
    def affinity(cls) -> int:
        # submitit would refuse to show a script on a machine without srun.
        return 1

    def script(self) -> str:
        count = len(self._array.elements)
        self.parameters |= {"map_count": count} if count > 1 else {}
        return self._make_submission_file_text(self._submitit_command_str, "")

    def queue(self, calls: Sequence[Any]) -> list[str]:
        """Submit one element for each call, and give their job ids."""
        try:
            return [job.job_id for job in self.submit_array(calls)]
        except (FailedJobError, OSError) as error:
            raise InputError(f"sbatch failed: {' '.join(str(error).split())}") from error


class Submission:
    """The tasks of a study that are neither done, queued nor running, as job arrays."""

    def __init__(self, planned: PlannedStudy, site: Site, ask_slurm: bool = True) -> None:
        self.planned, self.root = planned, planned.plan.root.absolute()
        self.ledger = Ledger(self.root)
        self.active = self.ledger.active()
        free_slots: float = site.max_submitted or math.inf
        if ask_slurm:
            free_slots -= sum(job.is_active for job in commands.queue().values())
            limit = re.search(
                r"MaxArraySize\s*=\s*(\d+)", commands.slurm("scontrol", "show", "config")
            )
            size = min(site.max_array_size, max(int(limit[1]), 1)) if limit else site.max_array_size
            site = site.model_copy(update={"max_array_size": size})
        self.site = site
        snapshot = planned.plan.snapshot()
        tasks = planned.plan.tasks.values()
        self.tasks = [t for t in tasks if t.key not in self.active and not snapshot.is_done(t)]
        for task in self.tasks:
            task_state(self.root, task).require_free()
        self._require_same_tasks()
        self.arrays = job_arrays(self.tasks, site, free_slots)
        self.scripts = [Executor(self.ledger.folder, site, array).script() for array in self.arrays]

    def submit(self) -> None:
        """Save the study and queue the arrays, each phase after all jobs of the phases before."""
        preparation.save(self.planned)
        with self._alone():
            for task in self.tasks:
                task_state(self.root, task).clear_failure()
            earlier: list[str] = []
            for stages in PHASES:
                queued = {
                    self.active[t.key]
                    for t in self.planned.plan.of(*stages)
                    if t.key in self.active
                }
                if self.tasks:
                    self._hold_back(queued, earlier)
                for array in self.arrays:
                    if array.stage in stages:
                        queued.update(self._queue(array, earlier))
                earlier += queued

    def _queue(self, array: JobArray, after: Sequence[str]) -> list[str]:
        executor = Executor(self.ledger.folder, self.site, array, after)
        limits = (executor.parameters["signal_delay_s"], self.site.max_requeues)
        keys = [tuple(task.key for task in tasks) for tasks in array.elements]
        jobs = executor.queue([Element(self.root, part, array.workers, *limits) for part in keys])
        self.ledger.add({key: job for part, job in zip(keys, jobs, strict=True) for key in part})
        return jobs

    def _hold_back(self, jobs: set[str], after: Sequence[str]) -> None:
        """Make jobs of an earlier submission wait for the tasks that are being rerun."""
        for array in {job.partition("_")[0] for job in jobs} if after else ():
            # One that has started cannot wait. Its result is then partial, and is redone later.
            with suppress(InputError):
                commands.slurm(
                    "scontrol", "update", f"JobId={array}", f"Dependency={_afterany(after)}"
                )

    def _require_same_tasks(self) -> None:
        if self.active and (self.root / PLAN_FILE).exists():
            stored, wanted = Plan.read(self.root).tasks, self.planned.plan.tasks
            for key, job in self.active.items():
                then, now = stored.get(key), wanted.get(key)
                if then and now and then.stage == "train" and _shape(then) != _shape(now):
                    raise InputError(
                        f"job {job} is to train {key} with other settings; cancel it first"
                    )

    @contextmanager
    def _alone(self) -> Iterator[None]:
        claim = TaskState(self.root, "submit").claim(Owner.this_process())
        try:
            if Ledger(self.root).jobs != self.ledger.jobs:
                raise InputError(f"{self.root} was submitted by another process just now")
            yield
        finally:
            claim.release()


def _shape(task: Task) -> tuple[str, int]:
    return task.fingerprint, task.ranks


def _afterany(jobs: Sequence[str]) -> str:
    """A dependency on the whole arrays that these jobs are in."""
    arrays = sorted({job.partition("_")[0] for job in jobs})
    return ":".join(["afterany", *arrays]) if arrays else ""
