"""Against a real slurmctld and two slurmd, which these tests start and stop."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import psutil
import pytest

from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.commands import slurm
from pcmpi.launch.slurm.ledger import Ledger
from pcmpi.store.claims import Owner
from tests.launch.kills import committed_epochs, read_everything, roles
from tests.support import (
    CHECKOUT,
    is_alive,
    leaves_no_shared_memory,
    pcmpi,
    shared_memory_files,
    wait_for,
    write_switched_study,
)

pytestmark = pytest.mark.skipif(
    not shutil.which("slurmctld") or os.geteuid() != 0,
    reason="needs root and Slurm; see hpc/testcluster install",
)
SITE = """
mpi = "{mpi}"
max_submitted = {limit}
max_array_size = 1
[resources.train]
nodes = 2
pack = {pack}
"""
SITE += "".join(f"[resources.{stage}]\ncpus = 1\n" for stage in ("validate", "tune", "test"))
TRAINING = "train/de/td3-bowl"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        patch.setenv("PCMPI_TESTCLUSTER_PORT", "17817")
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        subprocess.run([CHECKOUT / "hpc/testcluster", "start", folder], check=True)
        yield Path(folder)
        subprocess.run([CHECKOUT / "hpc/testcluster", "stop", folder], check=True)


def write_site(folder, mpi="pmi2", limit=5, pack=2):
    (folder / "site.toml").write_text(SITE.format(mpi=mpi, limit=limit, pack=pack))
    return folder / "site.toml"


def drained():
    return wait_for(lambda: not slurm("squeue", "--noheader"), 600, 0.3)


def states(out):
    return {task["task"]: task for task in json.loads(pcmpi("status", out, "--json").stdout)}


def processes_of(out):
    """The batch script and the steps of the job that trains, found from its folder."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        if str(out / "slurm") in (process.info["cmdline"] or ()):
            found += [process, *process.children()]
    return found


def test_a_submitted_study_comes_through_every_disturbance(tmp_path, undisturbed, long_training):
    folder = tmp_path / 'a b\'c "d" $(touch pwned) `touch pwned`'
    folder.mkdir()
    study, out, before = (
        write_switched_study(folder, **long_training),
        folder / "out $HOME",
        shared_memory_files(),
    )
    submit = ("submit", study, "-o", out, "--site", write_site(folder))
    (folder / "slow").touch()

    def running():
        """The training job, once it has added a checkpoint."""
        reached = committed_epochs(out)
        (folder / "slower").unlink(missing_ok=True)
        wait_for(lambda: committed_epochs(out) > reached)
        # So that it does not finish while it is being disturbed.
        (folder / "slower").touch()
        return Ledger(out).jobs[TRAINING]

    def restarted(job, count):
        return wait_for(lambda: commands.queue()[job].restarts == count, 60, 0.3)

    pcmpi(*submit, cwd=tmp_path)
    job = running()
    assert slurm("squeue", "--noheader", f"--jobs={job}", "--format=%N").strip() == "n[1-2]"
    assert "Nothing to queue" in pcmpi(*submit).stdout
    assert "already being run" in pcmpi("run", study, "-o", out, succeeds=False).stderr
    assert commands.job_runs(Owner("elsewhere", 1, 0, job))

    slurm("scancel", "--signal=USR2", job)  # as at the time limit
    restarted(job, 1)
    running()
    assert not commands.job_runs(Owner("elsewhere", 1, 0, job, restarts=0))

    slurm(
        "sbatch",
        "--partition=urgent",
        "--nodes=2",
        "--exclusive",
        "--output=/dev/null",
        "--wrap=true",
    )
    restarted(job, 2)
    running()

    for victim in ("scancel", "rank", "worker", "launcher"):
        family = processes_of(out)
        if victim == "scancel":
            assert "Cancelled 5 jobs" in pcmpi("cancel", out).stdout
        else:
            # The later stages would only make partial results, which the next case tests.
            slurm("scancel", "--state=PENDING", f"--user={os.getuid()}")
            roles(family)[victim][0].kill()
            if victim == "worker":  # The job goes on to its pack's other scenario.
                restarted(job, 1)
                assert "killed by SIGKILL" in states(out)[TRAINING]["cause"]
                pcmpi("cancel", out)
        drained()
        wait_for(lambda family=family: not any(map(is_alive, family)), 60)
        assert states(out)[TRAINING]["state"] == "failed"
        read_everything(out)
        if victim == "launcher":
            (folder / "slow").unlink()
        pcmpi(*submit, cwd=tmp_path)
        job = running() if victim != "launcher" else None
    drained()
    assert {task["state"] for task in states(out).values()} == {"done"}
    assert (out / "runs.csv").read_text() == undisturbed
    assert leaves_no_shared_memory(before)
    assert not list(tmp_path.rglob("pwned"))


