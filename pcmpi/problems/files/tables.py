"""Tables of cities or of items, whose header names their columns."""

import re
from contextlib import suppress
from itertools import product

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.problems import distances
from pcmpi.problems.files import headings
from pcmpi.problems.files.cells import SEPARATORS, Row, is_numeric, numbers, split_rows
from pcmpi.problems.files.headings import Heading
from pcmpi.problems.files.text import Line
from pcmpi.problems.knapsack import MAX_ITEMS, Knapsack, knapsack
from pcmpi.problems.tsp import Salesman, require_cities, salesman

_KINDS = (("latitude", "longitude"), ("x", "y"), ("profit", "weight"))
_SETTING = re.compile(
    r"(\D+?)[\s:=,;|]*([-+$€£¥]?\d[\d.,' ]*(?<=\d)(?:e[-+]?\d+)?) ?([a-z]*)", re.I
)
"""A label, a number and perhaps its unit, as in ``Capacity: 10 kg``."""
_TOTAL = r"((grand|sub) ?)?(totals?|sum)"
_TITLE_LINES = _MOST_COLUMNS = 100


def find_header(lines: list[Line]) -> tuple[int, str, list[Heading]] | None:
    """The place, separator and headings of the first line that names the needed columns."""
    for place, separator in product(range(min(len(lines), _TITLE_LINES)), SEPARATORS):
        if re.search("[a-df-zA-DF-Z]", lines[place].text):
            with suppress(InputError):
                header = _header(lines[place], lines[place + 1 : place + 4], separator)
                if _kinds(headings.columns_by_meaning(header[:_MOST_COLUMNS])):
                    return place, separator, header
    return None


def _kinds(meanings: dict[str, list[int]]) -> list[tuple[str, str]]:
    return [kind for kind in _KINDS if meanings.keys() >= set(kind)]


def _header(line: Line, following: list[Line], separator: str) -> list[Heading]:
    if separator != " ":
        return [Heading.of(cell) for row in split_rows([line], separator) for cell in row.cells]
    cells = re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[].*?[)\]])?', line.text)
    widths = [len(r.cells) for r in split_rows(following, " ") if is_numeric(r.cells[-1])]
    # A title may mention the columns too, but then no row of its width follows it.
    if cells[:1] == ["#"] and len(cells) - 1 in widths:
        return [Heading.of(cell.strip('"')) for cell in cells[1:]]
    return [Heading.of(cell.strip('"')) for cell in cells] if len(cells) in widths else []


