"""A study harms no file that is not its own, and makes again what it has lost."""

import json
import os
import subprocess
from dataclasses import replace

import h5py
import pytest

from pcmpi.core.errors import InputError
from pcmpi.store.policies import read_policy, write_policy
from tests.support import CHECKOUT, PCMPI, check, pcmpi, write_study

SCENARIO = "pool/de/td3-cec2017-f5-d10"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("plan", ['{"week": 1}', '{"format_version": 1}', "[1]", "no JSON", None])
def test_a_users_own_plan_and_runs_are_refused_and_left_alone(tmp_path, plan):
    (out := tmp_path / "out").mkdir()
    (out / "runs.csv").write_text("mine")
    if plan:
        (out / "plan.json").write_text(plan)
    before = contents(out)
    assert "would be overwritten" in pcmpi("run", "demo", "-o", out, succeeds=False).stderr
    assert contents(out) == before


@pytest.mark.parametrize(
    "changes",
    [
        ['algorithms=["fss"]'],
        ['problems=["cec2017:f7-8:d10"]'],
        ['problems=["cec2017:f1:d10", "cec2017:f5:d10"]'],
    ],
)
def test_a_study_that_would_replace_finished_results_is_refused(finished, changes):
    with pytest.raises(InputError, match="use a new folder"):
        check(finished, *changes)


def test_a_new_report_removes_its_stale_figures_and_none_of_the_users(copy_of_finished):
    out = copy_of_finished
    (out / "figures/mine.pdf").write_text("mine")
    assert list(out.glob("tables/de-tuned.*"))
    pcmpi("run", out / "study.toml", "-o", out, "--set", 'controllers=["random"]')
    assert not list(out.glob("tables/de-tuned.*"))
    assert (out / "figures/mine.pdf").exists()


def test_lost_and_damaged_files_are_named_and_made_again(finished, copy_of_finished):
    out = copy_of_finished
    (out / SCENARIO / "weights.h5").unlink()
    damaged = [
        "results.h5",
        "tuning/de/cec2017-f1-d10.h5",
        "pool/de/td3-cec2017-f1-d10/policies.h5",
    ]
    for name in damaged:
        truncate(out / name)
    states = {task["task"]: task for task in json.loads(pcmpi("status", out, "--json").stdout)}
    assert "weights.h5 is missing" in states["train/de/td3-cec2017-f5-d10"]["cause"]
    said = pcmpi("run", out / "study.toml", "-o", out).stdout
    assert all(name in said for name in [*damaged, "weights.h5"])
    assert (out / "runs.csv").read_text() == (finished / "runs.csv").read_text()
    with h5py.File(out / SCENARIO / "weights.h5"), h5py.File(out / "results.h5") as results:
        assert "de" in results


def test_a_short_table_and_a_damaged_plan_are_rebuilt(finished, copy_of_finished):
    out = copy_of_finished
    truncate(out / "runs.csv")
    assert "runs.csv is missing or changed" in pcmpi("status", out).stdout
    truncate(out / "plan.json")
    assert "rebuild it by running" in pcmpi("status", out, succeeds=False).stderr
    pcmpi("run", out / "study.toml", "-o", out)
    assert (out / "runs.csv").read_text() == (finished / "runs.csv").read_text()


def test_a_policy_to_start_from_cannot_choose_what_is_imported(tmp_path):
    policy = read_policy(CHECKOUT / "pcmpi/pretrained/de.h5")
    controller = policy.controller
    controller.architecture = replace(controller.architecture, state="bystander:State")
    write_policy(path := tmp_path / "policy.h5", policy)
    (tmp_path / "bystander.py").write_text("open(__file__ + '.imported', 'w')")
    learner = {"shade_ils": {"start": str(path)}}
    study = write_study(tmp_path, training={"learners": ["shade_ils"]}, learner=learner)
    assert "bystander" in pcmpi("run", study, "-o", "out", succeeds=False, cwd=tmp_path).stderr
    assert not list(tmp_path.glob("*.imported"))


@pytest.mark.parametrize("where", ["sys.exit(0)", "f = lambda x: sys.exit(0)"])
def test_an_objective_that_exits_in_the_first_check_is_an_error(tmp_path, where):
    lines = ["import sys, pcmpi", where, "leaving = pcmpi.objective(f, [(0, 1)])"]
    (tmp_path / "model.py").write_text("\n".join(lines))
    study = write_study(tmp_path, problems=["model:leaving"])
    (line,) = pcmpi("run", study, "-o", tmp_path / "out", succeeds=False).stderr.splitlines()
    assert "exit" in line
    assert not (tmp_path / "out").exists()


def test_a_closed_pipe_is_no_error(copy_of_finished):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PCMPI, "run", copy_of_finished / "study.toml", "-o", copy_of_finished]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr.strip()) == (0, "")
