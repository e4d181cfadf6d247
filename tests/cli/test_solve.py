import json

import pytest

import pcmpi as api
from tests.problems.test_files import CITIES, ITEMS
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
