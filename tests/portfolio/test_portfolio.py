import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen

import pcmpi
from pcmpi import minimize
from pcmpi.controllers.simple import Static
from pcmpi.portfolio.choices import ARMS, PARAMETERS
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import task_for
from tests.support import seeds


def constants(**changes):
    return {p.name: p.human[0] for p in PARAMETERS} | changes


@given(
    st.integers(1, 3000),
    st.sampled_from([1, 2, 6]),
    st.integers(1, 1500),
    st.sampled_from(["pretrained", "random"]),
)
def test_it_spends_exactly_its_budget_within_the_box(number, dimension, budget, controller):
    base, seen = pcmpi.problem(f"varied:{number}:d{dimension}"), []
    bounds = np.column_stack([base.space.lower, base.space.upper])
    problem = pcmpi.objective(
        lambda x: seen.append(x.T) or base.evaluate(x.T), bounds, vectorized=True
    )
    outcome = pcmpi.evaluate("portfolio", problem, controller, 1, evaluations=budget, seed=number)
    points = np.vstack(seen)
    assert len(points) == budget == outcome.evaluations[0]
    assert ((bounds[:, 0] <= points) & (points <= bounds[:, 1])).all()
    assert outcome.best == base.evaluate(points).min() == base.evaluate(outcome.solution)


def test_each_arm_gets_the_share_that_its_weight_asks_for():
    weights = dict.fromkeys(ARMS, -5) | {"sweep": 3, "restart": 3 + np.log(3)}
    controller = Static.named(constants(**weights, merit=0, doubt=0), PARAMETERS)
    task = task_for(Setup("portfolio", evaluations=4000), pcmpi.problem("bbob:f24:d10"))
    search = task.drive(controller, seeds(1), lambda batch: False)
    spent = {name: arm.spent / 4000 for name, arm in zip(ARMS, search.arms, strict=True)}
    assert (spent["sweep"], spent["restart"]) == pytest.approx((0.25, 0.75), abs=0.03)


def test_the_shipped_controller_beats_the_rule_and_pbest_on_new_problems():
    def log_error(algorithm, controller):
        problems = (pcmpi.problem(f"varied:{number}:d5") for number in range(7001, 7081))
        errors = [
            pcmpi.evaluate(algorithm, p, controller, 2, evaluations=400).best - p.optimum
            for p in problems
        ]
        return np.log10(np.clip(errors, 1e-5, None)).mean()

    learned = log_error("portfolio", "pretrained")
    assert learned < log_error("portfolio", "human") < log_error("pbest", "pretrained") - 0.5


def test_the_default_budget_ends_early_on_an_easy_problem_and_goes_on_for_a_hard_one():
    easy = minimize(lambda x: ((x - 1) ** 2).sum(axis=0), [(-5, 5)] * 5, vectorized=True, rng=0)
    assert easy.success
    assert easy.fun < 1e-16
    assert easy.nfev <= 3000 * 5
    rugged = np.random.default_rng(0).normal(size=(10, 10))
    hard = minimize(
        lambda x: (1e-3 * x**2 + np.sin(rugged @ x + 1) ** 2).sum(axis=0) + 1,
        [(-50, 50)] * 10,
        vectorized=True,
        rng=0,
    )
    assert 7000 * 10 <= hard.nfev <= 31_000 * 10


def test_a_plateau_does_not_count_as_a_settled_answer():
    def needle(x):
        return np.minimum(((x - 61) ** 2).sum(axis=0), 30)

    results = [minimize(needle, [(-100, 100)] * 2, vectorized=True, rng=k) for k in range(5)]
    assert max(result.fun for result in results) < 1e-10


def test_a_search_that_is_stopped_is_polished_within_its_budget():
    job = {"callback": lambda x, convergence: True, "rng": 0}
    assert minimize(rosen, [(-2, 2)] * 3, **job).fun < 1e-10
    assert minimize(rosen, [(-2, 2)] * 3, **job, max_evaluations=50).nfev <= 50


def test_the_result_has_a_gradient_where_a_descent_ended():
    result = minimize(lambda x: x[0] + (x[1] - 1) ** 2, [(2, 5), (-5, 5)], rng=0)
    np.testing.assert_allclose(result.jac, [1, 0], atol=1e-5)


@pytest.mark.parametrize("whole", [[1] * 6, [1, 0] * 3])
def test_whole_numbers(whole):
    centre = np.array([[3.2], [-7], [11.9], [0], [-2.4], [5]])
    job = {
        "algorithm": "portfolio",
        "integrality": whole,
        "vectorized": True,
        "max_evaluations": 2000,
        "rng": 0,
    }
    result = minimize(lambda x: ((x - centre) ** 2).sum(axis=0), [(-20, 20)] * 6, **job)
    np.testing.assert_allclose(result.x, [3, -7, 12, 0, -2, 5], atol=1e-5)


def test_all_variables_may_be_fixed():
    assert minimize(sum, [(2, 2), (3, 3)], rng=0).fun == 5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: minimize(rosen, [(0, 1)] * 2, algorithm="portfolio", maxiter=5), "take maxiter"),
        (lambda: pcmpi.Optimizer([(0, 1)], 100, algorithm="portfolio"), "one population"),
        (lambda: pcmpi.evaluate("portfolio", "tsp:1"), "needs real variables"),
        (lambda: pcmpi.evaluate("portfolio", "bbob:f1:d2", options={"a": 1}), "takes no options"),
        (lambda: pcmpi.evaluate("portfolio", "bbob:f1:d2", "jde"), "F and CR"),
    ],
)
def test_what_it_cannot_do_is_refused(call, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        call()


def test_a_budget_too_small_for_gradients_goes_to_the_populations():
    job = {"vectorized": True, "max_evaluations": 1500, "rng": 0}
    result = minimize(lambda x: ((x - 3) ** 2).sum(axis=0), [(-5, 5)] * 2000, **job)
    assert result.fun < 0.95 * 9 * 2000
