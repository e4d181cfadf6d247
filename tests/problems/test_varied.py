import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import pcmpi
from pcmpi.problems.fits import Fit
from pcmpi.problems.wells import Wells


@given(st.integers(1, 3000), st.sampled_from([1, 2, 5, 17]))
def test_no_point_beats_the_optimum_and_a_point_always_has_one_value(number, dimension):
    problem = pcmpi.problem(f"varied:{number}:d{dimension}")
    box = problem.space
    inside = np.random.default_rng(number).uniform(box.lower, box.upper, (40, dimension))
    points = np.vstack([box.lower, box.upper, inside])
    values = problem.evaluate(points)
    assert (problem.optimum <= values).all()
    assert np.isfinite(values).all()
    np.testing.assert_array_equal(problem.evaluate(points[::-3]), values[::-3])


def test_the_optimum_can_be_reached_in_every_kind():
    reached = set()
    for number in range(1, 41):
        problem = pcmpi.problem(f"varied:{number}:d2")
        if isinstance(problem.base, Wells):
            centre = np.linalg.solve(problem.base.axes, problem.base.centres[0])
            assert problem.evaluate([centre]) <= problem.target
        if (
            pcmpi.evaluate("portfolio", problem, "human", 1, evaluations=3000).best
            <= problem.target
        ):
            reached.add(type(problem.base))
    assert len(reached) == 3
    assert {Fit, Wells} < reached
