"""Starting MPI ranks on this machine, with as few open ports as the launcher allows."""

import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from pcmpi.core.errors import InputError
from pcmpi.core.machine import child_environment
from pcmpi.launch.slurm.queue import IDENTITY
from pcmpi.processes.group import ProcessGroup

NO_MPI = "no MPI library was found; load your cluster's MPI module, or pip install 'pcmpi[mpich]'"
NO_NETWORK = {
    "UCX_TLS": "self,sm",
    "OMPI_MCA_btl": "^tcp",
    "FI_TCP_IFACE": "lo",
    "FI_SOCKETS_IFACE": "lo",
}
"""Ranks on one machine talk through shared memory, and need not listen on any network."""
# Ranks mostly sleep while their workers run, so they may outnumber the cores, and none is pinned.
_OPEN_MPI = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
_GLANCE_SECONDS = 0.1
_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"}
_OF_A_JOB = re.compile(r"SLURM_(?!CONF)|(I_MPI_)?HYDRA_|PMIX?_|(OMPI|PRTE)_MCA_(plm|ras|ess)")
"""Variables that would have a launcher ask Slurm for ranks, or have ranks join srun's."""


def mpi_library() -> str:
    """The name and version of what mpi4py loads. Raises InputError if there is none."""
    ask = (
        "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI;"
        "name, version = MPI.get_vendor(); print(name, '.'.join(map(str, version)))"
    )
    library = subprocess.run([sys.executable, "-c", ask], capture_output=True, text=True)
    if library.returncode:
        raise InputError(NO_MPI)
    return library.stdout.strip()


def find_mpiexec() -> tuple[str, str]:
    """The launcher and the MPI library's name. Raises InputError if they cannot start ranks."""
    library = mpi_library()
    if library.startswith("Open MPI") and not os.geteuid() and not os.environ.keys() >= _AS_ROOT:
        settings = " and ".join(f"{name}=1" for name in sorted(_AS_ROOT))
        raise InputError(f"Open MPI's mpiexec refuses root; run as another user, or set {settings}")
    # An MPI wheel in the environment is the library that mpi4py loads, so its launcher comes first.
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which(
        "mpiexec"
    )
    if launcher is None:
        raise InputError(
            "no mpiexec was found; load your MPI's module, or pip install 'pcmpi[mpich]'"
        )
    return launcher, library


def safest_launcher() -> str:
    """MPICH's usual launcher listens on every interface, unauthenticated. Its gforker does not."""
    launcher, library = find_mpiexec()
    forker = shutil.which("mpiexec.gforker", path=Path(launcher).parent)
    return forker if forker and library.startswith("MPICH") else launcher


def listens(launcher: str) -> bool:
    """Whether this launcher opens a port on every interface, which none has an option against."""
    return not launcher.endswith(".gforker")


def mpi_environment() -> dict[str, str]:
    """For an mpiexec whose ranks all stay on this machine, even inside a SLURM job."""
    ours = {k: v for k, v in child_environment().items() if not _OF_A_JOB.match(k)}
    job = {f"PCMPI_{name}": os.environ[name] for name in IDENTITY if name in os.environ}
    return _OPEN_MPI | ours | job | NO_NETWORK


def run_ranks(
    count: int, program: Sequence[object], output: IO[Any], timeout: float | None = None
) -> int:
    """Run a program on ``count`` ranks, and give the launcher's status. No rank outlives this."""
    launcher, environment = safest_launcher(), mpi_environment()
    words = list(map(str, program))
    with ProcessGroup() as group, TemporaryFile() as script, TemporaryFile() as successes:
        kept = (script.fileno(), output.fileno(), successes.fileno())
        if not listens(launcher):
            script.write(os.fsencode(_rank_script(words, environment, group.id, *kept[1:])))
            script.flush()
            words, environment = ["/bin/sh", f"/dev/fd/{script.fileno()}"], {}
        process = subprocess.Popen(
            [launcher, "-n", str(count), *words],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            pass_fds=kept,
            process_group=group.id,
        )
        try:
            # gforker would spin for two more seconds after its last rank has ended.
            deadline = time.monotonic() + (timeout or math.inf)
            while os.fstat(successes.fileno()).st_size < count:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(_GLANCE_SECONDS)
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired(process.args, timeout or 0)
            return 0
        finally:
            if listens(launcher):
                # Such a launcher keeps its ranks in groups of their own, and must end them itself.
                process.terminate()
            else:
                group.close()
            process.wait()


def _rank_script(
    words: list[str], environment: dict[str, str], group: int, output: int, successes: int
) -> str:
    """What each of gforker's ranks runs.

    gforker takes at most 256 arguments and 193 variables. It also reports success when a rank is
    killed, and waits for ever if one ends before MPI starts, so here a failing rank ends them all.
    A rank writes its output itself, and one byte to ``successes`` if it ends well.
    """
    exports = [
        f"export {name}={shlex.quote(value)}"
        for name, value in environment.items()
        if name.isascii() and name.isidentifier()
    ]
    run = f"{shlex.join(words)} >>/dev/fd/{output} 2>&1 && echo >>/dev/fd/{successes}"
    # The pause lets other failing ranks name their causes too.
    return "\n".join([*exports, f"{run} || {{ sleep 0.2; kill -KILL -{group}; }}\n"])
