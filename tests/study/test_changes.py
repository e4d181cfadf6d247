"""Results of different versions of a part never meet in one table."""

import shutil

import pytest

from pcmpi.core.errors import InputError
from pcmpi.core.registry import REVISIONS
from tests.support import check, pcmpi, write_study

MODEL = """
from pathlib import Path
import numpy as np
import pcmpi
import helper

CENTRE = np.loadtxt(Path(__file__).with_name("centre.txt"))
NOISE = np.random.default_rng()


def distance(x):
    return helper.size(x - CENTRE[:, None])


def with_noise(x):
    offset = float(Path(__file__).with_name("offset.txt").read_text())
    return abs(x).sum(axis=0) + offset + NOISE.random(x.shape[1])


exact = pcmpi.objective(distance, [(-helper.REACH, helper.REACH)] * 3, vectorized=True)
noisy = pcmpi.objective(with_noise, [(-5, 5)] * 3, vectorized=True)
"""
FILES = {
    "model.py": MODEL,
    "helper.py": "import os\nREACH = float(os.environ.get('REACH', 5))\n"
    "def size(x): return float(os.environ.get('GAIN', 1)) * (x**2).sum(axis=0)\n",
    "centre.txt": "1 2 3",
    "offset.txt": "0",
    "steering.py": "import dial\nclass Steady:\n    def start(self, search): pass\n"
    "    def act(self, search): return dial.VALUES\n"
    "    def feedback(self, parameters, gains): pass\n",
    "dial.py": "import numpy\nVALUES = numpy.full((2, 1, 1), 0.5)",
}
CONTROLLERS = ["random", "steering:Steady"]


@pytest.fixture(scope="module")
def modelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modelled")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    study = write_study(folder, problems=["model:exact", "model:noisy"], controllers=CONTROLLERS)
    pcmpi("run", study, "-o", folder / "out")
    return folder


@pytest.fixture
def folder(modelled, tmp_path):
    return shutil.copytree(
        modelled, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__")
    )


def rerun(folder, *changes, **options):
    return pcmpi("run", folder / "tiny.toml", "-o", folder / "out", *changes, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [("centre.txt", "1 2 4"), ("offset.txt", "-9"), ("helper.py", FILES["helper.py"] + "A = 1")],
)
def test_a_changed_file_behind_an_objective_is_refused_by_name(folder, name, text):
    before = (folder / "out/runs.csv").read_text()
    (folder / name).write_text(text)
    (line,) = rerun(folder, "--set", 'controllers=["human"]', succeeds=False).stderr.splitlines()
    assert f"differs from the last run here in {name}" in line
    assert (folder / "out/runs.csv").read_text() == before


@pytest.mark.parametrize(("variable", "cause"), [("REACH", "its bounds"), ("GAIN", "its values")])
def test_a_change_that_no_file_shows_is_refused_too(folder, variable, cause, monkeypatch):
    monkeypatch.setenv(variable, "2")
    assert cause in rerun(folder, succeeds=False).stderr


def test_a_changed_controller_is_tested_anew_and_a_noisy_objective_is_no_change(folder):
    def results():
        rows = (folder / "out/runs.csv").read_text().splitlines()
        return [[row for row in rows if f",{name}," in row] for name in CONTROLLERS]

    before = results()
    (folder / "dial.py").write_text(FILES["dial.py"] + " + 0.25")
    assert "steering differs from the last run here in dial.py" in rerun(folder).stdout
    assert results()[0] == before[0]
    assert set(results()[1]).isdisjoint(before[1])


@pytest.mark.parametrize(
    "part", [("algorithm", "de"), ("problem", "cec2017"), ("state", "compact"), ("learner", "td3")]
)
def test_a_new_revision_of_a_built_in_part_is_refused(finished, part, monkeypatch):
    check(finished)
    monkeypatch.setitem(REVISIONS, part, REVISIONS.get(part, 0) + 1)
    with pytest.raises(InputError, match="has trained de with another"):
        check(finished)


def test_a_kernel_that_changed_without_a_new_revision_is_refused(finished, monkeypatch):
    from pcmpi.algorithms.de import DifferentialEvolution

    ask = DifferentialEvolution.ask
    monkeypatch.setattr(DifferentialEvolution, "ask", lambda s, p, *rest: ask(s, 0.9 * p, *rest))
    with pytest.raises(InputError, match="the algorithm de differs"):
        check(finished)


def test_a_time_budget_can_only_be_raised(finished):
    check(finished, "training.seconds=1000")
    with pytest.raises(InputError, match=r"training\.seconds can only be raised"):
        check(finished, "training.seconds=0.001")
