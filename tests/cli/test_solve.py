import json

import pandas as pd
import pytest

import pcmpi as api
from pcmpi.api.solving import search, solve_directly
from pcmpi.cli import solving
from tests.problems.test_files import CITIES, ITEMS, MATRIX
from tests.support import pcmpi


@pytest.mark.parametrize(("text", "best"), [(CITIES, 141), (ITEMS, 12.5)])
def test_files_are_solved_and_the_solution_is_written(tmp_path, text, best):
    (path := tmp_path / "problem.csv").write_text(text)
    files = ("-o", tmp_path / "answer.json", "--plot", tmp_path / "run.png")
    answer = json.loads(pcmpi("solve", path, "--json", *files).stdout)
    assert answer["best"] == api.problem(path).evaluate([answer["solution"]])[0] == best
    assert json.loads((tmp_path / "answer.json").read_text()) == answer
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_an_objective_from_a_module_in_the_working_folder(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pcmpi\nhill = pcmpi.objective(lambda x: 3 - x @ x, [(-1, 2)] * 2, maximise=True)"
    )
    assert pcmpi("solve", "mine:hill", "--evaluations", 3000, cwd=tmp_path).stdout.startswith(
        "hill: 3,"
    )


def test_the_problem_is_never_overwritten(tmp_path):
    (path := tmp_path / "problem.csv").write_text(CITIES)
    assert "it is the problem" in pcmpi("solve", path, "-o", path, succeeds=False).stderr
    assert path.read_text() == CITIES


def test_a_packing_keeps_the_users_names_and_units(tmp_path):
    (path := tmp_path / "bag.csv").write_text(
        "item;value (€);weight (kg);qty\n=Käse;5;2;3\nfig;1;1;9"
    )
    shown = pcmpi("solve", path, "--capacity", 7, "--seconds", 1, "-o", tmp_path / "a.CSV").stdout
    assert shown.startswith("bag: 16 €, which is optimal")
    assert shown.endswith("Weight: 7 of 7 kg\nChosen: 3 x =Käse, fig\n")
    assert pd.read_csv(tmp_path / "a.CSV").to_dict("list") == {
        "number": [1, 2],
        "name": ["'=Käse", "fig"],
        "count": [3, 1],
        "profit (€)": [15, 1],
        "weight (kg)": [6, 1],
    }


def test_a_route_is_written_as_its_extension_says(tmp_path):
    (path := tmp_path / "roads.csv").write_text(MATRIX)
    answer = solve_directly(problem := api.problem(path), 2, None)
    for name in ("a.tour", "a.csv", "a.json"):
        solving.write_answer(problem, answer, tmp_path / name)
    solving.draw(problem, answer, tmp_path / "a.svg")
    assert (tmp_path / "a.tour").read_text().endswith("TOUR_SECTION\n1\n2\n3\n4\n-1\nEOF\n")
    assert pd.read_csv(tmp_path / "a.csv")["distance to the next"].tolist() == [1.5, 1, 1, 1]
    assert json.loads((tmp_path / "a.json").read_text())["names"] == ["Ash", "Bow", "Cay", "Dun"]
    with pytest.raises(api.InputError, match=r"not \.xlsx"):
        solving.check_targets(str(path), tmp_path / "a.xlsx", None, has_tours=True)


def test_an_answer_says_how_the_file_was_read(tmp_path):
    (path := tmp_path / "stops.csv").write_text("Ulm, Mitte;48,4;10\nBonn;50,7;7,1\nKiel;54,3;10,1")
    answer = solve_directly(problem := api.problem(path), 1, None)
    assert "if these are degrees" in json.loads(solving.as_json(problem, answer))["reading"]
    assert "Tour: Ulm, Mitte; " in solving.as_text(problem, answer)


def test_a_search_does_not_depend_on_the_files_name(tmp_path):
    text = "x,y\n" + "".join(f"{k * k % 101},{k**3 % 103}\n" for k in range(40))
    tours = []
    for name, seed in (("one.csv", 0), ("other.csv", 0), ("one.csv", 1)):
        (tmp_path / name).write_text(text)
        answer = search(api.problem(tmp_path / name), "aco", "human", seed, 1, 300, None, bool)
        tours.append(answer.solution.tolist())
    assert tours[0] == tours[1] != tours[2]


def test_seconds_end_a_search_that_has_no_other_budget(tmp_path):
    problem, shares = api.problem("tsp:1:n60"), []
    answer = search(problem, "aco_ls", "human", 0, 1, None, 0.3, shares.append)
    solving.draw(problem, answer, tmp_path / "a.pdf")
    assert (shares[-1], answer.curve[-1]) == (1, answer.best)
    assert answer.best == problem.evaluate([answer.solution])[0]
