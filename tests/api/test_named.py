"""Named, logarithmic, whole and categorical variables."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint

from pcmpi import Choice, InputError, Integer, Real, least_squares, minimize
from pcmpi.api.named import NamedVariables

SPACE = {
    "rate": Real(1e-6, 1, log=True),
    "layers": Integer(1, 9),
    "width": Integer(1, 4096, log=True),
    "solver": Choice("euler", "rk4", None),
    "x": (0, 1),
}


def model(p):
    distance = math.log10(p["rate"] / 3e-4) ** 2 + (p["x"] - 0.7) ** 2
    return distance + abs(p["layers"] - 4) + math.log(p["width"] / 12) ** 2 + (p["solver"] != "rk4")


@pytest.mark.parametrize("options", [{}, {"workers": 2}, {"asynchronous": 8}])
def test_the_function_and_the_result_have_plain_values_by_name(options):
    result = minimize(model, SPACE, max_evaluations=1200, rng=0, **options)
    rate, x = pytest.approx(3e-4, rel=2e-2), pytest.approx(0.7, rel=2e-2)
    assert result.x == {"rate": rate, "layers": 4, "width": 12, "solver": "rk4", "x": x}
    assert [type(value) for value in result.x.values()] == [float, int, int, str, float]
    assert result.fun == model(result.x) == model(result.population[0])


def test_first_points_spread_evenly_over_decades_numbers_and_options():
    seen = []
    minimize(lambda p: seen.append(p) or 0, SPACE, popsize=200, maxiter=0, polish=False, rng=0)
    for key, kinds in [
        (lambda p: math.floor(math.log10(p["rate"])), 6),
        (lambda p: p["layers"], 9),
        (lambda p: p["solver"], 3),
    ]:
        shares = np.array(list(Counter(map(key, seen)).values())) / len(seen)
        assert shares == pytest.approx(np.full(kinds, 1 / kinds), abs=0.04)


def test_an_options_place_in_the_list_says_nothing_about_it():
    # As a number, the best option would lie behind its worst neighbours.
    costs = dict(zip("abcdefghijkl", [1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 9, 8], strict=True))
    space = {f"c{k}": Choice(list(costs)) for k in range(3)}
    for seed in range(3):
        result = minimize(
            lambda p: sum(map(costs.get, p.values())), space, max_evaluations=600, rng=seed
        )
        assert result.fun == 0


@given(st.integers(0, 2**32), st.integers(-30, 30), st.integers(0, 12), st.integers(1, 6))
def test_decoding_stays_in_range_and_changes_nothing_the_second_time(seed, power, span, options):
    low, whole = 1.7 * 10.0**power, max(power, 1)
    domains = {
        "a": Real(low, low * 10**span, log=True),
        "b": Integer(power, power + span),
        "c": Integer(whole, whole * 10**span, log=True),
        "d": Choice(range(options)),
    }
    variables = NamedVariables(domains)
    box, shares = variables.searched, np.random.default_rng(seed).random((9, 3 + options)).round(1)
    points = variables.decoded(box.lower + shares * (box.upper - box.lower))
    np.testing.assert_array_equal(variables.decoded(points), points)
    for point in variables.presented(points):
        assert all(domains[key].low <= point[key] <= domains[key].high for key in "abc")
        again = variables.presented(variables.checked(point, "x0"))[0]
        assert again == pytest.approx(point, rel=1e-12, abs=0)


def test_x0_callbacks_constraints_and_vectorised_functions_go_by_name():
    start, seen, reported = {"n": 2, "r": 0.5, "kind": "b"}, [], []
    space = {"n": Integer(0, 9), "r": Real(0.01, 10, log=True), "kind": Choice("a", "b")}

    def columns(p):
        seen.append(p)
        return -p["n"] * p["r"] + (p["kind"] == "b")

    within = NonlinearConstraint(lambda p: p["n"] + p["r"], -np.inf, 8)
    options = {"constraints": within, "callback": lambda x, convergence: reported.append(x)}
    result = minimize(
        columns, space, x0=start, vectorized=True, max_evaluations=1500, rng=0, **options
    )
    assert {name: column[0] for name, column in seen[0].items()} == pytest.approx(start)
    assert result.x == {"n": 4, "r": pytest.approx(4, rel=1e-5), "kind": "a"}
    assert set(reported[0]) == set(space)


def test_a_fit_finds_a_rate_among_many_decades():
    times = np.linspace(0, 1e4, 30)
    space = {"height": (0, 10), "rate": Real(1e-9, 1e3, log=True)}

    def residuals(p):
        return p["height"] * np.exp(-p["rate"] * times) - 2 * np.exp(-3e-4 * times)

    fit = least_squares(residuals, space, max_evaluations=300, rng=0)
    assert fit.x == pytest.approx({"height": 2, "rate": 3e-4})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Real(0, 1, log=True), "above 0"),
        (lambda: Real(2, 1), "reversed"),
        (lambda: Real(0, np.inf), "finite"),
        (lambda: Integer(0.5, 3), "whole"),
        (Choice, "1 to 1,000 options"),
        (lambda: minimize(model, {}), "at least one name"),
        (lambda: minimize(model, {"s": ["euler", "rk4"]}), "s must be .* Choice"),
        (lambda: minimize(model, {"x": (1, 0)}), "x: .*reversed"),
        (lambda: minimize(model, SPACE, integrality=True), "pcmpi.Integer"),
        (lambda: minimize(model, SPACE, x0={"rat": 1}), "lacks 'rate'"),
        (lambda: minimize(model, {"s": Choice("a")}, x0={"s": "b"}), "s = 'b'"),
        (lambda: minimize(model, {"x": (0, 1)}, x0=[0.5]), "by name"),
        (lambda: minimize(model, SPACE, constraints=LinearConstraint([1], 0, 1)), "Nonlinear"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
