"""scipy's own tests of ``differential_evolution``, run from the installed scipy on ``minimize``."""

import inspect

import pytest

from pcmpi import minimize

suite = pytest.importorskip("scipy.optimize.tests.test__differential_evolution")
CASES = suite.TestDifferentialEvolutionSolver
DIFFERENT = {
    "test_init_with_invalid_strategy": "the controller takes the place of strategy",
    "test_strategy_fn": "the controller takes the place of strategy",
    "test_invalid_functional": "the error is an InputError, in other words",
    "test_vectorized": "the error is an InputError, in other words",
}
PUBLIC = [
    name
    for name, test in vars(CASES).items()
    if name.startswith("test_")
    and "differential_evolution" in inspect.unwrap(test).__code__.co_names
    and name not in DIFFERENT
]


@pytest.mark.filterwarnings("ignore:strategy, mutation and recombination")
@pytest.mark.parametrize("name", PUBLIC)
def test_scipys_own(name, monkeypatch):
    monkeypatch.setattr(suite, "differential_evolution", minimize)
    case = CASES()
    case.setup_method()
    try:
        getattr(case, name)()
    finally:
        case.teardown_method()
