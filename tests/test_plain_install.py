"""An install without extras, outside the checkout. ``make lowest`` provides one."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import write_study

if not (PLAIN := os.environ.get("PCMPI_PLAIN_INSTALL")):
    pytest.skip("PCMPI_PLAIN_INSTALL is not set", allow_module_level=True)

PROGRAM = """
import importlib.util, pcmpi
assert not any(map(importlib.util.find_spec, ("torch", "mpi4py", "minionpy", "submitit")))
assert "site-packages" in pcmpi.__file__
search = pcmpi.Optimizer([(1, 2)], 100)
search.tell(search.ask()[:, 0])
search.save("search.h5")
print(pcmpi.minimize(sum, [(1, 2)] * 2).fun)
"""


@pytest.fixture
def plain(tmp_path):
    def run(program, *arguments, status=0):
        command = [Path(PLAIN, "bin", program), *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


def test_it_takes_at_most_700_megabytes():
    assert sum(path.lstat().st_size for path in Path(PLAIN).rglob("*")) < 700e6


def test_it_minimises_and_solves(plain):
    assert float(plain("python", "-c", PROGRAM)) == pytest.approx(2)
    answer = json.loads(plain("pcmpi", "solve", "knapsack:3", "--json"))
    assert answer["best"] == answer["optimum"]
    assert "which is optimal" in plain("pcmpi", "solve", "tsp:12", "-o", "tour.csv")


def test_it_analyses_a_study(plain, copy_of_finished):
    (copy_of_finished / "report.html").unlink()
    plain("pcmpi", "report", copy_of_finished)
    assert "wins" in plain("pcmpi", "status", copy_of_finished)
    plain("pcmpi", "export", copy_of_finished, "--algorithm", "de", "-o", "policy.h5")


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("run tiny.toml -o out", "mpich"),
        ("train tiny.toml -o out --index 0", "mpich"),
        ("submit tiny.toml -o out --site site.toml", "mpich"),
        ("doctor", "mpich"),
        ("solve cec2017:f1:d10", "study"),
        ("solve gym:Pendulum-v1 --controller random", "gym"),
    ],
)
def test_a_missing_part_gets_one_line_with_the_command(plain, tmp_path, command, extra):
    write_study(tmp_path)
    (line,) = plain("pcmpi", *command.split(), status=2).splitlines()
    assert f"pip install 'pcmpi[{extra}]'" in line
    assert not (tmp_path / "out").exists()
