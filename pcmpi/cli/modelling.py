"""``pcmpi solve`` for an external program, and ``status`` for its journal."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy.optimize import OptimizeResult

from pcmpi.api.journal import Journal
from pcmpi.api.minimization import minimize
from pcmpi.api.model import Model
from pcmpi.api.named import NamedVariables
from pcmpi.core.errors import InputError, ObjectiveError
from pcmpi.evaluations.program import ProgramError
from pcmpi.launch.slurm.ledger import SOLVE, Ledger, Placement
from pcmpi.launch.slurm.queue import job_runs, this_job
from pcmpi.launch.status import likely_cause
from pcmpi.store import files
from pcmpi.store.claims import Claim, Owner, TaskState
from pcmpi.store.journal import read_rows

_EVALUATIONS_PER_VARIABLE = 200
_REQUEST_FILE = "slurm/request.json"


class ClusterJournal(Journal):
    """It asks Slurm whether a writer on another host is still alive."""

    def state(self) -> TaskState:
        return TaskState(self.path, "search", job_runs)

    def claim(self) -> Claim:
        return self.state().claim(Owner.this_process(*this_job()))


@dataclass(frozen=True)
class Request:
    """What ``pcmpi solve`` was asked to do with a model."""

    model: Model
    journal: ClusterJournal
    workers: int
    evaluations: int | None
    seconds: float | None
    options: dict[str, Any]
    """More arguments of ``minimize``."""

    @classmethod
    def of(
        cls,
        path: Path,
        journal: Path | None,
        same_objective: bool,
        workers: int,
        evaluations: int | None,
        seconds: float | None,
        options: dict[str, Any],
    ) -> "Request":
        """Raises InputError if the journal is of other variables, or is in use."""
        model = Model.read(path)
        kept = ClusterJournal(
            journal or path.with_suffix(".journal"), same_objective=same_objective
        )
        kept.header_for(NamedVariables(model.variables).description, residuals=False)
        kept.state().require_free()
        if (place := _placement(kept.path)) and place.is_active:
            raise InputError(f"job {place.job} is working on {kept.path}; cancel it first")
        return cls(model, kept, workers, evaluations, seconds, options)

    def solve_here(self, output: Path | None, plot: Path | None, as_json: bool) -> str:
        self.run(self.workers)
        facts = summary(self.journal)
        if output:
            _write_answer(facts, output)
        if plot:
            self.journal.plot(plot)
        return json.dumps(facts) if as_json else as_text(facts)

    def run(self, workers: Any) -> OptimizeResult:
        model = self.model
        usual = None if self.seconds else _EVALUATIONS_PER_VARIABLE * len(model.variables)
        try:
            return minimize(
                model.program(self.journal.path),
                model.variables,
                max_evaluations=self.evaluations or usual,
                max_seconds=self.seconds,
                workers=workers,
                asynchronous=self.workers if self.workers > 1 else False,
                journal=self.journal,
                on_error=model.on_error,
                progress=True,
                **self.options,
            )
        except (ProgramError, TimeoutError) as error:
            raise ObjectiveError(f"an evaluation failed: {error}") from error

    def submit(self, site_file: Path) -> str:
        from pcmpi.launch.slurm import single_job
        from pcmpi.launch.slurm.site import Site

        if self.seconds:
            raise InputError("on SLURM, give --evaluations; the job requeues until they are made")
        site, model, root = Site.read(site_file), self.model, self.journal.path
        header = self.journal.header_for(NamedVariables(model.variables).description, False)
        header.write(root)
        content = {
            "model": model.table,
            "here": str(model.here),
            "evaluations": self.evaluations,
            "same_objective": self.journal.same_objective,
            "options": self.options,
        }
        files.write_json(root / _REQUEST_FILE, content)
        arguments = ["-m", "pcmpi.cli.job"]
        job, array = single_job.submit(root, site, self.workers, model.timeout, arguments)
        return (
            f"Submitted job {job}: {array.ranks} ranks, of which {self.workers} evaluate, for "
            f"{array.minutes} minutes at a time.\nFollow it with: pcmpi status {root}"
        )

    @classmethod
    def stored(cls, root: Path, workers: int) -> "Request":
        content = files.read_json(root / _REQUEST_FILE) or {}
        model = Model.of(content["model"], Path(content["here"]))
        journal = ClusterJournal(root, same_objective=content["same_objective"])
        return cls(model, journal, workers, content["evaluations"], None, content["options"])


def summary(journal: Journal) -> dict[str, Any]:
    """The best evaluation so far, the failures, and who is working on it."""
    header, rows = journal.header(), list(read_rows(journal.path))
    best, solution = min(rows, key=lambda row: row.cost, default=None), None
    if best := best if best and best.cost < math.inf else None:
        solution = {
            v["name"]: v["choices"][int(x)] if "choices" in v else int(x) if v["integer"] else x
            for v, x in zip(header.variables, best.x, strict=True)
        }
    causes = Counter(row.error.partition("; see ")[0] for row in rows if row.error)
    return {
        "journal": str(journal.path),
        "state": _state(journal, header.ended),
        "evaluations": len(rows),
        "budget": header.budget,
        "failures": causes.total(),
        "causes": dict(causes.most_common(5)),
        "best": best and best.cost,
        "number": best and best.number,
        "solution": solution,
    }


def as_text(facts: dict[str, Any]) -> str:
    budget = f" of {facts['budget']:,}" if facts["budget"] else ""
    lines = [
        f"{facts['journal']}: {facts['state']}",
        f"{facts['evaluations']:,}{budget} evaluations, of which {facts['failures']:,} failed",
        *(f"  {count:,} x {cause}" for cause, count in facts["causes"].items()),
    ]
    if facts["solution"]:
        lines.append(f"Lowest cost: {facts['best']:.10g}, in evaluation {facts['number']}")
        lines += [
            f"  {name} = {json.dumps(x, ensure_ascii=False)}"
            for name, x in facts["solution"].items()
        ]
    return "\n".join(lines)


def _write_answer(facts: dict[str, Any], path: Path) -> None:
    text = json.dumps(facts) + "\n"
    if path.suffix.lower() == ".csv":
        import pandas as pd

        from pcmpi.report.text import as_csv

        rows = [*(facts["solution"] or {}).items(), ("cost", facts["best"])]
        text = "\ufeff" + as_csv(pd.DataFrame(rows, columns=["variable", "value"], dtype=object))
    files.write_bytes(path, text.encode())


def _placement(root: Path) -> Placement | None:
    ledger = Ledger(root)
    return ledger.placements(ledger.queue()).get(SOLVE)


def _state(journal: Journal, has_ended: bool) -> str:
    place, state = _placement(journal.path), journal.state()
    if (owner := state.owner()) and state.is_alive(owner):
        return f"running in {owner}"
    if place and place.listed and place.is_active:
        return f"job {place.job} is {place.listed.state.lower()}"
    if has_ended:
        return "finished"
    if place and not place.known:
        return f"submitted as job {place.job}, about which Slurm cannot be asked"
    if place and place.listed and place.listed.state == "CANCELLED":
        return f"job {place.job} was cancelled; the same command resumes"
    if place:
        cause = likely_cause(*Ledger(journal.path).logs(place.job, place.entry.ranks))
        return f"job {place.job} ended early ({cause}); the same command resumes"
    return "stopped; the same command resumes"
