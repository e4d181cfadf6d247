import numpy as np
import pytest
from scipy import stats

from pcmpi.selection.friedman import contenders
from pcmpi.selection.racing import TuningSettings, iterated_race


@pytest.mark.parametrize("budget", [1, 30, 500, 4000])
def test_the_race_keeps_to_its_budget_and_finds_a_noisy_optimum(budget):
    rng, spent = np.random.default_rng(0), []

    def judge(configurations, step):
        spent.append(len(configurations))
        costs = np.abs(configurations - [0.3, 0.9]).sum(axis=1) + rng.normal(
            0, 0.1, len(configurations)
        )
        return np.array([costs * 10.0 ** (step % 5), np.zeros_like(costs)])

    *_, last = iterated_race(judge, np.empty((0, 2)), TuningSettings(runs=budget), rng)
    assert last.runs == sum(spent) <= budget
    if budget == 4000:
        np.testing.assert_allclose(last.configuration, [0.3, 0.9], atol=0.03)


def test_elimination_follows_friedmans_test():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(100):
        costs = rng.normal(size=(12, 5)) + np.linspace(0, 1, 5)
        differ = stats.friedmanchisquare(*costs.T).pvalue < 0.05
        kept = contenders(stats.rankdata(costs, axis=1))
        assert kept.all() != differ
        assert kept[stats.rankdata(costs, axis=1).sum(axis=0).argmin()]
        verdicts.add(differ)
    assert verdicts == {True, False}


def test_a_known_configuration_wins_where_no_other_comes_near():
    def judge(configurations, step):
        costs = (np.abs(configurations - 0.123).max(axis=1) > 1e-9).astype(float)
        return np.array([costs, np.zeros_like(costs)])

    known, rng = np.array([[0.9] * 3, [0.123] * 3]), np.random.default_rng(0)
    *_, last = iterated_race(judge, known, TuningSettings(runs=1000), rng)
    assert last.configuration.tolist() == [0.123] * 3
