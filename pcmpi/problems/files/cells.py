"""Rows of cells, and numbers as spreadsheets write them."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.problems.files.text import Line

SEPARATORS = (",", ";", "\t", "|", " ")
_DECORATION = re.compile(r"^[$€£¥]\s*|\s*[$€£¥]$|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
"""Currency signs, and the spaces or apostrophes between thousands."""
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{other}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    line: Line
    cells: list[str]


def split_rows(lines: Sequence[Line], separator: str) -> list[Row]:
    """Rows without their empty last cells. A quoted cell may span lines."""
    texts = [line.text + "\n" for line in lines]
    if separator == " ":
        texts = [text.replace("\t", " ").strip() + "\n" for text in texts]
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    rows, first = [], 0
    try:
        for raw in reader:
            if any("\n" in cell for cell in raw):
                # A stray quote must not swallow the rows that follow it.
                next(csv.reader(texts[first : reader.line_num], reader.dialect, strict=True))
            cells = [" ".join(cell.split()) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            rows += [Row(lines[first], cells)] if cells else []
            first = reader.line_num
    except csv.Error as error:
        raise lines[first].error(f"a cell's quotes do not match ({error})") from error
    return rows


def is_numeric(cell: str) -> bool:
    return bool(_decimal_marks(_plain(cell)))


def numbers(rows: Sequence[Row], separator: str, thousands: bool = True) -> Floats:
    """All the cells in a row. Those that show their decimal mark decide it for the others.

    Without ``thousands``, the values are known to be small, so every mark is a decimal one.
    """
    if separator != ";":
        with suppress(ValueError):
            values = np.array([cell for row in rows for cell in row.cells], float)
            if np.isfinite(values).all():
                return values
    cells = [(row.line, _plain(cell)) for row in rows for cell in row.cells]
    readings = [_decimal_marks(cell) for _, cell in cells]
    shown = {marks for marks in readings if len(marks) == 1}

    def value(line: Line, cell: str, marks: str) -> float:
        if len(marks) > 1 and not re.search("[.,]", cell):
            marks = "."
        elif len(marks) > 1 and not thousands:
            marks = "," if "," in cell else "."
        elif len(marks) > 1 and len(shown) == 1:
            (marks,) = shown
        elif len(marks) > 1:
            raise line.error(f"{cell!r} could be a decimal or thousands; write it plainly")
        digits = cell.replace("." if marks == "," else ",", "").replace(",", ".")
        if not marks or not math.isfinite(float(digits)):
            raise line.error(f"expected a number, not {cell[:40]!r}")
        return float(digits)

    if separator != ";" and not shown and not any("," in cell for _, cell in cells):
        shown = {"."}
    return np.array([value(*cell, marks) for cell, marks in zip(cells, readings, strict=True)])


def _plain(cell: str) -> str:
    return _DECORATION.sub("", cell.replace("\N{MINUS SIGN}", "-"))


def _decimal_marks(cell: str) -> str:
    """Those under which the cell is a number."""
    return "".join(mark for mark, form in _BY_DECIMAL_MARK.items() if form.fullmatch(cell))
