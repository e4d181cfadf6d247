"""The control loop as a Gymnasium environment. Importing this registers ``pcmpi/Control-v0``."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pcmpi.controllers.neural import stretch
from pcmpi.controllers.simple import Human, Random
from pcmpi.core.arrays import Array, Bools, Floats, Ints, Singles
from pcmpi.core.errors import InputError, whole_number
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.registry import resolve
from pcmpi.core.seeds import run_seeds
from pcmpi.core.view import View
from pcmpi.problems import catalogue
from pcmpi.search.controlled import ControlledSearch
from pcmpi.search.rewards import Episodes, log_ratio
from pcmpi.search.setup import Setup
from pcmpi.tasks.search import SearchTask

_REFERENCE_RUNS = 32
"""Runs under each of random and human control, among which a finished episode is ranked."""


class _Agent(Controller):
    """Hands the control loop the values that the environment's user last chose."""

    values: Floats

    def act(self, search: View) -> Floats:
        return self.values


class _EpisodeBatch:
    """A batch of episodes that all start and end together. ``start`` gives a new batch."""

    search: ControlledSearch
    features: Singles
    _agent: _Agent
    _leaders: list[Floats]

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
        self._problem = problem if isinstance(problem, Problem) else catalogue.problem(problem)
        setup = Setup(algorithm, options or {}, ranges or {}, population, iterations)
        self._task = SearchTask(setup, self._problem)
        self._state, self._interval = state, whole_number("interval", interval, 1)
        self._reward = resolve("reward", reward)
        self._ranges = np.array([(p.low, p.high) for p in self._task.parameters])
        self._references: list[Floats] = []
        features = self.start([np.random.default_rng(0)]).features.shape[1]
        limit = 4.0 if ":" not in state else np.inf
        self.observations = gymnasium.spaces.Box(-limit, limit, (features,), np.float32)
        self.actions = gymnasium.spaces.Box(-1.0, 1.0, (len(self._ranges),), np.float32)

    def start(self, generators: Sequence[np.random.Generator]) -> Self:
        """One episode for each generator."""
        numbers = [int(rng.integers(2**63)) for rng in generators]
        seeds = np.concatenate([run_seeds("training", "gym", k, runs=1) for k in numbers])
        batch, problem = copy.copy(self), self._problem
        batch._agent, batch._leaders = _Agent(), []
        batch.search = ControlledSearch(
            self._task.setup, problem.space, batch._agent, seeds, problem.target
        )
        batch._iterate(1)
        return batch

    def advance(self, actions: Array) -> Floats:
        """Take a step of each episode, and give their rewards."""
        if self.search.finished:
            raise InputError("the episode is over; call reset")
        shaped = np.reshape(actions, (len(self.features), len(self._ranges)))
        if np.isnan(shaped).any():
            raise InputError("an action is NaN")
        self._agent.values = np.empty_like(self.search.view.applied)
        stretch(shaped.astype(np.float32, order="C").clip(-1, 1), self._ranges, self._agent.values)
        self._iterate(self._interval)
        return self._rewards()

    def best(self) -> Floats:
        return self._problem.sign * self.search.view.best

    def _iterate(self, steps: int) -> None:
        for _ in range(steps):
            if not self.search.finished:
                self.search.step(self._problem.costs)
        self._leaders.append(self.search.view.costs.min(axis=1))
        self.features = self.search.view.observe(self._state).copy()

    def _rewards(self) -> Floats:
        best, reached, _ = self.search.best()
        results = np.array([np.maximum(best, self._problem.target), reached])
        # The thesis's reward is known after each decision. Any other may need the whole episode.
        if self._reward is log_ratio:
            return self._rate(np.column_stack(self._leaders[-2:]), results)[:, 0]
        if not self.search.finished:
            return np.zeros(results.shape[1])
        # Each episode is rated beside the same reference runs, never beside the rest of its batch.
        references, totals = self._reference_results(), []
        for leaders, result in zip(np.column_stack(self._leaders), results.T, strict=True):
            everyone = np.column_stack([result, references])
            totals.append(self._rate(np.tile(leaders, (everyone.shape[1], 1)), everyone)[0].sum())
        return np.array(totals)

    def _rate(self, leaders: Floats, results: Floats) -> Floats:
        tasks, signs = np.zeros(len(leaders), int), np.full(len(leaders), self._problem.sign)
        return self._reward(Episodes(leaders, results[0], results[1], tasks, signs))

    def _reference_results(self) -> Floats:
        if not self._references:
            seeds = run_seeds("training", "gym rivals", runs=_REFERENCE_RUNS)
            # The list is extended in place, since every batch shares it.
            self._references += [self._task.score_each(c, seeds) for c in (Random(), Human())]
        return np.hstack(self._references)


