"""Run by three ranks: learners whose ranks share their runs."""

import sys

import numpy as np
from mpi4py import MPI

from pcmpi.core.registry import resolve
from pcmpi.learners.protocol import Context
from pcmpi.pbt.team import Team
from pcmpi.processes.workers import Workers
from tests.learners import toy

team = Team(MPI.COMM_WORLD)


def trained(name, context, **values):
    settings = resolve("learner", name)(state=toy.STATE, interval=1, **values)
    learner = settings.build(context)
    learner.hyperparameters = {key: limits.low for key, limits in settings.space.items()}
    learner.epoch(0)
    return learner


with Workers(1) as workers:
    tasks = [toy.task(workers), toy.task(workers, 1)]
    ranks = {"rank": team.rank, "ranks": team.size, "share": team.share}
    td3 = trained("natural_td3", Context(tasks, 0, **ranks), rounds=2, pairs=2, buffer_rounds=2)
    split = trained("es", Context(tasks, 0, **ranks, joint=True), generations=4, pairs=2)
    whole = trained("es", Context(tasks, 0), generations=4, pairs=2)
    genes = {
        name: learner.state()["genes"] for name, learner in (("split", split), ("whole", whole))
    }
    np.savez(f"{sys.argv[1]}/{team.rank}.npz", **td3.experience(), **genes)
