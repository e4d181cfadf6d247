"""Controllers against each other, from a frame of test runs."""

import numpy as np
import pandas as pd

from pcmpi.analysis import statistics
from pcmpi.analysis.labels import SEEN_IN_TRAINING, is_learned, leading
from pcmpi.core.problem import TOLERANCE

_PAIR = ["algorithm", "controller", "against"]
_VERDICTS = {"wins": "win", "ties": "tie", "losses": "loss", "missing": "missing"}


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
        baselines = [
            c for c in its_runs["controller"].unique() if not is_learned(c) and c != controller
        ]
        for problem, tolerance in tolerances(its_runs).items():
            for baseline in baselines:
                # A stored policy runs on each problem under one of its two labels.
                labels = {baseline.removesuffix(SEEN_IN_TRAINING), baseline + SEEN_IN_TRAINING} - {
                    baseline
                }
                if any((problem, other) in samples for other in labels):
                    continue
                sides = [(problem, controller), (problem, baseline)]
                ours, theirs = (samples.get(side, ()) for side in sides)
                test = statistics.rank_sum(ours, theirs, tolerance)
                names = (algorithm, problem, controller, baseline)
                rows.append((*names, *(means.get(side, np.nan) for side in sides), *test))
    columns = ["algorithm", "problem", "controller", "against", "mean", "mean_against"]
    pairs = pd.DataFrame(rows, columns=[*columns, "p_value", "effect"])
    pairs["p_holm"] = pairs.groupby(_PAIR)["p_value"].transform(statistics.holm)
    for name, p_values in (("verdict", "p_value"), ("verdict_holm", "p_holm")):
        pairs[name] = list(map(statistics.verdict, pairs[p_values], pairs["effect"]))
    return pairs


def tolerances(runs: pd.DataFrame) -> pd.Series:
    """By problem, the distance under which two of its values are equal."""
    given = runs.assign(tolerance=runs.get("tolerance", TOLERANCE))
    return given.groupby("problem", sort=False)["tolerance"].first()


def error_floors(runs: pd.DataFrame) -> pd.Series:
    """By problem, what a mean error of 0 counts as: the least other mean that its runs could give.

    That is their least positive error over the number of runs, so it follows the problem's scale
    and changes no other mean.
    """
    least = runs["error"].where(runs["error"] > 0).groupby(runs["problem"], sort=False).min()
    return (least / runs["run"].nunique()).fillna(tolerances(runs)).astype(float)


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


def summary(runs: pd.DataFrame, floor: float = 0.0) -> pd.DataFrame:
    """For each algorithm and controller, its errors over the problems where it has every run.

    ``ratio`` is the selected policy's geometric-mean error over this controller's, with a bootstrap
    interval over problems. ``gap`` is the mean error as a share of the optimum. ``solved`` is the
    share of runs that reach the optimum, and ``solved_after`` their median evaluations. Mean
    errors under ``floor`` count as equal. Without a selected policy, the specialist stands in.
    """
    rows = []
    for algorithm, its_runs in runs.groupby("algorithm", sort=False):
        errors, optima = by_problem(its_runs, "error"), by_problem(its_runs, "optimum").abs()
        logs = np.log(errors.clip(lower=error_floors(its_runs).clip(lower=floor), axis=0))
        for controller in errors:
            own = its_runs[its_runs["controller"] == controller]
            ratios = (logs.get(leading(errors), np.nan) - logs[controller]).dropna()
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
