import numpy as np
import pytest

from pcmpi.selection.pool import ValidatedPool
from pcmpi.selection.selector import Selector, ValidationSettings
from pcmpi.tasks.outcomes import Scores


@pytest.mark.parametrize("shortlist", [0, 2])
@pytest.mark.parametrize(("haste", "winner"), [(True, 0), (False, 1)])
def test_without_haste_a_greedy_policy_gains_nothing_on_easy_problems(haste, winner, shortlist):
    # Both solve two problems, the first policy sooner. Only the second solves the third.
    best = np.array([[0, 0, 5.0], [0, 0, 0]])[..., None]
    reached = np.array([[1.0] * 3, [9] * 3])[..., None]
    pool = ValidatedPool([], [*"abc"], np.arange(3), {}, np.zeros((2, 3), bool), best, reached)

    def rerun(policy, problem):
        return Scores(best[None, policy, problem], reached[None, policy, problem])

    selector = Selector(pool, ValidationSettings(haste=haste, shortlist=shortlist), 0, rerun)
    assert selector.choose(np.ones(2, bool), np.ones(3, bool)).policy == winner
