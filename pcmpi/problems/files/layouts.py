"""Files without named columns, which are known by their shape."""

from contextlib import suppress
from itertools import takewhile

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.problems import distances
from pcmpi.problems.files.cells import SEPARATORS, Row, is_numeric, numbers, split_rows
from pcmpi.problems.files.text import Line
from pcmpi.problems.knapsack import Knapsack, knapsack
from pcmpi.problems.tsp import MAX_MATRIX_CITIES, Salesman, require_cities, salesman

_HEADER_HINT = "add a header such as 'name,x,y', 'latitude,longitude' or 'profit,weight'"
_NO_DISTANCE = ("", "-", "\N{EN DASH}", "\N{EM DASH}", "x", "X", "inf")
_SAMPLED_LINES = 20


def read_layout(name: str, lines: list[Line], overweight: str) -> Salesman | Knapsack:
    """A distance matrix, a plain knapsack layout, or the coordinates of cities."""
    lines = [line for line in lines if line.text.strip().upper() != "EOF"] or lines
    separator = max(SEPARATORS, key=lambda separator: _numeric_cells(lines, separator))
    rows = split_rows(lines, separator)
    # A sheet's table need not start in its first column.
    margin = min((len(list(takewhile("".__eq__, row.cells))) for row in rows), default=0)
    rows = [Row(row.line, row.cells[margin:]) for row in rows]
    if matrix := _as_matrix(name, rows, separator):
        return matrix
    titles = list(takewhile(lambda row: not _is_data(row), rows))
    rows = [r for r in rows[len(titles) :] if _is_data(r) or not r.cells[0].startswith("#")]
    if not rows or (titles and _is_header(titles[-1], len(rows[-1].cells))):
        raise (titles[-1].line if rows else lines[0]).error(
            "this is neither TSPLIB, nor a knapsack layout, nor a table whose columns pcmpi knows; "
            + _HEADER_HINT
        )
    return _as_items(name, rows, separator, overweight) or _as_cities(name, rows, separator)


def _numeric_cells(lines: list[Line], separator: str) -> int:
    """In the last lines, leaving out rows in which words follow numbers."""
    with suppress(InputError):
        rows = [
            row.cells for line in lines[-_SAMPLED_LINES:] for row in split_rows([line], separator)
        ]
        return sum(
            len(cells) + is_numeric(cells[0]) - 1
            for cells in (row[:50] for row in rows)
            if all(is_numeric(cell) or cell in _NO_DISTANCE for cell in cells[1:])
        )
    return 0


def _is_data(row: Row) -> bool:
    """Numbers, of which the first of three or more may be a name."""
    return all(map(is_numeric, row.cells[len(row.cells) > 2 :][:3]))


def _is_header(row: Row, width: int) -> bool:
    """Whether it looks like unknown headings or a faulty first row, and not like a title."""
    is_short = all(len(cell.split()) <= 3 for cell in row.cells)
    return is_numeric(row.cells[0]) or (len(row.cells) == width > 1 and is_short)


def _as_items(name: str, rows: list[Row], separator: str, overweight: str) -> Knapsack | None:
    """The count and the capacity above (profit, weight), or around (number, profit, weight)."""
    widths, first = [len(row.cells) for row in rows], rows[0]
    count = int(first.cells[0]) if first.cells[0].isdecimal() else 0
    if not count or len(rows) < 2:
        return None
    if widths[:2] == [1, 1] or (widths[0] == 2 and _opens_a_knapsack(rows, count, separator)):
        head, body, width = rows[: 3 - widths[0]], rows[3 - widths[0] :], 2
        # Some files end with an optimal choice.
        if len(body) == count + 1 and len(body[-1].cells) == count:
            body = body[:-1] if {*body[-1].cells} <= {"0", "1"} else body
    elif widths[0] == widths[-1] == 1 and widths[1] == 3:
        head, body, width = [first, rows[-1]], rows[1:-1], 3
    else:
        return None
    _require_shape(body, width, count, first.line)
    _, capacity, *values = numbers([*head, *body], separator)
    if min(capacity, *values) < 0:
        raise first.line.error("no profit, weight or capacity may be negative")
    profits, weights = np.reshape(values, (-1, width)).T[-2:]
    names = [row.cells[0] for row in body] if width == 3 else []
    reading = f"{count:,} items, with the profit before the weight"
    problem = knapsack(name, profits, weights, capacity, overweight)
    return problem.changed(names=names, reading=reading)


def _opens_a_knapsack(rows: list[Row], count: int, separator: str) -> bool:
    """Whether a first row of two numbers is a count and a capacity, and not a city."""
    if len(rows) == count + 2 and len(rows[-1].cells) == count != 2:
        return True
    if len(rows) == count + 1 and separator not in " \t":
        raise rows[0].line.error(f"this could be a city, or a count and a capacity; {_HEADER_HINT}")
    seconds = numbers([Row(row.line, row.cells[1:2]) for row in rows], separator)
    # A file that was cut short still has a capacity above every weight.
    was_cut = separator in " \t" and count >= len(rows) and seconds[0] > seconds[1:].max(initial=0)
    return len(rows) == count + 1 or was_cut


