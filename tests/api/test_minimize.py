import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, OptimizeResult, rosen

import pcmpi
from pcmpi import Optimizer, minimize

BOX = [(-5, 5)] * 3


def bowl(x, centre=1.0):
    return ((x - centre) ** 2).sum(axis=0)


class Counted:
    def __init__(self, function=bowl):
        self.function, self.points = function, []

    def __call__(self, x):
        self.points.append(x.copy())
        return self.function(x)


def test_it_solves_rosenbrock_with_no_settings():
    result = minimize(rosen, [(0, 2)] * 5, rng=0)
    assert isinstance(result, OptimizeResult)
    assert result.success
    assert result.fun == rosen(result.x) < 1e-8


@given(
    st.integers(4, 3000),
    st.integers(1, 12),
    st.sampled_from([None, "pbest", "cma", "lsrtde", "de", "hclpso", "fss"]),
)
def test_the_budget_is_never_exceeded(budget, dimension, algorithm):
    counted = Counted()
    result = minimize(
        counted, [(-5, 5)] * dimension, max_evaluations=budget, algorithm=algorithm, rng=0
    )
    assert result.nfev == len(counted.points) <= budget
    assert result.fun == min(map(bowl, counted.points))
    assert np.abs(counted.points).max() <= 5


@pytest.mark.parametrize(
    ("dimension", "budget", "wanted"),
    [(1, 200, 1e-4), (2, 200, 0.1), (2, 10**6, 1e-20), (1000, 200, 9500), (1000, 10**5, 600)],
)
def test_any_dimension_and_budget(dimension, budget, wanted):
    # A random point in 1,000 variables is worth about 9,300.
    result = minimize(bowl, [(-5, 5)] * dimension, max_evaluations=budget, vectorized=True, rng=0)
    assert result.fun < wanted
    assert result.nfev <= budget


@pytest.mark.parametrize("width", [1e-9, 1, 1e12])
def test_boxes_of_any_width_with_a_fixed_variable(width):
    result = minimize(
        lambda x: bowl((x[:2] - 1) / width, 0.3), [(1, 1 + width)] * 2 + [(7, 7)], rng=0
    )
    assert result.fun < 1e-10
    assert result.x[2] == 7


@pytest.mark.parametrize(
    "function",
    [
        lambda x: bowl(x) - 1e6,
        lambda x: bowl(x) * 1e300,
        lambda x: bowl(x) * 1e-300,
        lambda x: np.nan if x[0] < 0.9 else bowl(x),
        lambda x: -np.inf if x[1] > 2 else bowl(x),
        lambda x, rng=np.random.default_rng(0): bowl(x) + rng.normal(0, 1e-4),  # noqa: B008
    ],
)
def test_awkward_objectives(function):
    np.testing.assert_allclose(minimize(function, BOX, rng=0).x, 1, atol=0.05)


def test_constant_and_never_finite_objectives():
    assert minimize(lambda x: 3, BOX, max_evaluations=500).fun == 3
    assert not minimize(lambda x: np.nan, BOX, max_evaluations=500).success


@pytest.mark.parametrize("settings", [{}, {"max_evaluations": 3000}, {"tol": 0.01}])
def test_a_power_of_two_changes_nothing(settings):
    one, other = (
        minimize(lambda x, f=f: f * (rosen(x) + 1), BOX, rng=3, **settings) for f in (1, 2.0**-70)
    )
    np.testing.assert_array_equal(one.x, other.x)
    assert one.nfev == other.nfev


@pytest.mark.parametrize("algorithm", ["portfolio", "pbest"])
def test_the_objectives_exception_reaches_the_caller(algorithm):
    with pytest.raises(ZeroDivisionError):
        minimize(lambda x: 1 / 0, BOX, algorithm=algorithm)
    values = iter(range(300))
    with pytest.raises(StopIteration):
        minimize(lambda x: next(values), BOX, algorithm=algorithm)


