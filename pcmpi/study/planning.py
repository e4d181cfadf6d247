"""From a study to its tasks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.core.registry import is_reference
from pcmpi.core.seeds import digest
from pcmpi.core.settings import validated
from pcmpi.problems.catalogue import is_built_in
from pcmpi.store import pool
from pcmpi.store.controllers import policy_path
from pcmpi.store.files import slug
from pcmpi.store.ownership import require_ours
from pcmpi.store.plan import STUDY_FILE, Plan, Stage, StudyTask, Variant
from pcmpi.store.policies import policy_id, read_policy
from pcmpi.study.baselines import STUDY_CONTROLLERS, is_stored
from pcmpi.study.design import Design
from pcmpi.study.loading import load_study, nested, overridden
from pcmpi.study.settings import StudySettings
from pcmpi.study.versions import Versions

MAX_TASKS = 100_000


@dataclass(frozen=True)
class PlannedStudy:
    study: StudySettings
    plan: Plan
    designs: dict[tuple[str, str], Design]
    """By variant folder and algorithm."""
    versions: Versions

    @classmethod
    def open(cls, root: Path, probing: bool = True) -> "PlannedStudy":
        """A prepared folder's study. Raises InputError if its problems or modules have changed."""
        stored = Plan.read(root)
        planned = plan_study(load_study(root / STUDY_FILE), root, probing)
        if planned.plan.tasks != stored.tasks:
            cause = "".join(f" ({change})" for change in planned.versions.changes[:1])
            raise InputError(f"files that {root} uses have changed{cause}; start the study again")
        return planned

    def design(self, task: StudyTask) -> Design:
        return self.designs[task.variant, task.algorithm]


def plan_study(study: StudySettings, root: Path, probing: bool = True) -> PlannedStudy:
    """Writes nothing. Without ``probing``, no part is tried to see whether it has changed."""
    require_ours(root)
    versions = Versions(root, _users_problems(study), probing)
    designs: dict[tuple[str, str], Design] = {}
    tasks: list[StudyTask] = []
    variants = []
    for variant, settings in variants_of(study):
        for algorithm in dict.fromkeys(study.algorithms):
            design = Design(settings, algorithm, versions, variant.replicate, variant.folder)
            if design.problems:
                designs[variant.folder, algorithm] = design
                variant.problems[algorithm] = [
                    p.name for p in design.problems + design.test_problems
                ]
                tasks += _tasks(design)
            if len(tasks) > MAX_TASKS:
                raise InputError(f"a study may have at most {MAX_TASKS:,} tasks")
        variants.append(variant)
    if not designs:
        raise InputError(f"none of the problems suits {' or '.join(study.algorithms)}")
    tests = [task.key for task in tasks if task.stage == "test"]
    tasks.append(StudyTask("report", "report", "results.h5", digest(tests), needs=tests))
    return PlannedStudy(study, Plan(root, tasks, variants), designs, versions)


def controller_digest(name: str, design: Design) -> str:
    """Changes when a controller or policy file does."""
    if name in STUDY_CONTROLLERS:
        return name
    if is_stored(name):
        return policy_id(read_policy(policy_path(name, design.algorithm)).controller)
    code = design.versions.code("controller", name, design.setup)
    return digest(name, code) if is_reference(name) else name + code


def _users_problems(study: StudySettings) -> list[str]:
    """Every problem that is named as ``module:object``, in any variant."""
    names = {
        name: None
        for _, settings in variants_of(study)
        for own in map(settings.for_algorithm, study.algorithms)
        for name in (*own.problems, *own.generalists.problems, *own.test_problems)
    }
    return [name for name in names if is_reference(name) and not is_built_in(name)]


def variants_of(study: StudySettings) -> Iterator[tuple[Variant, StudySettings]]:
    values = study.model_dump(mode="json")
    points = [("", "", None, study)]
    for key, choices in study.sweep.items():
        if key.partition(".")[0] in ("algorithms", "replicates", "sweep"):
            raise InputError(f"sweep.{key}: this key cannot be swept")
        for value in choices:
            changed = validated(StudySettings, overridden(values, nested({key: value})), "sweep.")
            # The study itself already is the point that changes nothing.
            name = "" if changed == study else slug(f"{key}={value}")
            points.append((name, key, value, changed))
    for name, key, value, settings in points:
        for replicate in range(study.replicates):
            label = "-".join(filter(None, [name, f"replicate{replicate}" if replicate else ""]))
            yield Variant(f"variants/{label}" if label else "", replicate, key, value), settings


def _tasks(design: Design) -> list[StudyTask]:
    study, algorithm = design.study, slug(design.algorithm)
    problems = [(p.name, p.fingerprint) for p in design.problems]
    # Shared families, and the labels below, enter fingerprints only in studies that have any.
    firsts = [(p.name, design.families[p.family].name) for p in design.problems]
    relatives = [pair for pair in firsts if pair[0] != pair[1]]
    shared = (design.conditions, design.seed, problems, *relatives)
    tasks: list[StudyTask] = []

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
            StudyTask(
                key, stage, str(output), digest(parts), *where, needs, ranks, study.pbt.rl_workers
            )
        )
        return key

    inputs, time_budget = [], (study.training.seconds, study.training.clock)
    for name, scenario in design.scenarios.items():
        folder = design.folder(scenario)
        length = (scenario.identity, scenario.seed, scenario.epochs, time_budget)
        trained = add("train", name, name, folder / pool.POLICIES, length, [], scenario.ranks)
        judged = (shared, study.validation.runs)
        inputs.append(add("validate", name, name, folder / pool.VALIDATION, judged, [trained]))
    for subject in design.races:
        name = slug(subject)
        output = Path(design.variant, "tuning", algorithm, f"{name}.h5")
        inputs.append(add("tune", name, subject, output, (shared, study.tuning.model_dump()), []))
    controllers = {name: controller_digest(name, design) for name in design.controllers}
    labels = {design.label(name, p) for name in controllers for p in design.tested}
    relabelled = sorted(labels - {Path(name).name for name in controllers})
    validation = study.validation.model_dump()
    testing = (shared, study.seed, study.runs, validation, controllers, inputs, *relabelled)
    testing += tuple((p.name, p.fingerprint) for p in design.test_problems)
    add("test", "", "", Path(design.variant, "tests", f"{algorithm}.h5"), testing, inputs)
    return tasks
