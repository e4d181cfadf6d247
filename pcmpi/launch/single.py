"""One scenario, under the user's own mpiexec or srun."""

from pcmpi.core.errors import InputError, suggest
from pcmpi.launch.ranks import abort, train_tasks, world
from pcmpi.launch.runner import Runner, print_failure, task_state
from pcmpi.launch.slurm.signals import Pause
from pcmpi.pbt.team import Team
from pcmpi.problems.catalogue import problem as problem_named
from pcmpi.processes.workers import Workers
from pcmpi.store.plan import StudyTask
from pcmpi.study import preparation
from pcmpi.study.planning import PlannedStudy


def scenarios_in_order(planned: PlannedStudy) -> list[StudyTask]:
    """The order of ``--index``: those that train on one problem, then all the others."""

    def is_generalist(task: StudyTask) -> bool:
        design = planned.design(task)
        return design.scenarios[task.subject].learner not in design.study.training.learners

    return sorted(planned.plan.of("train"), key=is_generalist)


def find_scenario(
    planned: PlannedStudy, index: int | None, algorithm: str | None, problem: str | None
) -> StudyTask:
    tasks = scenarios_in_order(planned)
    if index is not None and algorithm is None and problem is None:
        if not 0 <= index < len(tasks):
            raise InputError(
                f"the study's scenarios are numbered 0 to {len(tasks) - 1}, not {index}"
            )
        return tasks[index]
    if index is not None or algorithm is None or problem is None:
        raise InputError("name a scenario by --algorithm and --problem, or by --index alone")
    problems = planned.plan.variants[0].problems
    if algorithm not in problems:
        raise InputError(
            f"the study has no algorithm {algorithm!r}; {suggest(algorithm, problems)}"
        )
    name = problem if problem in problems[algorithm] else problem_named(problem).name
    for task in tasks:
        trained_on = planned.design(task).scenarios[task.subject].problems
        if task.algorithm == algorithm and [p.name for p in trained_on] == [name]:
            return task
    raise InputError(f"the study does not train {algorithm} on {name} alone")


def train_one(planned: PlannedStudy, task: StudyTask) -> bool:
    """Every rank runs this. It gives True on the rank that should print the result."""
    with Pause() as pause, Workers(task.rl_workers) as workers:
        ranks = world(task.ranks)
        if ranks.rank == 0:
            try:
                task_state(planned.plan.root, task).require_free()
                preparation.check(planned, only=planned.design(task))
                preparation.save(planned)
            except Exception as error:
                print_failure(error)
                abort()
        Team(ranks).wait()
        runner = Runner(planned, workers, must_pause=pause.is_requested)
        train_tasks(runner, [task], ranks, before_abort=lambda _: pause.requeue_if_interrupted())
    return ranks.rank == 0