class Table:
    """A row is data if it has numbers in the columns that are needed, whatever its label."""

    def __init__(
        self, lines: list[Line], place: int, separator: str, header: list[Heading]
    ) -> None:
        self._line, self._separator, self._header = lines[place], separator, header
        self._meanings = headings.columns_by_meaning(header)
        kinds = _kinds(self._meanings)
        if len(kinds) > 1:
            choices = " and for ".join(" with ".join(kind) for kind in kinds)
            raise self._line.error(f"there are columns for {choices}; rename those not to be used")
        (self._kind,), self._used = kinds, set[int]()
        self.holds_items = "profit" in self._kind
        self._settings = [
            (line, match)
            for line in lines[:place]
            if (match := _SETTING.fullmatch(re.sub(r'"|[\s,;|"]+$', "", line.text)))
        ]
        self._rows = list(filter(self._is_data, split_rows(lines[place + 1 :], separator)))
        if not self._rows:
            raise self._line.error("no rows follow this header")
        unsupported = headings.UNSUPPORTED["items" if self.holds_items else "cities"]
        labels = [Heading.of(match[1]) for _, match in self._settings if self.holds_items]
        for heading in (*header, *labels):
            if heading.matches(unsupported):
                raise self._line.error(
                    f"{heading.text!r} would change the answer, but pcmpi cannot use it; rename it "
                    "to have it ignored"
                )

    def cities(self, name: str) -> Salesman:
        require_cities(str(self._line.path), len(self._rows))
        axes, on_sphere = [*self._kind, *{"z"} & self._meanings.keys()], "latitude" in self._kind
        coordinates, unit = self._numbers(axes, thousands=not on_sphere)[0], self._unit(axes[0])
        if not on_sphere:
            coordinates *= [self._factor(self._unit(axis), unit, self._line) for axis in axes]
            measure, how = distances.euclidean, "straight lines"
        elif "z" in axes or unit.lower() not in ("", "°", "deg", "degrees", "°n"):
            raise self._line.error("latitude and longitude must be in degrees, and without a z")
        elif (outside := (abs(coordinates) > [90, 360]).any(axis=1)).any():
            raise self._rows[outside.argmax()].line.error("this latitude or longitude is too large")
        else:
            measure, how, unit = distances.great_circle, "great circles", "km"
            coordinates = coordinates[:, ::-1]
        problem = salesman(name, distances.matrix(measure, coordinates), coordinates)
        reading = f"{len(coordinates):,} cities, joined by {how}"
        return problem.changed(names=self._names(), unit=unit, reading=reading + self._ignored())

    def items(self, name: str, overweight: str, capacity: float | None) -> Knapsack:
        """``capacity`` replaces the file's, and is in the weights' unit."""
        meanings = ["profit", "weight", *{"quantity"} & self._meanings.keys()]
        limits = [] if capacity is not None else self._capacities()
        values, given = self._numbers(meanings, [row for row, _ in limits])
        for faulty, fault in ((values < 0, "is negative"), (values[:, 2:] % 1 > 0, "is not whole")):
            if faulty.any():
                row, column = np.argwhere(faulty)[0]
                meaning = meanings[column - faulty.shape[1]]
                raise self._rows[row].line.error(f"the {meaning} {fault}")
        if capacity is None:
            unit = self._unit("weight")
            found = set(given * [self._factor(own, unit, row.line) for row, own in limits])
            if len(found) != 1 or min(found) < 0:
                raise self._line.error(
                    "give one capacity of 0 or more: with --capacity, as a column, or as a line "
                    "such as 'capacity,50'"
                )
            capacity = float(f"{found.pop():.15g}")
        copies = np.ones(len(values))
        if "quantity" in meanings:
            with np.errstate(all="ignore"):
                copies = np.fmin(values[:, 2], capacity // values[:, 1] + 1)
            if copies.sum() > MAX_ITEMS:
                raise self._line.error(f"the quantities add up to more than {MAX_ITEMS:,} items")
        rows, names = np.repeat(np.arange(len(values)), copies.astype(int)), self._names()
        problem = knapsack(name, values[rows, 0], values[rows, 1], capacity, overweight)
        reading = f"{len(values):,} items{' with quantities' * ('quantity' in meanings)}"
        return problem.changed(
            names=names,
            rows=rows,
            unit=self._unit("profit"),
            weight_unit=self._unit("weight"),
            reading=reading + self._ignored(),
        )

    def _column(self, meaning: str) -> int:
        if len(columns := self._meanings[meaning]) > 1:
            both = " and ".join(repr(self._header[k].text) for k in columns[:2])
            raise self._line.error(f"two columns have the same meaning, {both}; rename one")
        self._used.update(columns)
        return columns[0]

    def _unit(self, meaning: str) -> str:
        return self._header[self._column(meaning)].unit

    def _factor(self, unit: str, target: str, line: Line) -> float:
        if (factor := headings.conversion(unit, target)) is None:
            raise line.error(f"the units {unit!r} and {target!r} differ; convert one of them")
        return factor

    def _is_data(self, row: Row) -> bool:
        """False for a comment or a capacity. Any other row must be data, and fails if it is not."""
        numeric = [is_numeric(_cell(row, self._meanings[meaning][0])) for meaning in self._kind]
        width = len(self._header)
        fits = len(row.cells) == width if self._separator == " " else len(row.cells) <= width
        if not (all(numeric) and fits):
            match = _SETTING.fullmatch(" ".join(filter(None, row.cells)))
            is_capacity = match and Heading.of(match[1]).matches(headings.CAPACITY)
            if match and is_capacity and self.holds_items:
                self._settings.append((row.line, match))
                return False
            if row.cells[0].startswith("#") and not any(numeric):
                return False
        if not fits:
            raise row.line.error(f"the row has {len(row.cells)} cells, but the header {width}")
        return True

    def _numbers(
        self, meanings: list[str], others: list[Row] | None = None, thousands: bool = True
    ) -> tuple[Floats, Floats]:
        """(row, meaning), and the values of other cells that share their decimal mark."""
        columns = [self._column(meaning) for meaning in meanings]
        picked = [Row(row.line, [_cell(row, k) for k in columns]) for row in self._rows]
        for row in picked:
            if "" in row.cells:
                raise row.line.error(f"the row has no {meanings[row.cells.index('')]}")
        values = numbers([*picked, *(others or ())], self._separator, thousands)
        table, rest = np.split(values, [len(picked) * len(columns)])
        table = table.reshape(len(picked), -1)
        self._refuse_totals(table[:, :2])
        return table, rest

    def _refuse_totals(self, values: Floats) -> None:
        """A row of totals is never dropped by a guess: the user is told of it."""
        is_sum = np.isclose(2 * values, values.sum(axis=0), 1e-9, 0).all(axis=1) & values.all(
            axis=1
        )
        for place, row in enumerate(self._rows):
            labels = [cell.lower() for cell in row.cells if cell[:1].isalpha()]
            if any(re.fullmatch(_TOTAL + ":?", label) for label in labels) or (
                is_sum[place]
                and len(values) > 2
                and (
                    re.search("total|sum", " ".join(labels))
                    or (self.holds_items and place == len(values) - 1 > 2)
                    or (not row.cells[0] and self._rows[place - 1].cells[0])
                )
            ):
                raise row.line.error(
                    f"{row.line.text.strip()[:60]!r} looks like a row of totals; delete it, or "
                    "rename it and move it up"
                )

    def _capacities(self) -> list[tuple[Row, str]]:
        """Every cell that gives the capacity, with its unit."""
        found = [
            (Heading.of(match[1]), Row(line, [match[2]]), match[3])
            for line, match in self._settings
        ]
        if "capacity" in self._meanings:
            column = self._column("capacity")
            cells = (Row(row.line, [_cell(row, column)]) for row in self._rows)
            found += [(self._header[column], row, "") for row in cells if row.cells[0]]
        is_cost = self._header[self._column("weight")].matches("cost")
        for label, row, _ in found:
            if label.matches("budget") and not is_cost:
                raise row.line.error("a budget needs a column named cost, and none named weight")
        return [
            (row, unit or label.unit)
            for label, row, unit in found
            if label.matches(headings.CAPACITY)
        ]

    def _names(self) -> list[str]:
        """From a column headed as names, or else from the first of words or of identifiers."""
        free = [k for k in range(len(self._header)) if k not in self._used]
        columns = [
            *(k for k in free if self._header[k].matches(headings.NAMES)),
            *(k for k in free[:1] if not is_numeric(_cell(self._rows[0], k) or "0")),
            *(k for k in free if self._header[k].matches(headings.IDENTIFIERS)),
        ]
        column = next((k for k in columns if any(_cell(row, k) for row in self._rows)), None)
        if column is None:
            return []
        self._used.add(column)
        return [_cell(row, column) or f"line {row.line.number}" for row in self._rows]

    def _ignored(self) -> str:
        unused = [h.text for k, h in enumerate(self._header) if h.text and k not in self._used]
        return f"; ignored: {', '.join(unused)}" if unused else ""


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""
