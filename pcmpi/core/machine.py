"""The machine's cores, and how processes are started and kept quick on it."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pcmpi.core.errors import InputError

MAX_WORKERS = 1024
CHILD_VARIABLE = "PCMPI_CHILD"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def core_count() -> int:
    """The cores that this process may use, which a scheduler may have narrowed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Not every cluster confines a job to the CPUs that it was given.
    return min(cores or 1, int(os.environ.get("SLURM_CPUS_ON_NODE", MAX_WORKERS)))


def process_count(workers: int) -> int:
    if workers != -1 and workers not in range(1, MAX_WORKERS + 1):
        raise InputError(
            f"workers must be from 1 to {MAX_WORKERS:,}, or -1 for all cores, not {workers!r}"
        )
    return core_count() if workers == -1 else int(workers)


def child_environment() -> dict[str, str]:
    """The variables for a child process that uses one thread and has this one's import path."""
    path = os.pathsep.join(filter(None, sys.path))
    return os.environ | ONE_THREAD | {"PYTHONPATH": path, CHILD_VARIABLE: "1"}


@contextmanager
def without_collection() -> Iterator[None]:
    """For work that makes millions of lasting objects, which are not worth scanning for garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
