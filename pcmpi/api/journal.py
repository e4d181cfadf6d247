"""A journal of evaluations: reading it, and opening it for a search."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pcmpi.core.errors import InputError
from pcmpi.core.machine import without_collection
from pcmpi.store import files, journal
from pcmpi.store.claims import Claim, Owner, TaskState
from pcmpi.store.journal import Header, Log, Row

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_COLUMNS = ("number", "cost", "began", "seconds", "error")


class Journal:
    """The folder in which ``minimize`` keeps every evaluation. It can be read while that runs.

    Parameters
    ----------
    same_objective
        Resume without checking the objective. This is for a noisy one whose code has changed.
    """

    def __init__(self, path: str | os.PathLike[str], *, same_objective: bool = False) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"a journal needs the path of a folder, not {path!r}")
        self.path, self.same_objective = Path(path).expanduser().absolute(), same_objective

    def __fspath__(self) -> str:
        return str(self.path)

    def frame(self) -> "pd.DataFrame":
        """A row for each evaluation, in the order in which they ended.

        The columns are ``number``, the variables, ``cost`` (for a fit, the sum of squares; NaN for
        a failure), ``began``, ``seconds`` and ``error``. A variable with one of those names gets
        the prefix ``x_``.
        """
        import pandas as pd

        variables, rows = self.header().variables, list(journal.read_rows(self.path))
        places = np.reshape([row.x for row in rows], (len(rows), len(variables)))
        table: dict[str, Any] = {"number": np.array([row.number for row in rows], int)}
        for variable, column in zip(variables, places.T, strict=True):
            name = "x_" * (variable["name"] in _COLUMNS) + variable["name"]
            if "choices" in variable:
                table[name] = [variable["choices"][int(k)] for k in column]
            else:
                table[name] = column.astype(int) if variable["integer"] else column
        costs = np.array([row.cost for row in rows])
        table["cost"] = np.where(costs < np.inf, costs, np.nan)
        table["began"] = pd.to_datetime([row.began for row in rows], unit="s", utc=True)
        table["seconds"] = np.array([row.seconds for row in rows])
        table["error"] = pd.array([row.error for row in rows], "str")
        return pd.DataFrame(table)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Each evaluation's cost and the lowest so far. With a path, the figure is also saved."""
        from pcmpi.report.convergence import convergence
        from pcmpi.report.style import rendered, styled

        with styled():
            figure = convergence(self.frame()["cost"].to_numpy(), self.path.name)
            if path:
                kind = Path(path).suffix[1:].lower()
                files.write_bytes(Path(path), rendered(figure, kind)[0])
        return figure

    def header(self) -> Header:
        if (header := Header.read(self.path)) is None:
            raise InputError(f"{self.path} is not a journal: it has no {journal.HEADER_FILE}")
        return header

    def state(self) -> TaskState:
        """Tells who is writing the journal."""
        return TaskState(self.path, "search")

    def claim(self) -> Claim:
        return self.state().claim(Owner.this_process())

    def header_for(self, variables: list[dict[str, Any]], residuals: bool) -> Header:
        """The stored header, or a new one. Raises InputError if the journal is of other things."""
        journal.require_usable(self.path)
        header = Header.read(self.path)
        if header is None or header.abandoned:
            return Header(variables, residuals, abandoned=bool(header))
        for stored, given in zip_longest(header.variables, variables):
            if stored != given:
                raise InputError(
                    f"the journal {self.path} has {_summary(stored)} where this search has "
                    f"{_summary(given)}; give other bounds a new journal"
                )
        if header.residuals != residuals:
            used = "least_squares" if header.residuals else "minimize"
            raise InputError(f"the journal {self.path} was made by {used}")
        return header

    @contextmanager
    def opened(
        self, variables: list[dict[str, Any]], residuals: bool, progress: Callable[[], float]
    ) -> Iterator[tuple[Header, list[Row], Callable[[list[Row]], None]]]:
        """Gives the header, the rows so far, and a function that appends rows."""
        self.header_for(variables, residuals)
        claim = self.claim()
        try:
            header = self.header_for(variables, residuals)
            if header.abandoned:
                (self.path / journal.LOG_FILE).unlink(missing_ok=True)
            header.abandoned = header.ended = False
            header.write(self.path)
            with closing(Log(self.path)) as log:

                def keep(rows: list[Row]) -> None:
                    claim.report(progress())
                    log.append(rows)

                with without_collection():
                    earlier = list(journal.read_rows(self.path))
                yield header, earlier, keep
        finally:
            claim.release()


def _summary(variable: dict[str, Any] | None) -> str:
    if variable is None:
        return "no more variables"
    if "choices" in variable:
        return f"{variable['name']} among {variable['choices']}"
    kinds = "".join(f", {kind}" for kind in ("integer", "log") if variable[kind])
    return f"{variable['name']} ({variable['low']} to {variable['high']}{kinds})"
