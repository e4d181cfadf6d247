"""No worker waits for another."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint, rosen

from pcmpi import least_squares, minimize
from pcmpi.launch.mpiexec import run_ranks
from tests.evaluations.objectives import BOX, bowl
from tests.support import PCMPI


@pytest.mark.parametrize("options", [{}, {"algorithm": "pbest"}])
@pytest.mark.parametrize("stuck", [1, 9, 40])
def test_one_evaluation_that_takes_very_long_holds_up_no_other(options, stuck):
    calls, enough, lock = [], threading.Event(), threading.Lock()

    def straggles(x):
        with lock:
            calls.append(x)
            number = len(calls)
        if number == stuck:
            assert enough.wait(60)
        elif number == 900:
            enough.set()
        return bowl(x)

    with ThreadPoolExecutor(4) as threads:
        result = minimize(
            straggles, BOX, max_evaluations=1000, workers=threads, asynchronous=True, **options
        )
    assert result.nfev == len(calls) <= 1000
    assert result.fun == min(map(bowl, calls)) < 1e-3


@pytest.mark.parametrize("lanes", [1, 8, 64])
def test_descents_reach_the_last_digits(lanes):
    result = minimize(rosen, BOX, max_evaluations=400 + 150 * lanes, asynchronous=lanes, rng=0)
    assert result.fun < 1e-9


def test_a_fit_takes_gauss_newton_steps():
    def residuals(x):
        return [100 * (x[1] - x[0] ** 2), 1 - x[0], x[2] - x[1]]

    fit = least_squares(residuals, BOX, max_evaluations=1500, asynchronous=6, rng=0)
    assert fit.cost < 1e-20


def test_the_objective_sees_only_feasible_points():
    def inside(x):
        assert x @ x <= 1
        return bowl(x)

    disc = NonlinearConstraint(lambda x: x @ x, 0, 1)
    result = minimize(inside, BOX, constraints=disc, max_evaluations=800, asynchronous=8, rng=0)
    assert result.x == pytest.approx(np.full(3, 3**-0.5), abs=0.01)


@pytest.mark.parametrize("bounds", [[(1, 1)] * 2, [(0, 1)]])
def test_a_flat_function_or_a_single_point_ends_with_the_budget(bounds):
    assert minimize(lambda x: 1, bounds, max_evaluations=50, asynchronous=4).nfev == 50


def test_mpi_ranks_evaluate_through_mpi4pys_executor(tmp_path):
    (tmp_path / "ranks.py").write_text(
        "import os, sys, pcmpi\n"
        "from mpi4py.futures import MPICommExecutor\n"
        "def noted(p):\n"
        "    open(f'{sys.argv[1]}/{os.getpid()}.pid', 'a').close()\n"
        "    return (p['x'] - 1) ** 2\n"
        "with MPICommExecutor() as ranks:\n"
        "    if ranks:\n"
        "        options = {'max_evaluations': 200, 'workers': ranks, 'asynchronous': True}\n"
        "        assert pcmpi.minimize(noted, {'x': (-3, 3)}, **options).fun < 1e-9\n"
    )
    with (tmp_path / "log").open("w") as log:
        status = run_ranks(3, [PCMPI[0], tmp_path / "ranks.py", tmp_path], log, 300)
    assert status == 0, (tmp_path / "log").read_text()
    assert len(list(tmp_path.glob("*.pid"))) == 2
