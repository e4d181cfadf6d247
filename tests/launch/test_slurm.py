"""Every way to run a study on a real Slurm with separate hosts, and what sites ask of a guest."""

import shutil
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from pcmpi.launch.slurm.ledger import Ledger
from pcmpi.store.claims import Owner, TaskState
from pcmpi.store.plan import Plan
from tests.launch.cluster import KERNELS, TRAINING
from tests.support import CHECKOUT, PCMPI, write_study, write_switched_study

OPEN_MPI = {"MPI4PY_LIBMPI": "libmpi.so.40"}
HELD = {"sbatch": {"hold": True}}


@pytest.fixture
def study(tmp_path, long_training):
    return write_switched_study(tmp_path, **long_training)


def test_from_an_interactive_job_with_a_shell_full_of_options(cluster, study, local_run):
    options = {"SBATCH_EXPORT": "NONE", "SBATCH_PARTITION": "nowhere", "SBATCH_TIMELIMIT": "999"}
    interactive = ("srun", "--mem-per-cpu=500", "--cpu-bind=none", "env", "SLURM_EXPORT_ENV=NONE")
    resources = {"train": {"pack": 1}, "tune": {"pack": 1}}
    submit = cluster.submission(study, resources=resources)
    cluster.run(*interactive, *PCMPI, *submit, **options)
    assert cluster.result() == local_run
    job = cluster.job_of(TRAINING)
    assert (cluster.ask(job, "NodeList"), cluster.ask(job, "State")) == ("n[1-2]", "COMPLETED")
    *_, counts, _, report = cluster.pcmpi("status", cluster.out).splitlines()
    assert counts.split()[:2] == ["de", "random"]
    assert report == f"Report: {cluster.out / 'report.html'}"


def test_open_mpi_at_a_strict_site_that_allows_one_job(cluster, study, local_run):
    cluster.run("sacctmgr", "--immediate", "modify", "user", "root", "set", "MaxSubmit=1")
    # This site hides its limit, and wants a key and no request for memory by node.
    cluster.wrap("sacctmgr", "exit 1")
    rules = 'for f; do :; done; grep -q wckey=ours "$f" && ! grep -q -e --mem= "$f" || exit 1'
    cluster.wrap("sbatch", f'{rules}\necho "Welcome to the cluster, 2 of 3"; exec $real "$@"')
    cluster.wrap("squeue", 'echo "Maintenance | Friday"; exec $real "$@"')
    submit = cluster.submission(
        study,
        mpi="pmix",
        memory="cpu",
        setup=["export MPI4PY_LIBMPI=libmpi.so.40"],
        sbatch={"wckey": "ours", "clusters": "pcmpi", "comment": "it's [a|b]"},
    )
    cluster.pcmpi(*submit)
    assert {task["state"] for task in cluster.states().values()} <= {"queued", "running"}
    assert cluster.result() == local_run
    assert cluster.ask(cluster.job_of("report"), "Comment") == "it's [a|b]"


def test_the_plain_sbatch_route_from_an_interactive_job(cluster, study, local_run):
    sbatch = ("srun", "--quiet", "--mem=500", "sbatch", "--parsable", "--export=ALL")
    shape = ("--array=0", "--ntasks=2", "--nodes=2")
    scripts, arguments = CHECKOUT / "jobs", (study, cluster.out)
    cluster.environment |= {"SBATCH_EXPORT": "NONE"}
    job = cluster.run(*sbatch, *shape, scripts / "train_array.sbatch", *arguments).strip()
    # The second scenario is left to "pcmpi run", which must start its ranks inside its own job.
    after = (f"--dependency=afterany:{job}", "--cpus-per-task=2", "--mem=4G")
    last = cluster.run(*sbatch, *after, scripts / "finish.sbatch", *arguments).strip()
    assert cluster.result() == local_run
    assert [cluster.ask(id, "State") for id in (job, last)] == ["COMPLETED"] * 2
    # No stray job has taken a number since.
    assert cluster.run("sbatch", "--parsable", "--hold", "--wrap=true") == f"{int(last) + 1}\n"


