"""Tables and messages about a study."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, get_args

from rich import box
from rich.console import Console
from rich.table import Table

from pcmpi.launch.status import State, Status, statuses
from pcmpi.store.plan import OUTPUT_KINDS, Plan

if TYPE_CHECKING:
    from pcmpi.launch.slurm.submission import Submission
    from pcmpi.study.planning import PlannedStudy

_DETAILED_PROBLEMS = 12


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    # Users' names are text, never markup, and a log has no width to wrap at.
    Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200
    ).print(table)


def introduce(planned: "PlannedStudy") -> None:
    from pcmpi.study.notices import notices

    parts = [
        f"{name} on {len(names)} problems"
        for name, names in planned.plan.variants[0].problems.items()
    ]
    print(f"{planned.plan.root}: {', '.join(parts)}; {len(planned.plan.of('train'))} scenarios.")
    for line in notices(planned):
        print(line)
    sys.stdout.flush()


def conclude(plan: Plan) -> bool:
    """Print the results and any failures. True if the study is complete."""
    from pcmpi.analysis import Study
    from pcmpi.analysis.comparisons import compare, tally
    from pcmpi.analysis.labels import leading

    runs, headings = Study(plan.root).runs(), ["algorithm", "against", "wins", "ties", "losses"]
    tallies: dict[str, list[Sequence[object]]] = {}
    for algorithm, its_runs in runs.groupby("algorithm", sort=False):
        ours = leading(its_runs["controller"])
        rows = compare(its_runs, ours).dropna(subset="mean")
        if rows.empty:
            continue
        rivals = list(rows["against"].unique())
        if rows["problem"].nunique() <= _DETAILED_PROBLEMS:
            lines = [
                [problem, f"{cells['mean'].iloc[0]:.6g}"]
                + [
                    "".join(
                        f"{c.mean_against:.6g} {c.verdict}"
                        for c in cells.itertuples()
                        if c.against == rival
                    )
                    for rival in rivals
                ]
                for problem, cells in rows.groupby("problem", sort=False)
            ]
            title = f"{algorithm}: mean best value, and how {ours} fared"
            _table(title, ["problem", ours, *rivals], lines)
        tallies.setdefault(ours, []).extend(tally(rows)[headings].to_numpy())
    for ours, counts in tallies.items():
        _table(f"{ours}, by rank-sum test at 0.05", headings, counts)
    if (plan.root / "report.html").exists():
        print(f"Report: {plan.root / 'report.html'}")
    unfinished = [status for status in statuses(plan) if status.state != "done"]
    for status in unfinished:
        if status.state == "failed":
            print(f"error: {_failure(status)}", file=sys.stderr)
    if unfinished:
        print(
            f"{len(unfinished)} tasks are unfinished; run the same command again.", file=sys.stderr
        )
    return not unfinished


def show_statuses(found: Sequence[Status]) -> None:
    states = get_args(State)
    counts = Counter((status.stage, status.state) for status in found)
    stages = [stage for stage in OUTPUT_KINDS if any(status.stage == stage for status in found)]
    _table(
        "Tasks",
        ["stage", *states],
        [[s, *(counts[s, state] or "" for state in states)] for s in stages],
    )
    rows = [
        (
            s.task,
            s.state,
            f"{s.progress:.0%}",
            timedelta(seconds=round(s.seconds_left)) if s.seconds_left else "",
            s.job,
        )
        for s in sorted(found, key=lambda status: status.state not in ("running", "failed"))
        if s.state != "done"
    ]
    if rows:
        _table("Unfinished", ["task", "state", "progress", "time left", "job"], rows)
    for status in found:
        if status.state == "failed":
            print(_failure(status))


def describe_submission(submission: "Submission", disk: int, dry_run: bool) -> None:
    arrays = submission.arrays
    if not arrays:
        print("Nothing to queue: every task is done, queued or running.")
        return
    rows = [
        (
            a.stage,
            sum(map(len, a.elements)),
            len(a.elements),
            a.ranks,
            a.cpus,
            a.minutes,
            f"{a.cpu_hours:,.1f}",
        )
        for a in arrays
    ]
    headings = ["stage", "tasks", "jobs", "ranks", "CPUs a rank", "minutes", "CPU-hours"]
    _table("Would queue" if dry_run else "Queued", headings, rows)
    hours = sum(array.cpu_hours for array in arrays)
    print(f"CPU-hours requested: {hours:,.1f}. Disk needed: about {disk / 1e6:,.0f} MB.")


def _failure(status: Status) -> str:
    return f"{status.task} failed: {status.cause}" + (f" (log: {status.log})" if status.log else "")
