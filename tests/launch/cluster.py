"""A real Slurm for one test, from hpc/testcluster, and a user's commands on its login host."""

import json
import os
import subprocess
import sys
from pathlib import Path

import platformdirs
import psutil
import pytest
import tomli_w

from pcmpi.core.settings import merged
from pcmpi.launch.slurm.ledger import Ledger
from tests.support import CHECKOUT, PCMPI, wait_for

TESTCLUSTER = CHECKOUT / "hpc/testcluster"
KERNELS = Path(os.environ.get("PCMPI_CACHE_DIR") or platformdirs.user_cache_dir("pcmpi"))
TRAINING = "train/de/td3-bowl"
SITE = {"min_minutes": 30, "resources": {"train": {"nodes": 2}}}


def require_cluster():
    system = os.environ.get("PCMPI_TESTCLUSTER_SYSTEM", "/var/cache/pcmpi/testcluster")
    if os.geteuid() or not Path(system, "etc/pcmpi-testcluster").exists():
        pytest.skip("needs root, and hpc/testcluster install")
    if sys.base_prefix == "/usr":
        pytest.skip("the test cluster has its own /usr, so it cannot share this Python")


class Cluster:
    """Its hosts share ``folder``. ``environment`` is what every command's shell has set."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self.environment = {"PCMPI_CACHE_DIR": KERNELS}
        folder.chmod(0o755)
        KERNELS.mkdir(parents=True, exist_ok=True)
        self.control("start", folder, KERNELS)

    def control(self, action, *arguments):
        subprocess.run([TESTCLUSTER, action, self.folder / "cluster", *arguments], check=True)

    def start(self, *command, user="root", **variables):
        settings = [f"{name}={value}" for name, value in (self.environment | variables).items()]
        login = [TESTCLUSTER, "login", self.folder / "cluster", "runuser", "-u", user, "--"]
        words = map(str, [*login, "env", *settings, *command])
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(list(words), text=True, cwd=self.folder, umask=0o002, **pipes)

    def run(self, *command, succeeds=True, **options):
        process = self.start(*command, **options)
        said = process.communicate(timeout=600)[0]
        assert (process.returncode == 0) == succeeds, said
        return said

    def pcmpi(self, *arguments, **options):
        return self.run(*PCMPI, *arguments, **options)

    def submission(self, study, **site):
        """The arguments that submit a study, with a profile that has these changes."""
        (self.folder / "site.toml").write_text(tomli_w.dumps(merged(SITE, site)))
        return "submit", study, "-o", self.out, "--site", self.folder / "site.toml"

    def states(self, **options):
        found = json.loads(self.pcmpi("status", self.out, "--json", **options))
        return {status["task"]: status for status in found}

    def jobs(self):
        """The ids of those that are queued or running."""
        return self.run("/usr/bin/squeue", "--noheader", "--array", "--format=%i").split()

    def job_of(self, key):
        ledger = Ledger(self.out)
        entry = next(e for e in ledger.entries[::-1] if any(key in keys for keys in e.elements))
        index = next(k for k, keys in enumerate(entry.elements) if key in keys)
        return f"{entry.id}_{index}" if len(entry.elements) > 1 else entry.id

    def ask(self, job, column):
        return self.run(
            "/usr/bin/squeue", "-h", "--states=all", f"--jobs={job}", "-O", column
        ).strip()

    def drain(self):
        wait_for(lambda: not self.jobs(), 300, 0.5)

    def result(self):
        self.drain()
        assert (self.out / "runs.csv").exists(), self.pcmpi("status", self.out)
        return (self.out / "runs.csv").read_text()

    def processes(self):
        first = int((self.folder / "cluster/pid").read_text())
        return psutil.Process(first).children(recursive=True)

    def wrap(self, name, script):
        """Put a site's wrapper before a command. ``$real`` is the command itself."""
        wrapper = self.folder / "bin" / name
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f"#!/bin/sh\nreal=/usr/bin/{name}\n{script}\n")
        wrapper.chmod(0o755)
        self.environment["PATH"] = f"{wrapper.parent}:/usr/bin"
