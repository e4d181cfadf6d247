"""Querying Slurm's queue in as few calls as possible. None of it needs accounting."""

import os
import re
import shutil
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm import commands
from pcmpi.store.claims import Owner

IDENTITY = tuple(
    f"SLURM_{name}"
    for name in ("ARRAY_JOB_ID", "ARRAY_TASK_ID", "JOB_ID", "RESTART_COUNT", "CLUSTER_NAME")
)
"""The variables that name a job. Local ranks must not see them, and get them after ``PCMPI_``."""
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
_COLUMNS = "ArrayJobID:|,ArrayTaskID:|,State:|,RestartCnt:|,UserID:|,PreemptTime:|,Reason:|,Name:"
_ROW = re.compile(r"^(\d+)\|(\d+|N/A)\|(\w+)\|(\d+)\|(\d+)\|(.*?)\|(.*?)\|(.*?) *$", re.MULTILINE)
"""Anything else in the output, such as a wrapper's banner, is no job."""
_GLANCE_SECONDS = 8


class ThisJob(NamedTuple):
    """The job that a process is in. Outside one, ``id`` is empty."""

    id: str
    restarts: int
    cluster: str


class QueuedJob(NamedTuple):
    state: str
    restarts: int
    user: int
    preempted: bool
    reason: str
    name: str

    @property
    def is_active(self) -> bool:
        return self.state not in _ENDED

    @property
    def is_ending(self) -> bool:
        return self.state in {"COMPLETING", *_ENDED}


def this_job() -> ThisJob:
    array, element, job, restarts, cluster = (
        os.environ.get(name) or os.environ.get(f"PCMPI_{name}", "") for name in IDENTITY
    )
    # For an array's last element SLURM_JOB_ID is the whole array's id.
    return ThisJob(f"{array}_{element}" if array else job, int(restarts or 0), cluster)


def listed(*filters: str, timeout: float = 60) -> dict[str, QueuedJob]:
    """Jobs by id, each array element by itself, with those that ended lately."""
    options = ("--noheader", "--array", "--all", "--states=all", f"--Format={_COLUMNS}")
    rows = _ROW.findall(commands.slurm("squeue", *options, *filters, timeout=timeout))
    return {
        array if element == "N/A" else f"{array}_{element}": QueuedJob(
            state, int(restarts), int(user), preempted[:1].isdigit(), reason, name
        )
        for array, element, state, restarts, user, preempted, reason, name in rows
    }


class Queue:
    """The jobs of some (cluster, user) pairs, from one call and one more for each cluster.

    An empty name is the local cluster. Without ``patience``, a silent controller is given up soon.

    Attributes
    ----------
    silence
        Why some of the jobs are unknown, if any are.
    """

    def __init__(self, wanted: Iterable[tuple[str, int]], patience: float = 0) -> None:
        self.configuration: dict[str, str] = {}
        self.silence = ""
        self._jobs: dict[tuple[str, int], dict[str, QueuedJob]] = {}
        self._patience, self._timeout = patience, 60 if patience else _GLANCE_SECONDS
        if not (pairs := set(wanted)):
            return
        if not is_installed():
            self.silence = "this machine has no Slurm"
            return
        try:
            ask = partial(commands.configuration, timeout=self._timeout)
            self.configuration = commands.patiently(ask, patience)
        except InputError as error:
            self.silence = str(error)
            return
        for other in {self.other(cluster) for cluster, _ in pairs}:
            self._look(other, {user for cluster, user in pairs if self.other(cluster) == other})

    @property
    def cluster(self) -> str:
        """The local cluster's name."""
        return self.configuration.get("ClusterName", "")

    def other(self, cluster: str) -> str:
        """A cluster's name, or nothing if it is the local one."""
        return "" if cluster == self.cluster else cluster

    def jobs(self, cluster: str, user: int) -> dict[str, QueuedJob] | None:
        """None if Slurm could not say."""
        return self._jobs.get((self.other(cluster), user))

    def job_runs(self, owner: Owner) -> bool | None:
        """Whether the job that made a claim is still in that same run. None if it is not listed."""
        job = (self.jobs(owner.cluster, owner.user) or {}).get(owner.job)
        return job and job.is_active and job.restarts <= owner.restarts

    def _look(self, other: str, users: set[int]) -> None:
        me = os.getuid()
        if me and users != {me} and "jobs" in self.configuration.get("PrivateData", ""):
            self.silence, users = "this cluster hides other users' jobs", users & {me}
        filters = (*commands.on(other), f"--user={','.join(map(str, users))}")
        try:
            ask = partial(listed, *filters, timeout=self._timeout)
            jobs = commands.patiently(ask, self._patience) if users else {}
        except InputError as error:
            self.silence = f"the cluster {other} cannot be reached" if other else str(error)
            return
        for user in users:
            self._jobs[other, user] = {id: job for id, job in jobs.items() if job.user == user}


def is_installed() -> bool:
    return shutil.which("squeue") is not None


def job_runs(owner: Owner) -> bool | None:
    """As ``Queue.job_runs``, for one claim. A requeued job knows its own without asking."""
    here = this_job()
    if (owner.job, owner.cluster) == (here.id, here.cluster) and owner.restarts < here.restarts:
        return False
    return Queue([(owner.cluster, owner.user)]).job_runs(owner)
