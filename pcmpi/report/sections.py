"""What the report says, as sections of figures and tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pcmpi.analysis import comparisons, pools
from pcmpi.analysis.frames import Study
from pcmpi.analysis.labels import SEEN_IN_TRAINING, is_learned, leading
from pcmpi.core.problem import TOLERANCE
from pcmpi.report import result_figures, training_figures
from pcmpi.store.files import slug

Content: TypeAlias = pd.DataFrame | Callable[[], Figure]


@dataclass(frozen=True)
class Item:
    """A table, or a call that draws a figure. ``name`` is its file's."""

    name: str
    title: str
    caption: str
    content: Content
    folded: bool = False


def all_pairs(runs: pd.DataFrame) -> pd.DataFrame:
    """Every learned controller against every baseline."""
    frames = [
        comparisons.compare(its_runs, name)
        for _, its_runs in runs.groupby("algorithm", sort=False)
        for name in filter(is_learned, its_runs["controller"].unique())
    ]
    return pd.concat(frames, ignore_index=True) if frames else comparisons.compare(runs[:0])


def overview(study: Study, pairs: pd.DataFrame) -> Iterator[Item]:
    if len(selected := pairs[pairs["controller"] == "selected"]):
        caption = "Wins / ties / losses of the selected policy, on problems that it never saw."
        yield Item("answer", "Where it wins", caption, _scoreboard(comparisons.tally(selected)))
    costs = study.costs()
    if len(costs):
        stage = costs["stage"].where(
            costs["learner"] == "", costs["stage"] + " " + costs["learner"]
        )
        table = costs.assign(stage=stage).pivot_table(
            "cpu_seconds",
            "algorithm",
            "stage",
            "sum",
            fill_value=0,
            sort=False,
            margins=True,
            margins_name="all",
        )
        caption = "CPU-seconds by stage, over all ranks and workers, without starting them."
        yield Item("cost", "What it cost", caption, table.round().astype(int).reset_index())


def results(study: Study, algorithm: str, pairs: pd.DataFrame) -> Iterator[Item]:
    runs = study.runs().query("algorithm == @algorithm")
    pairs, ours = pairs[pairs["algorithm"] == algorithm], leading(runs["controller"])

    def item(name: str, title: str, caption: str, content: Content, folded: bool = False) -> Item:
        return Item(f"{slug(algorithm)}-{name}", title, caption, content, folded)

    training_runs = study.training_runs().round()
    yield item(
        "errors",
        "Errors",
        f"Ratio is the geometric-mean error of {ours} over this controller's, with a 95% "
        f"bootstrap interval over problems; below 1, {ours} is better. Gap is the mean error as a "
        "share of the optimum. Solved after is in evaluations. Training runs are those that one "
        "policy, schedule or race learned from, without the runs that select among policies.",
        comparisons.summary(runs).merge(training_runs).drop(columns="algorithm"),
    )
    if len(pairs):
        yield item(
            "wins",
            "Wins, ties and losses",
            "Rank-sum tests at 0.05, also after Holm's correction over the problems. Effect is the "
            "mean chance that a run beats the baseline's, with a 95% bootstrap interval.",
            comparisons.tally(pairs).drop(columns="algorithm"),
        )
        caption = "+ is a significant win, \N{MINUS SIGN} a significant loss, and ? missing runs."
        for controller in dict.fromkeys([ours, "best"]):
            if len(own := pairs[pairs["controller"] == controller]):
                draw = partial(result_figures.p_value_map, own)
                yield item(f"p-{controller}", f"p-values of {controller}", caption, draw)
    costs = comparisons.by_problem(runs, "cost")
    # Controllers that saw the problem are left out of the ranking.
    seen = [name for name in costs if name.endswith(SEEN_IN_TRAINING)]
    costs = costs.drop(
        columns=[*seen, *(n.removesuffix(SEEN_IN_TRAINING) for n in seen)], errors="ignore"
    )
    costs = costs.filter(regex="^(?!best$|specialist$|adapted_)").dropna()
    # Ranks are taken with one tolerance for all problems.
    costs = costs.mul(TOLERANCE / comparisons.tolerances(runs)[costs.index], axis=0)
    if min(costs.shape) > 1:
        caption = "A bar joins controllers that Nemenyi's test cannot tell apart."
        yield item(
            "ranks", "Mean ranks", caption, partial(result_figures.critical_differences, costs)
        )
    figures = {
        "convergence": (
            result_figures.convergence,
            "Convergence",
            "Errors under the problem's tolerance, at most 1e-8, are drawn there.",
        ),
        "targets": (
            result_figures.time_to_target,
            "Time to target",
            "Each problem has 11 targets, evenly spaced in log error from the first populations' "
            "median to the best run's.",
        ),
        "schedules": (
            result_figures.schedules,
            "Parameter schedules",
            "One line for each problem: the mean over its test runs.",
        ),
    }
    for name, (draw_figure, title, caption) in figures.items():
        yield item(name, title, caption, partial(draw_figure, study, algorithm))

    chosen = study.selections().query("algorithm == @algorithm")
    if len(
        blind := chosen[chosen["controller"].str.startswith("selected")].dropna(subset="top_share")
    ):
        yield item(
            "place",
            "Place in the pool",
            "On the held-out problem's validation runs, which selection never reads. The legend "
            "gives the mean. Noise pulls places towards 50%, so with few validation runs set "
            "validation.rivals.",
            partial(result_figures.place_in_pool, blind),
        )
    if len(chosen):
        described = chosen.assign(training_set=chosen["training_set"].map(_listed))
        columns = [
            "problem",
            "controller",
            "learner",
            "training_set",
            "epoch",
            "worker",
            "top_share",
        ]
        yield item("selections", "The selected policies", "", described[columns], True)
    means, deviations = (comparisons.by_problem(runs, "best", how) for how in ("mean", "std"))
    cells = (means.map("{:.6g}".format) + " ± " + deviations.map("{:.2g}".format)).where(
        means.notna(), "missing"
    )
    caption = "Of the best value found, in the problem's own units."
    yield item(
        "means", "Means and standard deviations", caption, cells.reset_index(names="problem"), True
    )
    if len(pairs):
        yield item("tests", "Every test", "", pairs.drop(columns="algorithm"), True)
    tuning = study.tuning().query("algorithm == @algorithm")
    if len(tuning):
        final = tuning.drop_duplicates(["problem", "parameter"], keep="last")
        table = final.pivot_table(
            "value", ["problem", "runs"], "parameter", sort=False
        ).reset_index()
        caption = (
            "I/F-Race's result for each problem, which it did not see, and the runs that it spent."
        )
        yield item("tuned", "Tuned parameters", caption, table, True)


