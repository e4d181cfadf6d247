"""Objectives that misbehave, and that say in a file when they were called."""

import os
import signal
import subprocess
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

BOX = [(-5, 5)] * 3


def bowl(x):
    return float(((x - 1) ** 2).sum())


def rugged(x):
    return bowl(x) + float(np.sin(5 * x).sum())


@dataclass
class Fragile:
    """A tenth of all points raise, hang, or kill their process, each with programs left running."""

    folder: Path

    def __call__(self, x):
        fate = zlib.crc32(x.tobytes()) % 30
        if fate == 0:
            raise ZeroDivisionError("the solver diverged")
        if fate in (1, 2):
            children = [
                subprocess.Popen(["sleep", "600"], start_new_session=new)
                for new in {False, fate == 1}
            ]
            for pid in (os.getpid(), *(child.pid for child in children)):
                (self.folder / f"{pid}.pid").touch()
            time.sleep(600) if fate == 1 else os.kill(os.getpid(), signal.SIGKILL)
        return bowl(x)

    def survivors(self):
        pids = [int(path.stem) for path in self.folder.glob("*.pid")]
        assert pids
        alive = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
        return alive.intersection(pids)


@dataclass
class Logged:
    """Notes the time and the point in a file as its evaluation ends."""

    path: Path
    seconds: float

    def __call__(self, x):
        time.sleep(self.seconds * (1 + zlib.crc32(x.tobytes()) % 3))
        with self.path.open("a") as log:
            print(time.monotonic(), *x.tolist(), file=log)
        return rugged(x)
