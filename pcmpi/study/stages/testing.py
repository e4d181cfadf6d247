"""The test stage: select a policy for each held-out problem, then run everything on fresh seeds."""

import functools
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.controllers.simple import Static
from pcmpi.core.arrays import Array, Bools, Keys
from pcmpi.core.policy import initial_weights
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.seeds import derive, run_seeds
from pcmpi.learners.protocol import Context
from pcmpi.search.setup import Setup
from pcmpi.selection.pool import ValidatedPool
from pcmpi.selection.selector import Choice, Selector
from pcmpi.store import files
from pcmpi.store.controllers import controller_for
from pcmpi.store.policies import policy_id
from pcmpi.study.design import Design
from pcmpi.study.planning import controller_digest
from pcmpi.study.stages.execution import Execution
from pcmpi.study.stages.runs import StoredRuns
from pcmpi.tasks.outcomes import Scores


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
    setup: Setup
    origin: _Origin = field(default_factory=_Origin)


def select_and_test(execution: Execution, runs: StoredRuns) -> None:
    design, root, study = execution.design, execution.root, execution.design.study
    available = execution.inputs.available(execution.task)
    folders = [(root / task.output).parent for task in available if task.stage == "validate"]
    selector = _selector(design, runs, ValidatedPool.read(folders)) if folders else None
    tuned = {
        problem.name: files.read(root / task.output, "tuning").arrays["incumbent"][-1]
        for task in available
        if task.stage == "tune"
        for problem in design.races[task.subject].held_out
    }
    rows: list[dict[str, Any]] = []
    for column, problem in enumerate(design.tested):
        execution.on_progress(column / len(design.tested))
        seeds = run_seeds("test", study.seed, problem.name, runs=study.runs)
        learned = _learned(design, runs, selector, column) if selector else ()
        for entrant in [*learned, *_baselines(design, problem, tuned.get(problem.name))]:
            results = runs.test(entrant.setup, problem, entrant.controller, entrant.identity, seeds)
            labels = {"problem": problem.name, "controller": entrant.name}
            rows.append(labels | asdict(entrant.origin) | results)
    attributes = {
        "overall": _overall(selector) if selector else None,
        "parameters": [asdict(parameter) for parameter in design.parameters],
        "cpu_seconds": runs.cpu_seconds(),
    }
    entries = {name: [row[name] for row in rows] for name in rows[0]} if rows else {}
    problems = files.grouped("problems", _describe(design.tested))
    execution.write(attributes, problems | files.grouped("entries", entries))


def _selector(design: Design, runs: StoredRuns, pool: ValidatedPool) -> Selector:
    settings, read_policy = design.study.validation, functools.lru_cache(1)(pool.policy)

    def rerun(policy: int, column: int) -> Scores:
        problem, count = design.problems[column], settings.shortlist_runs
        seeds = run_seeds("validation", design.seed, "shortlist", problem.name, runs=count)
        return runs.score(problem, read_policy(policy), [pool.table["id"][policy]], seeds)

    return Selector(pool, settings, design.seed, rerun)


def _learned(
    design: Design, runs: StoredRuns, selector: Selector, column: int
) -> Iterator[_Entrant]:
    pool, several = selector.pool, len(design.study.learners) > 1
    for name, (entrants, problems) in _contests(design, pool, column).items():
        if choice := selector.choose(entrants, problems):
            # Test problems have no validation runs to place a policy by.
            is_placed = not design.test_problems and name != "schedule"
            place = selector.place(choice.policy, entrants, column) if is_placed else np.nan
            origin = _origin(pool, choice, place)
            policy, identity = pool.policy(choice.policy), pool.table["id"][choice.policy]
            entrant = _Entrant(name, policy, identity, design.setup, origin)
            yield entrant
            if name == (f"selected_{origin.learner}" if several else "selected"):
                yield from _adapted(design, runs, entrant, policy, design.tested[column])


