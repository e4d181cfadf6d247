"""What a user should hear about a study before any compute is spent on it."""

from collections.abc import Iterator

from pcmpi.problems.catalogue import expand, problem
from pcmpi.study.design import Design
from pcmpi.study.planning import PlannedStudy


def notices(planned: PlannedStudy) -> Iterator[str]:
    study, used = planned.study, planned.plan.variants[0].problems
    for name in study.algorithms:
        if name not in used:
            yield f"No problem suits {name}; it is left out."
    names = {problem(name).name for name in expand(study.problems + study.test_problems)}
    if unused := names.difference(*used.values()):
        yield f"{len(unused)} problems, such as {min(unused)}, suit no algorithm here."
    for algorithm in used:
        yield from _without_selection(planned.designs["", algorithm])
    for change in planned.versions.changes:
        yield f"Results are made anew where {change}."
    snapshot = planned.plan.snapshot()
    for task in planned.plan.tasks.values():
        if loss := snapshot.loss(task):
            yield f"{loss}, so {task.key} is redone."


def _without_selection(design: Design) -> Iterator[str]:
    study, count = design.study, len(design.tested)
    if len(design.families) == 1:
        cause = "its problems are all of one family"
    elif study.generalists.learners and study.generalists.folds == 1:
        cause = "with generalists.folds = 1 every generalist trains on every problem"
    else:
        cause = "it has too few families of problems"
    if not design.held_out():
        yield (
            f"{design.algorithm} gets no held-out test, since {cause}. Its baselines are compared "
            "with the specialist, a policy that was chosen on the problem itself."
        )
        return
    for learner in study.learners:
        if lacking := count - len(design.held_out(learner)):
            yield (
                f"{design.algorithm} gets no held-out test of {learner} on {lacking} of {count} "
                f"problems, since {cause}."
            )
