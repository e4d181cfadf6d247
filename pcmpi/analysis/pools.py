"""Questions about a pool of policies, answered from validation runs."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from pcmpi.analysis import statistics
from pcmpi.analysis.comparisons import by_problem, error_floors
from pcmpi.analysis.frames import Study
from pcmpi.selection.pool import ValidatedPool

TOP_SHARES = (1.0, 0.5, 0.3, 0.1, 0.05, 0.01)


def quality_over_time(study: Study, algorithm: str) -> pd.DataFrame:
    """By learner and epoch: the share of the pool that policies beat on problems they never saw.

    ``mean`` is over all of that epoch's policies. ``best_so_far`` is over each scenario's best
    policy up to then.
    """
    pool = study.pool(algorithm)
    if pool is None:
        return pd.DataFrame(columns=["learner", "epoch", "elapsed_seconds", "mean", "best_so_far"])
    standings = pool.standings("percentile", own_problems=False)
    scores = standings.scores(pool.sound, np.ones(len(pool.problems), bool))
    names = np.array([folder.name for folder in pool.folders])
    policies = pd.DataFrame(
        {"scenario": names[pool.table["scenario"]], "row": pool.table["row"]}
        | {"quality": np.where(scores > -np.inf, scores, np.nan)}
    ).merge(study.policies().query("algorithm == @algorithm"))
    epochs = policies.groupby(["learner", "scenario", "epoch"]).agg(
        elapsed_seconds=("elapsed_seconds", "max"),
        mean=("quality", "mean"),
        best=("quality", "max"),
    )
    epochs["best_so_far"] = epochs.pop("best").groupby("scenario").cummax()
    return epochs.groupby(["learner", "epoch"]).mean().reset_index()


def epoch_times(studies: Sequence[Study]) -> pd.DataFrame:
    """Mean seconds that a rank spends on an epoch, by activity and number of RL workers."""
    policies = pd.concat([study.policies() for study in studies])
    if policies.empty:
        return pd.DataFrame()
    epochs = policies.drop_duplicates(
        ["algorithm", "scenario", "worker", "epoch", "elapsed_seconds"]
    )
    seconds = epochs.set_index(["algorithm", "learner", "rl_workers"]).filter(like="seconds.")
    means = seconds.groupby(level=[0, 1, 2]).mean()
    return means.rename(columns=lambda name: name.removeprefix("seconds.")).reset_index()


def compare_top_shares(pools: Mapping[str, ValidatedPool]) -> pd.DataFrame:
    """The thesis's Tables 6 to 10: how often a pool's top policies beat another pool's.

    On each problem, policies that never saw it are ranked by their mean there. A cell counts the
    (problem, other pool) pairs in which this pool's top share is significantly better.
    """
    wins = pd.DataFrame(0, index=pd.Index(TOP_SHARES, name="top_share"), columns=list(pools))
    common = set.intersection(*(set(pool.problems) for pool in pools.values()))
    for problem in common:
        ranked = {}
        for label, pool in pools.items():
            column = pool.problems.index(problem)
            ranked[label] = np.sort(pool.best[pool.blind_to(column)[0], column].mean(axis=1))
        for share in TOP_SHARES:
            tops = {
                label: means[: int(np.ceil(share * len(means)))] for label, means in ranked.items()
            }
            for one, other in permutations(pools, 2):
                test = statistics.rank_sum(tops[one], tops[other])
                wins.loc[share, one] += statistics.verdict(*test) == "win"
    return wins.assign(out_of=len(common) * (len(pools) - 1)).reset_index()


def across_replicates(study: Study) -> pd.DataFrame:
    """The selected policy's geometric-mean error at each sweep point, with a 95% interval."""
    everything = pd.concat(view.runs() for view in study.variants)
    # All variants share their floors, or they could not be compared.
    floors = {name: error_floors(runs) for name, runs in everything.groupby("algorithm")}
    rows = []
    for view in study.variants:
        key, selected = view.variant.key, view.runs().query("controller == 'selected'")
        for algorithm, runs in selected.groupby("algorithm", sort=False):
            errors = by_problem(runs, "error")["selected"]
            logs = np.log(errors.clip(lower=floors[algorithm][errors.index]))
            rows.append((algorithm, key, str(view.variant.value) if key else "", logs.mean()))
    points = pd.DataFrame(rows, columns=["algorithm", "key", "value", "log_error"])
    summaries = [
        (*labels, len(logs), *np.exp([logs.mean(), *statistics.student_interval(logs)]))
        for labels, logs in points.groupby(["algorithm", "key", "value"], sort=False)["log_error"]
    ]
    columns = ["algorithm", "key", "value", "replicates", "geometric_mean_error", "low", "high"]
    return pd.DataFrame(summaries, columns=columns)
