"""Finding the processes of a run, to kill one and to see that none is left."""

import json
from contextlib import suppress

import h5py
import psutil

from pcmpi.store import files
from pcmpi.store.pool import ScenarioStore


def roles(processes):
    """Of these processes, the ranks, their workers and the launchers."""
    found = {"rank": [], "worker": [], "launcher": []}
    for process in processes:
        with suppress(psutil.Error):
            words, name = process.cmdline(), process.name()
            if name.startswith(("mpiexec", "srun")):
                found["launcher"].append(process)
            elif "workers.serve" in " ".join(words):
                found["worker"].append(process)
            elif {"pcmpi.launch.ranks", "pcmpi.launch.slurm"} & set(words[:4]):
                found["rank"].append(process)
    return found


def committed_epochs(out):
    return sum(
        (ScenarioStore(f).progress() or {"epochs": 0})["epochs"] for f in out.glob("pool/*/*")
    )


def read_everything(out):
    """Raises if any file is damaged."""
    for path in out.rglob("*.h5"):
        with h5py.File(path) as file:
            kind = file.attrs["kind"]
        files.read(path, kind)
    for path in out.rglob("[!.]*.json"):
        json.loads(path.read_text())
