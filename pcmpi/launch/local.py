"""A whole study on this machine."""

import os
import sys
import traceback
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.core.machine import core_count
from pcmpi.launch.mpiexec import find_mpiexec, run_ranks
from pcmpi.launch.runner import Runner, task_state
from pcmpi.launch.status import likely_cause, require_idle
from pcmpi.processes.workers import Workers
from pcmpi.store.plan import StudyTask
from pcmpi.study import preparation
from pcmpi.study.planning import PlannedStudy


def prepare(planned: PlannedStudy) -> None:
    """Check everything, and only then write the study's folder."""
    require_idle(planned.plan)
    snapshot = planned.plan.snapshot()
    if not all(map(snapshot.is_done, planned.plan.of("train"))):
        find_mpiexec()
    preparation.check(planned)
    preparation.save(planned)
    for task in planned.plan.tasks.values():
        task_state(planned.plan.root, task).clear_failure()


def run(planned: PlannedStudy, cores: int | None = None) -> None:
    """Do every task that is not done. One that fails is recorded, and the rest go on."""
    plan, cores = planned.plan, cores or core_count()
    log = plan.root.absolute() / "logs" / "run.log"
    log.parent.mkdir(exist_ok=True)
    shapes: defaultdict[tuple[int, int], list[StudyTask]] = defaultdict(list)
    for task in plan.of("train"):
        shapes[task.ranks, task.rl_workers].append(task)
    for tasks in shapes.values():
        _train(planned, tasks, cores, log)

    def keep_traceback(error: Exception) -> None:
        with suppress(OSError), log.open("a") as file:
            traceback.print_exception(error, file=file)

    with Workers(cores) as workers:
        runner = Runner(planned, workers, log)
        for stage in ("validate", "tune", "test", "report"):
            snapshot = plan.snapshot()
            for task in plan.of(stage):
                if not snapshot.is_done(task) and not runner.run(task, keep_traceback):
                    preparation.require_disk(planned)


def _train(planned: PlannedStudy, tasks: list[StudyTask], cores: int, log: Path) -> None:
    """One launch works through all the tasks. Only a failure or a kill calls for another."""
    plan = planned.plan
    states = {task.key: task_state(plan.root, task) for task in tasks}
    deaths: Counter[str] = Counter()
    while True:
        snapshot = plan.snapshot()
        tasks = [t for t in tasks if not snapshot.is_done(t) and not states[t.key].failure()]
        if not tasks:
            return
        preparation.require_disk(planned)
        teams = min(max(cores // (tasks[0].ranks * tasks[0].rl_workers), 1), len(tasks))
        earlier_owners = {task.key: states[task.key].owner() for task in tasks}
        code = _launch(plan.root, tasks, teams, log)
        if code == 0:
            # Whatever is left was claimed by a process that this one did not start.
            require_idle(plan)
            return
        if any(states[task.key].failure() for task in tasks):
            continue
        cut_short = [key for key, owner in earlier_owners.items() if states[key].owner() != owner]
        deaths.update(cut_short or ["launch"])
        if deaths["launch"] > 1:
            raise InputError(f"mpiexec failed: {likely_cause(log)} (see {log})")
        for key in cut_short:
            if deaths[key] > 1:
                states[key].record_failure(
                    f"its ranks were killed twice: {likely_cause(log)}", str(log)
                )


def _launch(root: Path, tasks: list[StudyTask], teams: int, log: Path) -> int:
    program = [sys.executable, "-m", "pcmpi.launch.ranks", root.absolute(), log, os.getpid(), teams]
    with log.open("a") as output:
        return run_ranks(teams * tasks[0].ranks, [*program, *(t.key for t in tasks)], output)
