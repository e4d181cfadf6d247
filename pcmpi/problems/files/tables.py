"""CSV files of cities or of items."""

import csv
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.problem import Problem
from pcmpi.problems.files.text import Line, is_number
from pcmpi.problems.knapsack import knapsack
from pcmpi.problems.tsp import require_cities, salesman, squared_distances

_COLUMNS = {
    "x": "x",
    "y": "y",
    "profit": "profit",
    "profits": "profit",
    "value": "profit",
    "values": "profit",
    "weight": "weight",
    "weights": "weight",
    "capacity": "capacity",
}
_SEPARATORS = (",", ";", "\t", "|", " ")


@dataclass(frozen=True)
class _Sheet:
    lines: list[Line]
    separator: str
    header: int
    columns: dict[str, int]

    def cells(self, line: Line) -> list[str]:
        return _split(line, self.separator)

    def number(self, line: Line, cell: str) -> float:
        cell = cell.replace("\N{MINUS SIGN}", "-")
        # Spreadsheets that write decimal commas separate their cells by something else.
        if either := re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", cell):
            usual = {"."} if self.separator != ";" else set()
            if (self._decimal_marks or usual) != {either[1]}:
                raise line.error(f"{cell!r} could be a decimal or thousands; write it plainly")
        return line.value(cell if self.separator == "," else cell.replace(",", "."))

    def column(self, name: str, optional: bool = False) -> Floats:
        width = len(self.cells(self.lines[self.header]))
        values = []
        for line in self.rows:
            cells = self.cells(line)
            if any(cells[width:]):
                raise line.error(f"the row has {len(cells)} cells, but the header {width}")
            cell = cells[self.columns[name]] if self.columns[name] < len(cells) else ""
            if not cell and not optional:
                raise line.error(f"the row has no {name}")
            if cell:
                values.append(self.number(line, cell))
                if values[-1] < 0 and name not in "xy":
                    raise line.error(f"the {name} is negative")
        return np.array(values)

    @cached_property
    def rows(self) -> list[Line]:
        rows = []
        for line in self.lines[self.header + 1 :]:
            first = line.words()[0].lower()
            if first.rstrip(":") in ("total", "totals", "sum"):
                raise line.error("this looks like a row of totals; delete or rename it")
            if not (re.match(r"#(\s|$)", line.text) or first.rstrip(":") == "capacity"):
                rows.append(line)
        return rows

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those in cells where they cannot be marks of thousands."""
        plain = r"[-+]?(?:\d+([.,])(?:\d{1,2}|\d{4,})|(?:0|\d{4,})([.,])\d+)"
        matches = (re.fullmatch(plain, cell) for line in self.rows for cell in self.cells(line))
        return {"."} if self.separator == "," else {m[1] or m[2] for m in matches if m}


def read_sheet(name: str, lines: list[Line], overweight: str) -> Problem:
    """Columns x and y are cities, at exact Euclidean distances. Profit and weight are items."""
    sheet = _find_header(lines)
    if "x" in sheet.columns and "y" in sheet.columns:
        require_cities(str(lines[0].path), len(sheet.rows))
        coordinates = np.column_stack([sheet.column("x"), sheet.column("y")])
        return salesman(name, np.sqrt(squared_distances(coordinates)), coordinates)
    return knapsack(
        name, sheet.column("profit"), sheet.column("weight"), _capacity(sheet), overweight
    )


def _split(line: Line, separator: str) -> list[str]:
    text = line.text.strip() if separator == " " else line.text
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error as error:
        raise line.error(str(error)) from error


def _find_header(lines: list[Line]) -> _Sheet:
    for place, line in enumerate(lines[:100]):
        for separator in _SEPARATORS:
            # A unit may follow the name, as in "Weight (kg)".
            names = [
                _COLUMNS.get(re.sub(r"\s*[(\[].*", "", c).lower()) for c in _split(line, separator)
            ]
            columns = {name: column for column, name in enumerate(names) if name}
            following = _split(lines[min(place + 1, len(lines) - 1)], separator)
            # A title may mention the columns too, but then no numbers follow it.
            plausible = separator != " " or any(map(is_number, following))
            if plausible and (
                {"x", "y"} <= columns.keys() or {"profit", "weight"} <= columns.keys()
            ):
                if len(columns) < len(list(filter(None, names))):
                    raise line.error("two columns have the same meaning; rename one")
                return _Sheet(lines, separator, place, columns)
    raise lines[0].error(
        "this is neither TSPLIB, nor Pisinger's format, nor a table with the columns x and y, or "
        "profit and weight"
    )


def _capacity(sheet: _Sheet) -> float:
    found = set(sheet.column("capacity", optional=True)) if "capacity" in sheet.columns else set()
    for place, line in enumerate(sheet.lines):
        match = re.fullmatch(r'(?i)[#\s"]*capacity[\s:=,;|"]+(.*?)[\s,;|"]*', line.text)
        if match and place != sheet.header:
            found.add(sheet.number(line, match[1]))
    if len(found) != 1 or min(found) < 0:
        cause = "give one capacity of 0 or more, as a column or as a line such as 'capacity,50'"
        raise sheet.lines[sheet.header].error(cause)
    return found.pop()
