"""``pcmpi solve``."""

import json
from pathlib import Path

import numpy as np

from pcmpi.api.evaluation import evaluate
from pcmpi.cli.progress import bars
from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError, exit_as_error
from pcmpi.core.problem import Problem
from pcmpi.core.spaces import Bits, Box, Tours
from pcmpi.problems import catalogue
from pcmpi.problems.knapsack import Knapsack
from pcmpi.processes.group import close_standard_input
from pcmpi.store.files import write_bytes

_ALGORITHMS = {Box: "pbest", Bits: "ga", Tours: "aco"}
_PLOT_FORMATS = (".png", ".pdf", ".svg")


def solve_and_show(
    name: str,
    algorithm: str | None,
    controller: str,
    seed: int,
    evaluations: int | None,
    runs: int,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    problem = catalogue.problem(name)
    _check_targets(name, output, plot)
    close_standard_input()
    algorithm = algorithm or _ALGORITHMS.get(type(problem.space), "agent")
    if evaluations is None and not isinstance(problem.space, Tours):
        per_variable = 10_000 if isinstance(problem.space, Box) else 300
        evaluations = min(max(per_variable * problem.space.dimension, 30_100), 1_000_000)
    with bars() as display, exit_as_error("the algorithm or the controller"):
        bar = display.add_task(algorithm, total=1, detail=problem.name)
        outcome = evaluate(
            algorithm,
            problem,
            controller,
            runs,
            seed=seed,
            evaluations=evaluations,
            on_progress=lambda share: display.update(bar, completed=share),
        )
    winner = int(np.argmin(problem.sign * outcome.best))
    best, solution = float(outcome.best[winner]), outcome.solution[winner]
    if not np.isfinite(best):
        raise InputError(f"{problem.name} was never finite")
    if isinstance(problem, Knapsack) and best < 0:
        raise InputError("no choice of items within the capacity was found; raise --evaluations")
    answer = {
        "problem": problem.name,
        "algorithm": algorithm,
        "best": best,
        "optimum": problem.optimum,
        "evaluations": int(outcome.evaluations.sum()),
        "solution": solution.tolist(),
    }
    if as_json:
        print(json.dumps(answer))
    else:
        known = "" if problem.optimum is None else f" (the optimum is {problem.optimum:.10g})"
        print(
            f"{problem.name}: {best:.10g}{known}, by {algorithm} in "
            f"{answer['evaluations']:,} evaluations"
        )
        print(_described(problem, solution))
    if output:
        write_bytes(output, (json.dumps(answer) + "\n").encode())
    if plot:
        _draw(problem, outcome.curve[winner], solution, plot)


def _check_targets(name: str, output: Path | None, plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise InputError(f"--plot takes a file ending in {', '.join(_PLOT_FORMATS)}")
    sources = {Path(name).resolve(), Path(name.rpartition("#")[0]).resolve()}
    for path in filter(None, (output, plot)):
        if path.resolve() in sources or path.is_dir() or not path.parent.is_dir():
            raise InputError(
                f"cannot write {path}: it is the problem or a folder, or its folder is missing"
            )


def _described(problem: Problem, solution: Array) -> str:
    if isinstance(problem.space, Tours):
        return "Tour, with cities numbered from 1: " + " ".join(map(str, solution + 1))
    if isinstance(problem.space, Bits):
        return "Chosen, numbered from 1: " + " ".join(map(str, np.flatnonzero(solution) + 1))
    return "At: " + " ".join(f"{value:.10g}" for value in solution)


def _draw(problem: Problem, curve: Floats, solution: Array, path: Path) -> None:
    from pcmpi.report.style import COLOURS, panels, rendered, short, styled

    cities = getattr(problem, "coordinates", None)
    with styled():
        figure, plots = panels(1 if cities is None else 2, 2, 3.6)
        # The first population would flatten the rest of the curve.
        plots[0].plot(np.linspace(0, 1, len(curve))[1:], curve[1:], color=COLOURS[0])
        plots[0].set(
            title=short(problem.name, 50), xlabel="share of the budget", ylabel="best value"
        )
        if cities is not None:
            plots[1].plot(*cities[np.r_[solution, solution[0]]].T, ".-", color=COLOURS[0])
            plots[1].set(title=f"Tour of length {curve[-1]:.10g}", aspect="equal")
        write_bytes(path, rendered(figure, path.suffix[1:].lower())[0])
