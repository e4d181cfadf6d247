"""Controllers against each other, from a frame of test runs."""

import numpy as np
import pandas as pd

from pcmpi.analysis import statistics

_PAIR = ["algorithm", "controller", "against"]
_VERDICTS = {"wins": "win", "ties": "tie", "losses": "loss", "missing": "missing"}


def is_learned(controller: str) -> bool:
    return controller in ("best", "specialist") or controller.startswith(("selected", "adapted_"))


def compare(runs: pd.DataFrame, controller: str = "selected") -> pd.DataFrame:
    """One row for each problem and baseline, from the controller's side.

    The verdict is ``missing`` where either side lacks a run or has one that is not finite. Holm's
    correction runs over an algorithm's problems, for each baseline.
    """
    rows = []
    for algorithm, its_runs in runs.groupby("algorithm", sort=False):
        costs, values = (
            its_runs.pivot(index=["problem", "controller"], columns="run", values=column)
            for column in ("cost", "best")
        )
        samples = dict(zip(costs.index, costs.to_numpy(float), strict=True))
        means = values.mean(axis=1, skipna=False).to_dict()
        rivals = [
            c for c in its_runs["controller"].unique() if not is_learned(c) and c != controller
        ]
        for problem in its_runs["problem"].unique():
            for rival in rivals:
                sides = [(problem, controller), (problem, rival)]
                test = statistics.rank_sum(*(samples.get(side, ()) for side in sides))
                labels = (algorithm, problem, controller, rival)
                rows.append((*labels, *(means.get(side, np.nan) for side in sides), *test))
    columns = ["algorithm", "problem", "controller", "against", "mean", "mean_against"]
    pairs = pd.DataFrame(rows, columns=[*columns, "p_value", "effect"])
    pairs["p_holm"] = pairs.groupby(_PAIR)["p_value"].transform(statistics.holm)
    for name, p_values in (("verdict", "p_value"), ("verdict_holm", "p_holm")):
        pairs[name] = list(map(statistics.verdict, pairs[p_values], pairs["effect"]))
    return pairs


def tally(pairs: pd.DataFrame) -> pd.DataFrame:
    """Wins, ties and losses over the problems, with the mean effect and its bootstrap interval."""
    rows = []
    for labels, group in pairs.groupby(_PAIR, sort=False):
        plain = [(group["verdict"] == word).sum() for word in _VERDICTS.values()]
        strict = [(group["verdict_holm"] == word).sum() for word in ("win", "loss")]
        effects = group["effect"].dropna()
        rows.append(
            (*labels, *plain, *strict, effects.mean(), *statistics.bootstrap_interval(effects))
        )
    counts = [*_VERDICTS, "wins_holm", "losses_holm"]
    return pd.DataFrame(rows, columns=[*_PAIR, *counts, "effect", "effect_low", "effect_high"])


def by_problem(runs: pd.DataFrame, column: str, statistic: str = "mean") -> pd.DataFrame:
    """One algorithm's (problem, controller) table. A cell with a missing run is NaN."""
    values = runs[column].where(np.isfinite(runs[column].to_numpy(float)))
    groups = values.groupby([runs["problem"], runs["controller"]], sort=False)
    cells = groups.agg(statistic).where(groups.count() == runs["run"].nunique())
    return cells.unstack().reindex(
        index=runs["problem"].unique(), columns=runs["controller"].unique()
    )


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """For each algorithm and controller, its errors over the problems where it has every run.

    ``ratio`` is the selected policy's geometric-mean error over this controller's, with a bootstrap
    interval over problems. ``gap`` is the mean error as a share of the optimum. ``solved`` is the
    share of runs that reach the optimum, and ``solved_after`` their median evaluations.
    """
    rows = []
    for algorithm, its_runs in runs.groupby("algorithm", sort=False):
        errors, optima = by_problem(its_runs, "error"), by_problem(its_runs, "optimum").abs()
        logs = np.log(errors.clip(lower=statistics.ERROR_FLOOR))
        for controller in errors:
            own = its_runs[its_runs["controller"] == controller]
            ratios = (logs.get("selected", np.nan) - logs[controller]).dropna()
            low, high = np.exp(statistics.bootstrap_interval(ratios))
            rows.append(
                {
                    "algorithm": algorithm,
                    "controller": controller,
                    "problems": errors[controller].count(),
                    "geometric_mean_error": np.exp(logs[controller].mean()),
                    "ratio": np.exp(ratios.mean()),
                    "ratio_low": low,
                    "ratio_high": high,
                    "median_ratio": np.exp(ratios.median()),
                    "gap": (errors / optima.where(optima > 0))[controller].mean(),
                    "solved": (own["error"] == 0).mean(),
                    "solved_after": own.loc[own["error"] == 0, "reached"].median(),
                    "evaluations": own["evaluations"].mean(),
                }
            )
    return pd.DataFrame(rows)
