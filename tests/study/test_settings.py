import os

import pytest
import tomli_w

from pcmpi.launch.single import scenarios_in_order
from pcmpi.study.loading import load_study, study_text
from pcmpi.study.planning import plan_study
from tests.support import CHECKOUT, pcmpi, write_study


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("pbt.wrokers=4", "unknown key 'pbt.wrokers'; did you mean 'workers'?"),
        ("learner.td3.tua.low=1", "unknown key 'learner.td3.tua'; did you mean 'tau'?"),
        ("pbt.quantile=0.9", "pbt.quantile = 0.9: input should be less than or equal to 0.5"),
        ('problems=["cec2017:f31:d10"]', "not f31"),
        ('problems=["nowhere.tsp"]', "unknown problem"),
        ('algorithms=["dee"]', "unknown algorithm 'dee'; did you mean 'de'?"),
        ('algorithms=["ga"]', "none of the problems suits ga"),
        ("algorithm.de.ranges.G=[0, 1]", "de has no parameter 'G'"),
        ("learner.td3.state=compcat", "unknown state 'compcat'"),
        ("population=2", "a population of at least 4"),
        ("learner.td3.hidden=[1000000, 1000000]", "GB a rank, and the limit is 32; lower hidden"),
        ("learner.td3.batch_size=1000000000", "lower batch_size"),
        ("seed", "--set takes key=value"),
    ],
)
def test_bad_settings_give_one_line_and_write_nothing(tmp_path, change, message):
    result = pcmpi("run", "demo", "-o", tmp_path / "out", "--set", change, succeeds=False)
    (line,) = result.stderr.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_a_missing_mpi_library_gives_one_line_and_writes_nothing(tmp_path):
    environment = os.environ | {"MPI4PY_LIBMPI": "libnothing.so"}
    result = pcmpi("run", "demo", "-o", tmp_path / "out", succeeds=False, env=environment)
    (line,) = result.stderr.splitlines()
    assert "no MPI library" in line
    assert not (tmp_path / "out").exists()


def test_a_study_of_algorithms_and_problems_alone_gets_the_recommended_settings(tmp_path):
    names = {"algorithms": ["de", "fss"], "problems": ["cec2017:*:d10"]}
    (bare := tmp_path / "bare.toml").write_text(tomli_w.dumps(names))
    (based := tmp_path / "based.toml").write_text(tomli_w.dumps(names | {"base": "recommended"}))
    assert load_study(bare) == load_study(based)
    assert load_study(bare).for_algorithm("de").ranges["F"] == (0.01, 1.2)


@pytest.mark.parametrize(
    ("choice", "generalists"),
    [
        ({"training": {"learners": ["apex"]}}, ()),
        ({"learner": {"td3": {"rounds": 1}}}, ()),
        ({"learner": {"es": {"pairs": 4}}}, ("es",)),
        ({"algorithm": {"de": {"learner": {"es": {"pairs": 4}}}}}, ("es",)),
        ({"generalists": {"learners": ["amfea"]}}, ("amfea",)),
    ],
)
def test_a_study_that_chooses_its_learners_gets_no_other_generalists(tmp_path, choice, generalists):
    names = {"algorithms": ["de", "fss", "hclpso"], "problems": ["cec2017:*:d10"]}
    (path := tmp_path / "study.toml").write_text(tomli_w.dumps(names | choice))
    study = load_study(path)
    assert {study.for_algorithm(a).generalists.learners for a in study.algorithms} == {generalists}


@pytest.mark.parametrize("source", ["full", "thesis"])
def test_presets_expand_to_the_133_scenarios(source, tmp_path):
    planned = plan_study(load_study(source), tmp_path)
    sizes = [
        len(planned.design(t).scenarios[t.subject].problems) for t in scenarios_in_order(planned)
    ]
    assert sizes[:133] == [1] * 133
    assert min(sizes[133:], default=2) > 1


def test_every_problem_has_generalists_that_never_saw_it(tmp_path):
    for design in plan_study(load_study("full"), tmp_path).designs.values():
        generalists = [s for s in design.scenarios.values() if len(s.problems) > 1]
        assert all(any(p.family not in s.families for s in generalists) for p in design.problems)


@pytest.mark.parametrize(
    "source", ["demo", "full", "thesis", *sorted(CHECKOUT.glob("jobs/*.toml"))], ids=str
)
def test_a_resolved_study_has_the_same_tasks(source, tmp_path):
    study = load_study(source)
    (tmp_path / "resolved.toml").write_text(study_text(study))
    again = load_study(tmp_path / "resolved.toml")
    assert plan_study(again, tmp_path).plan.tasks == plan_study(study, tmp_path).plan.tasks


def test_a_change_for_all_algorithms_replaces_one_algorithms_own(tmp_path):
    path = write_study(tmp_path, algorithm={"de": {"training": {"epochs": 9}, "runs": 4}})
    de = load_study(path, ["training.epochs=2"]).for_algorithm("de")
    assert (de.training.epochs, de.runs) == (2, 4)


def test_paths_are_relative_to_the_study_file(tmp_path):
    (tmp_path / "maps").mkdir()
    for name, x in (("a", 3), ("b", 4)):
        (tmp_path / "maps" / f"{name}.csv").write_text(f"x,y\n0,0\n{x},0\n0,5\n")
    study = load_study(write_study(tmp_path, algorithms=["aco"], problems=["maps/*.csv"]))
    assert plan_study(study, tmp_path).plan.variants[0].problems == {"aco": ["a", "b"]}


def test_worker_counts_are_in_no_fingerprint(tmp_path):
    plans = [plan_study(load_study("demo", [f"pbt.rl_workers={n}"]), tmp_path).plan for n in (1, 3)]
    assert len({tuple(task.fingerprint for task in plan.tasks.values()) for plan in plans}) == 1