@pytest.mark.parametrize("vectorized", [False, True])
def test_an_objective_that_changes_its_argument_does_no_harm(vectorized):
    def vandal(x):
        value, x[:] = bowl(x), 99
        return value

    results = [
        minimize(f, BOX, rng=0, vectorized=vectorized, max_evaluations=2000) for f in (vandal, bowl)
    ]
    np.testing.assert_array_equal(results[0].x, results[1].x)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bounds": [(0, 1), (2, 1)]}, "variable 1 are reversed"),
        ({"bounds": [(0, np.inf)]}, "not finite"),
        ({"bounds": [(0, None)]}, "not finite"),
        ({"bounds": [0, 1]}, "pairs"),
        ({"x0": [9, 0, 0]}, "x0 lies outside"),
        ({"max_evaluations": 0}, "max_evaluations must be"),
        ({"bounds": [(0.2, 0.8)], "integrality": [True]}, "no whole number"),
        ({"fun": lambda x: x}, "one real number"),
        ({"fun": lambda x: None}, "one real number"),
        ({"fun": lambda x: (1.0, {"note": 2})}, "one real number.*note"),
        ({"args": (1, 2)}, "cannot take x and args"),
        ({"init": "sobel"}, "did you mean 'sobol'"),
        ({"rng": -1}, "rng must be"),
        ({"workers": 10**6}, "workers must be"),
        ({"constraints": {"type": "eq"}}, "constraints must be"),
    ],
)
def test_bad_arguments_raise_a_clear_value_error(settings, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(**{"fun": bowl, "bounds": BOX} | settings)


def test_workers_maps_and_vectorising_give_the_same_run():
    settings = {"args": (2.0,), "rng": 5, "max_evaluations": 600}
    usual = minimize(bowl, BOX, **settings)
    for way in ({"workers": 2}, {"workers": map}, {"vectorized": True}):
        np.testing.assert_array_equal(
            minimize(bowl, Bounds([-5] * 3, 5), **settings, **way).x, usual.x
        )


def test_x0_is_tried_first():
    counted = Counted()
    assert minimize(counted, BOX, x0=[1, 1, 1], max_evaluations=100).fun == 0
    assert counted.points[0].tolist() == [1, 1, 1]


@pytest.mark.parametrize("maxiter", [0, 1, 2, 3, 19, 20, 100])
@pytest.mark.parametrize("settings", [{}, {"popsize": 7}, {"max_evaluations": 10**6}])
def test_maxiter_counts_generations_of_scipys_size(maxiter, settings):
    result = minimize(
        rosen, [(-5, 5)] * 10, vectorized=True, maxiter=maxiter, polish=False, rng=0, **settings
    )
    allowed = (maxiter + 1) * 10 * settings.get("popsize", 15)
    assert (result.nit, result.success) == (maxiter, False)
    assert 0.95 * allowed <= result.nfev <= allowed


def test_success_means_that_the_search_converged():
    loose = minimize(lambda x: bowl(x) + 1, BOX, tol=0.01, polish=False, rng=0)
    assert loose.success
    assert loose.population_energies.std() <= 0.01 * loose.population_energies.mean()
    assert not minimize(rosen, BOX, tol=1e-9, maxiter=3).success
    assert not minimize(lambda x: 1, BOX, maxiter=0).success
    for budget in (4, 100, 300, 3000, 50_000):
        result = minimize(rosen, [(-5, 5)] * 10, vectorized=True, max_evaluations=budget, rng=0)
        assert result.success == (result.fun < 1e-6) == (budget >= 3000)


@pytest.mark.parametrize("settings", [{}, {"maxiter": 300}, {"max_evaluations": 30_000}])
def test_a_results_population_starts_as_good_a_search_as_a_fresh_one(settings):
    job = {"fun": rosen, "bounds": [(-5, 5)] * 10, "vectorized": True, "polish": False}
    for seed in range(3):
        short = minimize(**job | {"polish": bool(seed)}, max_evaluations=2000, rng=seed)
        assert minimize(**job, init=short.population, rng=seed, **settings).fun < 1e-4


def test_init_as_points_or_as_a_design():
    points = np.random.default_rng(0).uniform(-9, 9, (20, 3))
    given = minimize(bowl, BOX, init=points, maxiter=0, polish=False).population
    assert sorted(given.tolist()) == sorted(points.clip(-5, 5).tolist())
    for design, size in (("latinhypercube", 45), ("sobol", 64)):
        first = minimize(bowl, BOX, init=design, maxiter=0, polish=False, rng=0).population
        cells = np.sort(((first + 5) / 10 * size).astype(int), axis=0)
        assert (cells == np.arange(size)[:, None]).all()


@given(st.integers(30, 2000), st.integers(2, 10))
def test_a_small_budget_has_a_polish_too(budget, dimension):
    sizes = []
    job = {"bounds": [(-5, 5)] * dimension, "max_evaluations": budget, "vectorized": True}
    minimize(lambda x: sizes.append(x.shape[1]) or bowl(x), **job, algorithm="pbest", rng=0)
    assert {dimension, 2 * dimension} & set(sizes[-15:])
    if budget >= 10 * (dimension + 1):
        assert minimize(bowl, **job, algorithm="pbest", rng=0).fun < 1e-8
        assert minimize(bowl, **job, rng=0).fun < 1e-8


def test_the_result_has_scipys_gradient_and_order():
    result = minimize(bowl, [(2, 5), (-5, 5)], maxiter=3, rng=0)
    np.testing.assert_allclose(result.jac, [2, 0], atol=1e-5)
    np.testing.assert_array_equal(result.population[0], result.x)
    np.testing.assert_array_equal(result.population_energies, bowl(result.population.T))
    assert "jac" not in minimize(bowl, BOX, polish=False)


def test_a_polish_of_ones_own_keeps_to_the_budget():
    counted = Counted(rosen)
    polish = partial(scipy.optimize.minimize, method="Nelder-Mead", tol=0)
    result = minimize(counted, BOX, polish=polish, max_evaluations=300, rng=0)
    assert result.nfev == len(counted.points) == 300
    assert result.fun == min(map(rosen, counted.points))


def test_numpys_global_seed_makes_a_run_repeat():
    results = []
    for seed in (1, 1, 2):
        np.random.seed(seed)  # noqa: NPY002
        results.append(minimize(rosen, BOX, maxiter=3, polish=False).fun)
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize(
    ("args", "centre"),
    [(None, 1), (2.0, 2), ([2.0], 2), (np.float64(2), 2), (np.array([2.0, 3, 4]), [2, 3, 4])],
)
def test_args_as_people_write_them(args, centre):
    np.testing.assert_allclose(minimize(bowl, BOX, args, rng=0).x, centre, atol=1e-6)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_masked_value_is_no_value(vectorized):
    def masked(x):
        return np.ma.masked_less(x[:1], 1)

    assert minimize(masked, BOX, vectorized=vectorized, rng=0).fun == pytest.approx(1)
    problem = pcmpi.objective(masked, BOX, vectorized=vectorized)
    np.testing.assert_array_equal(problem.evaluate([[0, 0, 0], [2, 0, 0]]), [np.nan, 2])
    optimizer = Optimizer(BOX, 100)
    optimizer.tell(np.ma.masked_less(np.arange(len(optimizer.ask())) - 2, 1))
    assert optimizer.fun == 1


def test_threads_leave_the_warning_filters_alone():
    before, seen = list(warnings.filters), []

    def watching(x):
        seen.append(warnings.filters == before)
        return bowl(x)

    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda s: minimize(watching, BOX, maxiter=2, rng=s), range(8))
    assert all(result.fun < 1e-8 for result in results)
    assert all(seen)


