import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, rosen

from pcmpi import Box
from pcmpi.portfolio.descent import Descent
from pcmpi.portfolio.gauss_newton import GaussNewton
from pcmpi.portfolio.populations import Adaptation
from pcmpi.portfolio.sweep import Sweep


def cube(dimension, reach=5.0):
    return Box(np.full(dimension, -reach), np.full(dimension, reach))


def drive(part, function, box, budget, goal=-np.inf):
    """Gives the evaluations that it made."""
    spent = 0
    while spent < budget and part.cost > goal and (points := part.ask()) is not None:
        assert ((box.lower <= points) & (points <= box.upper)).all()
        part.tell(function(points[0].T)[None])
        spent += points.shape[1]
    return spent


def linear_residuals(seed, dimension, decades):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    matrix = np.logspace(0, decades, dimension)[:, None] * axes
    return matrix, matrix @ rng.uniform(-3, 3, dimension)


def squares(matrix, data):
    return lambda x: ((matrix @ x - data[:, None]) ** 2).sum(axis=0)


def descent(function, box, start):
    return Descent(box, np.arange(box.dimension), start, function(start[:, None])[0])


@given(st.integers(0, 1000), st.integers(1, 12))
def test_a_descent_solves_a_narrow_valley_in_a_few_gradients_for_each_variable(seed, dimension):
    function, box = squares(*linear_residuals(seed, dimension, 3)), cube(dimension)
    part = descent(function, box, np.zeros(dimension))
    drive(part, function, box, (5 * dimension + 10) * (dimension + 4))
    assert part.cost < 1e-6


@given(st.integers(0, 1000), st.integers(1, 8))
def test_both_local_searches_find_the_minimum_on_the_bounds(seed, dimension):
    (matrix, data), box = linear_residuals(seed, dimension, 1), cube(dimension, 1.5)
    function, last = squares(matrix, data), []

    def noting_residuals(x):
        last[:] = [x.T @ matrix.T - data]
        return function(x)

    least = 2 * lsq_linear(matrix, data, (-1.5, 1.5), "bvls").cost
    start = np.full(dimension, 1.5)
    fit = GaussNewton(box, np.arange(dimension), start, np.inf, lambda: last[0])
    for part in (descent(function, box, start), fit):
        drive(part, noting_residuals, box, 5000)
        assert part.converged
        assert part.cost == pytest.approx(least, rel=1e-8, abs=1e-12)


def test_a_descent_goes_round_a_region_without_values():
    def holed(x):
        return np.where(x[0] > 1.01, np.nan, rosen(x))

    part = descent(holed, cube(4), np.zeros(4))
    drive(part, holed, cube(4), 3000)
    assert part.cost < 1e-10


def test_a_sweep_finds_the_best_basin_of_a_separable_function_and_knows_that_it_is_one():
    def rastrigin(x):
        return ((x - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=0)

    part = Sweep(cube(10), np.full(10, -3.0), 160.0, 0)
    drive(part, rastrigin, cube(10), 4000)
    assert np.abs(part.x - 1).max() < 0.5
    assert part.additivity > 0.9


def test_a_model_saves_most_of_cma_es_evaluations_on_a_quadratic():
    function, box = squares(*linear_residuals(0, 8, 3)), cube(8)
    plain, modelled = (
        drive(Adaptation(box, 10, 0, flag, mean=np.zeros(8)), function, box, 9000, 1e-8)
        for flag in (False, True)
    )
    assert modelled < plain / 4 < 1200
