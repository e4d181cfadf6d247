"""Whole studies through the real command, with real MPI ranks and workers."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import pcmpi as api
from pcmpi.analysis import Study
from pcmpi.core.seeds import run_seeds
from pcmpi.launch.runner import Runner
from pcmpi.report import sections
from pcmpi.store.policies import read_policy
from pcmpi.study.planning import PlannedStudy
from pcmpi.tasks.search import task_for
from tests.support import OFF_POLICY, pcmpi, write_study, write_switched_study


def runs(folder):
    return (folder / "runs.csv").read_text()


def stamps(folder):
    study = Study(folder)
    return {key: study.plan.header(task)["stamp"] for key, task in study.plan.tasks.items()}


def test_a_study_leaves_what_was_promised(finished):
    table = pd.read_csv(finished / "runs.csv")
    assert list(table) == ["algorithm", "problem", "controller", "run", "best"]
    assert set(table["controller"]) == {
        "selected",
        "best",
        "tuned",
        "human",
        "random",
        "jde",
        "shade",
    }
    assert len(table) == 3 * 7 * 6
    with h5py.File(finished / "results.h5") as file:
        np.testing.assert_allclose(file["de/entries/best"][()].ravel(), table["best"])
    with h5py.File(finished / "pool/de/td3-cec2017-f5-d10/policies.h5") as file:
        assert list(zip(file["epoch"], file["worker"], strict=True)) == list(np.ndindex(3, 2))
        assert (file["donor"][2:] >= 0).sum() == 2
        assert (file["seconds/collect"][()] > 0).all()
        assert json.loads(file.attrs["training_set_json"]) == ["cec2017:f5:d10"]
    with h5py.File(finished / "pool/de/td3-cec2017-f5-d10/validation.h5") as file:
        assert file["best"].shape == (6, 3, 2)
    assert not list((finished / "tasks").iterdir())


def test_no_policy_is_tested_on_what_it_was_trained_on(finished):
    assert all(
        row.problem not in row.training_set for row in Study(finished).selections().itertuples()
    )


def test_evaluate_repeats_a_studys_test_runs(finished):
    study = Study(finished)
    chosen = study.selections().iloc[0]
    policy = study.weights("de", chosen.scenario, chosen.row)
    again = api.evaluate("de", chosen.problem, policy, 6, 20, population=12).best
    np.testing.assert_array_equal(again, study.runs()["best"][:6])


def test_a_finished_study_is_not_run_again(copy_of_finished):
    before = stamps(copy_of_finished)
    result = pcmpi("run", copy_of_finished / "study.toml", "-o", copy_of_finished)
    assert stamps(copy_of_finished) == before
    assert "wins" in result.stdout


def test_results_on_the_held_out_problem_cannot_change_its_selection(
    copy_of_finished, workers, monkeypatch
):
    held_out, rng = "cec2017:f5:d10", np.random.default_rng(0)
    before, tuned = Study(copy_of_finished).selections(), Study(copy_of_finished).tuning()
    for path in copy_of_finished.glob("pool/de/*/validation.h5"):
        with h5py.File(path, "a") as file:
            file["best"][:, 1] = rng.uniform(0, 1e4, (6, 2))
    for path in [copy_of_finished / "tests/de.h5", *copy_of_finished.glob("tuning/de/*")]:
        path.unlink()
    shutil.rmtree(copy_of_finished / "run-store")
    planned = PlannedStudy.open(copy_of_finished)
    # The second round and the races see garbage on it as well.
    problems = planned.designs["", "de"].problems
    garbage = api.problem("cec2017:f30:d10")
    monkeypatch.setattr(problems[1], "_tables", garbage._tables)
    for task in planned.plan.of("tune", "test"):
        assert Runner(planned, workers).run(task)
    after = Study(copy_of_finished)

    def choice(selections, controller="selected"):
        rows = selections.query(
            "problem == @held_out and controller == @controller",
            local_dict={"held_out": held_out, "controller": controller},
        )
        return rows[["scenario", "row", "score"]].to_numpy().tolist()

    assert choice(after.selections()) == choice(before)
    assert choice(after.selections(), "best") != choice(before, "best")
    own = tuned["problem"] == held_out
    assert (
        after.tuning().query("problem == @held_out")["value"].tolist()
        == tuned[own]["value"].tolist()
    )


def test_a_place_among_sampled_rivals_is_measured_on_the_second_rounds_runs(copy_of_finished):
    folder, before = copy_of_finished, runs(copy_of_finished)
    pcmpi("run", folder / "study.toml", "-o", folder, "--set", "validation.rivals=99")
    assert runs(folder) == before
    study, design = Study(folder), PlannedStudy.open(folder).designs["", "de"]
    chosen, pool = study.selections().iloc[0], study.pool("de")
    count = design.study.validation.shortlist_runs
    seeds = run_seeds("validation", design.seed, "shortlist", chosen.problem, runs=count)

    def mean(scenario, row):
        policy = study.weights("de", scenario, row)
        return task_for(design.setup, design.problems[0]).run(policy, seeds).best.mean()

    means = np.array(
        [
            mean(pool.folders[pool.table["scenario"][k]].name, pool.table["row"][k])
            for k in np.flatnonzero(pool.blind_to(0)[0])
        ]
    )
    no_worse = (means <= mean(chosen.scenario, chosen.row)).sum() - 1
    assert chosen.top_share == pytest.approx(no_worse / (len(means) - 1))


def test_widening_reuses_training_and_equals_a_study_that_was_wide_from_the_start(
    finished, tmp_path
):
    narrow = [
        "--set",
        "training.epochs=2",
        "--set",
        'problems=["cec2017:f1:d10", "cec2017:f12:d10"]',
    ]
    path, out = write_study(tmp_path), tmp_path / "out"
    pcmpi(
        "run",
        path,
        "-o",
        out,
        *narrow,
        "--set",
        'controllers=["random"]',
        "--set",
        "validation.runs=3",
    )
    early = Study(out).policies()
    pcmpi("run", path, "-o", out)
    assert runs(out) == runs(finished)
    assert set(early["elapsed_seconds"]) < set(Study(out).policies()["elapsed_seconds"])

    before = stamps(out)
    pcmpi("run", path, "-o", out, "--set", 'algorithms=["de", "fss"]')
    assert [key for key in before if stamps(out)[key] != before[key]] == ["report"]
    assert runs(out).startswith(runs(finished))
    assert "fss" in runs(out)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("learner.td3.batch_size=32", "learner.td3.batch_size = 16, not 32"),
        ("seed=1", "seed = 0, not 1"),
        ("training.epochs=2", "epochs can only be raised"),
    ],
)
def test_changing_what_training_depends_on_is_refused(copy_of_finished, change, message):
    study = copy_of_finished / "study.toml"
    before = study.read_text()
    assert (
        message
        in pcmpi("run", study, "-o", copy_of_finished, "--set", change, succeeds=False).stderr
    )
    assert study.read_text() == before


def test_a_failing_scenario_stops_no_other_and_is_redone(tmp_path, undisturbed, long_training):
    path, out = write_switched_study(tmp_path, **long_training), tmp_path / "out"
    (tmp_path / "break-bowl").touch()
    result = pcmpi("run", path, "-o", out, succeeds=False)
    assert "ZeroDivisionError: the simulation broke" in result.stderr
    states = {task["task"]: task for task in json.loads(pcmpi("status", out, "--json").stdout)}
    assert states["train/de/td3-cone"]["state"] == "done"
    assert states["train/de/td3-bowl"]["state"] == "failed"
    assert "the simulation broke" in Path(states["train/de/td3-bowl"]["log"]).read_text()
    assert "unfinished" in (out / "report.html").read_text()

    (tmp_path / "break-bowl").unlink()
    pcmpi("run", path, "-o", out)
    assert runs(out) == undisturbed
    assert "unfinished" not in (out / "report.html").read_text()

    with (tmp_path / "switched.py").open("a") as module:
        module.write("# An edit.\n")
    assert "another problems.bowl" in pcmpi("run", path, "-o", out, succeeds=False).stderr


def test_a_wall_clock_budget_ends_training(tmp_path):
    path = write_study(tmp_path, training={"epochs": 10**6, "seconds": 1})
    pcmpi("train", path, "-o", tmp_path / "out", "--index", 0, ranks=2)
    times = Study(tmp_path / "out").policies().groupby("epoch")["elapsed_seconds"].max()
    assert times.index.max() < 10**6 - 1
    assert (times.iloc[:-1] < 1).all()


def test_train_under_the_users_mpiexec_makes_the_same_policies(finished, tmp_path):
    scenario = [
        "train",
        write_study(tmp_path),
        "-o",
        tmp_path / "out",
        "--algorithm",
        "de",
        "--problem",
        "cec2017:f5:d10",
    ]
    assert "needs 2 MPI ranks but has 1" in pcmpi(*scenario, succeeds=False).stderr
    assert not (tmp_path / "out").exists()
    pcmpi(*scenario, ranks=2)
    assert list(Study(tmp_path / "out").policies()["id"]) == list(
        Study(finished).policies()["id"][6:12]
    )


def test_an_exported_policy_runs_anywhere_and_can_be_refined(finished, tmp_path):
    pcmpi("export", finished, "--algorithm", "de", "-o", path := tmp_path / "policy.h5")
    assert len(read_policy(path).training["selected_on"]) == 3
    assert api.evaluate("de", "cec2017:f7:d30", path, 2, 10).best.min() > 700
    ancestor = finished / "pool/de/td3-cec2017-f5-d10"
    refining = {"start": f"{ancestor}#5", "evaluations": 24, "population": 4, "runs": 1}
    study = write_study(
        tmp_path, training={"learners": ["shade_ils"], "epochs": 1}, learner={"shade_ils": refining}
    )
    pcmpi("run", study, "-o", tmp_path / "out")
    # Every policy descends from one that saw F5.
    assert set(Study(tmp_path / "out").selections()["problem"]) == {
        "cec2017:f1:d10",
        "cec2017:f12:d10",
    }


def test_all_five_algorithms_with_every_learner(tmp_path):
    multitask = {"population": 2, "generations": 1, "runs": 1, "trial_runs": 2}
    learners = {
        "apex": OFF_POLICY,
        "es": {"generations": 2, "pairs": 2, "trial_runs": 2},
        "amfea": multitask | {"shapes": [[2], [3, 2]]},
        "aml": multitask
        | {"copies": 2, "success_runs": 2, "adaptation_runs": 2, "adaptation_generations": 1},
        "shade_ils": {"evaluations": 16, "population": 4, "runs": 1, "trial_runs": 2},
    }
    study = write_study(
        tmp_path,
        algorithms=["de", "hclpso", "fss", "ga", "aco"],
        problems=["cec2017:f4-5:d10", "knapsack:1-2", "tsp:1-2"],
        iterations=10,
        training={"learners": ["td3", "apex"], "epochs": 2},
        generalists={"learners": ["es", "amfea", "aml", "shade_ils"], "folds": 2, "epochs": 2},
        learner=learners,
    )
    pcmpi("run", study, "-o", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "runs.csv")
    counts = table.groupby(["algorithm", "controller"]).size().unstack()
    learned = [f"selected_{name}" for name in ("td3", *learners)]
    assert (counts[[*learned, "adapted_aml_weighted", "adapted_aml_few_shot", "tuned"]] == 12).all(
        axis=None
    )
    assert len(counts) == 5
    assert np.isfinite(table["best"]).all()
    items = {item.name: item for item in sections.training(Study(tmp_path / "out"), "de")}
    assert items["de-transfers-amfea"].content().axes[0].get_xlabel() == "helping task"
    assert list((tmp_path / "out" / "tables").glob("de-groups-aml.*"))


def test_sweeps_and_replicates(finished, tmp_path):
    sweep = {"pbt.rl_workers": [1, 2], "training.iterations": [10]}
    pcmpi(
        "run",
        write_study(tmp_path, replicates=2, sweep=sweep, figures=True),
        "-o",
        out := tmp_path / "out",
    )
    assert runs(out) == runs(finished)
    results = {
        (v.variant.key, v.variant.value, v.variant.replicate): v.runs() for v in Study(out).variants
    }
    first, second = results["", None, 0], results["", None, 1]
    assert first.equals(results["pbt.rl_workers", 2, 0])
    assert not first.equals(results["training.iterations", 10, 0])
    differing = set(first["controller"][first["best"] != second["best"]])
    assert differing == {"selected", "best", "tuned"}
    # More RL workers change no run, so that variant takes all of them from the study itself.
    stores = {v.variant.value: v.variant.folder for v in Study(out).variants[::-1]}
    assert [(out / stores[value] / "run-store").exists() for value in (2, 10)] == [False, True]
    points = pd.read_csv(out / "tables" / "replicates.csv")
    assert (points["replicates"] == 2).all()
    assert (points["low"] < points["geometric_mean_error"]).all()
    assert len(list((out / "tables").glob("de-top-*.csv"))) == 1
