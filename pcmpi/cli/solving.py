"""What ``pcmpi solve`` prints and writes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcmpi.api.solving import Answer
from pcmpi.core.errors import InputError
from pcmpi.core.problem import Problem
from pcmpi.core.spaces import Bits, Tours
from pcmpi.problems.files.text import WORKBOOKS
from pcmpi.problems.knapsack import Knapsack
from pcmpi.problems.tsp import Salesman
from pcmpi.store.files import write_bytes

_PLOT_FORMATS = (".png", ".pdf", ".svg")


class _Labels(NamedTuple):
    """What a problem's file calls things, and how that file was read."""

    names: Sequence[str] = ()
    unit: str = ""
    reading: str = ""


def check_targets(name: str, output: Path | None, plot: Path | None, has_tours: bool) -> None:
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise InputError(f"--plot takes a file ending in {', '.join(_PLOT_FORMATS)}")
    suffix = output.suffix.lower() if output else ""
    if suffix in WORKBOOKS or (suffix == ".tour" and not has_tours):
        raise InputError(f"-o takes .csv, .json or, for cities, .tour; not {suffix}")
    sources = {Path(source).expanduser().resolve() for source in (name, name.rpartition("#")[0])}
    for path in filter(None, (output, plot)):
        if path.resolve() in sources or path.is_dir() or not path.parent.is_dir():
            raise InputError(
                f"cannot write {path}: it is the problem or a folder, or its folder is missing"
            )


def as_text(problem: Problem, answer: Answer) -> str:
    optimum, columns = _optimum(problem, answer), _columns(problem, answer)
    labels, quality = _labels(problem), ""
    if optimum is not None:
        is_optimal = np.isclose(answer.best, optimum, 1e-12, problem.tolerance)
        quality = ", which is optimal" if is_optimal else f" (the optimum is {optimum:.10g})"
    elif answer.bound is not None:
        quality = f" (no answer can be better than {answer.bound:.10g})"
    lines = [f"{problem.name}: {_amount(answer.best, labels.unit)}{quality}, by {answer.method}"]
    if labels.reading:
        lines.append(f"Read as {labels.reading}.")
    if isinstance(problem, Knapsack):
        weight, capacity = problem.space.weights @ answer.solution, problem.space.capacity
        lines.append(f"Weight: {weight:.10g} of {_amount(capacity, problem.weight_unit)}")
    if "value" in columns:
        return "\n".join([*lines, "At: " + " ".join(f"{x:.10g}" for x in columns["value"])])
    counts = columns.get("count", np.ones(len(columns["name"])))
    names = [
        f"{n} x {name}" if n > 1 else name for name, n in zip(columns["name"], counts, strict=True)
    ]
    title = "Tour" if isinstance(problem.space, Tours) else "Chosen"
    title += "" if labels.names else ", numbered from 1"
    separator = "; " if any("," in name for name in names) else ", "
    return "\n".join([*lines, f"{title}: {separator.join(names)}"])


def as_json(problem: Problem, answer: Answer) -> str:
    labels = _labels(problem)
    facts = {
        "problem": problem.name,
        "reading": labels.reading,
        "algorithm": answer.algorithm,
        "method": answer.method,
        "best": answer.best,
        "unit": labels.unit,
        "optimum": _optimum(problem, answer),
        "bound": answer.bound,
        "evaluations": answer.evaluations,
        "solution": answer.solution.tolist(),
    }
    columns = _columns(problem, answer)
    named = {
        f"{key}s": np.array(columns[key]).tolist() for key in ("name", "count") if key in columns
    }
    return json.dumps(facts | named)


