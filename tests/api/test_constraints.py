import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, linprog

from benchmarks.constrained_problems import DEVELOPMENT
from pcmpi import InputError, minimize

BOX, SQUARE = [(-5, 5)] * 3, [(-2, 2)] * 2


def bowl(x):
    return ((x - 1) ** 2).sum(axis=0)


def radius(x):
    return (x**2).sum(axis=0)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("constraint", "answer"),
    [
        (LinearConstraint([[1, 1, 1]], ub=1.5), 0.5),
        (LinearConstraint([[1, 1, 1]], 6, 6), 2),
        (NonlinearConstraint(radius, 0, 0.03), 0.1),
        ([Bounds(2, 9)], 2),
    ],
)
def test_every_kind_of_constraint(constraint, answer, vectorized):
    result = minimize(bowl, BOX, constraints=constraint, vectorized=vectorized, rng=0)
    np.testing.assert_allclose(result.x, answer, atol=1e-6)
    assert result.success
    assert result.maxcv < 1e-10


@pytest.mark.parametrize("scales", [(1, 1), (1e-9, 1e9), (1e9, 1e-9)])
@pytest.mark.parametrize("name", ["g05", "g06", "g10", "hs71, one integer", "pressure vessel"])
def test_problems_from_the_literature_in_any_units(name, scales):
    result = minimize(**DEVELOPMENT[name].arguments(*scales), rng=100)
    assert result.success
    assert DEVELOPMENT[name].is_solved_at(result.x, scales[0])


@pytest.mark.parametrize("algorithm", ["pbest", "de", "hclpso"])
@pytest.mark.parametrize("reach", [2, 1e6])
def test_the_search_itself_travels_along_a_curved_equality(algorithm, reach):
    circle = NonlinearConstraint(radius, 1, 1)
    job = {"constraints": circle, "polish": False, "algorithm": algorithm, "rng": 0}
    result = minimize(np.sum, [(-reach, reach)] * 2, **job)
    assert result.fun == pytest.approx(-math.sqrt(2), abs=1e-5)
    assert result.maxcv == abs(radius(result.x) - 1) < 1e-7


@pytest.mark.parametrize(
    "circle",
    [
        NonlinearConstraint(radius, 1 - 1e-9, 1 + 1e-9),
        [NonlinearConstraint(radius, 1, np.inf), NonlinearConstraint(radius, -np.inf, 1)],
        [NonlinearConstraint(radius, 1, 1), NonlinearConstraint(lambda x: 3 * radius(x), 3, 3)],
        NonlinearConstraint(lambda x: radius(x.astype(np.float32)), 1, 1),
        NonlinearConstraint(lambda x: np.ma.masked_greater(radius(x), 2), 1, 1),
    ],
    ids=["band", "two inequalities", "twice", "single precision", "masked"],
)
def test_an_equality_as_people_write_it(circle):
    result = minimize(np.sum, SQUARE, constraints=circle, rng=0)
    assert result.fun == pytest.approx(-math.sqrt(2), abs=1e-5)


def test_a_tolerance_follows_its_constraints_scale():
    total = LinearConstraint([[1, 1]], 5e-7, 5e-7)
    result = minimize(lambda x: 1e9 * x.sum(), [(0, 1e-6)] * 2, constraints=total, rng=0)
    assert (result.fun, result.success) == (pytest.approx(500), True)
    assert result.maxcv == abs(result.x.sum() - 5e-7)


def test_an_equality_of_whole_numbers_with_decimal_weights():
    total = LinearConstraint(np.full(3, 0.1), 0.3, 0.3)
    result = minimize(radius, BOX, constraints=total, integrality=True, rng=0)
    assert (result.x.tolist(), result.success) == ([1, 1, 1], True)


@pytest.mark.parametrize("polish", [False, True])
def test_costs_have_no_ceiling(polish):
    disc = NonlinearConstraint(radius, 0, 1)
    result = minimize(lambda x: 1e300 * (3 + x.sum()), SQUARE, constraints=disc, polish=polish)
    assert result.fun == pytest.approx(1e300 * (3 - math.sqrt(2)))
    assert result.population_energies.min() == pytest.approx(result.fun)


def test_the_objective_may_be_undefined_outside_the_constraints():
    def dome(x):
        return math.sqrt(1 - radius(x)) + x[0]

    result = minimize(dome, SQUARE, constraints=NonlinearConstraint(radius, 0, 1), rng=0)
    assert result.fun == pytest.approx(-1, abs=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_constraints_that_just_miss_each_other_are_no_success(unit):
    circles = [
        NonlinearConstraint(lambda x: unit * radius(x), unit * r, unit * r) for r in (1, 1.0001)
    ]
    result = minimize(np.sum, SQUARE, constraints=circles, max_evaluations=600, rng=0)
    assert (result.success, result.fun) == (False, np.inf)
    assert 0.49e-4 * unit < result.maxcv < 1.01e-4 * unit


@given(st.integers(0, 10**6), st.integers(4, 600))
def test_a_linear_program_ends_feasible_and_within_its_budget(seed, budget):
    rng, seen = np.random.default_rng(seed), []
    matrix, prices = rng.normal(size=(4, 3)) * 10.0 ** rng.integers(-9, 9, (4, 1)), rng.random(3)
    limits = abs(matrix).sum(axis=1)
    job = {"constraints": LinearConstraint(matrix, ub=limits), "max_evaluations": budget}
    result = minimize(lambda x: seen.append(x) or prices @ x, BOX, **job, rng=seed)
    assert result.nfev == len(seen) <= budget
    assert (matrix @ result.x <= limits).all()
    if budget > 100:
        optimum = linprog(prices, matrix / limits[:, None], np.ones(4), bounds=BOX).fun
        assert result.fun == pytest.approx(optimum, abs=1e-4)


@pytest.mark.parametrize(
    ("constraint", "cause"),
    [
        (LinearConstraint([[1, 1]], 0, 1), "2 columns for 3 variables"),
        (NonlinearConstraint(radius, 2, 1), "reversed"),
        (NonlinearConstraint(radius, [0, 0], 1), "has 1 values, but other limits"),
        (NonlinearConstraint(lambda x: None, 0, 1), "real values.*None"),
    ],
)
def test_a_faulty_constraint_is_named_before_the_objective_is_called(constraint, cause):
    with pytest.raises(InputError, match=cause):
        minimize(pytest.fail, BOX, constraints=constraint)
