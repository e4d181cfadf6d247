"""Stacks of ReLU networks in torch, with their gradients and Adam written out.

For networks this small, autograd and ``torch.optim`` cost several times the arithmetic.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pcmpi.core.policy import initial_weights

Layers = list[tuple[Tensor, Tensor]]
_relu_gradient = torch.ops.aten.threshold_backward.default


class Networks:
    """Networks of one shape that run side by side, with their target networks.

    All numbers live in ``memory``, whose rows are the weights, the target's weights and Adam's two
    moments. With one member, a row has the layout of a stored policy.
    """

    def __init__(
        self, sizes: tuple[int, ...], members: int, rng: np.random.Generator, device: str
    ) -> None:
        self._sizes, self._members = sizes, members
        count = members * sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
        self.memory = torch.zeros((4, count), device=device)
        self.weights, self.target_weights, self._mean, self._square = self.memory
        self.gradient, self._scratch, self._decayed = torch.zeros((3, count), device=device)
        self.layers, self.target = self._split(self.weights), self._split(self.target_weights)
        self._gradients = self._split(self.gradient)
        for member in range(members):
            fresh = torch.from_numpy(initial_weights(sizes, rng))
            parts = [part[member] for layer in self.layers for part in layer]
            for part, values in zip(parts, fresh.split([p.numel() for p in parts]), strict=True):
                part.copy_(values.view_as(part))
        self.target_weights.copy_(self.weights)
        self.first = [(matrix[:1], bias[:1]) for matrix, bias in self.layers]
        for matrix, _ in self._split(self._decayed):
            matrix.fill_(1.0)

    def _split(self, flat: Tensor) -> Layers:
        shapes = [(self._members, n, o) for i, o in pairwise(self._sizes) for n in (i, 1)]
        parts = flat.split([math.prod(shape) for shape in shapes])
        views = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))

    def find_gradient(self, signals: list[Tensor], slope: Tensor) -> None:
        """Fill ``gradient``, given ``forward``'s signals and the loss's slope at the output."""
        for layer in reversed(range(len(self.layers))):
            matrix, bias = self._gradients[layer]
            torch.bmm(signals[layer].mT, slope, out=matrix)
            torch.sum(slope, 1, keepdim=True, out=bias)
            if layer:
                slope = _back(slope, self.layers[layer][0], signals[layer])

    def regress(self, inputs: Tensor, targets: Tensor, importance: Tensor | None = None) -> Tensor:
        """Fill ``gradient`` for the mean squared error. Gives the errors, (member, batch, 1)."""
        signals, scale = forward(self.layers, inputs), 2 / len(inputs)
        errors = signals[-1].sub_(targets)
        self.find_gradient(signals, errors * (scale if importance is None else importance * scale))
        return errors

    def descend(self, step: int, rate: float, l2: float, adam: tuple[float, float, float]) -> None:
        """Adam's ``step``-th step, from 1. The L2 penalty leaves biases alone."""
        first, second, epsilon = adam
        self.gradient.addcmul_(self.weights, self._decayed, value=l2)
        self._mean.lerp_(self.gradient, 1 - first)
        self._square.mul_(second).addcmul_(self.gradient, self.gradient, value=1 - second)
        correction = math.sqrt(1 - second**step)
        torch.sqrt(self._square, out=self._scratch).add_(epsilon * correction)
        self.weights.addcdiv_(
            self._mean, self._scratch, value=-rate * correction / (1 - first**step)
        )

    def follow(self, tau: float) -> None:
        self.target_weights.lerp_(self.weights, tau)


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Moments of dead units decay into denormals, which are many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def forward(layers: Layers, inputs: Tensor) -> list[Tensor]:
    """For inputs of shape (batch, size): each layer's input, then the linear output.

    All have the shape (member, batch, size).
    """
    signals = [inputs.expand(len(layers[0][0]), -1, -1)]
    for matrix, bias in layers[:-1]:
        signals.append(torch.baddbmm(bias, signals[-1], matrix).relu_())
    matrix, bias = layers[-1]
    return [*signals, torch.baddbmm(bias, signals[-1], matrix)]


def input_slope(layers: Layers, signals: list[Tensor], slope: Tensor, inputs: slice) -> Tensor:
    """The loss's slope at some of the inputs, given its slope at the output."""
    for layer in range(len(layers) - 1, 0, -1):
        slope = _back(slope, layers[layer][0], signals[layer])
    return torch.bmm(slope, layers[0][0][:, inputs].mT)


def _back(slope: Tensor, matrix: Tensor, signal: Tensor) -> Tensor:
    return _relu_gradient(torch.bmm(slope, matrix.mT), signal, 0)
