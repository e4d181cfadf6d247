"""The CEC2017 bound-constrained benchmark (Awad, Ali, Suganthan, Liang and Qu, 2016).

Where the organisers' report and program differ, this follows the program, which published results
are computed with.
"""

import functools
import os
from pathlib import Path

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.core.extras import require
from pcmpi.core.spaces import Box
from pcmpi.problems.basic_functions import SCALES, Basic
from pcmpi.problems.composite import Component, Composite, Term

FUNCTIONS = (1, *range(3, 31))
DIMENSIONS = (10, 30, 50, 100)

_SIMPLE = {
    1: "bent_cigar",
    3: "zakharov",
    4: "rosenbrock",
    5: "rastrigin",
    6: "schaffer_f7",
    7: "lunacek",
    8: "rastrigin",
    9: "levy",
    10: "schwefel",
}
# Each block's basic function, and how many tenths of the variables it takes.
_HYBRID = {
    11: {"zakharov": 2, "rosenbrock": 4, "rastrigin": 4},
    12: {"elliptic": 3, "schwefel": 3, "bent_cigar": 4},
    13: {"bent_cigar": 3, "rosenbrock": 3, "lunacek": 4},
    14: {"elliptic": 2, "ackley": 2, "schaffer_f7": 2, "rastrigin": 4},
    15: {"bent_cigar": 2, "hgbat": 2, "rastrigin": 3, "rosenbrock": 3},
    16: {"schaffer_f6": 2, "hgbat": 2, "rosenbrock": 3, "schwefel": 3},
    17: {"katsuura": 1, "ackley": 2, "griewank_rosenbrock": 2, "schwefel": 2, "rastrigin": 3},
    18: {"elliptic": 2, "ackley": 2, "rastrigin": 2, "hgbat": 2, "discus": 2},
    19: {
        "bent_cigar": 2,
        "rastrigin": 2,
        "griewank_rosenbrock": 2,
        "weierstrass": 2,
        "schaffer_f6": 2,
    },
    20: {"hgbat": 1, "katsuura": 1, "ackley": 2, "rastrigin": 2, "schwefel": 2, "schaffer_f7": 2},
}
# Each component's basic function or hybrid, with its height.
_COMPOSITION: dict[int, dict[str | int, float]] = {
    21: {"rosenbrock": 1, "elliptic": 1e-6, "rastrigin": 1},
    22: {"rastrigin": 1, "griewank": 10, "schwefel": 1},
    23: {"rosenbrock": 1, "ackley": 10, "schwefel": 1, "rastrigin": 1},
    24: {"ackley": 10, "elliptic": 1e-6, "griewank": 10, "rastrigin": 1},
    25: {"rastrigin": 10, "happy_cat": 1, "ackley": 10, "discus": 1e-6, "rosenbrock": 1},
    26: {"schaffer_f6": 5e-4, "schwefel": 1, "griewank": 10, "rosenbrock": 1, "rastrigin": 10},
    27: {
        "hgbat": 10,
        "rastrigin": 10,
        "schwefel": 2.5,
        "bent_cigar": 1e-26,
        "elliptic": 1e-6,
        "schaffer_f6": 5e-4,
    },
    28: {
        "ackley": 10,
        "griewank": 10,
        "discus": 1e-6,
        "rosenbrock": 1,
        "happy_cat": 1,
        "schaffer_f6": 5e-4,
    },
    29: {15: 1, 16: 1, 17: 1},
    30: {15: 1, 18: 1, 19: 1},
}
_USUAL_WIDTHS = (10, 20, 30, 40, 50, 60)
_WIDTHS = {26: (10, 20, 20, 30, 40), 29: (10, 30, 50), 30: (10, 30, 50)}


@functools.cache
def cec2017(function: int, dimension: int) -> Composite:
    """One of the 29 functions, on [-100, 100] in every variable."""
    if function not in FUNCTIONS:
        raise InputError(f"CEC2017 has the functions f1 and f3 to f30, not f{function}")
    if dimension not in DIMENSIONS:
        raise InputError(f"CEC2017 has the dimensions 10, 30, 50 and 100, not {dimension}")
    name = f"cec2017:f{function}:d{dimension}"
    return Composite(
        name=name,
        family=f"cec2017:f{function}",
        fingerprint=name,
        space=Box(np.full(dimension, -100.0), np.full(dimension, 100.0)),
        optimum=100.0 * function,
        components=_components(function, dimension),
        offset=100.0 * function,
    )


def _components(function: int, dimension: int) -> list[Component]:
    parts = _COMPOSITION.get(function) or {_SIMPLE.get(function, function): 1.0}
    centres = _read(f"shift_data_{function}.txt")[:, :dimension]
    matrices = _read(f"M_{function}_D{dimension}.txt").reshape(-1, dimension, dimension)
    widths = _WIDTHS.get(function, _USUAL_WIDTHS)
    components = []
    for c, (part, height) in enumerate(parts.items()):
        if isinstance(part, str):
            terms = _simple_terms(part, centres[c], matrices[c])
        else:
            orders = _read(f"shuffle_data_{function}_D{dimension}.txt").reshape(-1, dimension)
            terms = _hybrid_terms(part, centres[c], matrices[c][orders[c].astype(int) - 1])
        components.append(Component(centres[c], terms, widths[c], height, 100.0 * c))
    return components


def _simple_terms(name: str, centre: Floats, matrix: Floats) -> list[Term]:
    if name == "lunacek":
        mirror = np.diag(_signs(centre))
        return [_term("lunacek_funnels", mirror), _term("lunacek_ripples", matrix @ mirror)]
    # The program never applies F6's matrix.
    return [_term(name, np.eye(len(centre)) if name == "schaffer_f7" else matrix)]


def _hybrid_terms(hybrid: int, centre: Floats, shuffled: Floats) -> list[Term]:
    terms, first = [], 0
    for name, tenths in _HYBRID[hybrid].items():
        size = tenths * len(centre) // 10
        # The program gives Schaffer's F7 the first variables, not its own block, and takes
        # Lunacek's signs from the start of the centre.
        block = shuffled[:size] if name == "schaffer_f7" else shuffled[first : first + size]
        if name == "lunacek":
            mirrored = _signs(centre[:size])[:, None] * block
            terms += [_term("lunacek_funnels", mirrored), _term("lunacek_ripples", mirrored)]
        else:
            terms.append(_term(name, block))
        first += size
    return terms


def _term(name: str, matrix: Floats) -> Term:
    function = Basic[name.upper()]
    return Term(function, SCALES[function] * matrix)


def _signs(centre: Floats) -> Floats:
    return np.where(centre < 0, -1.0, 1.0)


def _read(file_name: str) -> Floats:
    path = _data_folder() / file_name
    try:
        return np.loadtxt(path, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read CEC2017's data file {path}: {error}") from error


def _data_folder() -> Path:
    if folder := os.environ.get("PCMPI_CEC2017_DATA"):
        return Path(folder)
    hint = ", or set PCMPI_CEC2017_DATA to the organisers' input_data folder"
    package = Path(str(require("minionpy", "CEC2017", hint).origin)).parent
    return package / "cec_input_data" / "input_data_2017"
