"""One round of population-based training across the ranks."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from pcmpi.core.settings import Count, Settings, Share
from pcmpi.learners.protocol import Context, Learner, Range
from pcmpi.pbt.rules import choose_donors, explore, standings
from pcmpi.pbt.team import Team


class PBTSettings(Settings):
    workers: int = Field(default=4, ge=1, le=1024)
    """MPI ranks."""
    rl_workers: int = Field(default=1, ge=1, le=1024)
    """Processes that each rank runs episodes on. They change only the time taken."""
    interval: Count = 2
    quantile: float = Field(default=0.25, gt=0, le=0.5)
    resample: Share = 0.25


def exploit_and_explore(
    learner: Learner,
    space: Mapping[str, Range],
    settings: PBTSettings,
    context: Context,
    team: Team,
    epoch: int,
) -> tuple[float, int]:
    """Let the worst ranks take over from the best. Gives this rank's score, and its donor or -1."""
    with context.stopwatch("trial"):
        trial = learner.trial(epoch)
    best, reached = team.gather(np.vstack(trial)).swapaxes(0, 1)
    scores = standings(best, reached)
    # Every rank draws the same donors from the same scores.
    donors = choose_donors(scores, settings.quantile, np.random.default_rng([context.seed, epoch]))
    values = np.array([learner.hyperparameters[name] for name in space])
    team.copy_from_donors(donors, [values, *learner.state().values()])
    if donors[team.rank] >= 0:
        inherited = dict(zip(space, values.tolist(), strict=True))
        rng = context.rng("explore", epoch)
        learner.hyperparameters = explore(inherited, space, settings.resample, rng)
    return scores[team.rank], donors[team.rank]