@pytest.mark.parametrize("launcher", ["mpiexec.hydra", "/usr/bin/mpiexec"])
def test_other_launchers_stay_inside_the_job_too(cluster, launcher):
    program = (
        "import subprocess, sys; from pcmpi.launch.mpiexec import mpi_environment\n"
        "ranks = [sys.argv[1], '-n', '2', sys.executable, '-m', 'pcmpi.launch.greeting']\n"
        "subprocess.run(ranks, env=mpi_environment(), timeout=60)"
    )
    library = OPEN_MPI if launcher.startswith("/") else {}
    said = cluster.run("srun", PCMPI[0], "-c", program, launcher, user="user1", **library)
    assert "2 ranks greeted" in said
    assert not cluster.jobs()


def test_two_users_launch_one_folder_and_nothing_runs_twice(cluster, study, local_run):
    kernels = shutil.copytree(KERNELS, cluster.folder / "kernels")
    submit = cluster.submission(study)
    cluster.run("chmod", "-R", "a+rwX", kernels)
    cluster.run("chmod", "a+rwX", cluster.folder)
    cluster.environment["PCMPI_CACHE_DIR"] = kernels
    (cluster.folder / "slow").touch()
    launches = [cluster.start(*PCMPI, *submit, user=user) for user in ("user1", "user2")]
    assert sum("Queued" in launch.communicate()[0] for launch in launches) == 1
    entries = Ledger(cluster.out).entries
    for user in ("user1", "user2"):
        assert "Nothing to queue" in cluster.pcmpi(*submit, user=user, SQUEUE_PARTITION="urgent")
    said = cluster.pcmpi("run", study, "-o", cluster.out, user="user2", succeeds=False)
    assert "already being run" in said or "has Slurm jobs" in said
    (cluster.folder / "slow").unlink()
    assert cluster.result() == local_run
    assert Ledger(cluster.out).entries == entries


def test_a_failing_scenario_is_named_and_redone(cluster, study, local_run):
    submit = cluster.submission(study, resources={"train": {"pack": 1}})
    (cluster.folder / "break-bowl").touch()
    cluster.pcmpi(*submit)
    cluster.drain()
    found = cluster.states()
    assert found[TRAINING]["cause"] == "ZeroDivisionError: the simulation broke"
    assert "Traceback" in Path(found[TRAINING]["log"]).read_text()
    assert (found["train/de/td3-cone"]["state"], found["report"]["state"]) == ("done", "partial")
    untouched = cluster.job_of("train/de/td3-cone")
    (cluster.folder / "break-bowl").unlink()
    cluster.pcmpi(*submit)
    assert cluster.result() == local_run
    assert cluster.job_of("train/de/td3-cone") == untouched


def test_scheduler_calls_do_not_grow_with_the_study(cluster):
    calls = cluster.folder / "calls"
    for name in ("squeue", "scontrol", "sbatch", "sacctmgr", "sacct", "sinfo"):
        cluster.wrap(name, f'echo {name} >>{calls}; exec $real "$@"')
    study = write_study(cluster.folder, problems=["generated:1-133:d2"], controllers=["random"])
    cluster.pcmpi(*cluster.submission(study, resources={"train": {"pack": 1}}, **HELD))
    assert len(calls.read_text().split()) <= 8
    for task in Plan.read(cluster.out).of("train")[:60]:
        owner = Owner("n1", 1, 0, job=cluster.job_of(task.key), cluster="pcmpi")
        TaskState(cluster.out, task.key).claim(owner)
    calls.unlink()
    said = cluster.pcmpi("status", cluster.out)
    assert len(calls.read_text().split()) <= 2
    assert ["train", "60", "73"] in map(str.split, said.splitlines())
    assert len(said.splitlines()) < 25


