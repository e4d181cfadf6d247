"""Arguments in, messages out."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from pcmpi.core.errors import InputError, exit_as_error
from pcmpi.core.extras import require
from pcmpi.core.machine import MAX_WORKERS

if TYPE_CHECKING:
    from pcmpi.study.planning import PlannedStudy

app = typer.Typer(
    help="Learn to set the parameters of evolutionary and swarm algorithms while they run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudySource = Annotated[
    str, Argument(metavar="STUDY", help="A TOML file, or demo, full or thesis.")
]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The study's folder.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A study's folder.")]
AnyFolder = Annotated[Path, Argument(metavar="DIR", help="A study's folder, or a journal.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def _require_study_extra() -> None:
    require("mpi4py", "a study", ", or 'pcmpi[study]' beside a cluster's own MPI")
    for library in ("pydantic", "submitit", "tomli_w"):
        require(library, "a study")


def _refuse(options: dict[str, object], context: str) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"--{given[0]} does not go with {context}")


def _planned(source: str, output: Path, changes: list[str] | None) -> "PlannedStudy":
    from pcmpi.processes.group import close_standard_input
    from pcmpi.study.loading import load_study
    from pcmpi.study.planning import plan_study

    # The first checks run users' objectives here, and their programs must not wait for a keyboard.
    close_standard_input()
    return plan_study(load_study(source, changes or ()), output)


@app.command()
def run(
    study: StudySource,
    output: Output,
    changes: Changes = None,
    cores: Annotated[int | None, Option(min=1, help="How many to use. By default, all.")] = None,
) -> None:
    """Run a whole study on this machine, or resume it."""
    _require_study_extra()
    from pcmpi.cli import display, progress
    from pcmpi.launch import local

    planned = _planned(study, output, changes)
    local.prepare(planned)
    display.introduce(planned)
    with progress.following(planned.plan):
        local.run(planned, cores)
    if not display.conclude(planned.plan):
        raise typer.Exit(1)


@app.command()
def submit(
    study: StudySource,
    output: Output,
    site: Annotated[Path, Option(help="A site profile. pcmpi doctor writes a first one.")],
    changes: Changes = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the scripts and the cost.")] = False,
) -> None:
    """Queue what is missing from a study as SLURM job arrays."""
    _require_study_extra()
    from pcmpi.cli import display
    from pcmpi.launch.slurm.site import Site
    from pcmpi.launch.slurm.submission import Submission
    from pcmpi.study import preparation

    profile, planned = Site.read(site), _planned(study, output, changes)
    preparation.check(planned, disk=not dry_run)
    submission = Submission(planned, profile, dry_run)
    if dry_run:
        print(*submission.scripts, sep="\n")
    display.introduce(planned)
    if not dry_run:
        submission.submit()
    display.describe_submission(submission, preparation.disk_needed(planned), dry_run)


@app.command()
def train(
    study: StudySource,
    output: Output,
    algorithm: Annotated[str | None, Option(help="With --problem, names the scenario.")] = None,
    problem: Annotated[str | None, Option(help="The problem to train on.")] = None,
    index: Annotated[int | None, Option(help="The scenario's number, from 0, instead.")] = None,
    changes: Changes = None,
) -> None:
    """Train one scenario under your own mpiexec or srun, with pbt.workers ranks."""
    _require_study_extra()
    from pcmpi.launch.single import find_scenario, train_one

    planned = _planned(study, output, changes)
    task = find_scenario(planned, index, algorithm, problem)
    if train_one(planned, task):
        print(f"Trained: {output / task.output}")


@app.command()
def status(
    folder: AnyFolder,
    as_json: AsJson = False,
    everything: Annotated[bool, Option("--all", help="List every unfinished task.")] = False,
) -> None:
    """Show how far a study or a journal is, the causes of failures, and at the end its result."""
    from pcmpi.store.journal import is_journal

    if is_journal(folder):
        from pcmpi.cli import modelling

        facts = modelling.summary(modelling.ClusterJournal(folder))
        print(json.dumps(facts, indent=1) if as_json else modelling.as_text(facts))
        return
    from pcmpi.cli import display
    from pcmpi.launch.status import Survey
    from pcmpi.store.plan import Plan

    survey = Survey(Plan.read(folder))
    if as_json:
        print(json.dumps([dataclasses.asdict(status) for status in survey.statuses()], indent=1))
    else:
        display.show_status(survey, everything)


@app.command()
def cancel(folder: AnyFolder) -> None:
    """Cancel the SLURM jobs of a study or a journal. Submitting again resumes them."""
    from pcmpi.launch.slurm.ledger import Ledger
    from pcmpi.store.journal import is_journal
    from pcmpi.store.plan import Plan

    root = folder if is_journal(folder) else Plan.read(folder).root
    print(f"Cancelled {Ledger(root).cancel()} jobs.")


@app.command()
def doctor(
    site: Annotated[
        Path | None, Option(help="A site profile to try in a tiny job, or to write if it is new.")
    ] = None,
    folder: Annotated[Path, Option("--output", "-o", help="Where studies will go.")] = Path(),
    wait: Annotated[float, Option(help="Seconds to wait for the job.")] = 600,
) -> None:
    """Check MPI, its launcher and the file system. On a cluster, write or check a site profile."""
    _require_study_extra()
    from pcmpi.launch.doctor import checks

    healthy = True
    for name, check in checks(folder, site, wait).items():
        try:
            print(f"ok      {name}: {check()}", flush=True)
        except InputError as error:
            print(f"FAILED  {name}: {error}", flush=True)
            healthy = False
    raise typer.Exit(0 if healthy else 1)


@app.command()
def report(folder: Folder) -> None:
    """Write a study's report, figures and tables, even if it is unfinished."""
    from pcmpi.report.outputs import write_outputs

    write_outputs(folder)
    print(f"Report: {folder / 'report.html'}")


