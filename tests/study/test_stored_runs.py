"""Validation, tuning and tests resume from their stored runs, and make none of them twice."""

import shutil
import subprocess

import numpy as np
import pytest

from pcmpi.analysis import Study
from pcmpi.launch.runner import Runner
from pcmpi.processes.workers import Workers
from pcmpi.store import files
from pcmpi.study import preparation
from pcmpi.study.loading import load_study
from pcmpi.study.planning import PlannedStudy, plan_study
from pcmpi.study.stages.execution import Paused
from tests.support import PCMPI, pcmpi, wait_for, write_switched_study

LATER = ("validate", "tune", "test")
EVALUATIONS_PER_RUN = 12 * 21


def forget(out, *tasks):
    for task in tasks:
        (out / task.output).unlink()
        (out / "run-store" / f"{task.key.replace('/', '+')}.h5").unlink()


def stored_runs(out, pattern="*"):
    paths = out.glob(f"run-store/{pattern}.h5")
    return sum(files.read(path, "runs").arrays["shape"][:, 0].sum() for path in paths)


def test_a_kill_in_tuning_or_tests_loses_only_the_runs_since_the_checkpoint(
    switched, undisturbed, long_training, tmp_path
):
    study, out = write_switched_study(tmp_path, **long_training), tmp_path / "out"
    shutil.copytree(switched, out)
    needed = stored_runs(out, "t*")
    forget(out, *Study(out).plan.of("tune", "test"))
    for switch in ("counted", "slow"):
        (tmp_path / switch).touch()
    for stage, output in (("tune", "tuning"), ("test", "tests")):
        with subprocess.Popen([*PCMPI, "run", study, "-o", out, "--cores", "1"]) as command:
            wait_for(lambda stage=stage: stored_runs(out, f"{stage}*") > 15)
            command.kill()
        assert not list((out / output).rglob("*.h5"))
    (tmp_path / "slow").unlink()
    pcmpi("run", study, "-o", out)
    assert (out / "runs.csv").read_text() == undisturbed
    made = np.loadtxt(tmp_path / "counted").sum() / EVALUATIONS_PER_RUN
    # Every slice of runs is checkpointed here, and the largest has six.
    assert needed / 2 < made <= needed + 2 * 6


def test_stages_that_are_paused_after_every_slice_end_the_same(copy_of_finished, workers):
    out, pauses = copy_of_finished, 0
    before = Study(out).curves(), Study(out).tuning().drop(columns="elapsed_seconds")
    planned = PlannedStudy.open(out)
    for task in (planned.plan.of(stage)[0] for stage in LATER):
        forget(out, task)
    for task in planned.plan.of(*LATER):
        while not planned.plan.snapshot().is_done(task):
            try:
                assert Runner(planned, workers, must_pause=lambda: True).run(task)
            except Paused:
                pauses += 1
    assert pauses > 30
    assert Study(out).curves().equals(before[0])
    assert Study(out).tuning().drop(columns="elapsed_seconds").equals(before[1])


def test_more_runs_add_only_the_missing_ones(copy_of_finished, workers):
    out, changes = copy_of_finished, ["runs=8", "validation.runs=3"]
    before, validated = Study(out).runs(), stored_runs(out, "validate*")
    made, share_out = [], workers.map

    class Counting(Workers):
        def map(self, calls):
            made.extend(len(call.args[-1]) for call in calls)
            return share_out(calls)

    stored = stored_runs(out)
    planned = plan_study(load_study(out / "study.toml", changes), out)
    preparation.save(planned)
    for task in planned.plan.of(*LATER):
        assert Runner(planned, Counting(2)).run(task)
    assert sum(made) == stored_runs(out) - stored
    assert stored_runs(out, "validate*") == validated * 3 / 2
    both = Study(out).runs().merge(before, on=["problem", "controller", "run"])
    baselines = both.query("controller in ('human', 'jde')")
    assert (len(baselines), baselines["best_x"].equals(baselines["best_y"])) == (36, True)


@pytest.mark.parametrize("content", [b"", b"no HDF5"])
def test_a_damaged_store_only_costs_its_runs(copy_of_finished, workers, content):
    out, before = copy_of_finished, Study(copy_of_finished).runs()
    (out / "tests/de.h5").unlink()
    (out / "run-store/test+de.h5").write_bytes(content)
    planned = PlannedStudy.open(out)
    assert Runner(planned, workers).run(planned.plan.tasks["test/de"])
    assert Study(out).runs().equals(before)
