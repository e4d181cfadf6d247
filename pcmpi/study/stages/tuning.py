"""The tune stage: the best constant parameters, found without one family of problems."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from pcmpi.controllers.simple import Static
from pcmpi.core.arrays import Floats
from pcmpi.core.problem import Problem
from pcmpi.core.seeds import derive, run_seeds
from pcmpi.processes.workers import Workers
from pcmpi.selection.racing import Incumbent, Judge, iterated_race
from pcmpi.study.design import Design
from pcmpi.study.stages.execution import Job, Paused
from pcmpi.tasks.search import task_for


def race_without(
    design: Design,
    held_out: Problem,
    workers: Workers,
    around: Callable[[Judge], Judge] = lambda judge: judge,
) -> Iterator[Incumbent]:
    """I/F-Race's incumbents, in the parameters' own units. ``around`` may wrap its runs."""
    tasks = [
        task_for(design.setup, p, workers) for p in design.problems if p.family != held_out.family
    ]
    low, high = np.array([(p.low, p.high) for p in design.parameters]).T
    seed = derive(design.seed, design.algorithm, held_out.name)

    def judge(configurations: Floats, step: int) -> Floats:
        lap, place = divmod(step, len(tasks))
        task = tasks[np.random.default_rng([seed, lap]).permutation(len(tasks))[place]]
        seeds = run_seeds("tuning", seed, runs=1, first=step)
        return np.hstack(task.score(Static(low + configurations * (high - low)), seeds)).T

    for runs, leader in iterated_race(
        around(judge), len(low), design.study.tuning, np.random.default_rng(seed)
    ):
        yield Incumbent(runs, low + leader * (high - low))


class _RaceLog:
    """The results of a race's runs in their order, from which an interrupted race is replayed."""

    def __init__(self, job: Job) -> None:
        self._job, self._used, self._earlier_cpu = job, 0, 0.0
        self._runs: list[Floats] = []
        """Each run's cost, when that was reached, and the race's seconds so far."""
        earlier = job.earlier_output()
        if earlier and earlier.attributes.get("resumes") == job.task.fingerprint:
            self._runs = list(earlier.arrays["log"])
            self._earlier_cpu = earlier.attributes["cpu_seconds"]
        self._saved = time.monotonic()
        self._began = self._saved - (self._runs[-1][2] if self._runs else 0.0)

    def around(self, judge: Judge) -> Judge:
        def logged(configurations: Floats, step: int) -> Floats:
            first, self._used = self._used, self._used + len(configurations)
            if first == len(self._runs):
                costs, reached = judge(configurations, step)
                seconds = np.full(len(costs), time.monotonic() - self._began)
                self._runs.extend(np.column_stack([costs, reached, seconds]))
                self._save_if_due()
            return np.array(self._runs[first : self._used]).T[:2]

        return logged

    def seconds_after(self, runs: int) -> float:
        return self._runs[runs - 1][2]

    def cpu_seconds(self) -> float:
        return self._earlier_cpu + self._job.cpu_seconds()

    def _save_if_due(self) -> None:
        job, pausing = self._job, self._job.must_pause()
        if pausing or time.monotonic() - self._saved > job.checkpoint_seconds:
            unfinished = {"fingerprint": "", "resumes": job.task.fingerprint}
            job.write(unfinished | {"cpu_seconds": self.cpu_seconds()}, {"log": self._runs})
            self._saved = time.monotonic()
        if pausing:
            raise Paused


def tune(job: Job) -> None:
    design, settings = job.design, job.design.study.tuning
    held_out = next(p for p in design.problems if p.name == job.task.subject)
    log, history = _RaceLog(job), []
    job.on_progress(0.0)
    for runs, leader in race_without(design, held_out, job.workers, log.around):
        history.append((runs, log.seconds_after(runs), leader))
        job.on_progress(runs / settings.runs)
    attributes = {
        "family": held_out.family,
        "training_set": [p.name for p in design.problems if p.family != held_out.family],
        "parameters": [parameter.name for parameter in design.parameters],
        "settings": settings.model_dump(),
        "cpu_seconds": log.cpu_seconds(),
    }
    names = ("runs", "elapsed_seconds", "incumbent")
    job.write(attributes, dict(zip(names, zip(*history, strict=True), strict=True)))