@app.command()
def export(
    folder: Folder,
    algorithm: Annotated[str, Option(help="Whose policy to export.")],
    output: Annotated[Path, Option("--output", "-o", help="The policy file to write.")],
) -> None:
    """Write the policy that did best over all of a study's problems."""
    from pcmpi.store import files
    from pcmpi.store.policies import write_policy
    from pcmpi.study.exporting import selected_policy

    policy = selected_policy(folder, algorithm)
    # Only another policy may be replaced.
    files.read_attributes(output, "policy")
    write_policy(output, policy)
    print(f"Wrote {output}: {policy.training['learner']}, epoch {policy.training['epoch']}.")


@app.command()
def solve(
    name: Annotated[
        str,
        Argument(metavar="PROBLEM", help="A file, a model.toml, a built-in name or module:object."),
    ],
    seconds: Annotated[float | None, Option(help="The time that one run may search for.")] = None,
    capacity: Annotated[float | None, Option(help="A knapsack's, in its weights' unit.")] = None,
    algorithm: Annotated[str | None, Option(help="Use this controlled metaheuristic.")] = None,
    controller: Annotated[
        str | None, Option(help="A name, a policy file or module:object.")
    ] = None,
    evaluations: Annotated[int | None, Option(min=1, help="A metaheuristic's budget.")] = None,
    seed: Annotated[int, Option(min=0, help="A metaheuristic's seed.")] = 0,
    runs: Annotated[int, Option(min=1, max=10_000, help="Runs, of which the best counts.")] = 1,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .json or .tour file.")
    ] = None,
    plot: Annotated[Path | None, Option(help="Draw the answer in a PNG, PDF or SVG file.")] = None,
    as_json: AsJson = False,
    workers: Annotated[
        int | None, Option(min=1, max=MAX_WORKERS, help="A model's evaluations at once.")
    ] = None,
    journal: Annotated[Path | None, Option(help="A model's. By default MODEL.journal.")] = None,
    site: Annotated[Path | None, Option(help="Run a model on SLURM, with this profile.")] = None,
    same_objective: Annotated[
        bool, Option("--same-objective", help="Resume a noisy model whose files have changed.")
    ] = False,
) -> None:
    """Find the best answer to one problem, by the best method for its kind."""
    from pcmpi.api.solving import search, solve_directly
    from pcmpi.cli import solving
    from pcmpi.core.bars import bars
    from pcmpi.core.spaces import Tours
    from pcmpi.problems import catalogue
    from pcmpi.processes.group import close_standard_input

    if seconds is not None and not 0 < seconds < 1e7:
        raise InputError(f"--seconds must be above 0 and under 1e7, not {seconds:g}")
    if name.lower().endswith(".toml"):
        from pcmpi.cli import modelling

        _refuse({"capacity": capacity, "runs": runs > 1}, "a model")
        _refuse({"output": site and output, "plot": site and plot}, "--site")
        solving.check_targets(name, output, plot, has_tours=False)
        if site:
            _require_study_extra()
        options = {"algorithm": algorithm, "controller": controller or "pretrained", "rng": seed}
        request = modelling.Request.of(
            Path(name), journal, same_objective, workers or 1, evaluations, seconds, options
        )
        print(request.submit(site) if site else request.solve_here(output, plot, as_json))
        return
    of_a_model = {"workers": workers, "journal": journal, "site": site}
    _refuse(of_a_model | {"same-objective": same_objective}, "any problem but a model.toml")
    sys.path.append(str(Path.cwd()))
    problem = catalogue.problem(name, capacity=capacity)
    solving.check_targets(name, output, plot, isinstance(problem.space, Tours))
    close_standard_input()
    with bars() as display, exit_as_error("the algorithm or the controller"):
        bar = display.add_task("solve", total=None, detail=problem.name)

        def show(share: float) -> None:
            display.update(bar, total=1, completed=share)

        wants_search = algorithm or controller or evaluations
        answer = (None if wants_search else solve_directly(problem, runs, seconds)) or search(
            problem, algorithm, controller or "pretrained", seed, runs, evaluations, seconds, show
        )
    print((solving.as_json if as_json else solving.as_text)(problem, answer))
    if output:
        solving.write_answer(problem, answer, output)
    if plot:
        solving.draw(problem, answer, plot)
