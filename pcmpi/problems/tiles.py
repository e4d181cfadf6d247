"""SIMD tiles of candidates, of shape (variable, lane), for the kernels of continuous functions."""

import functools

import numpy as np

from pcmpi.core.arrays import Floats, aligned_zeros
from pcmpi.core.kernel import kernel
from pcmpi.core.lanes import WIDTH, Lanes, full, load, store


@functools.cache
def scratch_tiles(dimension: int) -> Floats:
    """Three tiles. Threads can share them, since a kernel holds the interpreter's lock."""
    return aligned_zeros(3, dimension, WIDTH)


@kernel(inline=True)
def pack(columns: Floats, first: int, tile: Floats) -> None:
    """Fill a tile from (run, dimension, individual), across the ends of runs."""
    runs, dimension, population = columns.shape
    run, individual = divmod(first, population)
    filled = 0
    while filled < WIDTH and run < runs:
        taken = min(WIDTH - filled, population - individual)
        for d in range(dimension):
            if taken == WIDTH:
                store(tile, d, load(columns[run, d, individual:], 0))
            else:
                for k in range(taken):
                    tile[d, np.uint64(filled + k)] = columns[run, d, np.uint64(individual + k)]
        filled, run, individual = filled + taken, run + 1, 0


@kernel(inline=True)
def unpack(values: Lanes, first: int, tile: Floats, costs: Floats) -> None:
    """Write the costs of the candidates that ``pack`` took. The tile is overwritten."""
    store(tile, 0, values)
    for lane in range(min(WIDTH, costs.size - first)):
        costs.flat[first + lane] = tile[0, lane]


@kernel(inline=True)
def multiply(matrix: Floats, first: int, stop: int, source: Floats, image: Floats) -> None:
    """image = matrix[first:stop] @ source. Two rows at once share each load."""
    for row in range(first, stop, 2):
        neighbour = min(row + 1, stop - 1)
        one, two = full(0.0), full(0.0)
        for column in range(matrix.shape[1]):
            value = load(source, column)
            one += matrix[np.uint64(row), column] * value
            two += matrix[np.uint64(neighbour), column] * value
        store(image, row - first, one)
        store(image, neighbour - first, two)
