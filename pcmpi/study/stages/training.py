"""The train stage: one scenario's population of learners, with its checkpoints."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from pcmpi.learners.protocol import Context, Epoch, NamedArrays
from pcmpi.pbt.step import exploit_and_explore
from pcmpi.pbt.team import Team
from pcmpi.store.files import grouped
from pcmpi.store.pool import PooledPolicy, ScenarioStore
from pcmpi.study.stages.execution import Execution, Paused

ACTIVITIES = ("collect", "learn", "trial", "exchange", "wait", "write")


def train(execution: Execution, team: Team) -> None:
    """Run by every rank of the team. Goes on from the last checkpoint."""
    training = _Training(execution, team)
    training.run()
    training.learner.close()


class _Training:
    def __init__(self, execution: Execution, team: Team) -> None:
        self.execution, self.team, self.study = execution, team, execution.design.study
        self.scenario = scenario = execution.design.scenarios[execution.task.subject]
        self.store = ScenarioStore(execution.output.parent)
        if team.rank == 0 and self.store.loss(team.size):
            self.store.set_aside()
        team.wait()
        team.stopwatch.lap()
        self.runs = 0
        tasks = [
            replace(t, workers=execution.workers, count_runs=self._count) for t in scenario.tasks
        ]
        self.context = Context(
            tasks,
            scenario.seed,
            team.rank,
            team.size,
            team.stopwatch,
            scenario.start.controller if scenario.start else None,
            team.share,
            joint=not scenario.settings.competes,
        )
        self.space = scenario.settings.space
        self.learner = scenario.settings.build(self.context)
        rng = self.context.rng("hyperparameters")
        self.learner.hyperparameters = {k: limits.sample(rng) for k, limits in self.space.items()}
        self.unsaved: list[PooledPolicy] = []
        self.before = {"epochs": 0, "seconds": 0.0, "cpu_seconds": 0.0, "runs": 0.0}
        if stored := self.store.progress():
            # Release 0.2.0 did not count runs.
            self.before = {name: stored.get(name, math.nan) for name in self.before}
            self._restore(self.store.read_state(team.rank))
        self.progress: dict[str, Any] = self.before | {"settings": scenario.identity}
        if team.rank == 0:
            self.store.remove_leftovers()
        team.wait()

    def run(self) -> None:
        began = saved = time.monotonic()
        self.execution.on_progress(self._share_done())
        while self._share_done() < 1:
            number = self.progress["epochs"]
            self._train_epoch(number, began)
            now = time.monotonic()
            # All ranks decide from the same numbers, whatever their own clocks and signals say.
            mine = (
                self.execution.must_pause(),
                now - began,
                now - saved,
                self.execution.cpu_seconds(),
                self.runs,
            )
            pauses, seconds, unsaved_seconds, cpu_seconds, runs = self.team.gather(mine).T
            self.progress |= {
                "epochs": number + 1,
                "seconds": self.before["seconds"] + seconds.max(),
                "cpu_seconds": self.before["cpu_seconds"] + cpu_seconds.sum(),
                "runs": self.before["runs"] + runs.sum(),
            }
            due = unsaved_seconds.max() >= self.study.training.checkpoint_seconds
            self.execution.on_progress(self._share_done())
            if due or pauses.any() or self._share_done() >= 1:
                self._checkpoint()
                saved = time.monotonic()
            if pauses.any() and self._share_done() < 1:
                raise Paused
        if self.team.rank == 0:
            self.store.merge(
                self.team.size, self.execution.header() | self.progress | self._description()
            )
        self.team.wait()

    def _count(self, runs: int) -> None:
        self.runs += runs

    def _share_done(self) -> float:
        training = self.study.training
        spent = self.progress["cpu_seconds" if training.clock == "cpu" else "seconds"]
        epochs = self.progress["epochs"] / self.scenario.epochs
        return min(max(epochs, spent / (training.seconds or math.inf)), 1.0)

    def _train_epoch(self, number: int, began: float) -> None:
        score, donor, pbt = math.nan, -1, self.study.pbt
        if self.team.size > 1 and not self.context.joint and number and number % pbt.interval == 0:
            score, donor = exploit_and_explore(
                self.learner, self.space, pbt, self.context, self.team, number
            )
        epoch: Epoch = self.learner.epoch(number)
        lap = self.team.stopwatch.lap()
        row = (
            {
                "epoch": number,
                "worker": self.team.rank,
                "reward": epoch.reward,
                "score": score,
                "donor": donor,
                "elapsed_seconds": self.before["seconds"] + time.monotonic() - began,
            }
            | grouped("seconds", {activity: lap[activity] for activity in ACTIVITIES})
            | grouped("hyperparameters", self.learner.hyperparameters)
            | grouped("notes", epoch.notes)
        )
        # Ranks that train jointly all hold the same policies.
        if not (self.context.joint and self.team.rank):
            self.unsaved += [PooledPolicy(policy, row) for policy in epoch.policies]

    def _checkpoint(self) -> None:
        state = self._arrays() | grouped("hyperparameters", self.learner.hyperparameters)
        with self.team.stopwatch("write"):
            self.store.write_part(self.progress["epochs"], self.team.rank, self.unsaved, state)
            self.team.wait()
            if self.team.rank == 0:
                self.store.commit(self.progress)
            self.team.wait()
        self.unsaved = []

    def _arrays(self) -> NamedArrays:
        learner = self.learner
        return grouped("state", learner.state()) | grouped("experience", learner.experience())

    def _restore(self, stored: NamedArrays) -> None:
        for name, array in self._arrays().items():
            np.copyto(array, stored[name])
        self.learner.hyperparameters = {
            k: float(stored[f"hyperparameters/{k}"]) for k in self.space
        }

    def _description(self) -> dict[str, Any]:
        scenario = self.scenario
        return {
            "scenario": scenario.name,
            "learner": scenario.learner,
            "open_loop": scenario.open_loop,
            "options": dict(self.execution.design.setup.options),
            "training_set": [problem.name for problem in scenario.problems],
            "training_families": scenario.families,
            "rl_workers": self.execution.workers.count,
        }
