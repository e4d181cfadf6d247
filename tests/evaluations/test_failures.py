"""Objectives that raise, hang or die, and searches that run out of time."""

import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

from pcmpi import InputError, Journal, ObjectiveError, least_squares, minimize
from pcmpi.core.errors import WorkerError
from tests.evaluations.objectives import BOX, Fragile, bowl
from tests.support import CHECKOUT, wait_for


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize(
    "options",
    [{}, {"algorithm": "pbest"}, {"workers": map}, {"max_seconds": 100}, {"asynchronous": 4}],
)
@pytest.mark.parametrize("calls", [3, 58])
def test_an_exception_carries_the_best_point_so_far(stop, options, calls):
    values = []

    def fails_later(x):
        if len(values) == calls:
            raise stop
        values.append(bowl(x))
        return values[-1]

    with pytest.raises(stop) as raised:
        minimize(fails_later, BOX, max_evaluations=500, rng=0, **options)
    result = raised.value.result_so_far
    assert (result.fun, result.success) == (min(values), False)
    assert bowl(result.x) == result.fun
    assert str(result.fun) in raised.value.__notes__[-1]


def test_the_best_point_so_far_is_feasible():
    calls = []

    def fails_later(x):
        calls.append(x)
        return bowl(x) if len(calls) < 10 else 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        minimize(fails_later, BOX, constraints=NonlinearConstraint(lambda x: x @ x, 0, 1), rng=0)
    assert raised.value.result_so_far.fun == min(map(bowl, calls[:-1]))
    assert raised.value.result_so_far.maxcv == 0


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_optimum_is_found_though_a_tenth_crash_hang_or_die(tmp_path, asynchronous):
    fragile = Fragile(tmp_path)
    safety = {"timeout": 0.5, "on_error": "skip", "journal": tmp_path / "journal"}
    result = minimize(
        fragile, BOX, max_evaluations=300, workers=6, asynchronous=asynchronous, rng=0, **safety
    )
    assert result.fun < 1e-6
    wait_for(lambda: not fragile.survivors(), 10)
    table = Journal(tmp_path / "journal").frame()
    assert (len(table), table["cost"].isna().sum()) == (result.nfev, result.failures)
    assert set(table["error"]) == {
        "",
        "ZeroDivisionError: the solver diverged",
        "TimeoutError: the evaluation took more than 0.5 s",
        "WorkerError: the objective's process was killed by SIGKILL",
    }


@pytest.mark.parametrize("kind", [ProcessPoolExecutor, ThreadPoolExecutor])
def test_a_timeout_also_holds_in_another_executor(tmp_path, kind):
    fragile = Fragile(tmp_path)
    with kind(3) as executor:
        safety = {"timeout": 1, "on_error": "skip", "asynchronous": True}
        result = minimize(fragile, BOX, max_evaluations=60, workers=executor, rng=1, **safety)
    assert result.nfev == 60 > result.failures > 0
    wait_for(lambda: not fragile.survivors(), 10)


def test_without_skip_the_first_failure_ends_the_search_and_its_processes(tmp_path):
    fragile = Fragile(tmp_path)

    def never_raises(x):
        try:
            return fragile(x)
        except ZeroDivisionError:
            return bowl(x)

    with pytest.raises((TimeoutError, WorkerError)):
        minimize(never_raises, BOX, workers=3, timeout=0.5, rng=0)
    wait_for(lambda: not fragile.survivors(), 10)


@pytest.mark.parametrize("budget", [10, 1000])
def test_a_search_in_which_everything_fails_stops_and_costs_none_of_the_budget(tmp_path, budget):
    calls, options = [], {"max_evaluations": budget, "on_error": "skip", "journal": tmp_path}
    with pytest.raises(ObjectiveError, match="in a row failed, the last with KeyError: 'licence'"):
        minimize(lambda x: calls.append(x) or {}["licence"], BOX, **options)
    assert len(calls) == min(budget, 20)
    mended = minimize(bowl, BOX, **options)
    assert (mended.nfev, mended.failures) == (budget, 0)


def test_a_search_stops_when_its_objective_begins_to_fail_for_good():
    calls = []

    def expires(x):
        calls.append(x)
        return bowl(x) if len(calls) <= 50 else 1 / 0

    with pytest.raises(ObjectiveError, match="100 evaluations in a row") as raised:
        minimize(expires, BOX, on_error="skip")
    assert raised.value.result_so_far.fun == min(map(bowl, calls[:50]))


@pytest.mark.parametrize("options", [{}, {"asynchronous": 4}])
def test_a_fit_goes_on_when_its_first_evaluations_fail(options):
    calls = []

    def residuals(x):
        calls.append(x)
        return [*(x - 1), 0] if len(calls) > 7 and len(calls) % 13 else 1 / 0

    fit = least_squares(residuals, BOX, max_evaluations=300, on_error="skip", rng=0, **options)
    assert fit.x == pytest.approx(np.ones(3))
    assert fit.fun.shape == (4,)


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "pbest"}, {"asynchronous": 3}, {"max_evaluations": 10**9}]
)
def test_a_search_paces_itself_to_max_seconds(monkeypatch, options):
    clock = [0.0]

    def slow(x):
        clock[0] += 60
        return bowl(x)

    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: clock[0])
    result = minimize(slow, BOX, max_seconds=60 * 500, rng=0, **options)
    assert 400 < result.nfev <= 500
    assert result.fun < 1e-8


def test_max_seconds_ends_evaluations_that_hang():
    result = minimize(lambda x: time.sleep(600), BOX, workers=2, max_seconds=0.5)
    assert (result.nfev, result.success, result.fun) == (0, False, np.inf)


def test_executors_and_options_do_not_change_a_synchronous_search():
    def run(**options):
        result = minimize(bowl, BOX, max_evaluations=200, rng=0, **options)
        return result.x.tolist(), result.nfev, result.nit

    with ThreadPoolExecutor(2) as threads:
        assert run() == run(workers=threads) == run(timeout=60) == run(on_error="skip", workers=map)


def test_progress_goes_to_standard_error(capsys):
    result = minimize(bowl, BOX, max_evaluations=50, progress=True)
    printed = capsys.readouterr()
    assert not printed.out
    assert f"50 evaluations, lowest {result.fun:.7g}" in printed.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timeout": 0}, "timeout must be"),
        ({"max_seconds": "1h"}, "max_seconds must be"),
        ({"on_error": "skipp"}, "did you mean 'skip'"),
        ({"journal": True}, "path of a folder"),
        ({"journal": CHECKOUT / "README.md"}, "is a file"),
        ({"asynchronous": True, "workers": map}, "a map waits"),
        ({"asynchronous": True, "workers": Executor()}, "does not tell its size"),
        ({"asynchronous": True, "maxiter": 5}, "takes no maxiter"),
    ],
)
def test_mistakes_are_named_before_any_evaluation(options, cause):
    with pytest.raises(InputError, match=cause):
        minimize(lambda x: pytest.fail("evaluated"), BOX, **options)
