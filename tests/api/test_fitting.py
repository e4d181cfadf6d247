import numpy as np
import pytest
from scipy import optimize

import pcmpi

TIMES = np.linspace(0, 10, 60)
TRUTH = np.array([2.0, 0.3, 4.1, 0.7])
BOUNDS = [(0, 10), (0, 3), (0, 12), (0, 6.3)]


def wave(x):
    """Local searches from most starts end at a wrong frequency."""
    height, decay, frequency, phase = np.asarray(x)[..., None]
    return (height * np.exp(-decay * TIMES) * np.sin(frequency * TIMES + phase)).T


DATA = wave(TRUTH) + np.random.default_rng(0).normal(0, 0.05, len(TIMES))


def residuals(x, data=DATA):
    return (wave(x).T - data).T


def test_it_finds_the_global_fit_and_reports_it_as_scipy_does():
    reference = optimize.least_squares(residuals, TRUTH, ftol=1e-14, xtol=1e-14)
    for seed in range(3):
        result = pcmpi.least_squares(residuals, BOUNDS, rng=seed)
        assert result.success
        assert result.cost == pytest.approx(reference.cost, rel=1e-10)
        np.testing.assert_array_equal(result.fun, residuals(result.x))
        np.testing.assert_allclose(result.jac, reference.jac, atol=1e-4)


def test_workers_args_and_vectorising_give_the_same_fit():
    settings = {"args": (DATA + 0.01,), "max_evaluations": 300, "rng": 1}
    usual = pcmpi.least_squares(residuals, BOUNDS, **settings)
    assert usual.nfev == 300
    for way in ({"workers": 2}, {"vectorized": True}):
        result = pcmpi.least_squares(residuals, BOUNDS, **settings, **way)
        np.testing.assert_allclose(result.x, usual.x, rtol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"maxiter": 40},
        {"integrality": [1, 0, 0, 0]},
        {"constraints": optimize.LinearConstraint([[1, 0, 0, 1]], 0, 2.5), "maxiter": 60},
    ],
)
def test_the_options_of_minimize(settings):
    result = pcmpi.least_squares(residuals, BOUNDS, rng=0, **settings)
    np.testing.assert_allclose(result.x, TRUTH, atol=0.2)
    np.testing.assert_array_equal(result.fun, residuals(result.x))


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_scale_of_the_residuals_and_holes_in_them_do_no_harm(scale):
    def holed(x):
        return scale * residuals(x) * (np.nan if x[2] > 4.2 else 1)

    result = pcmpi.least_squares(holed, BOUNDS, max_evaluations=2000, rng=0)
    np.testing.assert_allclose(result.x, TRUTH, atol=0.1)


@pytest.mark.parametrize(
    ("function", "settings", "cause"),
    [
        (None, {}, "needs a function"),
        (lambda x: np.ones(1 + int(x[0])), {}, "same number of real values"),
        (lambda x: [], {}, "there were 0"),
        (lambda x: x * 1j, {}, "real values"),
        (lambda x: residuals(x).T, {"vectorized": True}, r"need the shape \(m, "),
    ],
)
def test_wrong_residuals_get_a_clear_error(function, settings, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.least_squares(function, BOUNDS, **settings)
