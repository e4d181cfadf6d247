"""The job arrays that were submitted for a study, and where each stands."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

from pcmpi.core.errors import InputError
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.queue import Queue, QueuedJob
from pcmpi.store import files

JOB_PREFIX = "pcmpi-"
SOLVE: Final = "solve"
"""The one task, and the stage, of a job that optimises an external program."""


@dataclass(frozen=True)
class Entry:
    """One array. It is stored before sbatch is called, so no job can exist without its entry.

    Attributes
    ----------
    name
        The jobs' name. It is unique, whereas ids repeat between clusters and over time.
    number
        Counts a folder's submissions.
    phase
        The latest phase of its tasks. It waits for all arrays of earlier phases.
    elements
        The keys of each job's tasks.
    origin
        The path of the study's folder, by which a copy of the folder is recognised.
    id
        Empty until sbatch has answered.
    """

    name: str
    number: int
    phase: int
    elements: list[list[str]]
    ranks: int
    workers: int
    warning_seconds: int
    max_requeues: int
    origin: str
    cluster: str
    user: int = field(default_factory=os.getuid)
    id: str = ""

    @classmethod
    def read(cls, path: Path) -> "Entry | None":
        content = files.read_json(path)
        return cls(**content) if content else None


class Placement(NamedTuple):
    """The job that a task was last submitted in."""

    job: str
    entry: Entry
    known: bool
    """Whether Slurm could be asked about it."""
    listed: QueuedJob | None

    @property
    def is_active(self) -> bool:
        return bool(self.listed and self.listed.is_active)


class Ledger:
    def __init__(self, root: Path) -> None:
        self.folder = root.absolute() / "slurm"
        stored = filter(None, map(Entry.read, self.folder.glob(f"{JOB_PREFIX}*.json")))
        own = (entry for entry in stored if not files.is_copy(root, entry.origin))
        self.entries = sorted(own, key=lambda entry: (entry.number, entry.phase, entry.name))

    def path(self, entry: Entry) -> Path:
        return self.folder / f"{entry.name}.json"

    def write(self, entry: Entry) -> None:
        files.write_json(self.path(entry), asdict(entry))

    def queue(self, also: Iterable[tuple[str, int]] = (), patience: float = 0) -> Queue:
        """One query for the jobs of all who have submitted this study, and of these others."""
        return Queue([*((entry.cluster, entry.user) for entry in self.entries), *also], patience)

    def placements(self, queue: Queue) -> dict[str, Placement]:
        """By task, the job that it was last submitted in."""
        found: dict[str, Placement] = {}
        for entry in self.entries:
            known, jobs = queue.jobs(entry.cluster, entry.user) is not None, _jobs(entry, queue)
            array = entry.id or next(map(array_of, jobs), "")
            for index, keys in enumerate(entry.elements if array or not known else ()):
                job = f"{array}_{index}" if array and len(entry.elements) > 1 else array
                found |= dict.fromkeys(keys, Placement(job, entry, known, jobs.get(job)))
        return found

    def cancel(self, entries: list[Entry] | None = None) -> int:
        """Cancel the jobs of these entries or of all, and give their number."""
        entries = self.entries if entries is None else entries
        queue = Queue(((entry.cluster, entry.user) for entry in entries), commands.PATIENCE)
        active = defaultdict(list)
        # The latest go first, so that none starts because those before it have ended.
        for entry in sorted(entries, key=lambda entry: -entry.phase):
            for id, job in _jobs(entry, queue).items():
                if job.is_active:
                    active[queue.other(entry.cluster)].append(id)
        for cluster, jobs in active.items():
            arrays = dict.fromkeys(map(array_of, jobs))
            commands.patiently(partial(commands.slurm, "scancel", *commands.on(cluster), *arrays))
        if queue.silence:
            raise InputError(f"some jobs may not be cancelled, as {queue.silence}")
        return sum(map(len, active.values()))

    def log(self, job: str, rank: str = "0") -> Path:
        """Where submitit's script has a rank write. srun's messages go with the first rank's."""
        return self.folder / f"{job}_{rank}_log.out"

    def logs(self, job: str, ranks: int) -> list[Path]:
        return [self.log(job, str(rank)) for rank in range(ranks)]


def array_of(job: str) -> str:
    return job.partition("_")[0]


def _jobs(entry: Entry, queue: Queue) -> dict[str, QueuedJob]:
    jobs = queue.jobs(entry.cluster, entry.user) or {}
    return {id: job for id, job in jobs.items() if job.name == entry.name}
