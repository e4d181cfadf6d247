"""The test stage: select a policy for each held-out problem, then run everything on fresh seeds."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.controllers.simple import Static
from pcmpi.core.arrays import Array
from pcmpi.core.policy import initial_weights
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.seeds import derive, digest, run_seeds
from pcmpi.learners.protocol import Context
from pcmpi.search.setup import Setup
from pcmpi.selection.pool import ValidatedPool
from pcmpi.store import files
from pcmpi.store.controllers import controller_for
from pcmpi.store.policies import policy_id
from pcmpi.study.planning import controller_digest
from pcmpi.study.stages.choosing import Choice, Chooser
from pcmpi.study.stages.execution import Job, Paused
from pcmpi.tasks.search import task_for

_RESULTS = ("best", "reached", "evaluations", "curve", "schedule")


@dataclass(frozen=True)
class _Origin:
    """Where in the pool a policy comes from. The defaults are for other controllers."""

    scenario: str = ""
    learner: str = ""
    row: int = -1
    epoch: int = -1
    worker: int = -1
    score: float = np.nan
    top_share: float = np.nan
    """The share of its rivals that did at least as well on the problem's validation runs."""


@dataclass(frozen=True)
class _Entrant:
    name: str
    controller: Controller
    identity: object
    """Equal for two entrants only if they would give the same runs."""
    setup: Setup
    origin: _Origin = field(default_factory=_Origin)


def select_and_test(job: Job) -> None:
    design, earlier = job.design, job.earlier_output() or files.Record({}, {})
    available = job.inputs.available(job.task)
    folders = [job.folder_of(task) for task in available if task.stage == "validate"]
    chooser = (
        Chooser(job, ValidatedPool.read(folders), earlier.group("shortlist")) if folders else None
    )
    family_of = {problem.name: problem.family for problem in design.problems}
    races = {t.subject: job.root / t.output for t in available if t.stage == "tune"}
    tuned = {
        family_of[name]: files.read(path, "tuning").arrays["incumbent"][-1]
        for name, path in races.items()
    }
    old = earlier.group("entries")
    known = {
        key: {name: old[name][k] for name in _RESULTS} for k, key in enumerate(old.get("key", ()))
    }

    rows: list[dict[str, Any]] = []

    def save(attributes: dict[str, Any]) -> None:
        arrays = files.grouped("problems", _describe(design.problems))
        arrays |= files.grouped(
            "entries", {name: [row[name] for row in rows] for name in rows[0]} if rows else {}
        )
        arrays |= files.grouped("shortlist", chooser.cache() if chooser else {})
        seconds = earlier.attributes.get("cpu_seconds", 0.0) + job.cpu_seconds()
        parameters = [asdict(parameter) for parameter in design.parameters]
        job.write(attributes | {"cpu_seconds": seconds, "parameters": parameters}, arrays)

    try:
        for column, problem in enumerate(design.problems):
            job.on_progress(column / len(design.problems))
            learned = list(_learned(job, chooser, column)) if chooser else []
            for entrant in [*learned, *_baselines(job, problem, tuned.get(problem.family))]:
                if job.must_pause():
                    raise Paused
                seed, runs = design.study.seed, design.study.runs
                key = digest(
                    design.conditions,
                    seed,
                    runs,
                    problem.name,
                    problem.fingerprint,
                    entrant.identity,
                )
                if key not in known:
                    known[key] = _test(job, entrant, problem)
                labels = {"problem": problem.name, "controller": entrant.name, "key": key}
                rows.append(labels | asdict(entrant.origin) | known[key])
        overall = _overall(chooser) if chooser else None
    except Paused:
        save({"fingerprint": ""})
        raise
    save({"overall": overall})


