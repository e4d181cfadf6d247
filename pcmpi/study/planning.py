"""From a study to its tasks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.core.registry import BUILT_IN, is_reference, source_digest
from pcmpi.core.seeds import digest
from pcmpi.core.settings import validated
from pcmpi.store import pool
from pcmpi.store.files import slug
from pcmpi.store.plan import STUDY_FILE, Plan, Stage, Task, Variant
from pcmpi.store.policies import policy_id, read_policy
from pcmpi.study.controllers import policy_path
from pcmpi.study.design import Design
from pcmpi.study.loading import load_study, nested, overridden
from pcmpi.study.settings import Study

MAX_TASKS = 100_000
STUDY_CONTROLLERS = ("tuned", "untrained", "specialist")
"""Baselines that only a study can make."""


@dataclass(frozen=True)
class PlannedStudy:
    study: Study
    plan: Plan
    designs: dict[tuple[str, str], Design]
    """By variant folder and algorithm."""

    @classmethod
    def open(cls, root: Path) -> "PlannedStudy":
        """A prepared folder's study. Raises InputError if its problems or modules have changed."""
        stored = Plan.read(root)
        planned = plan_study(load_study(root / STUDY_FILE), root)
        if planned.plan.tasks != stored.tasks:
            raise InputError(f"files that the study in {root} uses have changed; start it again")
        return planned

    def design(self, task: Task) -> Design:
        return self.designs[task.variant, task.algorithm]


def plan_study(study: Study, root: Path) -> PlannedStudy:
    designs: dict[tuple[str, str], Design] = {}
    tasks: list[Task] = []
    variants = []
    for variant, settings in _variants(study):
        for algorithm in dict.fromkeys(study.algorithms):
            design = Design(settings, algorithm, variant.replicate, variant.folder)
            if design.problems:
                designs[variant.folder, algorithm] = design
                variant.problems[algorithm] = [problem.name for problem in design.problems]
                tasks += _tasks(design)
            if len(tasks) > MAX_TASKS:
                raise InputError(f"a study may have at most {MAX_TASKS:,} tasks")
        variants.append(variant)
    if not designs:
        raise InputError(f"none of the problems suits {' or '.join(study.algorithms)}")
    tests = [task.key for task in tasks if task.stage == "test"]
    tasks.append(Task("report", "report", "results.h5", digest(tests), needs=tests))
    return PlannedStudy(study, Plan(root, tasks, variants), designs)


def controller_digest(name: str, algorithm: str) -> str:
    """Changes when a user's controller or policy file does."""
    if name in STUDY_CONTROLLERS or name in BUILT_IN["controller"]:
        return name
    if is_reference(name):
        return digest(name, source_digest("controller", name))
    return policy_id(read_policy(policy_path(name, algorithm)).controller)


def _variants(study: Study) -> Iterator[tuple[Variant, Study]]:
    values = study.model_dump(mode="json")
    points = [("", "", None, study)]
    for key, choices in study.sweep.items():
        if key.partition(".")[0] in ("algorithms", "replicates", "sweep"):
            raise InputError(f"sweep.{key}: this key cannot be swept")
        for value in choices:
            changed = validated(Study, overridden(values, nested({key: value})), "sweep.")
            # The study itself already is the point that changes nothing.
            name = "" if changed == study else slug(f"{key}={value}")
            points.append((name, key, value, changed))
    for name, key, value, settings in points:
        for replicate in range(study.replicates):
            label = "-".join(filter(None, [name, f"replicate{replicate}" if replicate else ""]))
            yield Variant(f"variants/{label}" if label else "", replicate, key, value), settings


def _tasks(design: Design) -> list[Task]:
    study, algorithm = design.study, slug(design.algorithm)
    problems = [(p.name, p.fingerprint) for p in design.problems]
    shared = (design.conditions, design.seed, problems)
    tasks: list[Task] = []

    def add(
        stage: Stage,
        name: str,
        subject: str,
        output: Path,
        parts: object,
        needs: list[str],
        ranks: int = 1,
    ) -> str:
        key = "/".join(filter(None, [Path(design.variant).name, stage, algorithm, name]))
        where = (design.variant, design.algorithm, subject)
        tasks.append(
            Task(key, stage, str(output), digest(parts), *where, needs, ranks, study.pbt.rl_workers)
        )
        return key

    inputs, time_budget = [], (study.training.seconds, study.training.clock)
    for name, scenario in design.scenarios.items():
        folder = design.folder(scenario)
        length = (scenario.identity, scenario.seed, scenario.epochs, time_budget)
        trained = add("train", name, name, folder / pool.POLICIES, length, [], scenario.ranks)
        validation = (shared, study.validation.runs)
        inputs.append(add("validate", name, name, folder / pool.VALIDATION, validation, [trained]))
    if "tuned" in design.controllers and len(design.families) > 1:
        for member in design.families.values():
            name = slug(member.name)
            output = Path(design.variant, "tuning", algorithm, f"{name}.h5")
            inputs.append(
                add("tune", name, member.name, output, (shared, study.tuning.model_dump()), [])
            )
    controllers = {name: controller_digest(name, design.algorithm) for name in design.controllers}
    testing = (shared, study.seed, study.runs, study.validation.model_dump(), controllers, inputs)
    add("test", "", "", Path(design.variant, "tests", f"{algorithm}.h5"), testing, inputs)
    return tasks
