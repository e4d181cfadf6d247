"""Checks of MPI, its launcher, the file system and, given a site, a real job."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.launch import mpiexec
from pcmpi.launch.ranks import world
from pcmpi.launch.runner import print_failure
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.arrays import JobArray
from pcmpi.launch.slurm.ledger import Ledger
from pcmpi.launch.slurm.site import Site
from pcmpi.launch.slurm.submission import Executor
from pcmpi.launch.status import last_words
from pcmpi.problems.catalogue import problem
from pcmpi.store import files

_GREETING = "ranks greeted each other"


def checks(folder: Path, site: Site | None, patience: float) -> dict[str, Callable[[], str]]:
    """By name, calls that say what they found or raise InputError."""
    found: dict[str, Callable[[], str]] = {
        "MPI library": lambda: mpiexec.find_mpiexec()[1],
        "file system": partial(_file_system, folder),
        "kernels": _kernels,
    }
    if site:
        return found | {"SLURM job": partial(_job, folder, site, patience)}
    return found | {"mpiexec": _launcher}


def greet(folder: Path | None = None) -> None:
    """Run by two ranks."""
    try:
        ranks = world(2)
        if folder:
            files.write_json(folder / f"rank{ranks.rank}.json", {})
        ranks.Barrier()
        print(f"2 {_GREETING}", flush=True)
    except Exception as error:
        print_failure(error)
        os._exit(1)


def _launcher() -> str:
    launcher = mpiexec.safest_launcher()
    program = [sys.executable, "-c", f"from {__name__} import greet; greet()"]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            status = mpiexec.run_ranks(2, program, output, timeout=120)
        except subprocess.TimeoutExpired as error:
            raise InputError(f"{launcher} did not start two ranks in two minutes") from error
        output.seek(0)
        said = " ".join(output.read().split())
    if status or _GREETING not in said:
        raise InputError(
            f"{launcher} does not suit the MPI library that mpi4py loads: {said[:300]}"
        )
    ports = "listens on every interface" if mpiexec.listens(launcher) else "opens no port"
    return f"{launcher} joins 2 ranks, and {ports}"


def _scratch_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix=".pcmpi-doctor-", dir=folder.absolute())
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from error


def _file_system(folder: Path) -> str:
    with _scratch_in(folder) as scratch:
        path = Path(scratch, "trial.h5")
        for value in (1, 2):
            files.write(path, "trial", {}, {"value": [value]})
        if files.read(path, "trial").arrays["value"][0] != value:
            raise InputError(f"{folder} gave back stale data after a rename")
    return f"{folder} takes atomic HDF5 writes"


def _kernels() -> str:
    problem("cec2017:f1:d10").evaluate([[0.0] * 10])
    return "numba compiles, and CEC2017's data is here"


def _job(folder: Path, site: Site, patience: float) -> str:
    resources = site.resources_for("train", "")
    with _scratch_in(folder) as scratch:
        ledger = Ledger(Path(scratch))
        executor = Executor(ledger.folder, site, JobArray("train", resources, 2, 1, 5, [[]]))
        (job,) = executor.queue([partial(greet, Path(scratch))])
        ledger.add({"doctor": job})
        deadline = time.monotonic() + patience
        try:
            while ledger.active():
                if time.monotonic() > deadline:
                    raise InputError(
                        f"job {job} is still {commands.queue()[job].state}; it is cancelled"
                    )
                time.sleep(1)
        finally:
            ledger.cancel()
        log = ledger.log(job)
        if len(list(Path(scratch).glob("rank*.json"))) != 2 or _GREETING not in log.read_text():
            raise InputError(f"job {job} failed: {last_words(log)}")
    return f"job {job} joined 2 ranks with --mpi={site.mpi}, and both wrote to {folder}"
