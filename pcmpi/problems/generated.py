"""Random continuous functions for training, so that a policy need not see any benchmark."""

import functools

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.core.seeds import derive
from pcmpi.core.spaces import Box
from pcmpi.problems.basic_functions import SCALES, Basic
from pcmpi.problems.composite import Component, Composite, Term

MAX_DIMENSION = 1000
# Each of these is least, and zero, at the origin.
_FUNCTIONS = [
    f for f in Basic if f not in (Basic.LEVY, Basic.LUNACEK_FUNNELS, Basic.LUNACEK_RIPPLES)
]
_STEEP = (Basic.BENT_CIGAR, Basic.DISCUS, Basic.ELLIPTIC, Basic.ZAKHAROV)


@functools.cache
def generated(number: int, dimension: int) -> Composite:
    """A basic function, a sum of several over blocks of variables, or a blend of such.

    Each has a random centre, scale, rotation and conditioning. The least value is 0.
    """
    if not 2 <= dimension <= MAX_DIMENSION:
        raise InputError(
            f"generated functions have 2 to {MAX_DIMENSION} variables, not {dimension}"
        )
    rng = np.random.default_rng(derive("generated", number, dimension))
    count = 1 if rng.random() < 0.72 else rng.integers(2, 6)
    components = []
    for place in range(count):
        terms = _terms(dimension, rng.random() < (0.55 if count == 1 else 0.2), rng)
        steep = count > 1 and any(term.function in _STEEP for term in terms)
        height = 10 ** rng.uniform(0, 1) * (1e-6 if steep else 1.0)
        width = 10.0 * (place + 1) * rng.uniform(0.8, 1.5)
        centre = rng.uniform(-85, 85, dimension)
        components.append(Component(centre, terms, width, height, 100.0 * place))
    name = f"generated:{number}:d{dimension}"
    box = Box(np.full(dimension, -100.0), np.full(dimension, 100.0))
    return Composite(
        name=name, family=name, fingerprint=name, space=box, optimum=0.0, components=components
    )


def _terms(dimension: int, in_blocks: bool, rng: np.random.Generator) -> list[Term]:
    matrix = linear_map(dimension, rng)
    blocks = min(int(rng.integers(2, 7)), dimension // 2) if in_blocks else 1
    functions = [_FUNCTIONS[k] for k in rng.choice(len(_FUNCTIONS), blocks, replace=False)]
    return [
        Term(function, SCALES[function] * 2 ** rng.uniform(-1, 1) * rows)
        for function, rows in zip(functions, np.array_split(matrix, blocks), strict=True)
    ]


def linear_map(dimension: int, rng: np.random.Generator) -> Floats:
    """Separable, rotated within groups of variables, or rotated as a whole; mildly stretched."""
    groups = rng.choice([dimension, max(dimension // 4, 1), 1], p=[0.1, 0.5, 0.4])
    rotation = np.zeros((dimension, dimension))
    for members in np.array_split(rng.permutation(dimension), groups):
        square = rng.standard_normal((len(members), len(members)))
        rotation[np.ix_(members, members)] = np.linalg.qr(square)[0]
    stretch = rng.choice([1, 2, 10]) ** rng.uniform(-0.5, 0.5, dimension)
    return stretch[:, None] * rotation
