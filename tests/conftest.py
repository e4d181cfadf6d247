import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from pcmpi.core.machine import ONE_THREAD
from pcmpi.processes.workers import Workers
from tests.support import pcmpi, write_study, write_switched_study

os.environ.update(ONE_THREAD)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left with one at the end."""
    first = ["disturbances", "slurm", "local", "studies", "model_job", "package"]
    places = {f"test_{name}.py": place for place, name in enumerate(first)}
    items.sort(key=lambda item: places.get(item.path.name, len(first)))


@pytest.fixture(scope="session")
def reference_data():
    if not (folder := os.environ.get("PCMPI_REFERENCE_DATA")):
        pytest.skip("PCMPI_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def workers():
    with Workers(2) as processes:
        yield processes


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fills a folder once for all of pytest's processes, and gives the study that is in it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def study(name, fill):
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (base / name).exists():
                (base / name).mkdir()
                fill(base / name)
        return base / name / "out"

    return study


@pytest.fixture(scope="session")
def finished(once):
    """The tiny study. Tests that change it take a copy."""

    def fill(folder):
        pcmpi("run", write_study(folder), "-o", folder / "out")
        assert not (folder / "out/figures").exists()
        pcmpi("report", folder / "out")

    return once("finished", fill)


@pytest.fixture
def copy_of_finished(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "out"))


@pytest.fixture(scope="session")
def long_training():
    return {"training": {"epochs": 24, "checkpoint_seconds": 0}}


@pytest.fixture(scope="session")
def switched(once, long_training):
    """The finished study of the switched objectives."""

    def fill(folder):
        pcmpi("run", write_switched_study(folder, **long_training), "-o", folder / "out")

    return once("switched", fill)


@pytest.fixture(scope="session")
def undisturbed(switched):
    """runs.csv of the study that the tests of kills must reproduce."""
    return (switched / "runs.csv").read_text()


@pytest.fixture
def small_disk(tmp_path):
    """A file system of its own, of 20 MB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
