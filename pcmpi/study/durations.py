"""How long each task will take, from counts of its runs and a few timed iterations."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.controllers.simple import Random
from pcmpi.core.policy import Architecture
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller
from pcmpi.core.spaces import Environment
from pcmpi.store.plan import StudyTask
from pcmpi.study.design import Design, Scenario
from pcmpi.study.planning import PlannedStudy
from pcmpi.study.probes import probe_points
from pcmpi.tasks.outcomes import Batch
from pcmpi.tasks.protocol import Task
from pcmpi.tasks.search import task_for

_SAMPLE_SECONDS = 0.005
_SAMPLED_PROBLEMS = 32
_TIMING_SECONDS = 3.0
"""The time for timing each algorithm and kind of policy. Later problems get the mean so far."""
_SLOW_EVALUATION_SECONDS = 1e-4
"""A slower objective dominates the time, so a few points are timed in place of a population."""
_TASK_SECONDS, _REPORT_SECONDS = 0.3, 8.0
"""The time to read and write a task's files, and to draw one algorithm's figures."""
_USUAL_BATCH = 30


class Work(NamedTuple):
    """CPU-seconds on each of a task's ranks."""

    shared: float
    """What the rank's workers divide among them."""
    serial: float = 0.0

    def seconds(self, cpus: int) -> float:
        return self.shared / cpus + self.serial + _TASK_SECONDS


class Durations:
    def __init__(self, planned: PlannedStudy) -> None:
        self._planned = planned
        self._timed: defaultdict[object, dict[object, float]] = defaultdict(dict)
        self._spent: defaultdict[object, float] = defaultdict(float)

    def of(self, task: StudyTask) -> Work | None:
        """None for an environment, or a learner that does not say what its epochs take."""
        if task.stage == "report":
            return Work(0, _REPORT_SECONDS * len(self._planned.study.algorithms))
        design = self._planned.design(task)
        if isinstance(design.problems[0].space, Environment):
            return None
        if task.stage == "train":
            return self._training(design, design.scenarios[task.subject])
        if task.stage == "tune":
            return Work(design.study.tuning.runs * self._mean_run(design, None))
        if task.stage == "test":
            return self._testing(design)
        scenario = design.scenarios[task.subject]
        runs = design.pool_size(scenario) * design.study.validation.runs * len(design.problems)
        return Work(runs * self._mean_run(design, design.architecture(scenario)))

    def _training(self, design: Design, scenario: Scenario) -> Work | None:
        needs, study = design.needs(scenario), design.study
        if needs.runs_per_epoch is None:
            return None
        has_trials = scenario.ranks > 1 and scenario.settings.competes
        trials = has_trials * scenario.settings.trial_runs / study.pbt.interval
        each = self._sampled(scenario.tasks, design.architecture(scenario))
        own = needs.runs_per_epoch / (scenario.ranks if needs.shares_runs else 1)
        runs = scenario.epochs * (own + trials)
        work = Work(runs * each, scenario.epochs * needs.learning_seconds)
        limit = study.training.seconds / (scenario.ranks if study.training.clock == "cpu" else 1)
        return Work(0, limit) if 0 < limit < work.seconds(study.pbt.rl_workers) else work

    def _testing(self, design: Design) -> Work:
        study, validation, scenarios = design.study, design.study.validation, design.scenarios
        learners = {scenario.learner: scenario for scenario in scenarios.values()}
        selections = 1 + len(learners) * (len(learners) > 1)
        # Held-out problems share most of their leaders, and the choices on a problem their rivals.
        leaders = validation.shortlist * (2 * selections + 1) + validation.rivals * selections
        leaders = validation.shortlist * selections if design.test_problems else leaders
        compared = min(leaders, sum(map(design.pool_size, scenarios.values())))
        architectures = (None, *map(design.architecture, learners.values()))

        def run_on_each(problems: list[Problem]) -> float:
            tasks = [task_for(design.setup, problem) for problem in problems]
            return len(tasks) * max(self._sampled(tasks, shape) for shape in architectures)

        selecting = compared * validation.shortlist_runs * run_on_each(design.problems)
        entrants = len(design.controllers) + selections + 1
        return Work(selecting + entrants * study.runs * run_on_each(design.tested))

    def _mean_run(self, design: Design, architecture: Architecture | None) -> float:
        return self._sampled([task_for(design.setup, p) for p in design.problems], architecture)

    def _sampled(self, tasks: Sequence[Task], architecture: Architecture | None) -> float:
        """The mean seconds of a run, under a policy of this shape or else under random control."""
        kind = (tasks[0].setup.algorithm, architecture)
        timed, times = self._timed[kind], []
        for task in tasks[:: -(-len(tasks) // _SAMPLED_PROBLEMS)]:
            key = (repr(task.setup), task.problem.name)
            if key not in timed and self._spent[kind] < _TIMING_SECONDS:
                controller = Random() if architecture is None else Neural.blank(architecture)
                timed[key], spent = _run_seconds(task, controller)
                self._spent[kind] += spent
            times.append(timed.get(key) or statistics.fmean(timed.values()))
        return statistics.fmean(times)


def _run_seconds(task: Task, controller: Controller) -> tuple[float, float]:
    """The seconds of a whole run, and those spent timing it. First calls load kernels, untimed."""
    problem = task.problem
    if (points := probe_points(problem.space)) is not None:
        problem.evaluate(points[:1])
        began = time.perf_counter()
        problem.costs(problem.space.checked(points)[None])
        elapsed = time.perf_counter() - began
        if elapsed / len(points) > _SLOW_EVALUATION_SECONDS:
            return task.evaluations * elapsed / len(points), elapsed
    seeds = np.arange(_USUAL_BATCH, dtype=np.uint64)[task.batches(_USUAL_BATCH)[0]]
    task.drive(controller, seeds[:2], lambda batch: batch.view.iteration > 0)
    began = time.process_time()

    def is_timed(batch: Batch) -> bool:
        return batch.view.iteration > 2 and time.process_time() - began > _SAMPLE_SECONDS

    progress = task.drive(controller, seeds, is_timed).progress
    elapsed = time.process_time() - began
    return elapsed / (progress or 1) / len(seeds), elapsed
