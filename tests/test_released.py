"""What release 0.2.0 stored still opens, and what its docs showed still runs."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pcmpi as api
from pcmpi.analysis import Study
from tests.support import CHECKOUT, examples, pcmpi, run_examples

RELEASE = "5556655"


@pytest.fixture
def released(reference_data, tmp_path):
    copy = tmp_path / "released"
    shutil.copytree(reference_data / "released/0.2.0", copy, copy_function=shutil.copyfile)
    for path in [copy, *copy.rglob("*/")]:
        path.chmod(0o755)
    return copy


def test_its_study_opens_whole(released):
    study, table = Study(released / "study"), pd.read_csv(released / "study/runs.csv")
    np.testing.assert_allclose(study.runs()["best"], table["best"], rtol=1e-15)
    frames = (study.curves, study.schedules, study.policies, study.tuning, study.costs)
    assert all(len(frame()) for frame in frames)
    for algorithm in ("de", "ga"):
        assert len(study.validation(algorithm))
        pcmpi("export", study.root, "--algorithm", algorithm, "-o", released / f"{algorithm}.h5")
    for chosen in study.selections().itertuples():
        assert study.weights(chosen.algorithm, chosen.scenario, chosen.row).weights.size
    pcmpi("report", study.root)
    pd.testing.assert_frame_equal(pd.read_csv(study.root / "runs.csv"), table)


def test_its_unfinished_study_resumes_with_its_policies(released):
    out = released / "study"
    rows = len(pd.read_csv(out / "runs.csv"))
    shutil.rmtree(out / "pool/de/td3-cec2017-f5-d10")
    for pattern in ("results.h5", "runs.csv", "tests/*", "tuning/de/*", "pool/ga/*/validation.h5"):
        for path in out.glob(pattern):
            path.unlink()
    kept = {path: path.read_bytes() for path in out.glob("pool/*/*/[pw]*.h5")}
    pcmpi("run", out / "study.toml", "-o", out)
    assert len(kept) == 14
    assert all(path.read_bytes() == content for path, content in kept.items())
    assert len(pd.read_csv(out / "runs.csv")) == rows


@pytest.mark.parametrize("algorithm", ["de", "pbest"])
def test_its_policies_run(released, algorithm):
    policy = released / f"{algorithm}-policy.h5"
    assert api.evaluate(algorithm, "cec2017:f5:d10", policy, runs=2).best.max() < 560
    options = {"algorithm": algorithm, "controller": policy, "rng": 0}
    assert api.minimize(lambda x: x @ x, [(-1, 2)] * 3, **options).fun < 1e-9


def test_its_optimizer_has_its_history_and_its_pending_points(released):
    search = api.Optimizer.load(released / "optimizer.h5")
    assert (search.evaluations, search.fun, len(search.ask())) == (124, 0.03215962846319617, 14)
    search.tell(np.zeros(14))
    assert (search.evaluations, search.fun) == (138, 0)


@pytest.mark.parametrize("page", ["README.md", "docs/minimize.md", "docs/extending.md"])
def test_the_examples_of_its_docs_run(page, tmp_path):
    show = ["git", "-C", CHECKOUT, "show", f"{RELEASE}:{page}"]
    if (result := subprocess.run(show, capture_output=True, text=True)).returncode:
        pytest.skip("this checkout lacks the release's commit")
    # Where today's page has the same examples, its own test has run them.
    if examples(result.stdout) != examples((CHECKOUT / page).read_text()):
        run_examples(result.stdout, tmp_path)
