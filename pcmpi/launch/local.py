"""A whole study on this machine."""

import os
import shutil
import subprocess
import sys
import sysconfig
import traceback
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.core.machine import child_environment, core_count
from pcmpi.launch.ranks import NO_MPI
from pcmpi.launch.runner import Runner, task_state
from pcmpi.launch.status import last_words, require_idle
from pcmpi.rollouts.workers import Workers
from pcmpi.store.plan import Task
from pcmpi.study import preparation
from pcmpi.study.planning import PlannedStudy

# Ranks mostly sleep while their workers run, so they may outnumber the cores, and none is pinned.
_OPEN_MPI = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
# Ranks on one machine talk through shared memory, and need not listen on any network.
_NO_NETWORK = {"UCX_TLS": "self,sm", "OMPI_MCA_btl": "^tcp"}


def find_mpiexec() -> tuple[str, str]:
    """The launcher and the MPI library's name. Raises InputError if either is missing."""
    ask = (
        "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI;"
        "name, version = MPI.get_vendor(); print(name, '.'.join(map(str, version)))"
    )
    library = subprocess.run(
        [sys.executable, "-c", ask], capture_output=True, text=True, check=False
    )
    if library.returncode:
        raise InputError(NO_MPI)
    # An MPI wheel in the environment is the library that mpi4py loads, so its launcher comes first.
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which(
        "mpiexec"
    )
    if launcher is None:
        raise InputError("no mpiexec was found; load your MPI's module, or pip install 'mpich<5'")
    return launcher, library.stdout.strip()


def mpi_environment() -> dict[str, str]:
    """For an mpiexec whose ranks all stay on this machine, even inside a SLURM job."""
    ours = {
        k: v
        for k, v in child_environment().items()
        if not k.startswith("SLURM_") or k == "SLURM_CONF"
    }
    return _OPEN_MPI | _NO_NETWORK | ours


def prepare(planned: PlannedStudy) -> None:
    """Check everything, and only then write the study's folder."""
    require_idle(planned.plan)
    snapshot = planned.plan.snapshot()
    if not all(map(snapshot.is_done, planned.plan.of("train"))):
        find_mpiexec()
    preparation.check(planned)
    preparation.save(planned)
    for task in planned.plan.tasks.values():
        task_state(planned.plan.root, task).clear_failure()


def run(planned: PlannedStudy, cores: int | None = None) -> None:
    """Do every task that is not done. One that fails is recorded, and the rest go on."""
    plan, cores = planned.plan, cores or core_count()
    log = plan.root.absolute() / "logs" / "run.log"
    log.parent.mkdir(exist_ok=True)
    shapes: defaultdict[tuple[int, int], list[Task]] = defaultdict(list)
    for task in plan.of("train"):
        shapes[task.ranks, task.rl_workers].append(task)
    for tasks in shapes.values():
        _train(planned, tasks, cores, log)

    def keep_traceback(error: Exception) -> None:
        with suppress(OSError), log.open("a") as file:
            traceback.print_exception(error, file=file)

    with Workers(cores) as workers:
        runner = Runner(planned, workers, log)
        for stage in ("validate", "tune", "test", "report"):
            snapshot = plan.snapshot()
            for task in plan.of(stage):
                if not snapshot.is_done(task) and not runner.run(task, keep_traceback):
                    preparation.require_disk(planned)


def _train(planned: PlannedStudy, tasks: list[Task], cores: int, log: Path) -> None:
    """One launch works through all the tasks. Only a failure or a kill calls for another."""
    plan = planned.plan
    states = {task.key: task_state(plan.root, task) for task in tasks}
    deaths: Counter[str] = Counter()
    while True:
        snapshot = plan.snapshot()
        tasks = [t for t in tasks if not snapshot.is_done(t) and not states[t.key].failure()]
        if not tasks:
            return
        preparation.require_disk(planned)
        teams = min(max(cores // (tasks[0].ranks * tasks[0].rl_workers), 1), len(tasks))
        earlier_owners = {task.key: states[task.key].owner() for task in tasks}
        code = _launch(plan.root, tasks, teams, log)
        if code == 0:
            # Whatever is left was claimed by a process that this one did not start.
            require_idle(plan)
            return
        if any(states[task.key].failure() for task in tasks):
            continue
        cut_short = [key for key, owner in earlier_owners.items() if states[key].owner() != owner]
        deaths.update(cut_short or ["launch"])
        if deaths["launch"] > 1:
            raise InputError(f"mpiexec failed: {last_words(log)} (see {log})")
        for key in cut_short:
            if deaths[key] > 1:
                states[key].record_failure(
                    f"its ranks were killed twice: {last_words(log)}", str(log)
                )


def _launch(root: Path, tasks: list[Task], teams: int, log: Path) -> int:
    program = [sys.executable, "-m", "pcmpi.launch.ranks", root.absolute(), log, os.getpid(), teams]
    command = [find_mpiexec()[0], "-n", teams * tasks[0].ranks, *program, *(t.key for t in tasks)]
    with log.open("a") as output:
        launcher = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=mpi_environment(),
        )
    try:
        return launcher.wait()
    finally:
        launcher.terminate()
        launcher.wait()