def _learned(job: Job, chooser: Chooser, column: int) -> Iterator[_Entrant]:
    pool = chooser.pool
    candidates, others = pool.blind_to(column)
    contests = {"selected": (candidates, others)}
    # With several learners, each one's later epochs also have a selection of their own.
    learners = job.design.study.training.learners + job.design.study.generalists.learners
    for learner in learners if len(learners) > 1 else ():
        own = candidates & pool.table["late"] & (pool.table["learner"] == learner)
        contests[f"selected_{learner}"] = (own, others)
    here = np.arange(len(others)) == column
    contests["best"] = (candidates, here)
    if "specialist" in job.design.controllers:
        contests["specialist"] = (pool.sound & pool.seen[:, column], here)
    for name, (rivals, problems) in contests.items():
        if choice := chooser.choose(rivals, problems):
            origin = _origin(pool, choice, chooser.place(choice.policy, rivals, column))
            policy, identity = chooser.policy(choice.policy), pool.table["id"][choice.policy]
            entrant = _Entrant(name, policy, identity, job.design.setup, origin)
            yield entrant
            if name == (f"selected_{origin.learner}" if len(learners) > 1 else "selected"):
                yield from _adapted(job, entrant, policy, job.design.problems[column])


def _adapted(job: Job, entrant: _Entrant, policy: Neural, problem: Problem) -> Iterator[_Entrant]:
    """The selected policy after a few training runs on the problem, if its learner offers that."""
    learner = entrant.origin.learner
    context = Context([job.on(problem)], derive(job.design.seed, "adaptation", problem.name))
    for mode, adapt in job.design.study.learner_settings(learner).adaptations().items():
        fitted = adapt(policy, context)
        name = f"adapted_{learner}_{mode}"
        yield replace(entrant, name=name, controller=fitted, identity=policy_id(fitted))


def _overall(chooser: Chooser) -> dict[str, Any] | None:
    """The choice on all problems, for use on ones outside the study."""
    choice = chooser.choose(chooser.pool.sound, np.ones(len(chooser.pool.problems), bool))
    if choice is None:  # Every problem is some policy's own.
        return None
    origin = _origin(chooser.pool, choice, np.nan)
    return {"scenario": origin.scenario, "row": origin.row}


def _origin(pool: ValidatedPool, choice: Choice, top_share: float) -> _Origin:
    row = {name: column[choice.policy].item() for name, column in pool.table.items()}
    place = (row["learner"], row["row"], row["epoch"], row["worker"])
    return _Origin(pool.folders[row["scenario"]].name, *place, choice.score, top_share)


def _baselines(job: Job, problem: Problem, tuned: Array | None) -> Iterator[_Entrant]:
    design = job.design
    for name in design.controllers:
        if name == "tuned":
            if tuned is not None:
                yield _Entrant(name, Static(tuned), tuned.tolist(), design.setup)
        elif name == "untrained":
            architecture = design.architecture(next(iter(design.scenarios.values())))
            rng = np.random.default_rng(derive(design.seed, name))
            policy = Neural(architecture, initial_weights(architecture.sizes, rng))
            yield _Entrant(name, policy, policy_id(policy), design.setup)
        elif name != "specialist":
            controller, setup = controller_for(name, design.setup, design.parameters)
            identity = controller_digest(name, design)
            yield _Entrant(design.label(name, problem), controller, identity, setup)


def _test(job: Job, entrant: _Entrant, problem: Problem) -> dict[str, Array]:
    study = job.design.study
    seeds = run_seeds("test", study.seed, problem.name, runs=study.runs)
    outcome = task_for(entrant.setup, problem, job.workers).run(entrant.controller, seeds)
    return {
        "best": problem.sign * outcome.best,
        "reached": outcome.reached,
        "evaluations": outcome.evaluations,
        "curve": problem.sign * outcome.curve,
        "schedule": outcome.schedule.astype(np.float32),
    }


def _describe(problems: list[Problem]) -> dict[str, list[Any]]:
    return {
        "name": [p.name for p in problems],
        "sign": [p.sign for p in problems],
        "optimum": [np.nan if p.optimum is None else float(p.optimum) for p in problems],
        "tolerance": [p.tolerance for p in problems],
    }
