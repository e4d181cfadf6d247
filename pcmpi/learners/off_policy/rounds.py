"""The replay buffer of ``natural_td3``: the last rounds of episodes, from all ranks."""

from functools import partial
from typing import cast

import numpy as np

from pcmpi.core.arrays import Array, Bools, Floats
from pcmpi.core.problem import Problem
from pcmpi.core.ranking import share_beaten
from pcmpi.learners.blueprint import Blueprint
from pcmpi.learners.off_policy.settings import NaturalTD3Settings, task_marks
from pcmpi.learners.protocol import Context, NamedArrays
from pcmpi.processes.workers import Workers
from pcmpi.tasks.staged import collect, staged_layout

ACTION_UNIT = 0.4
"""The critics see actions in this unit, which is a typical size of the noise."""
_STANDINGS = 3
_MOST_DECADES = 3
_LEAST_DEVIATION = 0.03
"""A feature that hardly varies within a group is standardised as if it varied this much."""


class Rounds:
    """A round is a few groups of episodes, each group on one task. The ranks share the groups out.

    Attributes
    ----------
    behaviour
        (episode, stage, output): the noise-free actions of the rank that played, before their tanh.
    inputs
        (episode, stage, column): what the critics see. The columns ``actions`` hold the noise.
    rewards
        (episode, stage): the run's rank in its group, from -1 to 1, at each of its steps.
    signals
        (episode, stage, signal): what the actor's genes multiply.
    """

    def __init__(
        self, settings: NaturalTD3Settings, context: Context, blueprint: Blueprint
    ) -> None:
        self._context, self._blueprint, self._kept = context, blueprint, settings.buffer_rounds
        self._workers = cast(Workers, context.tasks[0].workers)
        self._groups = -(-settings.groups // context.ranks) * context.ranks
        self._group_size, self._magnitude = 2 * settings.pairs, settings.magnitude
        shape = (self._kept * self._groups * self._group_size, settings.stages)
        self.buffer = self._workers.share(staged_layout(blueprint.architecture, *shape))
        features, *_, outputs = blueprint.architecture.sizes
        width = 2 * features + _STANDINGS + task_marks(len(context.tasks)) + outputs
        self.actions = slice(width - outputs, width)
        self.behaviour = np.zeros((*shape, outputs), np.float32)
        self.inputs, self.rewards = (
            np.zeros((*shape, width), np.float32),
            np.zeros(shape, np.float32),
        )
        self.signals = blueprint.signals(self.buffer["features"])

    def episodes(self) -> NamedArrays:
        """The arrays from which all the others follow."""
        shared = {name: self.buffer[name] for name in self.buffer.layout}
        return shared | {"behaviour": self.behaviour}

    @property
    def played(self) -> Bools:
        """(episode, stage): where there is a step."""
        return np.arange(self.rewards.shape[1]) < self.buffer["steps"][:, None]

    def slots(self, turn: int) -> slice:
        episodes, place = self._groups * self._group_size, turn % self._kept
        return slice(place * episodes, (place + 1) * episodes)

    def close(self) -> None:
        self._workers.unshare(self.buffer)

    def play(self, turn: int, genes: Floats, noise: float) -> None:
        """Episodes come in pairs that share a seed and have opposite noise."""
        context, blueprint, buffer = self._context, self._blueprint, self.buffer
        slots = self.slots(turn)
        own = np.arange(slots.start, slots.stop).reshape(context.ranks, -1)[context.rank]
        tasks = np.reshape(self._tasks(turn), (context.ranks, -1))[context.rank]
        shape = (len(own) // 2, *buffer["noise"].shape[1:])
        draws = noise * blueprint.gains * context.rng("noise", turn).standard_normal(shape)
        buffer["noise"][own[::2]], buffer["noise"][own[1::2]] = draws, -draws
        seeds = np.repeat(context.seeds("episodes", turn, runs=len(draws)), 2)
        policy, calls = blueprint.policies(genes[None]), []
        pieces = min(-(-self._workers.count // len(tasks)), self._group_size)
        for number, group in zip(tasks, np.arange(len(own)).reshape(len(tasks), -1), strict=True):
            context.tasks[number].count_runs(len(group))
            call = partial(collect, context.tasks[number].local, policy, buffer)
            calls += [partial(call, own[k], seeds[k]) for k in np.array_split(group, pieces)]
        self._workers.map(calls)
        logits = blueprint.logits(genes, blueprint.signals(buffer["features"][own]))
        # One diverged rank must not spoil the buffers of the others.
        self.behaviour[own] = np.nan_to_num(logits)
        context.share([array[slots] for array in self.episodes().values()])

    def prepare(self, turn: int) -> None:
        """Work out the rewards, inputs and signals of a round that has been played."""
        for group, task in enumerate(self._tasks(turn)):
            first = self.slots(turn).start + group * self._group_size
            slots = slice(first, first + self._group_size)
            features, costs, best = (self.buffer[k][slots] for k in ("features", "costs", "best"))
            self.rewards[slots] = self._rewards(best, self._context.tasks[task].problem)[:, None]
            inputs, seen = (
                self.inputs[slots],
                np.dstack([features, _standing(features, costs, best)]),
            )
            inputs[..., : seen.shape[2]] = seen
            marks = inputs[..., seen.shape[2] : self.actions.start]
            marks[:] = np.arange(marks.shape[2]) == task
            inputs[..., self.actions] = self.buffer["noise"][slots] / ACTION_UNIT
            self.signals[slots] = self._blueprint.signals(features)

    def _rewards(self, best: Floats, problem: Problem) -> Floats:
        ranks = _centred_ranks(np.round(best / problem.tolerance))
        if not self._magnitude:
            return ranks
        decades = np.log10((best - problem.target + problem.tolerance).clip(None, 1e300))
        gains = (np.median(decades) - decades).clip(-_MOST_DECADES, _MOST_DECADES)
        return ranks + self._magnitude * (gains - gains.mean() - ranks)

    def _tasks(self, turn: int) -> list[int]:
        """A round's tasks. They come in shuffled passes, so that none is left out for long."""
        count, seed = len(self._context.tasks), self._context.seed
        laps = (divmod(turn * self._groups + group, count) for group in range(self._groups))
        return [np.random.default_rng([seed, lap]).permutation(count)[k] for lap, k in laps]


def _centred_ranks(costs: Floats) -> Floats:
    return 2 * share_beaten(costs, np.zeros_like(costs)) - 1


def _standing(features: Array, costs: Floats, best: Floats) -> Floats:
    """How each run stands in its group at each step, which explains much of its luck.

    No policy could know this: the standardised features, the ranks of the best and the median cost,
    and the rank that the run would get if it ended here.
    """
    unusual = (features - features.mean(axis=0)) / (features.std(axis=0) + _LEAST_DEVIATION)
    if_ended = 1 - 2 * np.searchsorted(np.sort(best), costs[..., :1]) / len(best)
    return np.dstack([unusual.clip(-3, 3) / 2, _centred_ranks(costs), if_ended])
