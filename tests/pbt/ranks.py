"""Run by four ranks: one exploit step among real TD3 learners, of which rank 2 has diverged."""

import sys

import numpy as np
from mpi4py import MPI

from pcmpi.learners.off_policy.settings import TD3Settings
from pcmpi.learners.protocol import Context
from pcmpi.pbt.step import PBTSettings, exploit_and_explore
from pcmpi.pbt.team import Team
from pcmpi.processes.workers import Workers
from tests.learners import toy

team = Team(MPI.COMM_WORLD)
wide = {"low": 1e-9, "high": 1}
settings = TD3Settings(
    **{"state": toy.STATE, "interval": 1, "rounds": 1, "updates": 2, "rank_by": "reward"},
    **dict.fromkeys(["actor_rate", "critic_rate", "tau", "l2"], wide),
)
with Workers(1) as workers:
    context = Context([toy.task(workers)], 0, team.rank, team.size)
    learner = settings.build(context)
    learner.hyperparameters = dict.fromkeys(settings.space, 1e-3 * (team.rank + 1))
    learner.epoch(0)
    learner.state()["reward"][:] = [0.1, 0.9, 5.0, 0.5][team.rank]
    if team.rank == 2:
        learner.state()["actor"][:] = np.nan
    record = {f"before_{name}": array.copy() for name, array in learner.state().items()}
    pbt = PBTSettings(quantile=0.25, resample=0)
    _, record["donor"] = exploit_and_explore(learner, settings.space, pbt, context, team, 1)
    record |= {f"after_{name}": array.copy() for name, array in learner.state().items()}
    learner.epoch(1)
    record |= {"next_actor": learner.state()["actor"], **learner.hyperparameters}
np.savez(f"{sys.argv[1]}/{team.rank}.npz", **record)
