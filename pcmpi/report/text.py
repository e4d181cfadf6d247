"""Tables as CSV and LaTeX, in which users' text stays text."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\n": " ",
}


def shown(value: object) -> str:
    """Format a table's cell for reading."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return "n/a"
        return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e7 else f"{value:.4g}"
    return str(value)


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def defused(value: object) -> object:
        is_formula = isinstance(value, str) and re.match(
            r"[=+@\t\r]|-(?![\d.e+-]+( ± [\d.e+-]+)?$)", value
        )
        return f"'{value}" if is_formula else value

    words = {name: table[name].map(defused) for name in table.select_dtypes(exclude="number")}
    safe = table.copy()
    for name, column in words.items():
        safe[name] = column
    return safe.rename(columns=defused).to_csv(index=False, lineterminator="\n")


def as_latex(table: pd.DataFrame) -> str:
    """A ``tabular`` that needs only the booktabs package."""

    def row(cells: Iterable[object]) -> str:
        return " & ".join(shown(c).translate(str.maketrans(_LATEX)) for c in cells) + r" \\"

    alignment = "".join("r" if kind.kind in "iuf" else "l" for kind in table.dtypes)
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", row(table.columns), r"\midrule"]
    body = map(row, table.itertuples(index=False))
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])
