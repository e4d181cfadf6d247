"""``pcmpi solve`` as users call it, in a new process for each file.

``python -m benchmarks solving`` times random files at the size limits and at a tenth of them.
``python -m benchmarks.solving TABLE [OPTION ...]`` solves the files of a CSV table with the columns
``file`` and ``optimum``, and prints the gaps.
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import PCMPI
from pcmpi.core.arrays import Array
from pcmpi.problems.knapsack import MAX_ITEMS
from pcmpi.problems.tsp import MAX_CITIES, MAX_MATRIX_CITIES


def solve(label: str, path: Path, options: Sequence[str], optimum: float | None = None) -> float:
    """Prints the cost, and returns the gap in percent to the optimum, or else to the bound."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([*PCMPI, "solve", path, "--json", *options], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{path} failed")
        output.seek(0)
        answer = json.load(output)
    gap = 100 * abs(answer["best"] / (optimum or answer["bound"] or np.nan) - 1)
    cost = f"{usage.ru_utime + usage.ru_stime:5.1f} CPU-s {usage.ru_maxrss / 1e6:5.2f} GB"
    shown = "no bound" if np.isnan(gap) else f"{gap:.4f}%"
    print(f"{label:<32}{shown:>9} {cost}  {answer['method']}", flush=True)
    return gap


def main() -> None:
    rng = np.random.default_rng(0)

    def solve_table(label: str, cells: Array, header: str, *options: str) -> None:
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            np.savetxt(file.name, cells, "%.8g", ",", header=header, comments="")
            solve(f"{len(cells):,} {label}", Path(file.name), options)

    for part in (10, 1):
        solve_table("cities", rng.uniform(35, 60, (MAX_CITIES // part, 2)), "latitude,longitude")
        cities = MAX_MATRIX_CITIES // part
        one_way = rng.integers(1, 10_000, (cities, cities)) * ~np.eye(cities, dtype=bool)
        solve_table("cities, asymmetric", one_way, "")
        items = rng.integers(1, 10_000, (MAX_ITEMS // part, 2))
        solve_table("items", items, "profit,weight", f"--capacity={items[:, 1].sum() // 3}")


if __name__ == "__main__":
    table = Path(sys.argv[1])
    gaps = [
        solve(
            Path(row["file"]).name, table.parent / row["file"], sys.argv[2:], float(row["optimum"])
        )
        for row in csv.DictReader(table.read_text().splitlines())
    ]
    print(f"{len(gaps)} files: mean {statistics.mean(gaps):.3f}%, worst {max(gaps):.3f}%")
