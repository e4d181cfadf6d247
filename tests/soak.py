"""``make soak``: kill a study 50 times at seeded moments, and check that nothing is ever lost."""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.launch.kills import committed_epochs, read_everything, roles
from tests.support import (
    PCMPI,
    is_alive,
    pcmpi,
    shared_memory_files,
    wait_for,
    write_switched_study,
)

KILLS = 50
SETTINGS = {
    "training": {"epochs": 150, "checkpoint_seconds": 0},
    # A large buffer makes each checkpoint's write long enough to be hit.
    "learner": {"td3": {"buffer_episodes": 4000}},
    "validation": {"runs": 1},
}


def unfinished_writes(out):
    return set(out.glob("pool/*/*/parts/.*.tmp"))


def catch_in_a_write(out, ranks):
    """Freeze the ranks while one of them has a file half written."""
    stale = unfinished_writes(out)
    while True:
        wait_for(lambda: unfinished_writes(out) - stale, pause=0.0002)
        for rank in ranks:
            rank.suspend()
        time.sleep(0.02)
        if unfinished_writes(out) - stale:
            return
        for rank in ranks:
            rank.resume()


def kill_once(study, out, victim, delay):
    """Gives whether a write was cut short."""
    reached = committed_epochs(out)
    command = subprocess.Popen([*PCMPI, "run", study, "-o", out], stdout=subprocess.DEVNULL)
    wait_for(lambda: committed_epochs(out) > reached)
    family = psutil.Process(command.pid).children(recursive=True)
    if victim == "writing ranks":
        catch_in_a_write(out, roles(family)["rank"])
        targets = roles(family)["rank"]
    else:
        time.sleep(delay)
        targets = [command] if victim == "command" else roles(family)[victim][-1:]
    reached = committed_epochs(out)
    for target in targets:
        with suppress(psutil.NoSuchProcess):
            target.kill()
    wait_for(lambda: not any(map(is_alive, family)), 60)
    in_a_write = bool(unfinished_writes(out))
    # It would go on by itself; the next round starts it afresh.
    family = psutil.Process(command.pid).children(recursive=True)
    command.kill()
    command.wait()
    wait_for(lambda: not any(map(is_alive, family)), 60)
    read_everything(out)
    assert committed_epochs(out) >= reached, "a checkpoint was lost"
    return in_a_write


def main():
    rng, before, tally = random.Random(0), shared_memory_files(), Counter()
    victims = ["writing ranks"] * 14 + ["rank", "worker", "launcher", "command"] * 9
    rng.shuffle(victims)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = write_switched_study(folder, **SETTINGS)
        pcmpi("run", study, "-o", folder / "undisturbed")
        (folder / "slow").touch()
        for number, victim in enumerate(victims[:KILLS], start=1):
            in_a_write = kill_once(study, folder / "out", victim, rng.uniform(0, 0.6))
            tally.update([victim] + ["inside a write"] * in_a_write)
            print(
                f"kill {number}: {victim}, at epoch {committed_epochs(folder / 'out')}", flush=True
            )
        (folder / "slow").unlink()
        pcmpi("run", study, "-o", folder / "out")
        assert len({(folder / run / "runs.csv").read_text() for run in ("undisturbed", "out")}) == 1
        assert not list((folder / "out").rglob("*.tmp"))
        strays = [
            p for p in psutil.process_iter(["cmdline"]) if name in " ".join(p.info["cmdline"] or ())
        ]
        assert not strays
    assert shared_memory_files() <= before
    assert tally["inside a write"] >= 10
    print(f"Same runs.csv; no damaged file, stray process or shared memory. {dict(tally)}")


if __name__ == "__main__":
    sys.exit(main())
