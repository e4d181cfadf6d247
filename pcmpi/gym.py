"""The step loop as a Gymnasium environment. Importing this registers ``pcmpi/Control-v0``."""

from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pcmpi.controllers.neural import stretch
from pcmpi.controllers.simple import Human, Random
from pcmpi.core.arrays import Array, Floats, Singles
from pcmpi.core.errors import InputError, whole_number
from pcmpi.core.problem import Problem
from pcmpi.core.registry import resolve
from pcmpi.core.seeds import run_seeds
from pcmpi.problems import catalogue
from pcmpi.rollouts.episodes import score
from pcmpi.search.rewards import Episodes
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search

_RIVALS = 32
"""Runs under each of random and human control, among which a finished episode is ranked."""


class _Episodes:
    """A batch of episodes that all start and end together."""

    def __init__(
        self,
        algorithm: str = "de",
        problem: str | Problem = "cec2017:f5:d10",
        *,
        state: str = "compact",
        reward: str = "rank",
        interval: int = 1,
        iterations: int = 300,
        population: int = 100,
        options: Mapping[str, Any] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        render_mode: None = None,
    ) -> None:
        self._setup = Setup(algorithm, options or {}, ranges or {}, population, iterations)
        self._problem = problem if isinstance(problem, Problem) else catalogue.problem(problem)
        self._state, self._interval = state, whole_number("interval", interval, 1)
        self._reward = resolve("reward", reward)
        self._ranges = np.array([(p.low, p.high) for p in self._setup.parameters])
        self._rivals: Floats | None = None
        features = self.start(np.random.default_rng(0), 1).shape[1]
        limit = 4.0 if ":" not in state else np.inf
        self.observations = gymnasium.spaces.Box(-limit, limit, (features,), np.float32)
        self.actions = gymnasium.spaces.Box(-1.0, 1.0, (len(self._ranges),), np.float32)

    def start(self, rng: np.random.Generator, count: int) -> Singles:
        seeds = run_seeds("training", "gym", int(rng.integers(2**63)), runs=count)
        self.search = Search(self._setup, self._problem.space, seeds, self._problem.target)
        self.search.step(self._problem.costs)
        self._leaders = [self.search.algorithm.costs.min(axis=1)]
        return self.search.observe(self._state).copy()

    def advance(self, actions: Array) -> tuple[Singles, Floats]:
        search = self.search
        if search.finished:
            raise InputError("the episode is over; call reset")
        parameters = np.empty_like(search.applied)
        shaped = np.reshape(actions, (len(search.seeds), len(self._ranges)))
        stretch(shaped.astype(np.float32, order="C").clip(-1, 1), self._ranges, parameters)
        for _ in range(self._interval):
            if not search.finished:
                search.step(self._problem.costs, parameters)
        self._leaders.append(search.algorithm.costs.min(axis=1))
        return search.observe(self._state).copy(), self._rewards()

    def best(self) -> Floats:
        return self._problem.sign * self.search.best

    def _rewards(self) -> Floats:
        results = np.array(
            [np.maximum(self.search.best, self._problem.target), self.search.reached]
        )
        if getattr(self._reward, "stepwise", False):
            return self._rate(np.column_stack(self._leaders[-2:]), results)[:, 0]
        if not self.search.finished:
            return np.zeros(results.shape[1])
        # Each episode is rated beside the same rivals, never beside the others of its batch.
        rivals, totals = self._rival_results(), []
        for leaders, result in zip(np.column_stack(self._leaders), results.T, strict=True):
            everyone = np.column_stack([result, rivals])
            totals.append(self._rate(np.tile(leaders, (everyone.shape[1], 1)), everyone)[0].sum())
        return np.array(totals)

    def _rate(self, leaders: Floats, results: Floats) -> Floats:
        tasks, signs = np.zeros(len(leaders), int), np.full(len(leaders), self._problem.sign)
        return self._reward(Episodes(leaders, results[0], results[1], tasks, signs))

    def _rival_results(self) -> Floats:
        if self._rivals is None:
            runs = (np.zeros(_RIVALS, int), run_seeds("training", "gym rivals", runs=_RIVALS))
            self._rivals = np.hstack(
                [score(self._setup, self._problem, c, *runs) for c in (Random(), Human())]
            )
        return self._rivals


class ControlEnv(gymnasium.Env[Singles, Singles]):
    """An episode is one run. Actions in [-1, 1] are stretched over the parameters' ranges.

    The keywords are ``algorithm``, ``problem``, ``state``, ``reward``, ``interval``,
    ``iterations``, ``population``, ``options`` and ``ranges``. ``info["best"]`` is the best value
    so far, in natural units.
    """

    def __init__(self, **settings: Any) -> None:
        self._episodes = _Episodes(**settings)
        self.observation_space, self.action_space = (
            self._episodes.observations,
            self._episodes.actions,
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        return self._episodes.start(self.np_random, 1)[0], {"best": self._episodes.best()[0]}

    def step(self, action: Singles) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        observations, rewards = self._episodes.advance(action)
        info = {"best": self._episodes.best()[0]}
        return observations[0], float(rewards[0]), self._episodes.search.finished, False, info


class ControlVectorEnv(VectorEnv[Singles, Singles, Array]):
    """Many such episodes in one compiled batch. The step after their end starts new ones."""

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(self, num_envs: int = 1, **settings: Any) -> None:
        self.num_envs, self._episodes = num_envs, _Episodes(**settings)
        self.single_observation_space = self._episodes.observations
        self.single_action_space = self._episodes.actions
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        return self._episodes.start(self.np_random, self.num_envs), self._info()

    def step(self, actions: Singles) -> tuple[Singles, Array, Array, Array, dict[str, Any]]:
        if self._episodes.search.finished:
            observations, rewards = self.reset()[0], np.zeros(self.num_envs)
        else:
            observations, rewards = self._episodes.advance(actions)
        ended = np.full(self.num_envs, self._episodes.search.finished)
        return observations, rewards, ended, np.zeros_like(ended), self._info()

    def _info(self) -> dict[str, Any]:
        return {"best": self._episodes.best(), "_best": np.ones(self.num_envs, bool)}


gymnasium.register(
    "pcmpi/Control-v0", f"{__name__}:ControlEnv", vector_entry_point=f"{__name__}:ControlVectorEnv"
)