def test_a_failing_scenario_is_named_and_redone(tmp_path, undisturbed, long_training):
    study, out = write_switched_study(tmp_path, **long_training), tmp_path / "out"
    submit = ("submit", study, "-o", out, "--site", write_site(tmp_path, limit=0, pack=1))
    (tmp_path / "break-bowl").touch()
    pcmpi(*submit)
    drained()
    found = states(out)
    assert found[TRAINING]["cause"] == "ZeroDivisionError: the simulation broke"
    assert "Traceback" in Path(found[TRAINING]["log"]).read_text()
    assert (found["train/de/td3-cone"]["state"], found["report"]["state"]) == ("done", "partial")
    untouched = Ledger(out).jobs["train/de/td3-cone"]
    (tmp_path / "break-bowl").unlink()
    pcmpi(*submit)
    drained()
    assert (out / "runs.csv").read_text() == undisturbed
    assert Ledger(out).jobs["train/de/td3-cone"] == untouched


def test_the_plain_sbatch_route(tmp_path, undisturbed, long_training):
    arguments = (str(write_switched_study(tmp_path, **long_training)), str(tmp_path / "out"))
    sbatch = ("sbatch", "--parsable", f"--chdir={tmp_path}")
    shape = ("--array=0-1", "--ntasks=2", "--nodes=2")
    job = slurm(*sbatch, *shape, str(CHECKOUT / "jobs/train_array.sbatch"), *arguments).strip()
    drained()
    assert committed_epochs(tmp_path / "out") == 48
    slurm(
        *sbatch,
        f"--dependency=afterany:{job}",
        "--cpus-per-task=2",
        "--mem=4G",
        str(CHECKOUT / "jobs/finish.sbatch"),
        *arguments,
    )
    drained()
    assert (tmp_path / "out" / "runs.csv").read_text() == undisturbed


def test_a_wrong_mpi_plugin_is_named_before_anything_is_written(tmp_path):
    site, out = write_site(tmp_path, mpi="none"), tmp_path / "out"
    assert "--mpi=" in pcmpi("doctor", "--site", site, "-o", tmp_path, succeeds=False).stdout
    pcmpi("submit", write_switched_study(tmp_path), "-o", out, "--site", site)
    slurm("scancel", *set(Ledger(out).jobs.values()) - {Ledger(out).jobs[TRAINING]})
    drained()
    assert "another --mpi= plugin" in states(out)[TRAINING]["cause"]
    assert not (out / "pool").exists()


def test_doctor_runs_a_real_job(tmp_path):
    assert (
        "joined 2 ranks" in pcmpi("doctor", "--site", write_site(tmp_path), "-o", tmp_path).stdout
    )


def test_a_path_that_slurm_would_rewrite_is_refused(tmp_path):
    result = pcmpi(
        "submit", "demo", "-o", tmp_path / "50%j", "--site", write_site(tmp_path), succeeds=False
    )
    assert "'%'" in result.stderr
    assert not (tmp_path / "50%j").exists()
