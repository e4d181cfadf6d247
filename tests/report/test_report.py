import csv
import re
import shutil
import subprocess
import sys

import pytest

from pcmpi.analysis import Study
from tests.support import CHECKOUT, pcmpi, python, write_study

AWKWARD = ["<b>a_1&%</b>", "=1+1", "[$x^{2$ \\ #~"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    lines = [
        f"p{k} = pcmpi.objective(lambda x: -(abs(x) ** {k + 1}).sum(), [(-1, 2)] * 2,"
        f" maximise=True, name={name!r})"
        for k, name in enumerate(AWKWARD)
    ]
    (folder / "names.py").write_text("\n".join(["import pcmpi", *lines]))
    result = pcmpi(
        "run",
        write_study(folder, problems=["names:p0", "names:p1", "names:p2"], figures=True),
        "-o",
        folder / "out",
    )
    assert all(name in result.stdout for name in AWKWARD)
    return folder / "out"


def test_names_stay_text_in_html_csv_and_file_names(awkward):
    page = (awkward / "report.html").read_text()
    assert "&lt;b&gt;a_1&amp;%&lt;/b&gt;" in page
    assert "<b>" not in page
    for path in awkward.rglob("*.csv"):
        assert not any(
            cell.startswith("=")
            for row in csv.reader(path.read_text().splitlines())
            for cell in row
        )
    assert "'=1+1" in (awkward / "runs.csv").read_text()
    assert all(re.fullmatch(r"[\w.+-]+", path.name) for path in awkward.rglob("*"))
    assert list(Study(awkward).runs()["problem"].unique()) == AWKWARD


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_latex_table_compiles(awkward, tmp_path):
    tables = "\n\n".join(path.read_text() for path in awkward.glob("tables/*.tex"))
    assert r"\textless{}b\textgreater{}a\_1\&\%" in tables
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    document = preamble + tables + r"\end{document}"
    (tmp_path / "tables.tex").write_text(document)
    subprocess.run(
        ["pdflatex", "-halt-on-error", "tables.tex"],
        cwd=tmp_path,
        check=True,
        stdin=subprocess.DEVNULL,
    )


def test_maximised_problems_count_larger_as_better(awkward):
    runs = Study(awkward).runs()
    assert (runs["best"] <= 0).all()
    assert (runs["cost"] == -runs["best"]).all()
    assert (runs["error"] >= 0).all()


def test_the_page_is_self_contained_and_opens_with_the_answer(finished):
    page = (finished / "report.html").read_text()
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))
    assert page.index("The learned controller") < page.index("<img")
    assert "There was one replicate" in page
    assert all((finished / link).exists() for link in re.findall(r'href="([^"#]+)"', page))


def test_analysis_needs_no_weights_torch_mpi_or_slurm(copy_of_finished):
    for name in ("weights.h5", "checkpoint.h5", "report.html"):
        for path in copy_of_finished.rglob(name):
            path.unlink()
    program = (
        "import sys, pathlib; from pcmpi.report.outputs import write_outputs;"
        "write_outputs(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    assert not {"torch", "mpi4py", "submitit"} & set(python(program, copy_of_finished).split())
    assert "unfinished" not in (copy_of_finished / "report.html").read_text()


def test_an_unfinished_study_says_what_is_missing(copy_of_finished):
    shutil.rmtree(copy_of_finished / "pool/de/td3-cec2017-f5-d10")
    pcmpi("report", copy_of_finished)
    page = (copy_of_finished / "report.html").read_text()
    assert "train/de/td3-cec2017-f5-d10" in page
    assert "no comparisons" in page
    assert "PBT lineage" in page


def test_frames_agree_with_each_other(finished):
    study = Study(finished)
    assert study.curves().query("progress == 1")["best"].tolist() == study.runs()["best"].tolist()
    assert set(study.schedules().query("controller == 'human' and parameter == 'F'")["value"]) == {
        2
    }
    assert len(study.validation("de")) == 3 * len(study.policies()) == 54


@pytest.mark.parametrize(
    "script", sorted(CHECKOUT.glob("analysis/*.py")), ids=lambda path: path.stem
)
def test_analysis_scripts_run(script, finished, tmp_path):
    folders = [finished] * (2 if script.stem == "compare_studies" else 1)
    result = subprocess.run(
        [sys.executable, script, *folders], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert len(result.stdout.splitlines()) > 1
