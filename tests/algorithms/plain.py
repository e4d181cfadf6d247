"""HCLPSO and FSS, written straight from their equations, one individual at a time."""

import numpy as np


def hclpso(function, dimension, size, iterations, rng, w, c, c1, c2):
    x = rng.uniform(-100, 100, (size, dimension))
    v = rng.uniform(-40, 40, (size, dimension))
    p, p_cost = x.copy(), function(x)
    teachers, stalled = np.zeros((size, dimension), int), np.full(size, 5)
    for _ in range(iterations):
        g = p[p_cost.argmin()]
        for i in range(size):
            explores = i < size // 2
            if stalled[i] >= 5:
                others = [j for j in range(size // 2 if explores else size) if j != i]
                chance = 0.25 * (np.exp(10 * i / (size - 1)) - 1) / (np.exp(10) - 1)
                teachers[i], stalled[i] = i, 0
                for d in np.flatnonzero(rng.random(dimension) < chance):
                    teachers[i, d] = min(rng.choice(others, 2), key=p_cost.__getitem__)
                if (teachers[i] == i).all():
                    teachers[i, rng.integers(dimension)] = rng.choice(others)
            lesson = rng.random(dimension) * (p[teachers[i], range(dimension)] - x[i])
            social = rng.random(dimension) * (g - x[i])
            v[i] = np.clip(
                w * v[i] + (c * lesson if explores else c1 * lesson + c2 * social), -40, 40
            )
        x = np.clip(x + v, -100, 100)
        cost = function(x)
        better = cost < p_cost
        p[better], p_cost[better], stalled = (
            x[better],
            cost[better],
            np.where(better, 0, stalled + 1),
        )
    return p_cost.min()


def fss(
    function, dimension, size, iterations, rng, individual_step, volitive_step, by_weight=False
):
    x = rng.uniform(-100, 100, (size, dimension))
    cost, weight = function(x), np.full(size, 2500.0)
    best = cost.min()
    for _ in range(iterations):
        trial = np.clip(x + rng.uniform(-1, 1, x.shape) * individual_step * 200, -100, 100)
        gain = np.maximum(cost - function(trial), 0)
        best = min(best, (cost - gain).min())
        moves = (trial - x) * (gain > 0)[:, None]
        x = x + moves
        if gain.any():
            weight += gain / gain.max()
            x = np.clip(x + gain @ moves / gain.sum(), -100, 100)
        outwards = x - weight @ x / weight.sum()
        outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
        step = -volitive_step if by_weight and not gain.any() else volitive_step
        x = np.clip(x - step * 200 * rng.random((size, 1)) * outwards, -100, 100)
        cost = function(x)
        best = min(best, cost.min())
    return best
