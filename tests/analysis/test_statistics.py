import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pcmpi.analysis import statistics
from pcmpi.analysis.comparisons import compare, summary, tally
from pcmpi.selection.standings import Standings, leaders

samples = st.lists(st.integers(0, 12), min_size=2, max_size=30)


@given(samples, samples)
def test_the_rank_sum_test_is_scipys(first, second):
    ours = statistics.rank_sum(first, second)
    theirs = stats.mannwhitneyu(second, first, method="asymptotic")
    assert ours.p_value == pytest.approx(np.nan_to_num(theirs.pvalue, nan=1))
    assert ours.effect == pytest.approx(theirs.statistic / (len(first) * len(second)))


def test_differences_below_the_tolerance_are_ties():
    noise = np.random.default_rng(0).uniform(0, 4e-9, 30)
    assert statistics.rank_sum(100 + noise, 100 + 5e-9 + noise) == (1, 0.5)
    assert statistics.verdict(*statistics.rank_sum(100 + noise, 100 + 2e-8 + noise)) == "win"


def test_holms_worked_example():
    adjusted = statistics.holm([0.01, 0.04, np.nan, 0.03, 0.005])
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])


def test_friedmans_test_is_scipys_with_demsars_critical_difference():
    costs = np.random.default_rng(0).integers(0, 5, (14, 4)) + np.arange(4) // 2
    ours = statistics.friedman(costs)
    assert ours.p_value == pytest.approx(stats.friedmanchisquare(*costs.T).pvalue)
    assert ours.critical_difference == pytest.approx(1.25, abs=0.005)


def test_intervals_are_scipys():
    values = np.random.default_rng(0).exponential(size=40)
    resampled = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    np.testing.assert_allclose(statistics.bootstrap_interval(values), resampled, rtol=0.03)
    exact = stats.ttest_1samp(values[:3], 0).confidence_interval()
    np.testing.assert_allclose(statistics.student_interval(values[:3]), exact)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e9])
def test_ratios_of_errors_do_not_depend_on_the_problems_scale(scale):
    rows = [
        ("de", "bowl", controller, run, error * scale)
        for controller, error in (("selected", 1e-3), ("tuned", 1.0), ("human", 0.0))
        for run in range(10)
    ]
    runs = pd.DataFrame(rows, columns=["algorithm", "problem", "controller", "run", "error"])
    ratios = summary(runs.assign(optimum=0, reached=np.inf, evaluations=100))["ratio"]
    # A mean of 0 counts as if one run had had the least error seen.
    assert list(ratios) == pytest.approx([1, 1e-3, 10])


def test_nan_and_absent_runs_are_missing_never_ties():
    rows = [
        ("de", problem, controller, run, run + 100.0 * (controller == "tuned"))
        for problem in "abcd"
        for controller in ("selected", "tuned")
        for run in range(8)
    ]
    runs = pd.DataFrame(rows, columns=["algorithm", "problem", "controller", "run", "best"])
    runs.loc[17, "best"] = np.nan
    runs = runs.assign(cost=runs["best"]).drop([33, *range(48, 56)])
    assert compare(runs)["verdict"].tolist() == ["win", "missing", "missing", "missing"]
    assert tally(compare(runs)).loc[0, ["wins", "ties", "missing"]].tolist() == [1, 0, 3]


def standings(best, counted=True, reached=None, rule="percentile"):
    best = np.array(best, float)
    reached = np.zeros_like(best) if reached is None else np.array(reached, float)
    return Standings(best, reached, np.broadcast_to(counted, best.shape[:2]), rule)


def test_the_top_12_8_and_10_percent_score_0_9():
    rivals = np.tile(np.arange(100.0)[:, None, None], (1, 3, 1))
    best = np.vstack([[[[11.5], [7.5], [9.5]]], rivals])
    assert standings(best).scores(np.ones(101, bool), np.ones(3, bool))[0] == pytest.approx(0.9)


@given(st.integers(0, 2**32))
def test_scores_follow_the_definition(seed):
    rng = np.random.default_rng(seed)
    best, counted = rng.integers(0, 4, (9, 5, 2)), rng.random((9, 5)) < 0.8
    candidates, problems = rng.random(9) < 0.8, rng.random(5) < 0.8
    scores, means = standings(best, counted).scores(candidates, problems), best.mean(axis=2)
    for policy in range(9):
        shares = [
            (rivals.sum() - stats.rankdata(means[rivals, problem])[rivals[:policy].sum()])
            / max(rivals.sum() - 1, 1)
            for problem in np.flatnonzero(problems)
            if (rivals := candidates & counted[:, problem])[policy]
        ]
        assert scores[policy] == pytest.approx(np.mean(shares) if shares else -np.inf)


def test_a_policys_place_counts_every_tie_against_it():
    pool = standings([[[1]], [[1]], [[2]], [[0]], [[3]]])
    assert pool.share_no_worse(0, 0, np.array([1, 1, 1, 0, 1], bool)) == pytest.approx(1 / 3)


def test_ties_go_to_the_earlier_and_nan_comes_last():
    pool = standings([[[np.nan]], [[1]], [[1]], [[5]]], reached=[[[0]], [[9]], [[3]], [[1]]])
    assert leaders(pool.scores(np.ones(4, bool), np.ones(1, bool)), 9).tolist() == [2, 1, 3, 0]


def test_the_rank_rule_forgives_one_bad_run():
    best, everyone = [[[1, 1, 90]], [[2, 2, 2]]], (np.ones(2, bool), np.ones(1, bool))
    assert standings(best, rule="rank").scores(*everyone).argmax() == 0
    assert standings(best).scores(*everyone).argmax() == 1
