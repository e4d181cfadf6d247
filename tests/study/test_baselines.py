"""The split into training and test problems, and the baselines that a study trains."""

import numpy as np
import pytest

from pcmpi import InputError
from pcmpi.analysis import Study
from pcmpi.study.loading import load_study
from pcmpi.study.planning import plan_study
from tests.support import TINY, pcmpi, write_study

TESTED = ["bbob:f1:d5", "bbob:f8:d5"]
STRATEGY = {"generations": 2, "pairs": 3, "tilts": ["rank", "index"], "resort": True, "split": True}
SPLIT = {
    "test_problems": TESTED,
    "controllers": ["tuned", "schedule", "textbook"],
    "training": {"learners": []},
    "generalists": {"learners": ["es"], "epochs": 2, "workers": 2},
    "learner": {"es": STRATEGY},
}


def design(folder, **changes):
    study = load_study(write_study(folder, **changes))
    (only,) = plan_study(study, folder / "out").designs.values()
    return only


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    pcmpi("run", write_study(folder, **SPLIT), "-o", folder / "out")
    return Study(folder / "out")


def test_nothing_but_the_tests_sees_a_test_problem(split):
    runs = split.runs()
    assert runs["problem"].unique().tolist() == TESTED
    assert set(runs["controller"]) == {"selected", "tuned", "schedule", "textbook"}
    for task in split.tasks("train") + split.tasks("tune"):
        assert split.read(task).attributes["training_set"] == TINY["problems"]
    assert split.validation("de")["problem"].unique().tolist() == TINY["problems"]
    # One choice serves all test problems.
    assert len(split.selections().drop_duplicates(["controller", "scenario", "row"])) == 2


def test_the_schedule_has_no_feedback_and_is_never_the_selected_policy(split):
    learners = split.selections().groupby("controller")["learner"].agg(set).to_dict()
    assert learners == {"selected": {"es"}, "schedule": {"schedule"}}
    values = split.schedules().groupby(["controller", "parameter", "progress"])["value"]
    differences = (values.max() - values.min()).groupby("controller").max()
    assert differences["schedule"] == differences["textbook"] == 0 < differences["selected"]


def test_ranks_that_split_their_runs_add_one_policy_an_epoch(split):
    assert split.policies().groupby("scenario").size().tolist() == [2, 2]


def test_the_report_gives_every_controllers_training_runs(split):
    counts = split.training_runs().set_index("controller")["training_runs"]
    assert counts["schedule"] == 2 * 2 * 6 <= counts["selected"]
    assert (counts["tuned"], counts["textbook"]) == (split.tuning()["runs"].max(), 0)
    assert "training runs" in (split.root / "report.html").read_text()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"test_problems": ["cec2017:f5:d30"]}, "same family as cec2017:f5:d10"),
        ({"test_problems": ["tsp:1"]}, "none of the test_problems suits de"),
        (
            {"generalists": {"learners": ["es"], "problems": ["generated:1:d5"]}},
            "move generalists.problems",
        ),
        ({"training": {"learners": ["schedule"]}}, "give the learner another"),
        ({"tuning": {"folds": 1}}, "nothing to tune on"),
    ],
)
def test_an_unfair_split_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        design(tmp_path, **SPLIT | changes)


def test_races_in_folds_learn_from_what_the_generalists_learn_from(tmp_path):
    generalists = {"learners": ["es"], "folds": 2}
    made = design(
        tmp_path, generalists=generalists, tuning={"folds": 2}, controllers=SPLIT["controllers"]
    )
    raced = [training for training, _ in made.races.values()]
    for learner in ("es", "schedule"):
        assert [s.problems for s in made.scenarios.values() if s.learner == learner] == raced
    held_out = [problem.name for _, problems in made.races.values() for problem in problems]
    assert sorted(held_out) == sorted(TINY["problems"])


def test_textbook_is_left_out_where_there_are_no_such_constants(tmp_path):
    assert design(tmp_path, algorithms=["fss"], controllers=["textbook", "human"]).controllers == [
        "human"
    ]


def test_textbook_runs_the_declared_constants(split):
    values = split.schedules().query("controller == 'textbook'").groupby("parameter")["value"]
    np.testing.assert_allclose(values.mean()[["F", "CR"]], [0.5, 0.9], rtol=1e-6)
