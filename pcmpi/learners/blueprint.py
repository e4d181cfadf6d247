"""Policies with a structure that suits noisy results, stored as ordinary networks.

Final results are noisy, so a learner is quick only if it has few genes with clear effects.
Here an action is a schedule over the run, plus a linear response to the features,
plus a small free network. A gene of 1 is a typical step for each of them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from pcmpi.controllers.neural import Neural, activations
from pcmpi.core.arrays import Floats, Singles
from pcmpi.core.errors import InputError
from pcmpi.core.policy import Architecture, Tilt
from pcmpi.core.settings import Share
from pcmpi.learners.protocol import LearnerSettings
from pcmpi.tasks.protocol import Task

_LIFT = 4.0
"""Added to a feature, so that it passes a ReLU unchanged."""
_TILT_STEP = 1.5
"""A tilt moves half of a population each way, so it takes larger steps than a central action."""
_LEAST_VARIANCE = 0.05
"""Whitening amplifies no response as if its signal varied less than this."""


class Blueprint:
    """Maps genes to the weights of a network with one hidden layer.

    That layer holds a ramp for each piece of the schedule, a copy of each feature, and ``free``
    units of its own. Without a feature named ``progress`` the schedule is a constant.
    """

    def __init__(self, plain: Architecture, free: int, knots: int, feedback: float) -> None:
        self._inputs, self._outputs = len(plain.features), plain.sizes[-1]
        self._clock = plain.features.index("progress") if "progress" in plain.features else None
        self._times = np.linspace(-1, 1, 1 if self._clock is None else knots)
        self._free, self._feedback = free, feedback
        hidden = len(self._times) - 1 + self._inputs + free
        self.architecture = replace(plain, hidden=(hidden,))
        self._shapes = [
            (len(self._times), self._outputs),
            (self._inputs, self._outputs),
            (free, self._outputs),
            (self._inputs + 1, free),
        ]
        self._parameters = len(plain.parameters)
        self.knots = len(self._times)
        self.gains = np.where(np.arange(self._outputs) < self._parameters, 1, _TILT_STEP)
        """By output, what its genes are multiplied by."""
        self._fan_in = np.repeat([self._inputs, free], [self._inputs, free])

    def first_genes(self, ends: Floats, rng: np.random.Generator) -> Floats:
        """A plain schedule from one action to another, (2, parameter), without tilts."""
        line = np.linspace(ends[0], ends[1], len(self._times))
        genes = [np.zeros(shape) for shape in self._shapes]
        genes[0][:, : self._parameters] = np.arctanh(np.clip(line, -0.95, 0.95))
        genes[3] = 3 * rng.normal(size=genes[3].shape)
        return np.concatenate([part.ravel() for part in genes])

    def policies(self, genes: Floats) -> Neural:
        """From (member, gene)."""
        count, ramps = len(genes), len(self._times) - 1
        parts = np.split(genes, np.cumsum([np.prod(shape) for shape in self._shapes])[:-1], axis=1)
        knots, linear, mixing, free = (
            part.reshape(count, *shape) for part, shape in zip(parts, self._shapes, strict=True)
        )
        linear = linear * (self._feedback / np.sqrt(self._inputs))
        mixing = mixing * (self._feedback / np.sqrt(max(self._free, 1)))
        # Each layer is its matrix, with the biases as one more row.
        fixed = np.zeros((count, self._inputs + 1, ramps + self._inputs))
        fixed[:, :-1, ramps:], fixed[:, -1, ramps:] = np.eye(self._inputs), _LIFT
        if ramps:
            fixed[:, self._clock, :ramps], fixed[:, -1, :ramps] = 1, -self._times[:-1]
        first = np.concatenate([fixed, free * (0.6 / np.sqrt(self._inputs))], axis=2)
        slopes = np.diff(knots, axis=1) * (ramps / 2)
        bends = np.diff(slopes, axis=1, prepend=0)
        biases = knots[:, :1] - _LIFT * linear.sum(axis=1, keepdims=True)
        second = np.concatenate([bends, linear, mixing, biases], axis=1)
        second *= self.gains
        weights = np.hstack([first.reshape(count, -1), second.reshape(count, -1)])
        return Neural(self.architecture, weights.astype(np.float32))

    def signals(self, features: Singles) -> Singles:
        """Along the last axis, what the genes of the schedule and the linear response multiply."""
        scaled = features * (self._feedback / np.sqrt(self._inputs))
        return np.concatenate([self._schedule(features), scaled], axis=-1, dtype=np.float32)

    def logits(self, genes: Floats, signals: Singles) -> Singles:
        """The actions before their tanh, of a policy without free units."""
        return signals @ (genes.reshape(-1, self._outputs) * self.gains).astype(np.float32)

    def _schedule(self, features: Singles) -> Floats:
        """Each knot's weight at the time of these features."""
        clock = np.zeros(features.shape[:-1]) if self._clock is None else features[..., self._clock]
        return np.stack([np.interp(clock, self._times, hat) for hat in np.eye(self.knots)], axis=-1)

    def whitening(self, genes: Floats, features: Singles) -> Floats:
        """A matrix for ``steps``, from (sample, feature) that the policy of these genes saw.

        The features are strongly correlated with each other and with time, so isotropic steps would
        explore few directions and disturb the schedule. Whitened steps explore all directions
        equally, and leave the mean action at each time unchanged.
        """
        knots, schedule = self.knots, self._schedule(features)
        signals = activations(self.policies(genes[None]), features)[0][:, knots - 1 :]
        signals[:, : self._inputs] -= _LIFT
        trend = np.linalg.lstsq(schedule, signals)[0]
        rest = signals - schedule @ trend
        variances, axes = np.linalg.eigh(rest.T @ rest / len(rest))
        damped = variances + _LEAST_VARIANCE
        # The symmetric root does not depend on the signs that eigh happens to choose.
        root = (axes / np.sqrt(damped * max((variances / damped).sum(), 1))) @ axes.T
        matrix = np.eye(knots + len(root))
        matrix[:knots, knots:] = -self._feedback * trend @ root
        matrix[knots:, knots:] = np.sqrt(self._fan_in)[:, None] * root
        return matrix

    def steps(self, draws: Floats, whitening: Floats) -> Floats:
        """(member, gene) draws, with those for the output layer whitened."""
        output, rest = np.split(draws, [len(whitening) * self._outputs], axis=1)
        whitened = whitening @ output.reshape(len(draws), -1, self._outputs)
        return np.hstack([whitened.reshape(len(draws), -1), rest])


