"""Figures of one algorithm's test runs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pcmpi.analysis import statistics
from pcmpi.analysis.frames import Study
from pcmpi.report.style import COLOURS, WIDTH, legend, line_styles, panels, short, styled

MOST_PROBLEMS = 60
"""Figures with a place for each problem show this many. Tables show all."""
_TARGETS = 11


@styled()
def p_value_map(pairs: pd.DataFrame) -> Figure:
    """Signed -log10 p for each problem and baseline: positive where the controller is better."""
    problems, baselines = pairs["problem"].unique()[:MOST_PROBLEMS], pairs["against"].unique()
    signed = np.sign(pairs["effect"] - 0.5) * -np.log10(pairs["p_value"].clip(lower=1e-300))
    marks = pairs["verdict"].map({"win": "+", "loss": "\N{MINUS SIGN}", "tie": "", "missing": "?"})
    cells = pairs.assign(signed=signed, mark=marks).set_index(["against", "problem"])
    values, labels = (cells[c].unstack().loc[baselines, problems] for c in ("signed", "mark"))
    figure = Figure((WIDTH, 1.7 + 0.3 * len(baselines)), layout="constrained")
    axes = figure.add_subplot()
    image = axes.imshow(values.to_numpy(float), cmap="RdBu", vmin=-8, vmax=8, aspect="auto")
    for (row, column), mark in np.ndenumerate(labels.fillna("").to_numpy()):
        colour = "white" if abs(values.iloc[row, column]) > 4.5 else "black"
        axes.text(column, row, mark, ha="center", va="center", color=colour)
    axes.set_xticks(
        range(len(problems)), map(short, problems), rotation=90 if len(problems) > 7 else 15
    )
    axes.set_yticks(range(len(baselines)), map(short, baselines))
    figure.colorbar(image, label="signed \N{MINUS SIGN}log10 p", aspect=8, pad=0.015)
    return figure


@styled()
def critical_differences(mean_costs: pd.DataFrame) -> Figure:
    """Mean ranks over problems. A bar joins controllers that do not differ significantly."""
    test = statistics.friedman(mean_costs.to_numpy(float))
    order = np.argsort(test.mean_ranks, kind="stable")
    places, count = test.mean_ranks[order], len(order)
    reach = np.searchsorted(places, places + test.critical_difference, "right") - 1
    groups = [(k, reach[k]) for k in range(count) if reach[k] > max(k, reach[k - 1] if k else 0)]
    depth = len(groups) * 0.5 + (count + 1) // 2 + 1
    figure = Figure((WIDTH, 0.9 + 0.24 * depth), layout="constrained")
    axes = figure.add_subplot()
    for bar, (first, last) in enumerate(groups, start=1):
        axes.plot(places[[first, last]], [bar * 0.5] * 2, color=COLOURS[1], linewidth=3.5)
    for k, (place, name) in enumerate(zip(places, mean_costs.columns[order], strict=True)):
        left = k < count / 2
        level, edge = len(groups) * 0.5 + 1 + min(k, count - 1 - k), 0.9 if left else count + 0.1
        axes.plot([place, place, edge], [0, level, level], color="black", linewidth=0.8)
        label = f" {short(name)} ({place:.2f}) "
        axes.text(edge, level, label, ha="right" if left else "left", va="center")
    axes.set(xlim=(0.9, count + 0.1), ylim=(depth, 0), yticks=[], xticks=range(1, count + 1))
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    facts = f"Friedman p = {test.p_value:.2g}, critical difference {test.critical_difference:.2f}"
    axes.set_title(f"Mean rank on {len(mean_costs)} problems ({facts})")
    return figure


def _error_curves(study: Study, algorithm: str) -> dict[str, dict[str, np.ndarray]]:
    """By problem and controller: (run, point). Each learner's own selection is left to tables."""
    entries = study.tests[algorithm].group("entries")
    curves: dict[str, dict[str, np.ndarray]] = {}
    floors = study.tolerances(algorithm)[:, None, None]
    errors = np.maximum(study.errors(algorithm, entries["curve"]), floors)
    for problem, controller, curve in zip(
        entries["problem"], entries["controller"], errors, strict=True
    ):
        if not controller.startswith(("selected_", "adapted_")):
            curves.setdefault(problem, {})[controller] = curve
    return curves