def test_both_kinds_of_callback_can_stop_it():
    seen = []

    def watch(intermediate_result):
        seen.append(intermediate_result.fun)
        if len(seen) == 5:
            raise StopIteration

    assert minimize(bowl, BOX, callback=watch).nit == 5
    assert seen == sorted(seen, reverse=True)
    stopped = minimize(bowl, BOX, callback=lambda x, convergence: True)
    assert (stopped.nit, stopped.success) == (1, False)


def test_integers_stay_whole_and_within_bounds():
    counted = Counted(lambda x: bowl(x, np.array([1.4, 1.4, 9])))
    result = minimize(
        counted, [(-5, 5), (-5, 5), (-0.5, 3.7)], integrality=[True, False, True], rng=0
    )
    np.testing.assert_allclose(result.x, [1, 1.4, 3], atol=1e-6)
    assert set(np.array(counted.points)[:, 2]) == {0, 1, 2, 3}


def test_polish_helps_a_short_run():
    rough, polished = (minimize(rosen, BOX, maxiter=15, polish=p, rng=0).fun for p in (False, True))
    assert polished < 1e-6 < rough


def test_scipys_other_arguments_are_taken():
    with pytest.warns(UserWarning, match="the controller sets them"):
        result = minimize(
            func=bowl,
            bounds=BOX,
            strategy="best1bin",
            seed=1,
            init=np.eye(8, 3),
            updating="deferred",
        )
        by_position = minimize(rosen, BOX, (), "best1bin", 2, 5, None, None, None, 7)
    assert result.fun < 1e-8
    assert by_position.fun == minimize(rosen, BOX, maxiter=2, popsize=5, rng=7).fun


def drive(optimizer, batches=np.inf):
    while not optimizer.finished and (batches := batches - 1) >= 0:
        optimizer.tell(rosen(optimizer.ask().T))
    return optimizer


@pytest.mark.parametrize(
    ("algorithm", "controller"), [("pbest", "pretrained"), ("fss", "human"), ("de", "shade")]
)
@pytest.mark.parametrize("batches", [0, 7])
def test_an_optimizer_resumes_even_between_ask_and_tell(tmp_path, algorithm, controller, batches):
    settings = {
        "algorithm": algorithm,
        "controller": controller,
        "rng": 1,
        "population": 10,
        "x0": [0, 0, 0],
    }
    first = drive(Optimizer(BOX, 600, integrality=[0, 0, 1], **settings), batches)
    pending = first.ask()
    first.save(tmp_path / "search.h5")
    second = Optimizer.load(tmp_path / "search.h5")
    np.testing.assert_array_equal(second.ask(), pending)
    np.testing.assert_array_equal(drive(second).x, drive(first).x)
    assert second.evaluations == first.evaluations <= 600


def test_an_optimizer_refuses_misuse_and_carries_on(tmp_path):
    optimizer = Optimizer(BOX, 100)
    with pytest.raises(pcmpi.InputError, match="ask for points before"):
        optimizer.tell([1])
    count = len(optimizer.ask())
    with pytest.raises(pcmpi.InputError, match=f"each of {count} candidates"):
        optimizer.tell([1])
    optimizer.tell([np.nan, *range(1, count)])
    assert optimizer.fun == 1
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(pcmpi.InputError):
        optimizer.save(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"
