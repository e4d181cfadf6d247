"""How busy sleeping workers are kept, and what a journal costs."""

import tempfile
import time
import zlib
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import rosen

import pcmpi
from benchmarks.asynchronous import SIGMA
from benchmarks.harness import timed
from pcmpi.core.arrays import Floats

BOUNDS, MEDIAN_SECONDS, EACH = [(-5, 5)] * 10, 0.2, 100


def sleepy(x: Floats) -> float:
    time.sleep(MEDIAN_SECONDS * np.random.default_rng(zlib.crc32(x.tobytes())).lognormal(0, SIGMA))
    return rosen(x)


def cheap(x: Floats) -> float:
    return x @ x + np.cos(9 * x[0])


def busy_share(workers: int, asynchronous: bool, folder: Path) -> float:
    """From the start of the first evaluation to the end of the last."""
    budget = (EACH if asynchronous else 10) * workers
    job = {"workers": workers, "asynchronous": asynchronous, "max_evaluations": budget}
    pcmpi.minimize(sleepy, BOUNDS, **job, journal=folder, rng=0)
    table = pcmpi.Journal(folder).frame()
    began = (table["began"] - table["began"].min()).dt.total_seconds()
    return table["seconds"].sum() / workers / (began + table["seconds"]).max()


def main() -> None:
    with tempfile.TemporaryDirectory(dir=".") as temporary:
        folder = Path(temporary)
        pcmpi.minimize(rosen, BOUNDS, max_evaluations=5000, asynchronous=8)
        for workers in (8, 32, 128):
            share = busy_share(workers, True, folder / f"busy{workers}")
            print(f"{workers} asynchronous workers are busy for {share:.1%}", flush=True)
        print(f"8 synchronous workers are busy for {busy_share(8, False, folder / 'waiting'):.1%}")
        for lanes, budget in ((0, 100_000), (32, 100_000), (0, 1_000_000)):
            job = {"max_evaluations": budget, "asynchronous": lanes, "rng": 0}
            run = partial(pcmpi.minimize, cheap, BOUNDS, **job)
            plain = timed(run)()
            kept, resumed = (
                timed(partial(run, journal=folder / f"{lanes} {budget}"))() for _ in "ab"
            )
            print(
                f"{budget:,} evaluations, asynchronous={lanes}: the journal adds "
                f"{1e6 * (kept - plain) / budget:.0f} us to each, and resumes in {resumed:.1f} s"
            )
        slow = partial(pcmpi.minimize, lambda x: time.sleep(0.1) or 0, BOUNDS, max_evaluations=100)
        extra = (timed(partial(slow, journal=folder / "slow"))() - timed(slow)()) / 100
        print(f"With a flush to the disk after every evaluation, it adds {1e6 * extra:.0f} us")