def write_answer(problem: Problem, answer: Answer, path: Path) -> None:
    if path.suffix.lower() == ".csv":
        import pandas as pd

        from pcmpi.report.text import as_csv

        # Excel takes a file for UTF-8 only if it starts with the byte order mark.
        text = "\ufeff" + as_csv(pd.DataFrame(_columns(problem, answer)))
    elif path.suffix.lower() == ".tour":
        name, size = " ".join(problem.name.split()), problem.space.dimension
        header = (
            f"NAME : {name}\nCOMMENT : Length {answer.best:.10g}\nTYPE : TOUR\nDIMENSION : {size}"
        )
        text = "\n".join([header, "TOUR_SECTION", *map(str, answer.solution + 1), "-1", "EOF\n"])
    else:
        text = as_json(problem, answer) + "\n"
    write_bytes(path, text.encode())


def draw(problem: Problem, answer: Answer, path: Path) -> None:
    from pcmpi.report.style import COLOURS, panels, rendered, short, styled

    cities = problem.coordinates if isinstance(problem, Salesman) else None
    with styled():
        figure, plots = panels(1 + (answer.curve is not None and cities is not None), 2, 3.6)
        if answer.curve is not None:
            # The first population would flatten the rest of the curve.
            shares = np.linspace(0, 1, len(answer.curve))
            plots[0].plot(shares[1:], answer.curve[1:], color=COLOURS[0])
            plots[0].set(xlabel="share of the budget", ylabel="best value")
        elif isinstance(problem, Knapsack):
            items = problem.space
            for taken, label in enumerate(("left", "chosen")):
                own = answer.solution == taken
                plots[0].plot(
                    items.weights[own],
                    items.profits[own],
                    ".",
                    color=COLOURS[-1 + taken],
                    label=label,
                )
            plots[0].set(xlabel="weight", ylabel="profit")
            plots[0].legend()
        elif cities is None:
            plots[0].plot(list(_columns(problem, answer).values())[-1], ".", color=COLOURS[0])
            plots[0].set(xlabel="stop", ylabel="distance to the next")
        if cities is not None:
            closed = cities[np.r_[answer.solution, answer.solution[0]], :2]
            plots[-1].plot(*closed.T, ".-", color=COLOURS[0], markersize=3, linewidth=0.8)
            plots[-1].set(aspect="equal")
        figure.suptitle(f"{short(problem.name, 50)}: {answer.best:.10g}")
        write_bytes(path, rendered(figure, path.suffix[1:].lower())[0])


def _optimum(problem: Problem, answer: Answer) -> float | None:
    return answer.best if answer.bound == answer.best else problem.optimum


def _amount(value: float, unit: str) -> str:
    return f"{value:.10g} {unit}".strip()


def _labels(problem: Problem) -> _Labels:
    if isinstance(problem, Salesman | Knapsack):
        return _Labels(problem.names, problem.unit, problem.reading)
    return _Labels()


def _columns(problem: Problem, answer: Answer) -> dict[str, Any]:
    """The answer as a table: a row for each stop, chosen item or variable."""

    def named(rows: Any) -> dict[str, Any]:
        names = _labels(problem).names
        return {"number": rows + 1, "name": [names[k] if names else str(k + 1) for k in rows]}

    def heading(word: str, unit: str) -> str:
        return f"{word} ({unit})" if unit else word

    solution = answer.solution
    if isinstance(problem, Salesman):
        legs = problem.space.distances[solution, np.roll(solution, -1)]
        return named(solution) | {heading("distance to the next", problem.unit): legs}
    if isinstance(problem, Knapsack):
        chosen = np.flatnonzero(solution)
        rows, first, counts = np.unique(problem.rows[chosen], return_index=True, return_counts=True)
        return named(rows) | {
            "count": counts,
            heading("profit", problem.unit): counts * problem.space.profits[chosen[first]],
            heading("weight", problem.weight_unit): counts * problem.space.weights[chosen[first]],
        }
    if isinstance(problem.space, Bits | Tours):
        return named(np.flatnonzero(solution) if isinstance(problem.space, Bits) else solution)
    return {"variable": np.arange(1, len(solution) + 1), "value": solution}
