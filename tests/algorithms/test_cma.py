import numpy as np
import pytest

import pcmpi
from pcmpi.algorithms.cma import LARGEST_FULL


def ellipsoid(dimension, rotated=True, bounds=(-5, 5)):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(dimension,) * 2))[0] if rotated else np.eye(dimension)
    scales = np.logspace(0, 3, dimension)[:, None]
    return pcmpi.objective(
        lambda x: ((scales * (axes @ (x - 1))) ** 2).sum(axis=0),
        [bounds] * dimension,
        vectorized=True,
        optimum=0,
    )


def test_it_needs_as_many_evaluations_as_the_published_active_cma_es():
    # On this function, Hansen's own code takes about 4,300, and 6,000 without negative weights.
    active, passive = (
        pcmpi.evaluate("cma", ellipsoid(10), controller, 8, evaluations=8000)
        for controller in (
            "human",
            {"step_rate": 1, "step_drift": 0, "covariance_rate": 1, "active": 0},
        )
    )
    assert active.best.max() < 1e-8
    assert 3800 < np.median(active.reached) < 4900 < np.median(passive.reached)


def test_many_variables_get_a_diagonal_covariance():
    problem = ellipsoid(LARGEST_FULL + 1, rotated=False)
    assert pcmpi.evaluate("cma", problem, "human", 1, evaluations=60_000).best < 1e-8


def test_it_ends_exactly_in_a_corner_and_stays_finite_there():
    outcome = pcmpi.evaluate("cma", ellipsoid(4, False, (2, 5)), "human", 3, iterations=3000)
    np.testing.assert_array_equal(outcome.solution, 2)


def test_options_set_the_first_distribution():
    options = {"mean": [1, 1, 1], "sigma": 1e-9}
    assert pcmpi.evaluate("cma", ellipsoid(3), "human", 1, 1, options=options).best < 1e-8
    with pytest.raises(pcmpi.InputError, match="a mean of 3 variables"):
        pcmpi.evaluate("cma", ellipsoid(3), "human", options={"mean": [1]})
