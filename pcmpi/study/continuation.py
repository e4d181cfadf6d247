"""Whether a study continues the one in its folder, or would mix with it or replace it."""

from contextlib import suppress
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.core.settings import validated
from pcmpi.core.toml import read_toml
from pcmpi.store import files
from pcmpi.store.ownership import stored_plan
from pcmpi.store.plan import STUDY_FILE
from pcmpi.store.pool import ScenarioStore
from pcmpi.study.design import Design
from pcmpi.study.planning import PlannedStudy, variants_of
from pcmpi.study.settings import StudySettings, TrainingSettings


def require_continuation(planned: PlannedStudy) -> None:
    """Raise InputError unless the study resumes or widens whatever its folder holds."""
    root = planned.plan.root
    budgets = _stored_budgets(root)
    for design in planned.designs.values():
        _require_same_training(planned, design, budgets.get((design.variant, design.algorithm)))
    if (stored := stored_plan(root)) is None:
        return
    snapshot, wanted = stored.snapshot(weights=False), planned.plan
    for task in stored.of("test"):
        if not task.variant and snapshot.is_done(task):
            kept = set(wanted.variants[0].problems.get(task.algorithm, ()))
            if dropped := [p for p in stored.variants[0].problems[task.algorithm] if p not in kept]:
                raise InputError(
                    f"{root} holds results of {task.algorithm} on {dropped[0]}, which this study "
                    "would replace; use a new folder"
                )
    begun = [task for task in stored.of("train") if (root / task.output).parent.exists()]
    # A generalist's name changes as problems are added, so its learner has to stand for it.
    learners = {(t.algorithm, t.subject.partition("-")[0]) for t in wanted.of("train")}
    if begun and learners.isdisjoint((t.algorithm, t.subject.partition("-")[0]) for t in begun):
        raise InputError(f"{root} holds another study, with {begun[0].key}; use a new folder")
    for algorithm in {task.algorithm for task in begun if not task.variant}:
        problems = set(wanted.variants[0].problems.get(algorithm, ()))
        if problems and problems.isdisjoint(stored.variants[0].problems[algorithm]):
            raise InputError(f"{root} holds a study of other problems; use a new folder")


def _stored_budgets(root: Path) -> dict[tuple[str, str], TrainingSettings]:
    """By variant and algorithm, from the folder's own study file. Nothing in it is imported."""
    try:
        study = validated(StudySettings, read_toml(root / STUDY_FILE))
    except InputError:
        return {}
    return {
        (variant.folder, algorithm): settings.for_algorithm(algorithm).training
        for variant, settings in variants_of(study)
        for algorithm in study.algorithms
    }


def _require_same_training(
    planned: PlannedStudy, design: Design, budget: TrainingSettings | None
) -> None:
    root, training = planned.plan.root, design.study.training
    where = f"{root} has trained {design.algorithm}"
    for scenario in design.scenarios.values():
        stored = None
        with suppress(files.DamagedError):
            stored = ScenarioStore(root / design.folder(scenario)).progress()
        if stored is None:
            continue
        for key in sorted({*stored["settings"], *scenario.identity}):
            then, now = stored["settings"].get(key), scenario.identity.get(key)
            if then == now:
                continue
            if key.startswith("problems.") or key.endswith("code"):
                causes = "".join(f": {change}" for change in planned.versions.changes[:1])
                raise InputError(
                    f"{where} with another {key}{causes}; undo the change or use a new folder"
                )
            raise InputError(
                f"{where} with {key} = {then}, not {now}; resume it with {root / STUDY_FILE}, or "
                "use a new folder"
            )
        if stored["epochs"] > scenario.epochs:
            raise InputError(f"{where} for {stored['epochs']} epochs; epochs can only be raised")
        spent = stored["cpu_seconds" if training.clock == "cpu" else "seconds"]
        # Training always overruns its limit, by part of an epoch.
        before = budget or training
        raised = before.clock == training.clock and 0 < before.seconds <= training.seconds
        if 0 < training.seconds < spent and not raised:
            raise InputError(
                f"{where} for {spent:.3g} seconds; training.seconds can only be raised"
            )
