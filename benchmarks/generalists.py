"""Generalists for DE: TD3 under PBT, against the same without exploits and against the strategy.

Each of three seeds trains on two thirds of CEC2017, and is tested on the other third. Rivals train
until they have used at least as much CPU time, or twice as many runs. The studies stay in the
folder of ``python -m benchmarks.generalists FOLDER``, which resumes from them.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import PCMPI, record
from pcmpi.analysis import Study
from pcmpi.analysis.statistics import rank_sum
from pcmpi.core.arrays import Floats
from pcmpi.problems.cec2017 import FUNCTIONS

SEEDS = (7001, 7002, 7003)
COMMON = {
    "algorithms": ["de"],
    "controllers": ["textbook"],
    "figures": False,
    "runs": 100,
    "training.learners": [],
    "validation.shortlist_runs": 15,
}
TD3 = {"generalists.epochs": 6}
# The best of the strategy's settings that were tried for so few runs.
STRATEGY = {
    "generalists.learners": ["es"],
    "generalists.workers": 1,
    "learner.es.tilts": ["rank", "elite"],
    "learner.es.resort": True,
    "learner.es.interval": 5,
    "learner.es.hidden": [0],
    "learner.es.feedback": 1,
    "learner.es.caution": 0,
    "learner.es.rate.low": 0.06,
    "learner.es.noise.low": 0.27,
    "learner.es.noise.high": 0.27,
}
STRATEGY_RUNS_PER_EPOCH = 2 * 16 * 50


class Result(NamedTuple):
    errors: Floats
    """(problem, run), of the selected policy."""
    training: dict[str, Any]


def run(folder: Path, seed: int, changes: dict[str, Any], cores: int = 0) -> Result:
    names = [f"cec2017:f{number}:d10" for number in FUNCTIONS]
    held_out = names[seed % 3 :: 3]
    split = {"problems": [n for n in names if n not in held_out], "test_problems": held_out}
    settings = COMMON | split | {"seed": seed} | changes
    sets = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[: cores or None]))
    command = ["taskset", "-c", cpus, *PCMPI, "run", "full", "-o", folder, *sets]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    study = Study(folder)
    errors = study.runs().query("controller == 'selected'")["error"].to_numpy()
    return Result(errors.reshape(len(held_out), -1), study.read(*study.tasks("train")).attributes)


def arms(folder: Path, seed: int) -> dict[str, Result]:
    ours = run(folder / f"pbt-{seed}", seed, TD3)
    equal_time = {
        "generalists.epochs": 100,
        "training.seconds": ours.training["cpu_seconds"],
        "training.clock": "cpu",
    }
    results = {
        "TD3 under PBT": ours,
        "without exploits": run(folder / f"apart-{seed}", seed, equal_time | {"pbt.interval": 999}),
        "the strategy": run(folder / f"es-{seed}", seed, STRATEGY | equal_time),
    }
    epochs = math.ceil(2 * ours.training["runs"] / STRATEGY_RUNS_PER_EPOCH)
    longer = STRATEGY | {"generalists.epochs": epochs}
    return results | {"the strategy, twice the runs": run(folder / f"long-{seed}", seed, longer)}


def compare_quality(folder: Path) -> None:
    with ThreadPoolExecutor(2) as threads:
        by_seed = list(threads.map(lambda seed: arms(folder, seed), SEEDS))
    ours = [results["TD3 under PBT"].errors for results in by_seed]
    for name in by_seed[0]:
        theirs = [results[name].errors for results in by_seed]
        effects = [
            np.mean([rank_sum(*pair).effect for pair in zip(*sides, strict=True)])
            for sides in zip(ours, theirs, strict=True)
        ]
        runs, seconds = (
            np.mean([results[name].training[key] for results in by_seed])
            for key in ("runs", "cpu_seconds")
        )
        print(
            f"{name}: {runs:,.0f} runs, {seconds:.0f} CPU-seconds; PBT's effect against it "
            f"{np.round(effects, 3)}, record {record(np.vstack(ours), np.vstack(theirs))}",
            flush=True,
        )


def compare_cores(folder: Path) -> None:
    """The same training on one core and on two. It needs a quiet machine."""
    brief = {"generalists.epochs": 3, "runs": 2, "validation.runs": 1, "validation.shortlist": 0}
    strategy = STRATEGY | {"learner.es.pairs": 32, "learner.es.generations": 20}
    split = strategy | {"generalists.workers": 2, "learner.es.split": True}
    cases = {
        "TD3 on 4 ranks": ({}, {}),
        "the strategy, on 1 rank and split over 2": (strategy, split),
    }
    for k, (label, sides) in enumerate(cases.items()):
        one, two = (
            run(folder / f"cores-{k}-{cores}", SEEDS[0], changes | brief, cores).training["seconds"]
            for cores, changes in enumerate(sides, start=1)
        )
        print(
            f"{label}: {one / two:.2f} times as fast on two cores ({one:.1f} s on one)", flush=True
        )


def main(folder: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        compare_cores(folder or Path(temporary))
        compare_quality(folder or Path(temporary))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
