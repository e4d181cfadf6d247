"""A tiny real job, which shows whether a site profile works."""

import os
import time
import uuid
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.launch import greeting
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.arrays import JobArray
from pcmpi.launch.slurm.ledger import JOB_PREFIX, Ledger
from pcmpi.launch.slurm.queue import listed
from pcmpi.launch.slurm.scripts import Script
from pcmpi.launch.slurm.site import Site
from pcmpi.launch.status import likely_cause
from pcmpi.store import files

_MINUTES, _LONGEST_PAUSE = 5, 60


class RefusedError(InputError):
    """sbatch did not take the job."""


class FailedError(InputError):
    """The job ran, but its ranks did not meet."""


def run(scratch: Path, site: Site, patience: float) -> str:
    """Says what worked, or raises InputError. No job is left behind."""
    ledger, name = Ledger(scratch), f"{JOB_PREFIX}doctor-{uuid.uuid4().hex[:8]}"
    minutes = min(max(_MINUTES, site.min_minutes), site.max_minutes)
    array = JobArray(site.resources_for("train", ""), 2, 1, minutes, [[]])
    script = Script(ledger.folder, site, array, name, ("-m", greeting.__name__, str(scratch)))
    try:
        job = script.queue()
    except commands.OutageError:
        raise
    except InputError as error:
        raise RefusedError(str(error)) from error
    try:
        hosts = _hosts_of(job, scratch, site, patience)
    except BaseException:
        commands.slurm("scancel", *commands.on(site.cluster), job)
        raise
    if not hosts:
        cause = likely_cause(*ledger.logs(job, array.ranks))
        raise FailedError(f"job {job} failed with --mpi={site.mpi}: {cause}")
    return (
        f"job {job} joined 2 ranks on {' and '.join(dict.fromkeys(hosts))} with --mpi={site.mpi}, "
        f"and both wrote to {scratch.parent}"
    )


def _hosts_of(job: str, scratch: Path, site: Site, patience: float) -> list[str]:
    """Where the ranks met, or nothing if the job ended without that."""
    deadline, pauses = time.monotonic() + patience, commands.pauses(_LONGEST_PAUSE)
    filters = (*commands.on(site.cluster), f"--user={os.getuid()}")
    next_look, ended = time.monotonic() + next(pauses), False
    while True:
        # The files are cheap to watch. Slurm is asked ever less often.
        if all(greetings := [files.read_json(scratch / f"rank{k}.json") for k in range(2)]):
            return (greetings[0] or {})["hosts"]
        if ended:
            return []
        if time.monotonic() > min(next_look, deadline):
            state = commands.patiently(lambda: listed(*filters)).get(job)
            ended, next_look = not (state and state.is_active), time.monotonic() + next(pauses)
            if state and not ended and time.monotonic() > deadline:
                raise InputError(f"job {job} is still {state.state}; it is cancelled")
        time.sleep(0.25)