class ControlEnv(gymnasium.Env[Singles, Singles]):
    """An episode is one run. Actions in [-1, 1] are stretched over the parameters' ranges.

    The keywords are ``algorithm``, ``problem``, ``state``, ``reward``, ``interval``,
    ``iterations``, ``population``, ``options`` and ``ranges``. ``info["best"]`` is the best value
    so far, in natural units.
    """

    def __init__(self, **settings: Any) -> None:
        self._episodes = _EpisodeBatch(**settings)
        self.observation_space = self._episodes.observations
        self.action_space = self._episodes.actions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes = self._episodes.start([self.np_random])
        return self._episodes.features[0], {"best": self._episodes.best()[0]}

    def step(self, action: Singles) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        reward, info = float(episodes.advance(action)[0]), {"best": episodes.best()[0]}
        return episodes.features[0], reward, episodes.search.finished, False, info


@dataclass
class _Cohort:
    """The episodes that began together. One that is reset early runs on, but is not ``live``."""

    episodes: _EpisodeBatch
    places: Ints
    live: Bools


class ControlVectorEnv(VectorEnv[Singles, Singles, Array]):
    """Many such environments in compiled batches, with the results of ``SyncVectorEnv``."""

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self, num_envs: int = 1, max_episode_steps: int | None = None, **settings: Any
    ) -> None:
        self.num_envs, self._episodes = (
            whole_number("num_envs", num_envs, 1),
            _EpisodeBatch(**settings),
        )
        self.single_observation_space = self._episodes.observations
        self.single_action_space = self._episodes.actions
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._most_steps = max(max_episode_steps or 0, 0) or np.inf
        self._generators = [seeding.np_random()[0] for _ in range(num_envs)]
        self._cohorts: list[_Cohort] = []
        self._steps, self._ended = np.zeros(num_envs, int), np.zeros(num_envs, bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Singles, dict[str, Any]]:
        count = self.num_envs
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + count)
        seeds = [None] * count if seed is None else list(seed)
        mask = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if len(seeds) != count or mask.shape != (count,) or mask.dtype != bool:
            raise InputError(f"give a seed, and a boolean in reset_mask, for each of {count}")
        if not (self._cohorts or mask.all()):
            raise InputError("the first reset must be of every environment")
        for place in np.flatnonzero(mask):
            if seeds[place] is not None:
                self._generators[place] = seeding.np_random(seeds[place])[0]
        self._restart(mask)
        observations, best = self._current()
        return observations, {"best": np.where(mask, best, 0.0), "_best": mask.copy()}

    def step(self, actions: Singles) -> tuple[Singles, Array, Array, Array, dict[str, Any]]:
        if not self._cohorts:
            raise gymnasium.error.ResetNeeded("call reset before step")
        actions = np.reshape(actions, (self.num_envs, -1))
        rewards, terminated = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        for cohort in self._cohorts:
            if (going := cohort.live & ~self._ended[cohort.places]).any():
                earned = cohort.episodes.advance(
                    np.where(going[:, None], actions[cohort.places], 0)
                )
                rewards[cohort.places[going]] = earned[going]
                terminated[cohort.places[going]] = cohort.episodes.search.finished
        self._steps += 1
        self._restart(self._ended.copy())
        truncated = self._steps >= self._most_steps
        self._ended = terminated | truncated
        observations, best = self._current()
        info = {"best": best, "_best": np.ones(self.num_envs, bool)}
        return observations, rewards, terminated, truncated, info

    def _restart(self, mask: Bools) -> None:
        if not len(places := np.flatnonzero(mask)):
            return
        for cohort in self._cohorts:
            cohort.live &= ~mask[cohort.places]
        episodes = self._episodes.start([self._generators[place] for place in places])
        self._cohorts = [cohort for cohort in self._cohorts if cohort.live.any()]
        self._cohorts.append(_Cohort(episodes, places, np.ones(len(places), bool)))
        self._steps[places], self._ended[places] = 0, False

    def _current(self) -> tuple[Singles, Floats]:
        """Each environment's observation and best value."""
        observations = np.empty((self.num_envs, *self._episodes.observations.shape), np.float32)
        best = np.empty(self.num_envs)
        # Later cohorts overwrite the places that they took over.
        for cohort in self._cohorts:
            observations[cohort.places] = cohort.episodes.features
            best[cohort.places] = cohort.episodes.best()
        return observations, best


gymnasium.register(
    "pcmpi/Control-v0", f"{__name__}:ControlEnv", vector_entry_point=f"{__name__}:ControlVectorEnv"
)