class BlueprintSettings(LearnerSettings):
    """What the learners of structured policies share."""

    knots: int = Field(default=4, ge=2, le=100)
    tilts: tuple[Tilt, ...] = ()
    """Orders of the population along which each individual gets its own values."""
    resort: bool = False
    """Whether the tilts follow the population's order in every iteration, not only at decisions."""
    human_share: Share = 1.0
    """Where the schedule starts, between the middle of each range and the published values."""

    @property
    def fixed_tilts(self) -> tuple[Tilt, ...]:
        """Those that need no feedback from the search."""
        return tuple(tilt for tilt in self.tilts if tilt == "index")

    def blueprint(self, task: Task) -> Blueprint:
        raise NotImplementedError

    def structure(self, task: Task, free: int, feedback: float) -> Blueprint:
        tilts = tuple(dict.fromkeys(self.tilts))
        resorts = self.resort and tilts != self.fixed_tilts
        plain = replace(super().architecture(task), tilts=tilts, resorts=resorts)
        return Blueprint(plain, free, self.knots, feedback)

    def architecture(self, task: Task) -> Architecture:
        return self.blueprint(task).architecture

    def check(self, tasks: Sequence[Task]) -> None:
        super().check(tasks)
        if self.tilts and not tasks[0].per_individual:
            raise InputError(f"{tasks[0].setup.algorithm} has no values per individual to tilt")


def human_actions(task: Task) -> Floats:
    """(2, parameter): the human schedule's ends as actions, or 0 where a range leaves them out."""
    return _as_actions(task, [p.human for p in task.parameters])


def starting_actions(task: Task) -> Floats:
    """As ``human_actions``. Where that schedule is constant, textbook constants replace it."""
    if not task.textbook or any(p.human[0] != p.human[1] for p in task.parameters):
        return human_actions(task)
    return _as_actions(task, [(task.textbook[p.name],) * 2 for p in task.parameters])


def _as_actions(task: Task, ends: Sequence[tuple[float, ...]]) -> Floats:
    actions = np.zeros((2, len(ends)))
    for column, (p, values) in enumerate(zip(task.parameters, ends, strict=True)):
        if p.low <= min(values) <= max(values) <= p.high and p.low < p.high:
            actions[:, column] = np.interp(values, (p.low, p.high), (-1, 1))
    return actions
