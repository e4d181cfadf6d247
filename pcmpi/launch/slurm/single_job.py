"""One job whose first rank searches, and whose other ranks evaluate."""

import math
import os
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm.arrays import JobArray
from pcmpi.launch.slurm.ledger import JOB_PREFIX, SOLVE, Entry, Ledger
from pcmpi.launch.slurm.scripts import Script, warning_seconds
from pcmpi.launch.slurm.site import Site


def submit(
    root: Path, site: Site, workers: int, timeout: float | None, arguments: Sequence[str]
) -> tuple[str, JobArray]:
    """Queue ``python ARGUMENTS ENTRY``, and give the job's id and shape."""
    resources = site.resources_for(SOLVE, "")
    fitting = site.node_cpus // (resources.cpus or 1) if site.node_cpus else math.inf
    if not fitting:
        raise InputError(f"resources.solve.cpus is more than a node's {site.node_cpus}")
    # All nodes get as many ranks, so a few may be spare.
    nodes = max(resources.nodes, math.ceil((workers + 1) / fitting))
    ranks = nodes * math.ceil((workers + 1) / nodes)
    minutes = min(resources.minutes or site.max_minutes, site.max_minutes)
    array = JobArray(resources.model_copy(update={"nodes": nodes}), ranks, 1, minutes, [[]])
    warning = warning_seconds(array, site)
    if timeout and timeout > 60 * minutes - warning:
        raise InputError(
            f"an evaluation may take {timeout:g} s, which a job of {minutes} minutes would cut off"
        )
    ledger, name = Ledger(root), f"{JOB_PREFIX}solve-{uuid.uuid4().hex[:8]}"
    number = 1 + max((entry.number for entry in ledger.entries), default=0)
    limits = (warning, site.max_requeues, os.fspath(root.resolve()), site.cluster)
    entry = Entry(name, number, 0, [[SOLVE]], ranks, workers, *limits)
    script = Script(ledger.folder, site, array, name, [*arguments, str(ledger.path(entry))])
    ledger.write(entry)
    job = script.queue()
    ledger.write(replace(entry, id=job))
    return job, array
