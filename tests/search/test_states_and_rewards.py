import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcmpi
from pcmpi.core.spaces import Bits, Tours
from pcmpi.search.rewards import Episodes, final_rank, log_ratio, share_beaten
from pcmpi.search.setup import Setup
from pcmpi.search.states.geometry import Geometry
from pcmpi.search.stepper import Search
from tests.support import seeds

PROBLEM = pcmpi.problem("cec2017:f5:d10")
VALUES = np.array([[[0.5]] * 3, [[0.9]] * 3])


def observed(objective, state, iterations=30):
    search = Search(Setup("de", population=20, iterations=iterations), PROBLEM.space, seeds(3))
    features = []
    while not search.finished:
        search.tell(objective(search.ask(VALUES)))
        features.append(search.observe(state).copy())
    return search, np.array(features)


def test_the_thesis_state_has_254_values_in_the_unit_interval():
    _, features = observed(PROBLEM.costs, "thesis")
    assert features.shape[2] == 254
    assert 0 <= features.min() <= features.max() <= 1


def test_the_thesis_state_follows_table_5():
    told = []
    search, features = observed(
        lambda x: told.append(PROBLEM.costs(x)) or told[-1].copy(), "thesis", 12
    )
    everything, costs = np.array(told)[:, 0], search.algorithm.costs[0]
    best, worst, last = everything.min(), everything.max(), features[-1, 0]
    expected = [(costs.mean() - best) / (worst - best), costs.std() / np.std([best, worst]), 0]
    np.testing.assert_allclose(last[:3], expected, rtol=1e-6)
    parents = np.minimum.accumulate(everything)
    improved = np.diff(parents.min(axis=1)) < 0
    np.testing.assert_allclose(last[3], improved[::-1].argmax() / 12, atol=1e-6)
    np.testing.assert_allclose(last[234:244], (np.diff(parents, axis=0) < 0).mean(axis=1)[:-11:-1])
    np.testing.assert_array_equal(last[244:], improved[:-11:-1])
    distances = np.linalg.norm(search.algorithm.positions[0] - search.best_position[0], axis=1)
    assert np.isclose(last[224:234, None], distances / (200 * 10**0.5), atol=1e-6).any(axis=1).all()


def test_the_compact_state_ignores_scale_and_offset():
    _, usual = observed(PROBLEM.costs, "compact")
    np.testing.assert_array_equal(
        observed(lambda x: PROBLEM.costs(x) * 2.0**90, "compact")[1], usual
    )
    shifted = observed(lambda x: PROBLEM.costs(x) - 1e4, "compact")[1]
    np.testing.assert_allclose(shifted, usual, atol=1e-5)


@pytest.mark.parametrize("state", ["compact", "thesis", "extended"])
@pytest.mark.parametrize(
    "objective",
    [
        lambda x: np.full(x.shape[:2], 0.1),
        lambda x: np.full(x.shape[:2], np.nan),
        lambda x: np.where(x[..., 0] > 0, -np.inf, x[..., 1]),
        lambda x: x[..., 0] * 1.7e306,
        lambda x: x[..., 0] * 1e-320,
    ],
)
def test_states_stay_finite(objective, state):
    search, features = observed(objective, state, 200)
    assert np.abs(features).max() <= 4
    assert (search.best > -np.inf).all()


def test_distances_for_bits_and_tours():
    bits = np.array([[[1, 0, 1, 1], [0, 0, 0, 1]]], np.uint8)
    assert Geometry(Bits(4)).distances(bits, bits[:, :1]).tolist() == [[0, 0.5]]
    tours = np.array([[[0, 1, 2, 3, 4], [2, 1, 0, 4, 3], [0, 2, 1, 3, 4]]], np.int32)
    np.testing.assert_allclose(
        Geometry(Tours(np.ones((5, 5)))).distances(tours, tours[:, :1]), [[0, 0, 0.4]]
    )


def test_the_thesis_reward_pays_for_improvement_either_way():
    leaders = np.array([[1000.0, 100, 1000], [-10, -1000, -100]])
    episodes = Episodes(leaders, np.zeros(2), np.zeros(2), np.arange(2), np.array([1.0, -1]))
    np.testing.assert_allclose(log_ratio(episodes), [[1, -1], [2, -1]])


def test_the_rank_reward_comes_last_and_compares_within_a_task():
    best, reached = np.array([-3.0, 7, 7, 1e9, 0]), np.array([5.0, 9, 2, 1, 1])
    episodes = Episodes(np.zeros((5, 3)), best, reached, np.array([0, 0, 0, 1, 1]), np.ones(5))
    assert final_rank(episodes).tolist() == [[0, 1], [0, -1], [0, 0], [0, -1], [0, 1]]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=2, max_size=12))
def test_shares_count_wins_and_half_of_ties(results):
    expected = [
        (sum((mine < other) + (mine == other) / 2 for other in results) - 0.5) / (len(results) - 1)
        for mine in results
    ]
    np.testing.assert_allclose(share_beaten(*np.array(results, float).T), expected, atol=1e-12)


class Misshapen:
    names = ("one", "two")

    def __init__(self, search):
        self.observe = lambda: np.zeros((1, 1))


def test_a_users_state_of_the_wrong_shape_is_named():
    with pytest.raises(pcmpi.InputError, match=r"Misshapen must observe .* shape \(3, 2\)"):
        observed(PROBLEM.costs, f"{__name__}:Misshapen")