def test_a_study_is_queued_whole_or_not_at_all(cluster, study):
    wrong = cluster.submission(study, resources={"report": {"partition": "nowhere"}}, **HELD)
    assert "nothing new is queued" in cluster.pcmpi(*wrong, succeeds=False)
    assert not cluster.jobs()
    assert {task["state"] for task in cluster.states().values()} == {"waiting"}

    # The first request is carried out, but its answer is lost.
    lost = cluster.folder / "lost"
    loss = f'$real "$@" >{lost}; echo "Socket timed out on send/recv operation" >&2; exit 1'
    cluster.wrap("sbatch", f'[ -e {lost} ] && exec $real "$@"\n{loss}')
    cluster.run("sacctmgr", "--immediate", "modify", "qos", "normal", "set", "MaxSubmitJobsPU=3")
    cluster.pcmpi(*cluster.submission(study, resources={"train": {"pack": 1}}, **HELD))
    assert len(cluster.jobs()) == 3
    assert cluster.job_of(TRAINING).startswith(f"{lost.read_text().strip()}_")
    assert {task["state"] for task in cluster.states().values()} == {"queued"}


def test_jobs_of_a_copys_original_or_of_a_sister_cluster_are_left_alone(cluster, study):
    submit = cluster.submission(study, **HELD)
    cluster.pcmpi(*submit)
    jobs, ledger = cluster.jobs(), Ledger(cluster.out)
    cluster.run("cp", "-a", cluster.out, "copy")
    assert "Cancelled 0 jobs" in cluster.pcmpi("cancel", "copy")

    for entry in ledger.entries:
        ledger.write(replace(entry, cluster="sister"))
    owner = Owner("far", 1, 0, cluster.job_of(TRAINING), heard=time.time(), cluster="sister")
    TaskState(cluster.out, TRAINING).claim(owner)
    states = cluster.states()
    assert (states[TRAINING]["state"], states["report"]["state"]) == ("running", "submitted")
    shutil.rmtree(cluster.out / "tasks")
    assert "sister cannot be reached" in cluster.pcmpi(*submit, succeeds=False)
    assert cluster.jobs() == jobs


def test_a_wrong_mpi_plugin_is_named_before_anything_is_written(cluster, study):
    submit = cluster.submission(study, mpi="none")
    assert "another --mpi=" in cluster.pcmpi("doctor", *submit[-2:], succeeds=False)
    cluster.pcmpi(*submit)
    cluster.run("scancel", cluster.job_of("report"))
    cluster.drain()
    assert "another --mpi= plugin" in cluster.states()[TRAINING]["cause"]
    assert not (cluster.out / "pool").exists()


def test_doctor_writes_a_profile_by_asking_and_trying(cluster):
    limits = ("MaxSubmit=40", "MaxWall=2:00:00")
    cluster.run("sacctmgr", "--immediate", "modify", "user", "root", "set", *limits)
    # This site refuses --mem, and has no plugin for MPICH.
    rules = 'for f; do :; done; grep -q -e --mem= "$f" && exit 1'
    cluster.wrap("sbatch", f'{rules}\nexec $real "$@"')
    cluster.wrap("srun", 'printf "MPI plugin types are...\\n\\tpmix\\n"')
    said = cluster.pcmpi("doctor", "--site", "new.toml", succeeds=False)
    assert "failed with --mpi=pmix" in said
    assert "A working job" in (cluster.folder / "new.toml").read_text()

    said = cluster.pcmpi("doctor", "--site", "open.toml", **OPEN_MPI)
    assert "on n1 and n2 with --mpi=pmix" in said
    assert "not known: Whether a partition suits better: urgent" in said
    assert tomllib.loads((cluster.folder / "open.toml").read_text()) == {
        **{"partition": "main", "account": "root", "mpi": "pmix", "memory": "cpu"},
        **{"node_cpus": 8, "max_minutes": 120, "max_submitted": 40},
    }
    assert "refuses root" in cluster.pcmpi("doctor", succeeds=False, **OPEN_MPI)


def test_status_shows_the_files_while_slurm_is_away(cluster, study):
    cluster.pcmpi(*cluster.submission(study, **HELD))
    cluster.control("down", "controller")
    said = cluster.pcmpi("status", cluster.out)
    assert ["train", "2"] in map(str.split, said.splitlines())
    assert "unknown, as scontrol" in said
    cancelling = cluster.start(*PCMPI, "cancel", cluster.out)
    assert "Waiting for Slurm" in cancelling.stdout.readline()
    cluster.control("up", "controller")
    assert "Cancelled 2 jobs" in cancelling.communicate()[0]
