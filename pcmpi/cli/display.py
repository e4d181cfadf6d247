"""Tables and messages about a study."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, get_args

from rich import box
from rich.console import Console
from rich.table import Table

from pcmpi.launch.status import StateName, Status, Survey
from pcmpi.store.plan import OUTPUT_KINDS, Plan

if TYPE_CHECKING:
    from pcmpi.launch.slurm.submission import Submission
    from pcmpi.study.planning import PlannedStudy

_DETAILED_PROBLEMS = 12
_SUMMARY_LINES = 5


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
    _show_results(plan, _DETAILED_PROBLEMS)
    unfinished = [status for status in Survey(plan).statuses() if status.state != "done"]
    for status in unfinished:
        if status.state == "failed":
            print(f"error: {_failure(status)}", file=sys.stderr)
    if unfinished:
        print(
            f"{len(unfinished)} tasks are unfinished; run the same command again.", file=sys.stderr
        )
    return not unfinished


def _show_results(plan: Plan, detailed_problems: int) -> None:
    from pcmpi.analysis import Study
    from pcmpi.analysis.comparisons import compare, tally
    from pcmpi.analysis.labels import leading

    runs, headings = Study(plan.root).runs(), ["algorithm", "against", "wins", "ties", "losses"]
    headings += ["wins_holm", "losses_holm"]
    tallies: dict[str, list[Sequence[object]]] = {}
    for algorithm, its_runs in runs.groupby("algorithm", sort=False):
        ours = leading(its_runs["controller"])
        rows = compare(its_runs, ours).dropna(subset="mean")
        if rows.empty:
            continue
        baselines = list(rows["against"].unique())
        if rows["problem"].nunique() <= detailed_problems:
            lines = [
                [problem, f"{cells['mean'].iloc[0]:.6g}"]
                + [
                    "".join(
                        f"{c.mean_against:.6g} {c.verdict}"
                        for c in cells.itertuples()
                        if c.against == baseline
                    )
                    for baseline in baselines
                ]
                for problem, cells in rows.groupby("problem", sort=False)
            ]
            title = f"{algorithm}: mean best value, and how {ours} fared"
            _table(title, ["problem", ours, *baselines], lines)
        tallies.setdefault(ours, []).extend(tally(rows)[headings].to_numpy())
    for ours, counts in tallies.items():
        _table(f"{ours}, by rank-sum test at 0.05, and after Holm's correction", headings, counts)
    if (plan.root / "report.html").exists():
        print(f"Report: {plan.root / 'report.html'}")


def show_status(survey: Survey, everything: bool) -> None:
    found = survey.statuses()
    counts = Counter((status.stage, status.state) for status in found)
    states = [state for state in get_args(StateName) if any(s.state == state for s in found)]
    stages = [stage for stage in OUTPUT_KINDS if any(status.stage == stage for status in found)]
    rows = [[stage, *(counts[stage, state] or "" for state in states)] for stage in stages]
    _table("Tasks", ["stage", *states], rows)
    if states == ["done"]:
        _show_results(survey.plan, _DETAILED_PROBLEMS * everything)
        return
    limit = None if everything else _SUMMARY_LINES
    listed = [s for s in found if s.state == "running" or (everything and s.state != "done")]
    listed.sort(key=lambda status: (status.state != "running", -(status.seconds_left or 0)))
    if listed:
        title = "Unfinished" if everything else "Running longest"
        headings = ["task", "state", "progress", "time left", "job"]
        _table(title, headings, map(_progress_row, listed[:limit]))
    failed = [status for status in found if status.state == "failed"]
    for status in failed[:limit]:
        print(_failure(status))
    if len(failed[:limit]) < len(failed):
        print(f"{len(failed) - _SUMMARY_LINES} more failed; --all lists them.")
    if reasons := Counter(s.cause for s in found if s.state == "queued" and s.cause):
        print("Queued tasks wait for:", ", ".join(f"{why} ({n})" for why, n in reasons.items()))
    if "submitted" in states:
        print(f"The state of some jobs is unknown, as {survey.queue.silence}.")
    elif not {"running", "queued"} & set(states):
        print("Nothing is running or queued. Run or submit the study again to finish it.")
    elif "waiting" in states and survey.placements:
        print("The waiting tasks are not queued. Submit the study again to add them.")


def _progress_row(status: Status) -> Sequence[object]:
    left = timedelta(seconds=round(status.seconds_left)) if status.seconds_left else ""
    return status.task, status.state, f"{status.progress:.0%}", left, status.job


def describe_submission(submission: "Submission", disk: int, dry_run: bool) -> None:
    arrays = submission.arrays
    if not arrays:
        print("Nothing to queue: every task is done, queued or running.")
        return
    rows = [
        (
            ", ".join(a.stages),
            sum(map(len, a.elements)),
            len(a.elements),
            a.ranks,
            a.cpus,
            a.minutes,
            f"{a.cpu_hours:,.2f}",
        )
        for a in arrays
    ]
    headings = ["stage", "tasks", "jobs", "ranks", "CPUs a rank", "minutes", "CPU-hours"]
    _table("Would queue" if dry_run else "Queued", headings, rows)
    hours = sum(array.cpu_hours for array in arrays)
    print(f"CPU-hours requested: {hours:,.2f}. Disk needed: about {disk / 1e6:,.0f} MB.")


def _failure(status: Status) -> str:
    return f"{status.task} failed: {status.cause}" + (f" (log: {status.log})" if status.log else "")