@styled()
def convergence(study: Study, algorithm: str) -> Figure:
    """The median error over runs, against the share of the budget spent."""
    curves = dict(list(_error_curves(study, algorithm).items())[:MOST_PROBLEMS])
    styles = line_styles(list(dict.fromkeys(c for cells in curves.values() for c in cells)))
    figure, plots = panels(len(curves), 5 if len(curves) > 9 else 3, 1.45 if len(curves) > 9 else 2)
    for axes, (problem, cells) in zip(plots, curves.items(), strict=True):
        for controller, curve in reversed(cells.items()):
            medians = np.log10(np.median(curve, axis=0))
            axes.plot(np.linspace(0, 1, len(medians)), medians, linewidth=1.2, **styles[controller])
        axes.set(title=short(problem), xticks=[0, 1])
        axes.yaxis.set_major_locator(MaxNLocator(3))
    figure.supxlabel("share of the budget", fontsize=9)
    figure.supylabel("log10 of the median error", fontsize=9)
    legend(figure, styles)
    return figure


@styled()
def time_to_target(study: Study, algorithm: str) -> Figure:
    """The share of (problem, target, run) that have been reached, against the budget spent."""
    reached: dict[str, list[np.ndarray]] = {}
    for cells in _error_curves(study, algorithm).values():
        everything = np.concatenate(list(cells.values()))
        finite = everything[np.isfinite(everything).all(axis=1)]
        if len(finite):
            targets = np.geomspace(np.median(finite[:, 0]), finite[:, -1].min(), _TARGETS + 1)[1:]
            for controller, curve in cells.items():
                hits = curve[..., None] <= targets * (1 + 1e-9)
                reached.setdefault(controller, []).append(hits.mean(axis=(0, 2)))
    figure, (axes,) = panels(1, 1, 2.8)
    styles = line_styles(list(reached))
    for controller, shares in reached.items():
        mean = np.mean(shares, axis=0)
        axes.plot(np.linspace(0, 1, len(mean)), mean, drawstyle="steps-post", **styles[controller])
    axes.set(
        xlabel="share of the budget", ylabel="share of targets reached", ylim=(0, 1), xlim=(0, 1)
    )
    if styles:
        legend(figure, styles)
    return figure


@styled()
def schedules(study: Study, algorithm: str) -> Figure:
    """Each parameter over a run: one line for each problem, the mean of its test runs."""
    record = study.tests[algorithm]
    entries, parameters = record.group("entries"), record.attributes["parameters"]
    styles = line_styles(
        [c for c in ("selected", "tuned", "human", "schedule") if c in entries["controller"]]
    )
    figure, plots = panels(len(parameters), 4, 2.2)
    progress = np.linspace(0, 1, entries["schedule"].shape[2])
    for column, (axes, parameter) in enumerate(zip(plots, parameters, strict=True)):
        for controller, style in reversed(styles.items()):
            means = entries["schedule"][entries["controller"] == controller, :, :, column].mean(
                axis=1
            )
            axes.plot(progress, means.T, linewidth=0.8, alpha=0.6, **style)
        axes.set(title=short(parameter["name"]), xlabel="share of the budget")
    if styles:
        legend(figure, styles)
    return figure


@styled()
def place_in_pool(selections: pd.DataFrame) -> Figure:
    """How high each selection stood among the candidates, on the problem that it had not seen."""
    problems = pd.Index(selections["problem"].unique()[:MOST_PROBLEMS])
    figure, (axes,) = panels(1, 1, 2.9)
    styles = {}
    for k, (name, rows) in enumerate(selections.groupby("controller", sort=False)):
        look: dict[str, Any] = {
            "color": COLOURS[k % len(COLOURS)],
            "marker": "ox+s^vD"[k % 7],
            "linestyle": "",
        }
        styles[f"{name} ({rows['top_share'].mean():.0%})"] = look
        rows = rows[rows["problem"].isin(problems)]
        axes.plot(problems.get_indexer(rows["problem"]), 100 * rows["top_share"], **look)
    axes.set(ylabel="top % of the pool", ylim=(103, -3))
    axes.set_xticks(
        range(len(problems)), map(short, problems), rotation=90 if len(problems) > 7 else 15
    )
    legend(figure, styles)
    return figure
