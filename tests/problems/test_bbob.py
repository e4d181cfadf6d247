import numpy as np
import pytest

import pcmpi
from pcmpi.problems.bbob import FUNCTIONS
from pcmpi.problems.catalogue import expand


@pytest.mark.parametrize("dimension", [2, 10, 40])
def test_values_match_coco_inside_and_outside_the_box(dimension):
    minionpy, rng = pytest.importorskip("minionpy"), np.random.default_rng(dimension)
    for function in FUNCTIONS:
        ours = pcmpi.problem(f"bbob:f{function}:d{dimension}")
        theirs = minionpy.BBOB2009Functions(function, dimension)
        near = ours.chain.centre + rng.normal(0, 1e-3, (5, dimension))
        points = np.vstack([near, *(rng.uniform(-r, r, (9, dimension)) for r in (5, 7))])
        np.testing.assert_allclose(ours.evaluate(points), theirs(points.tolist()), rtol=1e-8)
        assert ours.optimum == pytest.approx(theirs.f_opt, abs=1e-12)


def test_every_instance_has_its_own_optimum_and_all_are_one_family():
    for function in FUNCTIONS:
        problems = [pcmpi.problem(f"bbob:f{function}:d5:i{k}") for k in (1, 2, 77)]
        for problem in problems:
            least = problem.evaluate([problem.chain.centre])[0]
            assert least == pytest.approx(problem.optimum, abs=1e-9)
        assert len({problem.optimum for problem in problems}) > 1
        assert len({problem.family for problem in problems}) == 1


def test_a_pattern_names_the_whole_suite():
    assert expand(["BBOB:*:d10:i3"]) == [f"bbob:f{k}:d10:i3" for k in range(1, 25)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("bbob:f25:d10", "not f25"), ("bbob:f1:d1", "not 1"), ("bbob:f1:d2:i0", "not 0")],
)
def test_unknown_names_are_refused(name, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.problem(name)
