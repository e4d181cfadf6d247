"""TSPLIB files of symmetric and asymmetric instances (Reinelt, 1991)."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.problems.distances import TSPLIB, matrix
from pcmpi.problems.files.text import Line, is_number
from pcmpi.problems.tsp import MAX_CITIES, MAX_MATRIX_CITIES, Salesman, salesman

_KEYWORD = re.compile(r'[\s"]*([A-Za-z_]+)[\s:=,;"]*(.*?)[\s,;"]*')


# Which (row, column) a format lists, row by row. A triangle by columns is the other one by rows.
_FORMATS: dict[str, Callable[..., np.ndarray]] = {
    "FULL_MATRIX": lambda row, column: row + column >= 0,
    "UPPER_ROW": np.less,
    "LOWER_ROW": np.greater,
    "UPPER_DIAG_ROW": np.less_equal,
    "LOWER_DIAG_ROW": np.greater_equal,
    "UPPER_COL": np.greater,
    "LOWER_COL": np.less,
    "UPPER_DIAG_COL": np.greater_equal,
    "LOWER_DIAG_COL": np.less_equal,
}


@dataclass
class _Entry:
    line: Line
    value: str
    data: list[Line] = field(default_factory=list)


def is_tsplib(lines: list[Line]) -> bool:
    signs = r'(?i)[\s"]*(EDGE_WEIGHT_|NODE_COORD_SECTION|DIMENSION[\s"]*:)'
    return any(re.match(signs, line.text) for line in lines[:100])


def read_tsplib(name: str, lines: list[Line]) -> Salesman:
    entries = _entries(lines)

    def entry(key: str) -> _Entry:
        if key not in entries:
            raise lines[-1].error(f"the file ends without {key}")
        return entries[key]

    if (kind := entries.get("TYPE")) and not kind.value.startswith(("TSP", "ATSP")):
        raise kind.line.error(f"TYPE {kind.value} is not supported, only TSP and ATSP")
    if fixed := entries.get("FIXED_EDGES_SECTION"):
        raise fixed.line.error("fixed edges are not supported")
    size, measure = entry("DIMENSION"), entry("EDGE_WEIGHT_TYPE")
    cities = size.line.value(size.value)
    most = MAX_MATRIX_CITIES if measure.value == "EXPLICIT" else MAX_CITIES
    if not (3 <= cities <= most and cities.is_integer()):
        raise size.line.error(f"a tour takes 3 to {most:,} cities, not {size.value}")
    if measure.value == "EXPLICIT":
        distances = _matrix(entry("EDGE_WEIGHT_FORMAT"), entry("EDGE_WEIGHT_SECTION"), int(cities))
        if not (kind and kind.value.startswith("A")) and (distances != distances.T).any():
            raise measure.line.error("the weights are not symmetric; if so meant, write TYPE: ATSP")
        display = entries.get("DISPLAY_DATA_SECTION")
        return salesman(name, distances, _coordinates(display, int(cities)) if display else None)
    if measure.value not in TSPLIB:
        known = ", ".join([*TSPLIB, "EXPLICIT"])
        raise measure.line.error(f"EDGE_WEIGHT_TYPE {measure.value} is not supported, only {known}")
    coordinates = _coordinates(
        entry("NODE_COORD_SECTION"), int(cities), 2 + ("3D" in measure.value)
    )
    return salesman(name, matrix(TSPLIB[measure.value], coordinates), coordinates)


def _entries(lines: list[Line]) -> dict[str, _Entry]:
    entries: dict[str, _Entry] = {}
    section = None
    for line in lines:
        first = line.words()[0]
        if section and is_number(first):
            section.data.append(line)
        elif match := _KEYWORD.fullmatch(line.text):
            key = match[1].upper()
            if key == "EOF":
                break
            entries[key] = _Entry(line, match[2].upper())
            section = entries[key] if key.endswith("_SECTION") else None
        elif section and not first.startswith("#"):
            raise line.error(f"expected a number, not {first[:40]!r}")
    return entries


def _coordinates(section: _Entry, cities: int, axes: int = 2) -> Floats:
    coordinates = np.full((cities, axes), np.nan)
    for line in section.data:
        values = line.values()
        if len(values) != 1 + axes:
            raise line.error(
                f"expected a city's number and {axes} coordinates, but found {len(values)} numbers"
            )
        city = int(values[0]) - 1
        if city + 1 != values[0] or not 0 <= city < cities or not np.isnan(coordinates[city, 0]):
            raise line.error(f"cities must be numbered 1 to {cities}, each once")
        coordinates[city] = values[1:]
    if len(section.data) < cities:
        last = [section.line, *section.data][-1]
        raise last.error(f"the section ends after {len(section.data)} of {cities} cities")
    return coordinates


def _matrix(layout: _Entry, section: _Entry, cities: int) -> Floats:
    if layout.value not in _FORMATS:
        raise layout.line.error(f"EDGE_WEIGHT_FORMAT {layout.value} is not supported")
    listed = _FORMATS[layout.value](*np.ogrid[:cities, :cities])
    weights = np.concatenate([[], *(line.values() for line in section.data)])
    last = [section.line, *section.data][-1]
    if len(weights) != listed.sum():
        raise last.error(f"the section has {len(weights):,} weights, not {listed.sum():,}")
    distances = np.zeros((cities, cities))
    distances[listed] = weights
    distances = np.where(listed, distances, distances.T)
    np.fill_diagonal(distances, 0)
    if (distances < 0).any():
        raise section.line.error("no weight may be negative")
    return distances
