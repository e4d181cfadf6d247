"""Which job each of a study's tasks was last submitted in."""

from collections.abc import Mapping
from pathlib import Path

from pcmpi.launch.slurm import commands
from pcmpi.store import files

JOB_PREFIX = "pcmpi-"


class Ledger:
    def __init__(self, root: Path) -> None:
        self.folder = root.absolute() / "slurm"
        self._path = self.folder / "jobs.json"
        self.jobs: dict[str, str] = (files.read_json(self._path) or {"jobs": {}})["jobs"]

    def add(self, jobs: Mapping[str, str]) -> None:
        self.jobs |= jobs
        files.write_json(self._path, {"jobs": self.jobs})

    def active(self) -> dict[str, str]:
        """The tasks whose jobs are queued or running, with those jobs."""
        queue = commands.queue() if self.jobs else {}
        ours = {
            id for id, job in queue.items() if job.is_active and job.name.startswith(JOB_PREFIX)
        }
        return {key: job for key, job in self.jobs.items() if job in ours}

    def cancel(self) -> int:
        """Cancel the study's jobs, and give their number."""
        # The latest go first, so that none starts because those before it have ended.
        jobs = sorted(set(self.active().values()), key=lambda job: -int(job.partition("_")[0]))
        if jobs:
            commands.slurm("scancel", *jobs)
        return len(jobs)

    def log(self, job: str, rank: str = "0") -> Path:
        """Where submitit has a rank write. srun's own messages go with the first rank's."""
        return self.folder / f"{job}_{rank}_log.out"
