"""Figures of how the pool came about."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pcmpi.core.arrays import Array
from pcmpi.report.style import COLOURS, WIDTH, legend, line_styles, panels, short, styled


@styled()
def quality(curve: pd.DataFrame) -> Figure:
    """From ``pools.quality_over_time``."""
    styles = line_styles(list(curve["learner"].unique()))
    figure, plots = panels(2, 2, 2.4)
    titles = {"mean": "All policies of an epoch", "best_so_far": "Each scenario's best so far"}
    for axes, (column, title) in zip(plots, titles.items(), strict=True):
        for learner, rows in curve.groupby("learner"):
            axes.plot(rows["elapsed_seconds"], rows[column], marker=".", **styles[learner])
        axes.set(
            title=title,
            xlabel="seconds of training",
            ylabel="share of the pool beaten",
            ylim=(0, 1),
        )
    legend(figure, styles)
    return figure


@styled()
def lineage(policies: pd.DataFrame) -> Figure:
    """One scenario's workers: who copied whom, and the paths of their hyperparameters."""
    epochs = policies.drop_duplicates(["worker", "epoch"]).dropna(axis=1, how="all")
    names = [name for name in epochs if name.startswith("hyperparameters.")]
    figure, (tree, *plots) = panels(1 + len(names), 3, 2.1)
    for worker, rows in epochs.groupby("worker"):
        colour = COLOURS[worker % len(COLOURS)]
        source = np.where(rows["donor"] >= 0, rows["donor"], worker)
        for epoch, parent in zip(rows["epoch"].iloc[1:], source[1:], strict=True):
            tree.plot([epoch - 1, epoch], [parent, worker], color=colour, linewidth=1)
        tree.plot(rows["epoch"], rows["worker"], ".", color=colour)
        for axes, name in zip(plots, names, strict=True):
            logs = np.log10(rows[name].where(rows[name] > 0))
            axes.plot(rows["epoch"], logs, color=colour, drawstyle="steps-post", linewidth=1)
    tree.set(title="Whose weights each epoch starts from", ylabel="worker")
    tree.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes, name in zip(plots, names, strict=True):
        axes.set_title(f"log10 {short(name.removeprefix('hyperparameters.'))}")
    for axes in (tree, *plots):
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


@styled()
def epoch_time(times: pd.DataFrame) -> Figure:
    """From ``pools.epoch_times``."""
    figure, (axes,) = panels(1, 1, 0.8 + 0.28 * len(times))
    labels = [
        f"{t.algorithm}, {short(t.learner)}, RL workers: {t.rl_workers}" for t in times.itertuples()
    ]
    activities, left = times.columns[3:], np.zeros(len(times))
    for activity, colour in zip(activities, COLOURS, strict=False):
        axes.barh(labels, times[activity], left=left, color=colour, label=activity)
        left += times[activity].to_numpy()
    axes.set_xlabel("seconds an epoch, for one rank")
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(activities))
    return figure


@styled()
def sweep(points: pd.DataFrame) -> Figure:
    """From ``pools.across_replicates``."""
    groups = list(points[points["key"] != ""].groupby(["algorithm", "key"], sort=False))
    figure, plots = panels(len(groups), 3, 2.2)
    for axes, ((algorithm, key), rows) in zip(plots, groups, strict=True):
        places = np.arange(len(rows))
        axes.vlines(places, rows["low"], rows["high"], color=COLOURS[0])
        axes.plot(places, rows["geometric_mean_error"], "o", color=COLOURS[0])
        axes.set_xticks(places, [short(value, 14) for value in rows["value"]])
        axes.set(title=short(algorithm), xlabel=short(key, 40), ylabel="geometric-mean error")
        axes.margins(x=0.25)
    return figure


@styled()
def transfers(counts: Array, tasks: list[str]) -> Figure:
    """Successful crossovers, (helped task, helping task), without those within a task."""
    side = min(3.2 + 0.2 * len(tasks), WIDTH)
    figure = Figure((side + 1, side), layout="constrained")
    axes = figure.add_subplot()
    image = axes.imshow(np.where(np.eye(len(tasks)), np.nan, counts), cmap="cividis", vmin=0)
    step = -(-len(tasks) // 40)
    ticks, labels = range(0, len(tasks), step), [short(name) for name in tasks[::step]]
    axes.set_xticks(ticks, labels, rotation=90)
    axes.set_yticks(ticks, labels)
    axes.set(xlabel="helping task", ylabel="helped task")
    figure.colorbar(image, label="successful transfers", shrink=0.7)
    return figure
