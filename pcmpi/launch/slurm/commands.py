"""The few SLURM commands that are needed besides sbatch. None of them needs accounting."""

import os
import shutil
import subprocess
from typing import NamedTuple

from pcmpi.core.errors import InputError
from pcmpi.store.claims import Owner

_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}


class QueuedJob(NamedTuple):
    state: str
    restarts: int
    name: str

    @property
    def is_active(self) -> bool:
        return self.state not in _ENDED


def slurm(*command: str) -> str:
    """A command's output, or an InputError with its complaint."""
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {command[0]}: {error}") from error
    if result.returncode:
        raise InputError(f"{command[0]} failed: {' '.join(result.stderr.split())}")
    return result.stdout


def queue() -> dict[str, QueuedJob]:
    """The user's jobs by id, each array element by itself, with those that ended lately.

    It is empty on a machine without SLURM, such as a laptop with a copy of a study.
    """
    if shutil.which("squeue") is None:
        return {}
    columns = "ArrayJobID:|,ArrayTaskID:|,State:|,RestartCnt:|,Name:"
    options = ("--noheader", "--array", "--all", "--states=all", f"--user={os.getuid()}")
    jobs = {}
    for line in slurm("squeue", *options, f"--Format={columns}").splitlines():
        array, element, state, restarts, name = line.split("|", 4)
        jobs[array if element == "N/A" else f"{array}_{element}"] = QueuedJob(
            state, int(restarts), name
        )
    return jobs


def this_job() -> tuple[str, int]:
    """The id of the job that this process is in, or "", and how often it has been restarted."""
    # For an array's last element SLURM_JOB_ID is the whole array's id.
    array, element = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    job = f"{array}_{element}" if array else os.environ.get("SLURM_JOB_ID", "")
    return job, int(os.environ.get("SLURM_RESTART_COUNT", 0))


def job_runs(owner: Owner) -> bool | None:
    """Whether the job that made a claim is still in that same run. None if SLURM cannot say."""
    if shutil.which("squeue") is None:
        return None
    try:
        job = queue().get(owner.job)
    except InputError:
        return None
    return bool(job and job.is_active and job.state != "PENDING" and job.restarts == owner.restarts)
