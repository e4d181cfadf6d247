"""Running trained policies, without torch."""

import math
from itertools import pairwise

import numpy as np

from pcmpi.controllers.tilting import Tilting
from pcmpi.core.arrays import Array, Bools, Floats, Ints, Keys, Singles
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.policy import Architecture
from pcmpi.core.protocols import Controller
from pcmpi.core.view import View


class Neural(Controller):
    """A stack of policies of one architecture, with weights of shape (member, weight).

    One policy is a stack of one. ``rows`` gives each run of a batch its row of the weights.
    """

    def __init__(
        self, architecture: Architecture, weights: Singles, rows: Ints | None = None
    ) -> None:
        self.architecture = architecture
        self.weights = np.ascontiguousarray(np.atleast_2d(weights), np.float32)
        self._rows = rows

    @classmethod
    def blank(cls, architecture: Architecture) -> "Neural":
        return cls(architecture, np.zeros(architecture.weight_count, np.float32))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, members: slice | Bools) -> "Neural":
        return Neural(self.architecture, self.weights[members])

    def pick(self, members: Ints) -> "Neural":
        if len(self) == 1:
            return self[:]
        rows = members if self._rows is None else self._rows[members]
        # Only the weights in use are kept, since the result may be sent to a worker.
        first, last = rows.min(), rows.max()
        return Neural(self.architecture, self.weights[first : last + 1], rows - first)

    def start(self, search: View) -> None:
        runs = len(search.seeds)
        self._members = np.zeros(runs, np.int64) if self._rows is None else self._rows
        self.architecture.require_state()
        self._state = search.state(self.architecture.state)
        if self._state.names != self.architecture.features:
            raise InputError(f"the policy's features are not those of {self.architecture.state!r}")
        self._sizes = np.array(self.architecture.sizes)
        self._ranges = np.array(self.architecture.ranges, float)
        self._parameters = np.empty((len(self._ranges), runs, 1))
        tilts = self.architecture.tilts
        self._tilting = Tilting(tilts, self._ranges) if tilts else None
        # Three more places than units let the kernel always take four inputs at once.
        widest = max(self.architecture.sizes) + 3
        self._scratch = np.zeros((2, widest), np.float32), np.zeros(widest, np.uint64)
        self._actions = np.empty((runs, self._sizes[-1]), np.float32)

    def act(self, search: View) -> Floats:
        architecture = self.architecture
        if decides := search.iteration % architecture.interval == 0:
            actions = self.decide(self._state.observe(), search)
            if self._tilting:
                self._tilting.decide(actions)
            else:
                stretch(actions, self._ranges, self._parameters)
        if self._tilting and (decides or architecture.resorts):
            self._parameters = self._tilting.values(search.costs)
        return self._parameters

    def decide(self, features: Singles, search: View) -> Singles:
        """(run, feature) to actions in [-1, 1], of shape (run, output)."""
        experts, actions = self.architecture.experts, self._actions
        if experts == 1:
            _forward(self.weights, self._members, self._sizes, features, *self._scratch, actions)
            return actions
        networks, blend = self.weights.reshape(len(self) * experts, -1), np.zeros_like(actions)
        for rows in self._members * experts + np.arange(experts)[:, None]:
            _forward(networks, rows, self._sizes, features, *self._scratch, actions)
            blend += networks[rows, -1:] * actions
        return blend.clip(-1, 1)


def activations(policy: Neural, features: Array) -> list[Floats]:
    """Each layer's output for (sample, feature)."""
    weights, signal, outputs = policy.weights[0].astype(float), features, []
    for inputs, width in pairwise(policy.architecture.sizes):
        layer, weights = np.split(weights, [(inputs + 1) * width])
        linear = signal @ layer[:-width].reshape(inputs, width) + layer[-width:]
        signal = np.maximum(linear, 0) if len(weights) else np.tanh(linear)
        outputs.append(signal)
    return outputs


@kernel
def stretch(actions: Singles, ranges: Floats, parameters: Floats) -> None:
    """Actions of shape (run, parameter) to values of shape (parameter, run, 1), by Eq. 4.3."""
    for run in range(len(actions)):
        for k in range(len(ranges)):
            # A diverged network gives NaN, which must not reach an algorithm.
            share = 0.5 + 0.5 * actions[run, k] if abs(actions[run, k]) <= 1.0 else 0.5
            low, high = ranges[k, 0], ranges[k, 1]
            parameters[k, run, 0] = min(low + share * (high - low), high)


@kernel
def _forward(
    weights: Singles,
    members: Ints,
    sizes: Ints,
    features: Singles,
    signals: Singles,
    rows: Keys,
    actions: Singles,
) -> None:
    """Each row of features through its member's network, with every sum in a fixed order."""
    signal, output = signals[0], signals[1]
    for run in range(len(features)):
        network, start = weights[members[run]], 0
        active = sizes[0]
        for i in range(active):
            signal[i], rows[i] = features[run, i], i
        for layer in range(1, len(sizes)):
            inputs, width = sizes[layer - 1], np.uint64(sizes[layer])
            matrix = network[start:]
            for j in range(width):
                output[j] = matrix[np.uint64(inputs) * width + j]
            for i in range(active, active + 3):
                signal[i], rows[i] = 0.0, 0
            for i in range(0, active, 4):
                a, b, c, d = signal[i], signal[i + 1], signal[i + 2], signal[i + 3]
                p, q = rows[i] * width, rows[i + 1] * width
                r, s = rows[i + 2] * width, rows[i + 3] * width
                for j in range(width):
                    pairs = a * matrix[p + j] + b * matrix[q + j]
                    output[j] += pairs + (c * matrix[r + j] + d * matrix[s + j])
            start += (inputs + 1) * sizes[layer]
            # Only the units that ReLU lets through go on to the next layer.
            active = 0
            for j in range(width):
                signal[np.uint64(active)], rows[np.uint64(active)] = output[j], j
                active += output[j] > 0
        for k in range(sizes[-1]):
            actions[run, k] = math.tanh(output[k])
