import numpy as np
import pytest

import pcmpi
from pcmpi.problems.cec2017 import DIMENSIONS, FUNCTIONS
from pcmpi.problems.generated import generated


@pytest.mark.parametrize("dimension", DIMENSIONS)
def test_values_match_the_organisers_program(reference_data, dimension):
    reference = np.load(reference_data / "cec2017" / "reference.npz")
    cases = zip(FUNCTIONS, reference[f"x_D{dimension}"], reference[f"f_D{dimension}"], strict=True)
    for function, points, values in cases:
        found = pcmpi.problem(f"cec2017:f{function}:d{dimension}").evaluate(points)
        np.testing.assert_allclose(found, values, rtol=1e-9)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_values_match_minionpy_inside_and_far_outside_the_box(function):
    minionpy = pytest.importorskip("minionpy")
    rng = np.random.default_rng(function)
    points = np.vstack([rng.uniform(-reach, reach, (37, 10)) for reach in (100, 5000)])
    expected = minionpy.CEC2017Functions(function, 10)(points.tolist())
    found = pcmpi.problem(f"cec2017:f{function}:d10").evaluate(points)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_nan_candidate_has_no_finite_value(function):
    assert np.isnan(pcmpi.problem(f"cec2017:f{function}:d10").evaluate(np.full((1, 10), np.nan)))


def test_every_dimension_of_a_function_is_one_family():
    assert len({pcmpi.problem(f"cec2017:f5:d{d}").family for d in (10, 30)}) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [("cec2017:f2:d10", "not f2"), ("cec2017:f5:d20", "not 20"), ("rastrigin", "unknown problem")],
)
def test_unknown_names_are_refused(name, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.problem(name)


def test_candidates_of_another_shape_are_refused():
    with pytest.raises(pcmpi.InputError, match=r"shape \(n, 10\)"):
        pcmpi.problem("cec2017:f1:d10").evaluate(np.zeros(10))


@pytest.mark.parametrize("dimension", [2, 5, 30])
def test_generated_functions_are_least_at_their_centre(dimension):
    points = np.random.default_rng(0).uniform(-100, 100, (50, dimension))
    for number in range(60):
        function = generated(number, dimension)
        assert abs(function.evaluate([function.components[0].centre])[0]) < 1e-8
        assert (function.evaluate(points) > 0).all()
