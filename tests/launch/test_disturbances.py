"""A submitted study comes through whatever a real cluster does to it. These tests mostly wait."""

import time

from tests.launch.cluster import TRAINING
from tests.launch.kills import committed_epochs, read_everything, roles
from tests.support import is_alive, wait_for, write_switched_study


class Training:
    """A study whose training goes on slowly for as long as it is being disturbed."""

    def __init__(self, cluster, folder, settings, **site):
        self.cluster, self.folder = cluster, folder
        self.submit = cluster.submission(write_switched_study(folder, **settings), **site)
        (folder / "slow").touch()
        cluster.pcmpi(*self.submit)

    def running(self, restarts=0):
        """Its job, once that has been restarted so often and has then added a checkpoint."""
        cluster, job = self.cluster, self.cluster.job_of(TRAINING)
        before = committed_epochs(cluster.out)
        wait_for(lambda: int(cluster.ask(job, "RestartCnt")) >= restarts, 240, 0.5)
        wait_for(lambda: cluster.ask(job, "State") == "RUNNING", 240, 0.5)
        reached = committed_epochs(cluster.out)
        assert reached >= before
        (self.folder / "slower").unlink(missing_ok=True)
        wait_for(lambda: committed_epochs(cluster.out) > reached)
        (self.folder / "slower").touch()
        return job

    def finish(self):
        (self.folder / "slow").unlink()
        result = self.cluster.result()
        assert {task["state"] for task in self.cluster.states().values()} == {"done"}
        return result


def test_time_limits_with_a_controller_that_is_away_for_a_minute(cluster, long_training, local_run):
    site = {"resources": {"train": {"minutes": 1, "pack": 2}}, "max_minutes": 1}
    training = Training(cluster, cluster.folder, long_training, **site)
    training.running()
    job = training.running(restarts=1)

    # The warning has come, but the job cannot requeue itself until its time has run out.
    cluster.run("scancel", "--signal=USR2", job)
    cluster.control("down", "controller")
    time.sleep(60)
    cluster.control("up", "controller")
    training.running(restarts=2)
    assert training.finish() == local_run
    assert len(list(cluster.out.glob("slurm/*.sh"))) == 2


def test_preemption_and_a_lost_host(cluster, long_training, local_run):
    training = Training(cluster, cluster.folder, long_training)
    job = training.running()
    # With a short epoch, the job pauses well within its grace time.
    (cluster.folder / "slower").unlink()
    cluster.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")
    training.running(restarts=1)
    assert f"Requeueing job {job}" in (cluster.out / f"slurm/{job}_0_log.out").read_text()

    cluster.control("down", "n2")
    wait_for(lambda: cluster.ask(job, "RestartCnt") == "2", 240, 0.5)
    cluster.control("up", "n2")
    training.running(restarts=2)
    assert training.finish() == local_run


def test_cancels_and_kills_in_a_folder_with_an_awkward_name(cluster, long_training, local_run):
    (folder := cluster.folder / 'a b\'c "d" $(touch pwned) `touch pwned`').mkdir()
    cluster.out = out = folder / "out $HOME"
    training = Training(cluster, folder, long_training)
    for victim in ("rank", "launcher", "worker"):
        job, family = training.running(), roles(cluster.processes())
        family[victim][0].kill()
        killed = family["rank"] + family["worker"]
        wait_for(lambda killed=killed: not any(map(is_alive, killed)), 60)
        read_everything(out)
        if victim == "launcher":
            # The job started its ranks again after the first kill, and gives up after the second.
            wait_for(lambda job=job: cluster.ask(job, "State") == "FAILED", 60, 0.3)
            assert cluster.states()[TRAINING]["state"] == "failed"
        elif victim == "worker":
            # The job goes on to its other scenario.
            wait_for(lambda job=job: cluster.ask(job, "RestartCnt") == "1", 60, 0.3)
            assert "killed by SIGKILL" in cluster.states()[TRAINING]["cause"]
        if victim != "rank":
            assert "Cancelled" in cluster.pcmpi("cancel", out)
            cluster.drain()
            cluster.pcmpi(*training.submit)
    assert training.finish() == local_run
    assert not cluster.run("srun", "--nodes=2", "find", "/dev/shm", "-type", "f")
    assert not list(cluster.folder.rglob("pwned"))
