import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcmpi.core import elementary
from pcmpi.core.lanes import WIDTH, load, store
from pcmpi.core.reductions import extremes, lowest_index


@pytest.mark.parametrize(
    ("name", "arguments", "relative", "absolute"),
    [
        ("cos", np.linspace(-10, 10, 64 * WIDTH), 0, 3e-15),
        ("sin", np.linspace(-10, 10, 64 * WIDTH), 0, 3e-15),
        ("exp", np.linspace(-30, 30, 64 * WIDTH), 1e-14, 0),
        ("log", np.geomspace(1e-200, 1e200, 64 * WIDTH), 1e-14, 0),
    ],
)
def test_functions_match_numpy(name, arguments, relative, absolute):
    function = getattr(elementary, name)

    @numba.njit
    def apply(tiles):
        for row in range(len(tiles)):
            store(tiles, row, function(load(tiles, row)))

    values = arguments.reshape(-1, WIDTH).copy()
    apply(values)
    np.testing.assert_allclose(values.ravel(), getattr(np, name)(arguments), relative, absolute)


@numba.njit
def reduced(values):
    lowest, highest = extremes(values)
    return lowest, highest, lowest_index(values)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.just(np.inf), min_size=1))
def test_extremes_leave_infinity_out_of_the_highest(values):
    array = np.array(values)
    highest = np.max(array, where=array < np.inf, initial=-np.inf)
    assert reduced(array) == (array.min(), highest, array.argmin())
