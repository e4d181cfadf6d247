"""What counts as unseen, and how results are labelled where a problem was seen."""

import shutil

import numpy as np
import pandas as pd
import pytest

from pcmpi.analysis import Study
from pcmpi.study.loading import load_study
from pcmpi.study.notices import notices
from pcmpi.study.planning import plan_study
from tests.support import CHECKOUT, pcmpi, write_study

SEEN = "pretrained (seen in training)"


def families(folder, algorithm, problems):
    study = load_study(write_study(folder, algorithms=[algorithm], problems=problems))
    return [p.family for p in plan_study(study, folder / "out").designs["", algorithm].problems]


def test_the_same_cities_in_another_order_or_format_are_one_family(tmp_path):
    rng = np.random.default_rng(0)
    cities, others = rng.integers(0, 1000, (2, 12, 2))
    tables = {"given": cities, "shuffled": rng.permutation(cities), "others": others}
    for name, rows in tables.items():
        pd.DataFrame(rows, columns=["x", "y"]).to_csv(tmp_path / f"{name}.csv", index=False)
    head = "TYPE: TSP\nDIMENSION: 12\nEDGE_WEIGHT_TYPE: "
    nodes = "".join(f"{k + 1} {x} {y}\n" for k, (x, y) in enumerate(cities[::-1]))
    (tmp_path / "nodes.tsp").write_text(f"{head}EUC_2D\nNODE_COORD_SECTION\n{nodes}")
    matrix = np.rint(np.linalg.norm(cities[:, None] - cities, axis=2)).astype(int)
    (tmp_path / "matrix.tsp").write_text(
        f"{head}EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n"
        + " ".join(map(str, matrix.ravel()))
    )
    names = ["given.csv", "shuffled.csv", "nodes.tsp", "matrix.tsp", "others.csv"]
    *same, other = families(tmp_path, "aco", names)
    assert len(set(same)) == 1
    assert other not in same


def test_the_same_items_with_another_capacity_are_one_family(tmp_path):
    items = {"a": (9, "5,4\n7,6\n3,2"), "b": (7, "3,2\n5,4\n7,6"), "c": (9, "5,6\n7,4\n3,2")}
    for name, (capacity, rows) in items.items():
        (tmp_path / f"{name}.csv").write_text(f"capacity,{capacity}\nprofit,weight\n{rows}\n")
    a, b, c = families(tmp_path, "ga", ["a.csv", "b.csv", "c.csv"])
    assert a == b != c


def test_one_objective_under_two_names_is_one_family(tmp_path):
    (tmp_path / "twice.py").write_text(
        "import pcmpi\n"
        "def bowl(x): return x @ x\n"
        "first = alias = pcmpi.objective(bowl, [(-1, 1)] * 2)\n"
        "larger = pcmpi.objective(bowl, [(-1, 1)] * 5)\n"
        "rewritten = pcmpi.objective(lambda x: x @ x, [(-1, 1)] * 2)\n"
        "cone = pcmpi.objective(lambda x: abs(x).sum(), [(-1, 1)] * 2)\n"
    )
    names = [f"twice:{name}" for name in ("first", "alias", "larger", "rewritten", "cone")]
    *same, cone = families(tmp_path, "de", names)
    assert len(set(same)) == 1
    assert cone not in same


def test_stored_policies_keep_their_names_apart_and_say_what_they_saw(copy_of_finished, tmp_path):
    out, paths = copy_of_finished, [tmp_path / name / "policy.h5" for name in "ab"]
    for path in paths:
        path.parent.mkdir()
        shutil.copy(CHECKOUT / "pcmpi/pretrained/de.h5", path)
    study = write_study(
        tmp_path,
        problems=["cec2017:f1:d10", "cec2017:f5:d10", "cec2017:f12:d10", "generated:9001:d10"],
        controllers=["pretrained", *map(str, paths)],
    )
    said = pcmpi("run", study, "-o", out).stdout
    names = pd.read_csv(out / "runs.csv").groupby("problem")["controller"].agg(set)
    plain = {"pretrained", "a/policy.h5", "b/policy.h5"}
    assert names["generated:9001:d10"] >= plain
    assert names["cec2017:f5:d10"] >= {f"{name} (seen in training)" for name in plain}
    assert names["cec2017:f5:d10"].isdisjoint(plain)
    assert SEEN in said
    assert SEEN in (out / "report.html").read_text()


def test_a_study_without_a_held_out_test_says_so_before_any_compute(tmp_path):
    generalists = {"learners": ["es"], "folds": 1}
    study = load_study(write_study(tmp_path, training={"learners": []}, generalists=generalists))
    (notice,) = notices(plan_study(study, tmp_path / "out"))
    assert "no held-out test, since with generalists.folds = 1" in notice


def test_one_small_family_gives_the_specialists_result_in_its_own_scale(tmp_path):
    (tmp_path / "small.py").write_text(
        "import pcmpi\nbowl = pcmpi.objective(lambda x: 1e-12 * (x @ x), [(-5, 5)] * 3, optimum=0)"
    )
    study = write_study(tmp_path, problems=["small:bowl"], controllers=["random"])
    said = pcmpi("run", study, "-o", tmp_path / "out").stdout
    assert said.index("no held-out test") < said.index("train  ")
    assert "specialist" in said
    assert "nan" not in said.lower()
    assert "0 wins, 0 ties" not in (tmp_path / "out/report.html").read_text()
    assert (Study(tmp_path / "out").runs()["error"] > 0).mean() == pytest.approx(1, abs=0.2)
