import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from pcmpi.analysis import Study
from pcmpi.launch.mpiexec import find_mpiexec, mpi_environment, run_ranks
from tests.launch.kills import committed_epochs, read_everything, roles
from tests.support import (
    PCMPI,
    heed_interrupts,
    is_alive,
    leaves_no_shared_memory,
    pcmpi,
    shared_memory_files,
    wait_for,
    write_study,
    write_switched_study,
)


def test_a_run_survives_or_resumes_from_every_kind_of_kill(tmp_path, undisturbed, long_training):
    study, out, before = (
        write_switched_study(tmp_path, **long_training),
        tmp_path / "out",
        shared_memory_files(),
    )
    (tmp_path / "slow").touch()
    for victim in ("command", "interrupt", "worker", "rank", "launcher"):
        reached = committed_epochs(out)
        command = subprocess.Popen([*PCMPI, "run", study, "-o", out], preexec_fn=heed_interrupts)
        wait_for(lambda reached=reached: committed_epochs(out) > reached)
        if victim == "command":
            assert (
                "already being run by process"
                in pcmpi("run", study, "-o", out, succeeds=False).stderr
            )
            assert "running" in {
                task["state"] for task in json.loads(pcmpi("status", out, "--json").stdout)
            }
        family = psutil.Process(command.pid).children(recursive=True)
        if victim in ("command", "interrupt"):
            command.send_signal(signal.SIGKILL if victim == "command" else signal.SIGINT)
        else:
            roles(family)[victim][-1].kill()
        wait_for(lambda family=family: not any(map(is_alive, family)), 60)
        if victim == "launcher":
            # The command starts the ranks again by itself.
            (tmp_path / "slow").unlink()
            assert command.wait(300) == 0
        else:
            family = psutil.Process(command.pid).children(recursive=True)
            command.kill()
            command.wait()
            wait_for(lambda family=family: not any(map(is_alive, family)), 60)
        read_everything(out)
    assert (out / "runs.csv").read_text() == undisturbed
    assert leaves_no_shared_memory(before)
    assert not list(out.rglob("*.tmp"))


def test_more_workers_and_teams_change_no_result_and_open_no_port(tmp_path, finished):
    crowd = {f"MODULE_{k}": "a 'b' $c" for k in range(400)}
    crowd |= {"UCX_TLS": "tcp,self", "MPIEXEC_USE_PORT": "1"}
    study, sockets, ranks = write_study(tmp_path), set(), set()
    wide = ["-o", tmp_path / "out", "--set", "pbt.rl_workers=2", "--cores", "8"]
    command = psutil.Popen([*PCMPI, "run", study, *wide], env=os.environ | crowd)
    while command.poll() is None:
        with suppress(psutil.Error):
            family = [command, *command.children(recursive=True)]
            sockets.update(s.laddr for process in family for s in process.net_connections())
            ranks.update(rank.environ().get("MODULE_399") for rank in roles(family)["rank"])
        time.sleep(0.05)
    assert (command.returncode, sockets, ranks - {None}) == (0, set(), {"a 'b' $c"})
    assert (tmp_path / "out/runs.csv").read_text() == (finished / "runs.csv").read_text()


@pytest.mark.parametrize("ending", ["os._exit(1)", "os.kill(os.getpid(), 9)"])
def test_a_rank_that_dies_before_mpi_starts_fails_the_launch(ending, tmp_path):
    program = f"import os\nif os.environ['PMI_RANK'] == '1': {ending}\nfrom mpi4py import MPI"
    with (tmp_path / "log").open("w") as log:
        assert run_ranks(2, [sys.executable, "-c", program, *range(300)], log, timeout=60)


def test_too_little_disk_is_refused_before_any_compute(small_disk):
    result = pcmpi("run", "demo", "-o", small_disk / "out", succeeds=False)
    assert "MB are free" in result.stderr
    assert not list(small_disk.iterdir())


def test_a_disk_that_fills_up_loses_no_checkpoint(small_disk, tmp_path, undisturbed, long_training):
    study, out = write_switched_study(tmp_path, **long_training), small_disk / "out"
    (tmp_path / "slow").touch()
    with subprocess.Popen(
        [*PCMPI, "run", study, "-o", out], stderr=subprocess.PIPE, text=True
    ) as command:
        reached = wait_for(lambda: committed_epochs(out))
        with pytest.raises(OSError, match="No space"):
            (small_disk / "filler").write_bytes(bytes(30_000_000))
        assert "MB are free" in command.stderr.read()
    assert command.returncode
    read_everything(out)
    assert committed_epochs(out) >= reached
    (small_disk / "filler").unlink()
    (tmp_path / "slow").unlink()
    pcmpi("run", study, "-o", out)
    assert (out / "runs.csv").read_text() == undisturbed


def test_an_unwritable_folder_is_named(small_disk, tmp_path):
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    (line,) = pcmpi(
        "run", write_study(tmp_path), "-o", small_disk / "out", succeeds=False
    ).stderr.splitlines()
    assert "Read-only file system" in line
    assert "FAILED  file system" in pcmpi("doctor", "-o", small_disk, succeeds=False).stdout


def test_doctor_passes_here(tmp_path):
    assert "joins 2 ranks" in pcmpi("doctor", "-o", tmp_path).stdout
    assert not list(tmp_path.iterdir())


def test_the_multitask_learners_resume_exactly_after_a_kill(tmp_path):
    small = {"population": 4, "generations": 1, "runs": 1, "trial_runs": 2}
    learners = {
        "amfea": small,
        "aml": small | {"success_runs": 2},
        "shade_ils": {"evaluations": 16, "population": 4, "runs": 1, "trial_runs": 2},
    }
    study = write_switched_study(
        tmp_path,
        iterations=5,
        training={"learners": [], "checkpoint_seconds": 0},
        generalists={"learners": list(learners), "folds": 1, "epochs": 6},
        learner=learners,
    )
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    for index in range(3):
        pcmpi("train", study, "-o", whole, "--index", index, ranks=2)
        (tmp_path / "slow").touch()
        scenario = ["train", study, "-o", killed, "--index", str(index)]
        launcher = psutil.Popen(
            [find_mpiexec()[0], "-n", "2", *PCMPI, *scenario], env=mpi_environment()
        )
        wait_for(lambda index=index: committed_epochs(killed) > 6 * index)
        family = [*launcher.children(recursive=True), launcher]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        launcher.wait()
        wait_for(lambda family=family: not any(map(is_alive, family)), 60)
        assert committed_epochs(killed) < 6 * (index + 1)
        (tmp_path / "slow").unlink()
        pcmpi(*scenario, ranks=2)
    assert list(Study(killed).policies()["id"]) == list(Study(whole).policies()["id"])
