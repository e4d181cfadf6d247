"""An array's batch script, which submitit writes, and handing it to sbatch exactly once."""

import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit

from pcmpi.core.errors import InputError
from pcmpi.core.machine import ONE_THREAD
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.arrays import JobArray
from pcmpi.launch.slurm.ledger import array_of
from pcmpi.launch.slurm.queue import listed
from pcmpi.launch.slurm.site import Site
from pcmpi.store import files

_INSTALLATION = ("PYTHONPATH", "MPI4PY_LIBMPI", "PCMPI_CACHE_DIR", "PCMPI_CEC2017_DATA")
"""These say where the installation's parts are, so the script repeats them. It inherits nothing."""
_JOB_ID = re.compile(r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)? *$", re.MULTILINE)


class Script(submitit.SlurmExecutor):
    """Runs ``python ARGUMENTS`` in every rank of an array's jobs, with the logs in ``folder``."""

    def __init__(
        self, folder: Path, site: Site, array: JobArray, name: str, arguments: Sequence[str]
    ) -> None:
        if unsafe := re.search(r"[%\\\x00-\x1f]", str(folder)):
            raise InputError(
                f"Slurm cannot write logs to a path with {unsafe[0]!r} in it: {folder}"
            )
        super().__init__(folder)
        self._path, self._name, self._cluster = folder / f"{name}.sh", name, site.cluster
        nodes = node_count(array, site)
        self.update_parameters(
            job_name=name,
            time=array.minutes,
            nodes=nodes,
            ntasks_per_node=array.ranks // nodes,
            cpus_per_task=array.cpus,
            array_parallelism=site.max_running,
            signal_delay_s=warning_seconds(array, site),
            stderr_to_stdout=True,
            # submitit's own key is refused wherever keys are enforced.
            wckey=None,
            additional_parameters=_options(array, nodes),
            # Ranks that are killed, or whose MPI fails to start, get a second chance.
            setup=[*_setup(site), "for attempt in 1 2; do"],
            teardown=["done", "exit 1"],
            srun_args=[
                f"--mpi={site.mpi if array.ranks > 1 or 'train' in array.stages else 'none'}",
                # srun does not inherit the CPUs of a task in every version.
                f"--cpus-per-task={array.cpus}",
                *("--export=ALL", "--kill-on-bad-exit=1", "--wait=0", *site.srun_arguments),
            ],
        )
        if len(array.elements) > 1:
            self.parameters["map_count"] = len(array.elements)
        command = shlex.join([sys.executable, "-u", *arguments])
        text = self._make_submission_file_text(f"{command} && exit", "")
        # A login shell has the site's "module" command.
        self.text = text.replace("#!/bin/bash", "#!/bin/bash -l", 1)

    @classmethod
    def affinity(cls) -> int:
        # submitit would refuse to show a script on a machine without srun.
        return 1

    def queue(self, *options: str) -> str:
        """Submit it, with more options of sbatch, and give the array's id."""
        files.write_bytes(self._path, os.fsencode(self.text))
        tried = False

        def attempt() -> str:
            nonlocal tried
            # A request whose answer was lost may have been carried out all the same.
            if tried and (found := self._find()):
                return found
            tried = True
            said = commands.slurm("sbatch", "--parsable", *options, str(self._path))
            if found := "".join(_JOB_ID.findall(said)[-1:]) or self._find():
                return found
            raise InputError(f"sbatch named no job: {' '.join(said.split())}")

        return commands.patiently(attempt)

    def _find(self) -> str:
        filters = (*commands.on(self._cluster), f"--user={os.getuid()}", f"--name={self._name}")
        return next(map(array_of, listed(*filters)), "")


def warning_seconds(array: JobArray, site: Site) -> int:
    """The notice that a job gets before its time limit, which is shorter for a short job."""
    return min(site.warning_seconds, max(60 * array.minutes // 8, 20))


def node_count(array: JobArray, site: Site) -> int:
    """The profile's nodes, or more where the ranks would not fit. All get as many ranks."""
    least = math.gcd(array.resources.nodes, array.ranks)
    for nodes in range(least, array.ranks):
        if array.ranks % nodes == 0 and array.ranks * array.cpus <= nodes * (
            site.node_cpus or math.inf
        ):
            return nodes
    return array.ranks


def _options(array: JobArray, nodes: int) -> dict[str, Any]:
    resources, given = array.resources, array.resources.sbatch
    options = resources.model_dump(include={"partition", "account", "qos", "constraint"})
    options |= {"export": "NONE", "requeue": not given.get("no-requeue")}
    options["gpus-per-node"] = resources.gpus_per_node or False
    megabytes = 1024 * resources.memory_gb
    if given.keys().isdisjoint({"mem", "mem-per-cpu", "mem-per-gpu"}):
        if resources.memory == "node":
            options["mem"] = f"{math.ceil(megabytes * array.ranks / nodes)}M"
        elif resources.memory == "cpu":
            options["mem-per-cpu"] = f"{math.ceil(megabytes / array.cpus)}M"
    return {k: v for k, v in (options | given).items() if v is not False and v != ""}


def _setup(site: Site) -> list[str]:
    def exports(values: dict[str, str]) -> list[str]:
        return [f"export {name}={shlex.quote(value)}" for name, value in values.items()]

    lines = exports({name: os.environ[name] for name in _INSTALLATION if name in os.environ})
    if srun := shutil.which("srun"):
        # At some sites Slurm itself is a module, which a login shell may not load.
        lines.append(f'export PATH="$PATH":{shlex.quote(str(Path(srun).parent))}')
    cache = {"PCMPI_CACHE_DIR": site.scratch} if site.scratch else {}
    return [*lines, *site.setup, *exports(ONE_THREAD | cache)]
