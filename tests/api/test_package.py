"""The package as a user gets it."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pcmpi as api
from pcmpi.analysis.statistics import rank_sum
from pcmpi.problems.catalogue import expand
from tests.support import CHECKOUT, pcmpi, python, run_examples, write_study

HEAVY = {"numba", "scipy", "h5py", "pandas", "torch", "mpi4py"}
HELP = "sys.argv = ['pcmpi', '--help']\ntry: import pcmpi.__main__\nexcept SystemExit: pass"
WORKER = (
    "from functools import partial; import pcmpi\n"
    "from pcmpi.tasks import search as tasks; from pcmpi.processes import workers\n"
    "from pcmpi.search.setup import Setup; from tests.support import untrained, seeds\n"
    "w, s, p = workers.Workers(1), Setup('de'), pcmpi.problem('cec2017:f1:d10')\n"
    "tasks.task_for(s, p, w).score(untrained(s, p), seeds(1))\n"
    "print(*w.map([partial(eval, 'list(__import__(\"sys\").modules)')])[0]); sys.exit()"
)


@pytest.mark.parametrize(
    ("program", "absent"),
    [
        ("import pcmpi", HEAVY),
        (HELP, HEAVY),
        ("import pcmpi; pcmpi.minimize(sum, [(0, 1)])", {"torch", "mpi4py", "pandas"}),
        (WORKER, {"torch", "mpi4py"}),
    ],
    ids=["import", "help", "minimize", "worker"],
)
def test_heavy_libraries_load_only_where_needed(program, absent):
    loaded = set(python(f"import sys\n{program}\nprint(*sys.modules)").split())
    assert "pcmpi" in loaded
    assert not loaded & absent


@pytest.mark.parametrize(
    ("algorithm", "problems"),
    [
        *((name, "generated:9001-9012:d10") for name in ("de", "hclpso", "fss", "pbest")),
        ("ga", "knapsack:*"),
        ("aco", "tsp:10-19"),
    ],
)
def test_every_pretrained_policy_beats_random_control(algorithm, problems):
    effects = []
    for problem in map(api.problem, expand([problems])):
        results = (api.evaluate(algorithm, problem, c, 10).best for c in ("pretrained", "random"))
        effects.append(rank_sum(*(problem.sign * best for best in results)).effect)
    assert np.mean(effects) > 0.55


@pytest.mark.parametrize(
    ("algorithm", "name"), [("aco_ls", "tsp:11:n600"), ("ga_repair", "knapsack:40:n3000")]
)
def test_the_policies_for_large_instances_beat_the_human_schedules(algorithm, name):
    problem, size = api.problem(name), {"iterations": 60, "population": 10}
    results = (api.evaluate(algorithm, problem, c, 8, **size).best for c in ("pretrained", "human"))
    assert rank_sum(*(problem.sign * best for best in results)).effect > 0.55


@pytest.mark.parametrize(
    "page", ["README.md", "docs/minimize.md", "docs/simulators.md", "docs/extending.md"]
)
def test_the_docs_examples_run(page, tmp_path):
    run_examples((CHECKOUT / page).read_text(), tmp_path)
    if (tmp_path / "out").exists():
        assert "own_parts:Cooling" in set(pd.read_csv(tmp_path / "out" / "runs.csv")["controller"])
        assert "own_parts:Annealer: results" in (tmp_path / "out" / "report.html").read_text()


def test_links_in_the_docs_lead_somewhere():
    for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_works_read_only(source, tmp_path, small_disk, finished):
    copy = tmp_path / "source"
    shutil.copytree(
        CHECKOUT / "pcmpi", copy / "pcmpi", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, copy)
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if source == "git":
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], ["commit", "--message=Test"]):
            subprocess.run([*git, *step], check=True, capture_output=True)
        package = f"git+{copy.as_uri()}"
    else:
        subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", *offline, "--target", small_disk, package], check=True)
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(small_disk)}}
    program = "import pcmpi; print(pcmpi.__file__, pcmpi.minimize(sum, [(1, 2)] * 2).fun)"
    place, value = python(program, **outside).split()
    assert (place.startswith(str(small_disk)), float(value)) == (True, pytest.approx(2))
    if source == "wheel":
        pcmpi("run", write_study(tmp_path), "-o", "out", **outside)
        assert (tmp_path / "out" / "runs.csv").read_text() == (finished / "runs.csv").read_text()