def _contests(design: Design, pool: ValidatedPool, column: int) -> dict[str, tuple[Bools, Bools]]:
    """By controller: the policies that it is the best of, and the problems that decide."""
    here = np.arange(len(pool.problems)) == column
    if design.test_problems:
        candidates, schedules, others = pool.candidates(), pool.candidates(True), np.ones_like(here)
    else:
        (candidates, others), (schedules, _) = pool.blind_to(column), pool.blind_to(column, True)
    contests = {"selected": (candidates, others)}
    # With several learners, each one's later epochs also have a selection of their own.
    learners = design.study.learners
    for learner in learners if len(learners) > 1 else ():
        own = candidates & pool.table["late"] & (pool.table["learner"] == learner)
        contests[f"selected_{learner}"] = (own, others)
    if not design.test_problems:
        contests["best"] = (candidates, here)
        if "specialist" in design.controllers:
            contests["specialist"] = (pool.candidates() & pool.seen[:, column], here)
    if "schedule" in design.controllers:
        # Where only a specialist can be compared, the schedule may see the problem too.
        blind = bool(design.test_problems or design.held_out())
        contests["schedule"] = (schedules, others) if blind else (pool.candidates(True), here)
    return contests


def _adapted(
    design: Design, runs: StoredRuns, entrant: _Entrant, policy: Neural, problem: Problem
) -> Iterator[_Entrant]:
    """The selected policy after a few training runs on the problem, if its learner offers that."""

    def score(stack: Neural, seeds: Keys) -> Scores:
        identities = [policy_id(stack[k : k + 1]) for k in range(len(stack))]
        return runs.score(problem, stack, identities, seeds)

    learner = entrant.origin.learner
    context = Context([], derive(design.seed, "adaptation", problem.name))
    for mode, adapt in design.study.learner_settings(learner).adaptations().items():
        fitted = adapt(policy, score, context)
        name = f"adapted_{learner}_{mode}"
        yield replace(entrant, name=name, controller=fitted, identity=policy_id(fitted))


def _overall(selector: Selector) -> dict[str, Any] | None:
    """The choice on all problems, for use on ones outside the study."""
    choice = selector.choose(selector.pool.candidates(), np.ones(len(selector.pool.problems), bool))
    if choice is None:  # No policy has results that count.
        return None
    origin = _origin(selector.pool, choice, np.nan)
    return {"scenario": origin.scenario, "row": origin.row}


def _origin(pool: ValidatedPool, choice: Choice, top_share: float) -> _Origin:
    row = {name: column[choice.policy].item() for name, column in pool.table.items()}
    place = (row["learner"], row["row"], row["epoch"], row["worker"])
    return _Origin(pool.folders[row["scenario"]].name, *place, choice.score, top_share)


def _baselines(design: Design, problem: Problem, tuned: Array | None) -> Iterator[_Entrant]:
    for name in design.controllers:
        if name == "tuned":
            if tuned is not None:
                yield _Entrant(name, Static(tuned), tuned.tolist(), design.setup)
        elif name == "untrained":
            architecture = design.architecture(next(iter(design.scenarios.values())))
            rng = np.random.default_rng(derive(design.seed, name))
            policy = Neural(architecture, initial_weights(architecture.sizes, rng))
            yield _Entrant(name, policy, policy_id(policy), design.setup)
        elif name not in ("specialist", "schedule"):
            controller, setup = controller_for(name, design.setup, design.parameters)
            # A policy file brings options of its own, which its weights do not show.
            identity = [controller_digest(name, design), str(setup.options)]
            yield _Entrant(design.label(name, problem), controller, identity, setup)


def _describe(problems: list[Problem]) -> dict[str, list[Any]]:
    return {
        "name": [p.name for p in problems],
        "sign": [p.sign for p in problems],
        "optimum": [np.nan if p.optimum is None else float(p.optimum) for p in problems],
        "tolerance": [p.tolerance for p in problems],
    }
