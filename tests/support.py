"""What many tests need: a tiny study, the real command, and ways to watch processes."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import tomli_w

from pcmpi.controllers.neural import Neural
from pcmpi.core.policy import initial_weights
from pcmpi.core.settings import merged
from pcmpi.launch.mpiexec import find_mpiexec, mpi_environment
from pcmpi.study import preparation
from pcmpi.study.loading import load_study
from pcmpi.study.planning import plan_study
from pcmpi.tasks.search import task_for
from tests import forked

CHECKOUT = Path(__file__).parents[1]
PCMPI = [sys.executable, "-m", "pcmpi"]
OFF_POLICY = {
    "hidden": [8],
    "interval": 5,
    "rounds": 1,
    "episodes": 6,
    "buffer_episodes": 12,
    "updates": 4,
    "batch_size": 16,
    "trial_runs": 4,
}
TINY = {
    "base": "plain",
    "algorithms": ["de"],
    "problems": ["cec2017:f1:d10", "cec2017:f5:d10", "cec2017:f12:d10"],
    "population": 12,
    "iterations": 20,
    "runs": 6,
    "figures": False,
    "training": {"epochs": 3},
    "pbt": {"workers": 2, "interval": 1, "quantile": 0.5},
    "learner": {"td3": OFF_POLICY},
    "validation": {"runs": 2, "shortlist": 2, "shortlist_runs": 3},
    "tuning": {"runs": 60, "configurations": 6, "first_test": 3, "survivors": 2},
}
# Objectives that a test can slow down or break, by leaving a file beside the module.
SWITCHED_OBJECTIVES = """
import os
import sys
import time
from pathlib import Path

import pcmpi

HERE = Path(__file__).parent


def make(name, power):
    def function(x):
        if (HERE / "slow").exists():
            time.sleep(0.1 if (HERE / "slower").exists() else 0.01)
        # A worker's calls with whole populations belong to runs, not to the first checks.
        if (HERE / "counted").exists() and sys.argv[0] == "-c" and x.shape[1] % 12 == 0:
            with (HERE / "counted").open("a") as log:
                print(x.shape[1], file=log)
        # Only in the workers of training.
        if (HERE / f"break-{name}").exists() and sys.argv[0] == "-c" and "PMI_RANK" in os.environ:
            raise ZeroDivisionError("the simulation broke")
        return (abs(x - 1) ** power).sum(axis=0)

    return pcmpi.objective(function, [(-5, 5)] * 3, vectorized=True, optimum=0)


bowl, cone = make("bowl", 2), make("cone", 1)
"""


def write_study(folder, **changes):
    path = Path(folder, "tiny.toml")
    path.write_text(tomli_w.dumps(merged(TINY, changes)))
    return path


def write_switched_study(folder, **changes):
    Path(folder, "switched.py").write_text(SWITCHED_OBJECTIVES)
    usual = {"problems": ["switched:bowl", "switched:cone"], "controllers": ["tuned", "random"]}
    return write_study(folder, **merged(usual, changes))


SIMULATOR = """#!/bin/sh
uname -n
if [ -e "$(dirname "$0")/slow" ]; then sleep 1; fi
awk -v x="$1" -v mode="$2" 'BEGIN {
    if (x < -3) { print "x is too low" > "/dev/stderr"; exit 3 }
    printf "%.17g\\n", (x - 1) ^ 2 + (mode !~ /^it.s; [$][(]good[)]$/)
}'
"""


def write_model(folder, **changes):
    """An external program that fails for low x, and is slow while there is a file named so."""
    Path(folder, "simulate").write_text(SIMULATOR)
    Path(folder, "simulate").chmod(0o755)
    variables = {"x": {"low": -5, "high": 5}, "mode": {"choices": ["bad", "it's; $(good)"]}}
    model = {"command": ["./simulate", "{x}", "{mode}"], **changes, "variables": variables}
    Path(folder, "model.toml").write_text(tomli_w.dumps(model))
    return Path(folder, "model.toml")


def pcmpi(*arguments, succeeds=True, ranks=None, **options):
    command = [*PCMPI, *map(str, arguments)]
    if ranks:
        command = [find_mpiexec()[0], "-n", str(ranks), *command]
        options["env"] = mpi_environment()
    if options.keys() <= {"cwd"}:
        result = forked.run(command[len(PCMPI) :], **options)
    else:
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result


def python(program, *arguments, **options):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def check(folder, *changes):
    """What ``pcmpi run`` checks before it goes on with a folder's study, in this process."""
    preparation.check(plan_study(load_study(folder / "study.toml", changes), folder))


def examples(page):
    return re.findall(r"```(python|toml)\n(.*?)```", page, re.DOTALL)


def run_examples(page, folder):
    """A block that opens with a file's name is saved under it, and the other Python blocks run."""
    programs = []
    for language, text in examples(page):
        if name := re.match(r"# (\w+\.(py|toml))\n", text):
            (folder / name[1]).write_text(text)
        elif language == "python":
            programs.append(text)
    assert python("\n".join(programs), cwd=folder)
    for study in folder.glob("*.toml"):
        pcmpi("run", study, "-o", folder / "out")
        assert "selected_climber" in (folder / "out" / "runs.csv").read_text()


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


def heed_interrupts():
    """As a ``preexec_fn``. A shell's background job inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def shared_memory_files():
    return set(os.listdir("/dev/shm")) if Path("/dev/shm").is_dir() else set()  # noqa: PTH208


def leaves_no_shared_memory(before):
    # Another test's MPI may have a file there for a moment.
    return wait_for(lambda: shared_memory_files() <= before, 30)


def seeds(count, first=0):
    return np.arange(first, first + count, dtype=np.uint64)


def untrained(setup, problem, state="compact", hidden=(16, 16), interval=1, members=1):
    architecture = task_for(setup, problem).architecture(state, hidden, interval)
    rng = np.random.default_rng(0)
    return Neural(
        architecture, [3 * initial_weights(architecture.sizes, rng) for _ in range(members)]
    )
