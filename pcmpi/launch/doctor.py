"""Checks of MPI, its launcher, the file system and, given a site, a real job."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.launch import greeting, mpiexec
from pcmpi.launch.slurm import smoke_test
from pcmpi.launch.slurm.discovery import FirstProfile
from pcmpi.launch.slurm.queue import is_installed
from pcmpi.launch.slurm.site import Site
from pcmpi.problems.catalogue import problem
from pcmpi.store import files


def checks(folder: Path, profile: Path | None, patience: float) -> dict[str, Callable[[], str]]:
    """By name, calls that say what they found or raise InputError."""
    found: dict[str, Callable[[], str]] = {
        "MPI library": mpiexec.mpi_library,
        "file system": partial(_file_system, folder),
        "kernels": _kernels,
    }
    if profile is None:
        hint = "found; pcmpi doctor --site NEW.toml writes a profile for it"
        return found | {"mpiexec": _launcher} | ({"Slurm": lambda: hint} if is_installed() else {})
    if profile.exists():
        return found | {"SLURM job": partial(_job, folder, Site.read(profile), patience)}
    if not is_installed():
        raise InputError(f"there is no {profile}, and no Slurm here to write one for")
    return found | {"site profile": partial(_first_profile, folder, profile, patience)}


def _launcher() -> str:
    launcher = mpiexec.safest_launcher()
    program = [sys.executable, "-m", greeting.__name__]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            status = mpiexec.run_ranks(2, program, output, timeout=120)
        except subprocess.TimeoutExpired as error:
            raise InputError(f"{launcher} did not start two ranks in two minutes") from error
        output.seek(0)
        said = " ".join(output.read().split())
    if status or greeting.WORDS not in said:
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
        path = Path(scratch, "check.h5")
        for value in (1, 2):
            files.write(path, "check", {}, {"value": [value]})
        if files.read(path, "check").arrays["value"][0] != value:
            raise InputError(f"{folder} gave back stale data after a rename")
    return f"{folder} takes atomic HDF5 writes"


def _kernels() -> str:
    problem("cec2017:f1:d10").evaluate([[0.0] * 10])
    return "numba compiles, and CEC2017's data is here"


def _job(folder: Path, site: Site, patience: float) -> str:
    with _scratch_in(folder) as scratch:
        return smoke_test.run(Path(scratch), site, patience)


def _first_profile(folder: Path, path: Path, patience: float) -> str:
    profile = FirstProfile()
    try:
        outcome = profile.settle_by_trying(lambda site: _job(folder, site, patience))
    except InputError as error:
        profile.unknown.insert(0, f"A working job: {error}")
        files.write_bytes(path, profile.text().encode())
        raise InputError(f"{error}; {path} has what is known, to be corrected by hand") from error
    files.write_bytes(path, profile.text().encode())
    unknown = "".join(f"\n        not known: {line}" for line in profile.unknown)
    return f"wrote {path}; {outcome}{unknown}"