def training(study: Study, algorithm: str) -> Iterator[Item]:
    name = slug(algorithm)
    if len(curve := pools.quality_over_time(study, algorithm).dropna()):
        caption = "On validation runs of problems that a policy was not trained on."
        draw = partial(training_figures.quality, curve)
        yield Item(f"{name}-quality", "Quality against training time", caption, draw)
    tasks = study.tasks("train", algorithm)
    if not tasks:
        return
    chosen = study.selections().query("algorithm == @algorithm and controller == 'selected'")
    scenario = chosen["scenario"].mode().iloc[0] if len(chosen) else tasks[0].subject
    policies = study.policies().query("algorithm == @algorithm and scenario == @scenario")
    caption = f"Of {scenario}" + (", the scenario selected most often." if len(chosen) else ".")
    yield Item(
        f"{name}-lineage", "PBT lineage", caption, partial(training_figures.lineage, policies)
    )

    first_scenarios = {(study.snapshot.current(t) or {})["learner"]: t for t in reversed(tasks)}
    for learner, task in reversed(first_scenarios.items()):
        record = study.read(task)
        notes = record.group("notes")
        trained_on = [record.attributes["training_set"][k] for k in notes.get("tasks", [[]])[-1]]
        caption = f"Of {task.subject}, at the end of training."
        if "transfers" in notes:
            draw = partial(training_figures.transfers, notes["transfers"][-1], trained_on)
            yield Item(f"{name}-transfers-{slug(learner)}", f"Transfers: {learner}", caption, draw)
        if "groups" in notes:
            groups = pd.Series(trained_on).groupby(notes["groups"][-1]).agg(", ".join)
            table = pd.DataFrame(
                {"group": np.where(groups.index < 0, "none", groups.index + 1), "tasks": groups}
            )
            yield Item(f"{name}-groups-{slug(learner)}", f"Meta-groups: {learner}", caption, table)


def repetitions(study: Study) -> Iterator[Item]:
    """Sweeps, replicates and timings."""
    timed = [view for view in study.variants if view.variant.key in ("", "pbt.rl_workers")]
    if len(times := pools.epoch_times(timed)):
        caption = "Waiting is for other ranks, and includes any time that they lack a core."
        yield Item("epoch-time", "Epoch time", caption, partial(training_figures.epoch_time, times))
    if len(study.variants) == 1 or (points := pools.across_replicates(study)).empty:
        return
    caption = "The selected policy's error, with a 95% t-interval where there are replicates."
    yield Item("replicates", "Sweep points and replicates", caption, points)
    if (points["key"] != "").any():
        yield Item("sweeps", "Sweeps", caption, partial(training_figures.sweep, points))
    for (algorithm, key), _ in points[points["key"] != ""].groupby(
        ["algorithm", "key"], sort=False
    ):
        views = [v for v in study.variants if v.variant.key == key and v.variant.replicate == 0]
        compared = {str(v.variant.value): pool for v in views if (pool := v.pool(algorithm))}
        if len(compared) > 1:
            yield Item(
                f"{slug(algorithm)}-top-{slug(key)}",
                f"Top policies of {algorithm} by {key}",
                "How often a setting's top policies on a problem significantly beat another's.",
                pools.compare_top_shares(compared),
            )


def _scoreboard(counts: pd.DataFrame) -> pd.DataFrame:
    cells = [
        f"{row.wins} / {row.ties} / {row.losses}"
        + (f" ({row.missing} missing)" if row.missing else "")
        for row in counts.itertuples()
    ]
    table = counts.assign(cell=cells).pivot_table(
        "cell", "algorithm", "against", "first", sort=False
    )
    return table.fillna("").reset_index()


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{len(names)} problems: {', '.join(names)}"
