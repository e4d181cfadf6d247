"""The SLURM route: CPU-hours requested against used, and the time of ``submit`` and ``status``.

It needs accounting. Run it on a login node, in a folder that the nodes share and that holds the
profile ``site.toml``.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
import tomli_w

from benchmarks.harness import PAIRS, PCMPI, STRATEGY_STUDY
from pcmpi.core.settings import merged
from pcmpi.core.toml import read_toml
from pcmpi.launch.slurm.commands import slurm
from pcmpi.launch.slurm.ledger import Ledger

STUDIES = {"demo": ["demo"], "DE": [STRATEGY_STUDY, "--set", 'algorithms=["de"]']}


def seconds_of(*arguments: object) -> float:
    began = time.monotonic()
    subprocess.run([*PCMPI, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def accounts(ledger: Ledger) -> pd.DataFrame:
    """By array, CPU-minutes: requested, held from start to end, and spent on a processor."""
    columns = ["JobID", "JobName", "AllocCPUS", "TimelimitRaw", "ElapsedRaw", "TotalCPU"]
    jobs = ",".join(entry.id for entry in ledger.entries)
    text = slurm("sacct", "-nP", "--duplicates", f"--jobs={jobs}", f"--format={','.join(columns)}")
    rows = []
    for job, name, cpus, limit, elapsed, clock in (line.split("|") for line in text.splitlines()):
        if "." not in job:
            spent = sum(float(part) * 60**k for k, part in enumerate(clock.split(":")[::-1]))
            minutes = (int(cpus) * int(limit), int(cpus) * int(elapsed) / 60, spent / 60)
            rows.append((name, job, 1, *minutes))
    table = pd.DataFrame(rows, columns=["array", "job", "starts", "requested", "held", "spent"])
    # A requeued job counts as one request.
    table.loc[table.duplicated("job"), "requested"] = 0
    table = table.drop(columns="job").groupby("array", sort=False).sum()
    table.loc["all"] = table.sum()
    return table.assign(ratio=table["requested"] / table["spent"])


def main() -> None:
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for name, study in STUDIES.items():
            out, began = Path(folder, name), time.monotonic()
            seconds = seconds_of("submit", *study, "-o", out, "--site", "site.toml")
            ledger = Ledger(out)
            while any(place.is_active for place in ledger.placements(ledger.queue()).values()):
                time.sleep(5)
            print(
                f"{name}: submit took {seconds:.1f} s, the study {time.monotonic() - began:.0f} s"
            )
            time.sleep(5)  # Accounting lags behind the queue.
            print(accounts(ledger).round(1).to_string(), flush=True)

        # The jobs are held, since on a simulated cluster they would take the login host's cores.
        out, held = Path(folder, "full"), Path(folder, "held.toml")
        changes = {"sbatch": {"hold": True}, "resources": {"train": {"pack": 1}}}
        held.write_text(tomli_w.dumps(merged(read_toml(Path("site.toml")), changes)))
        seconds = seconds_of("submit", STRATEGY_STUDY, "-o", out, "--site", held)
        try:
            glances = [seconds_of("status", out) for _ in range(PAIRS)]
        finally:
            Ledger(out).cancel()
        print(f"in all: submit took {seconds:.1f} s, status {statistics.median(glances):.2f} s")
