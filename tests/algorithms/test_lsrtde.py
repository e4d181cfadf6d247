import minionpy
import numpy as np
import pytest

import pcmpi
from pcmpi.analysis.statistics import rank_sum


@pytest.mark.parametrize("name", ["cec2017:f5:d10", "cec2017:f12:d10"])
def test_it_is_level_with_another_implementation(name):
    problem, budget = pcmpi.problem(name), 30_000
    ours = pcmpi.evaluate("lsrtde", problem, "human", 15, evaluations=budget).best
    theirs = [
        minionpy.LSRTDE(
            lambda x: problem.evaluate(x).tolist(), [(-100, 100)] * 10, maxevals=budget, seed=seed
        )
        .optimize()
        .fun
        for seed in range(8)
    ]
    assert rank_sum(ours, np.array(theirs)).effect > 0.25
