"""What PBT's exchange and the pool's writes cost, and what waiting and 16 ranks take."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import PCMPI, STRATEGY_STUDY, footprint
from pcmpi.analysis import Study
from pcmpi.launch.mpiexec import find_mpiexec, mpi_environment
from pcmpi.launch.ranks import world
from pcmpi.pbt.team import Team


def train(folder: Path, ranks: int, *changes: str) -> float:
    """Train one scenario of TD3, and give the peak memory."""
    settings = ['algorithms=["de"]', f"pbt.workers={ranks}", *changes]
    scenario = [
        "train",
        STRATEGY_STUDY,
        "-o",
        folder,
        "--index",
        10,
        *(f"--set={s}" for s in settings),
    ]
    return footprint([find_mpiexec()[0], "-n", ranks, *PCMPI, *scenario], env=mpi_environment())[1]


def shares(label: str, folder: Path) -> None:
    # The first epoch starts the workers.
    seconds = Study(folder).policies().query("epoch > 0").filter(like="seconds.").mean()
    parts = ", ".join(
        f"{name[8:]} {share:.1%}" for name, share in (seconds / seconds.sum()).items()
    )
    print(f"{label}: an epoch takes {seconds.sum():.2f} s; {parts}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        often = ("training.epochs=12", "training.checkpoint_seconds=0")
        for ranks in (2, 4):
            train(folder := Path(name, str(ranks)), ranks, *often)
            shares(f"{ranks} ranks, a checkpoint after every epoch", folder)
        memory = train(folder := Path(name, "16"), 16, "pbt.rl_workers=2", "training.epochs=3")
        copies = (Study(folder).policies()["donor"] >= 0).sum()
        print(
            f"16 ranks x 2 workers: {memory:.2f} GB, with {copies} ranks copying a donor",
            flush=True,
        )
    subprocess.run(
        [find_mpiexec()[0], "-n", "2", sys.executable, "-m", __name__],
        env=mpi_environment(),
        check=True,
    )


if __name__ == "__main__":
    team = Team(world(2))
    began, used = time.perf_counter(), time.process_time()
    time.sleep(3 * team.rank)
    team.gather([0])
    if team.rank == 0:
        print(
            f"a waiting rank uses "
            f"{(time.process_time() - used) / (time.perf_counter() - began):.1%} of a core"
        )
