"""Cholesky factors for kernels, which call no BLAS.

A matrix of one column stands for a diagonal one, so that the same loops serve both.
"""

import math

from pcmpi.core.arrays import Floats
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import full, load, store

_LEAST_PIVOT = 1e-15
"""As a share of its diagonal entry. Below it, rounding has made the matrix indefinite."""


@kernel(inline=True)
def first_column(matrix: Floats, row: int) -> int:
    """The column that a row's first entry belongs to."""
    return row if matrix.shape[1] == 1 else 0


@kernel(inline=True, sums=True)
def dot(one: Floats, other: Floats, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += one[k] * other[k]
    return total


@kernel(inline=True)
def factorise(matrix: Floats, factor: Floats) -> None:
    """Write the lower triangular ``factor`` of a symmetric matrix, from its lower triangle."""
    for i in range(len(matrix)):
        last = i - first_column(matrix, i)
        for j in range(last):
            factor[i, j] = (matrix[i, j] - dot(factor[i], factor[j], j)) / factor[j, j]
        pivot = matrix[i, last] - dot(factor[i], factor[i], last)
        factor[i, last] = math.sqrt(max(abs(pivot), _LEAST_PIVOT * abs(matrix[i, last]) + 1e-200))


@kernel(inline=True)
def times_factor(factor: Floats, tile: Floats, image: Floats) -> None:
    """image = factor @ tile"""
    for i in range(len(factor)):
        first, total = first_column(factor, i), full(0.0)
        for j in range(i + 1 - first):
            total += factor[i, j] * load(tile, first + j)
        store(image, i, total)


@kernel(inline=True)
def over_factor(factor: Floats, image: Floats, tile: Floats) -> None:
    """Solve factor @ tile = image."""
    for i in range(len(factor)):
        first, rest = first_column(factor, i), load(image, i)
        for j in range(i - first):
            rest -= factor[i, j] * load(tile, first + j)
        store(tile, i, rest * (1.0 / factor[i, i - first]))
