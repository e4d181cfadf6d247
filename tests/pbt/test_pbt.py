import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcmpi.launch.mpiexec import find_mpiexec, mpi_environment
from pcmpi.learners.protocol import Range
from pcmpi.pbt.rules import choose_donors, explore, standings


def run_on_ranks(module, count, folder):
    command = [find_mpiexec()[0], "-n", str(count), sys.executable, "-m", "mpi4py", "-m", module]
    subprocess.run([*command, folder], env=mpi_environment(), check=True, timeout=300)
    return [np.load(folder / f"{rank}.npz") for rank in range(count)]


def test_ranks_share_their_episodes_and_can_split_a_generation(tmp_path):
    first, *others = run_on_ranks("tests.pbt.sharing", 3, tmp_path)
    # Four groups are rounded up to two for each rank, in both rounds.
    assert first["steps"].tolist() == [5] * (2 * 6 * 4)
    assert len(np.unique(first["noise"][:, 0])) == 2 * 6 * 4
    np.testing.assert_array_equal(first["split"], first["whole"])
    for other in others:
        for name in first:
            np.testing.assert_array_equal(other[name], first[name])


def test_the_worst_rank_takes_the_best_ones_state_and_really_uses_new_rates(tmp_path):
    ranks = run_on_ranks("tests.pbt.ranks", 4, tmp_path)
    assert [rank["donor"] for rank in ranks] == [-1, -1, 1, -1]
    worst, best = ranks[2], ranks[1]
    for name in ("actor", "critics", "updates"):
        np.testing.assert_array_equal(worst[f"after_{name}"], best[f"before_{name}"])
        np.testing.assert_array_equal(ranks[0][f"after_{name}"], ranks[0][f"before_{name}"])
    for name in ("actor_rate", "critic_rate", "tau", "l2"):
        assert round(worst[name] / best[name], 9) in (0.8, 1.2)
    # The actor's second Adam step, worked back to the rate and tau that made it.
    (weights, target, *_), (moved, followed, mean, square) = (
        worst["after_actor"],
        worst["next_actor"],
    )
    direction = mean / (1 - 0.9**2) / (np.sqrt(square / (1 - 0.999**2)) + 1e-7)
    assert np.polyfit(direction, weights - moved, 1)[0] == pytest.approx(
        worst["actor_rate"], rel=1e-3
    )
    assert np.polyfit(moved - target, followed - target, 1)[0] == pytest.approx(
        worst["tau"], rel=0.02
    )


@given(
    st.lists(st.floats(0, 1) | st.just(math.nan), min_size=1, max_size=20),
    st.sampled_from([0.125, 0.25, 0.5]),
)
def test_the_bottom_copies_the_top_and_the_diverged_never_give(values, quantile):
    scores = np.array(values)
    donors = choose_donors(scores, quantile, np.random.default_rng(0))
    takers, count = donors >= 0, min(math.ceil(quantile * len(scores)), len(scores) // 2)
    if count and not np.isnan(scores).all():
        assert takers.sum() == max(count, np.isnan(scores).sum())
        assert takers[np.isnan(scores)].all()
        assert (scores[donors[takers]] >= np.sort(np.nan_to_num(scores, nan=-1))[-count]).all()
        assert not takers[donors[takers]].any()
    else:
        assert not takers.any()


def test_standings_compare_run_by_run():
    best = np.array([[1, 9], [2, 1e6], [np.nan, 0]])
    np.testing.assert_array_equal(standings(best, np.zeros((3, 2))), [0.75, 0.25, np.nan])


@pytest.mark.parametrize("start", [0.0, 1.0])
def test_hyperparameters_stay_in_range_and_can_leave_its_ends(start):
    rng, values, path = np.random.default_rng(0), {"l2": start}, []
    for _ in range(50):
        values = explore(values, {"l2": Range(low=0, high=1)}, 0, rng)
        path.append(values["l2"])
    assert 0 < min(path) < max(path) <= 1


def test_a_log_range_is_sampled_evenly_in_the_exponent():
    rng, limits = np.random.default_rng(0), Range(low=1e-6, high=0.1, scale="log")
    assert np.mean([limits.sample(rng) < 1e-5 for _ in range(2000)]) == pytest.approx(0.2, abs=0.03)