def _as_cities(name: str, rows: list[Row], separator: str) -> Salesman:
    """(x, y) or (name or number, x, y), perhaps below their count."""
    first, count = rows[0], len(rows)
    if len(first.cells) == 1 and first.cells[0].isdecimal() and len(rows) > 1:
        rows, count = rows[1:], int(first.cells[0])
    width = len(rows[0].cells)
    _require_shape(rows, width, count, first.line)
    names = [row.cells[0] for row in rows] if width == 3 else []
    counted = [[str(k + start) for k in range(count)] for start in (0, 1)]
    if width not in (2, 3) or (names and all(map(is_numeric, names)) and names not in counted):
        raise rows[0].line.error(
            f"the meaning of these {width} columns is not known; {_HEADER_HINT}"
        )
    require_cities(str(first.line.path), count)
    coordinates = numbers([Row(row.line, row.cells[-2:]) for row in rows], separator).reshape(-1, 2)
    problem = salesman(name, distances.matrix(distances.euclidean, coordinates), coordinates)
    reading = f"{count:,} cities at x and y in a plane"
    if (coordinates % 1).any() and abs(coordinates).max() <= 180:
        reading += "; if these are degrees, add a header with latitude and longitude"
    return problem.changed(names=names, reading=reading)


def _require_shape(rows: list[Row], width: int, count: int, opening: Line) -> None:
    for row in rows:
        if len(row.cells) != width:
            raise row.line.error(f"the row has {len(row.cells)} cells, but others have {width}")
    if len(rows) != count:
        raise opening.error(
            f"this announces {count:,} rows, but {len(rows):,} follow; {_HEADER_HINT}"
        )


def _as_matrix(name: str, rows: list[Row], separator: str) -> Salesman | None:
    """A square of distances from each row to each column, or one triangle of it.

    The rows, the columns or both may have names.
    """
    for place, top in enumerate(rows[:_SAMPLED_LINES]):
        body, count = rows[place + 1 :], len(rows) - place - 1
        labels = [row.cells[0] for row in body]
        if count >= 3 and len(top.cells) - count in (0, 1):
            names, keys = top.cells[-count:], [label.casefold() for label in labels]
            # A symmetric matrix's first row equals its first column too, but has the diagonal.
            is_data = all(map(is_numeric, names[:3]))
            if sorted(map(str.casefold, names)) == sorted(keys) and not (
                is_data and top.cells[:1] == (body[0].cells[1:2] or [""])
            ):
                cells = [Row(row.line, row.cells[1:]) for row in body]
                return _matrix(
                    name, cells, labels, [keys.index(n.casefold()) for n in names], separator
                )
            if not _is_data(top) and _has_diagonal(body):
                return _matrix(name, body, names, list(range(count)), separator)
        if _has_diagonal(rows[place:]):
            return _matrix(name, rows[place:], [], list(range(count + 1)), separator)
        if _has_diagonal(rest := [Row(row.line, row.cells[1:]) for row in rows[place:]]):
            return _matrix(name, rest, [top.cells[0], *labels], list(range(count + 1)), separator)
        if _is_data(top) and len(top.cells) > 1:
            break
    return None


def _has_diagonal(rows: list[Row]) -> bool:
    """Whether they form a square, or a triangle of it, with one value all along the diagonal."""
    widths = {len(row.cells) for row in rows}
    if len(rows) < 3 or max(widths) not in (len(rows), len(rows) - (len(widths) > 1)):
        return False
    diagonal = {row.cells[k] if k < len(row.cells) else "" for k, row in enumerate(rows)}
    is_blank = diagonal <= {*_NO_DISTANCE} or all(set(cell) <= set("0.,eE+") for cell in diagonal)
    return is_blank or (len(diagonal) == 1 and len(rows) > 3)


def _matrix(
    name: str, rows: list[Row], names: list[str], columns: list[int], separator: str
) -> Salesman:
    """``columns`` gives each column's row."""
    count = len(rows)
    if count > MAX_MATRIX_CITIES or len(set(columns)) < count:
        raise rows[0].line.error(f"a matrix takes up to {MAX_MATRIX_CITIES:,} distinct cities")
    given = np.zeros((count, count), bool)
    for k, row in enumerate(rows):
        if len(row.cells) > count:
            raise row.line.error(f"the row has more than {count} distances")
        given[k, : len(row.cells)] = [cell not in _NO_DISTANCE for cell in row.cells]
    filled = [Row(row.line, [c for c in row.cells if c not in _NO_DISTANCE]) for row in rows]
    matrix: Floats = np.full((count, count), np.nan)
    matrix[given] = numbers(filled, separator)
    matrix = matrix[:, np.argsort(columns)]
    np.fill_diagonal(matrix, 0)
    # Only a whole triangle is mirrored. A single gap may stand for a one-way street.
    if any(np.isnan(side[np.triu_indices(count, 1)]).all() for side in (matrix, matrix.T)):
        matrix = np.fmax(matrix, matrix.T)
    if not (sound := matrix >= 0).all():
        row, column = np.argwhere(~sound)[0]
        target = names[column] if names else f"city {column + 1}"
        raise rows[row].line.error(f"the distance to {target} is missing or negative")
    reading = f"{count:,} cities, with the distances from each row to each column"
    return salesman(name, matrix).changed(names=names, reading=reading)
