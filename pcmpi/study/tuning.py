"""The tune stage: the best constant parameters, found without one family of problems."""

import time
from collections.abc import Iterator

import numpy as np

from pcmpi.controllers.simple import Static
from pcmpi.core.arrays import Floats
from pcmpi.core.problem import Problem
from pcmpi.core.seeds import derive, run_seeds
from pcmpi.rollouts.tasks import ControlTask
from pcmpi.rollouts.workers import Workers
from pcmpi.study.design import Design
from pcmpi.study.job import Job, Paused
from pcmpi.study.racing import Incumbent, iterated_race


def race_without(design: Design, held_out: Problem, workers: Workers) -> Iterator[Incumbent]:
    """I/F-Race's incumbents, in the parameters' own units."""
    tasks = [
        ControlTask(design.setup, p, workers)
        for p in design.problems
        if p.family != held_out.family
    ]
    low, high = np.array([(p.low, p.high) for p in design.setup.parameters]).T
    seed = derive(design.seed, design.algorithm, held_out.name)

    def judge(configurations: Floats, step: int) -> Floats:
        lap, place = divmod(step, len(tasks))
        task = tasks[np.random.default_rng([seed, lap]).permutation(len(tasks))[place]]
        seeds = run_seeds("tuning", seed, runs=1, first=step)
        return np.hstack(task.score(Static(low + configurations * (high - low)), seeds)).T

    for runs, leader in iterated_race(
        judge, len(low), design.study.tuning, np.random.default_rng(seed)
    ):
        yield Incumbent(runs, low + leader * (high - low))


def tune(job: Job) -> None:
    design, settings = job.design, job.design.study.tuning
    held_out = next(p for p in design.problems if p.name == job.task.subject)
    began, history = time.monotonic(), []
    job.on_progress(0.0)
    for runs, leader in race_without(design, held_out, job.workers):
        if job.must_pause():
            raise Paused
        history.append((runs, time.monotonic() - began, leader))
        job.on_progress(runs / settings.runs)
    attributes = {
        "family": held_out.family,
        "training_set": [p.name for p in design.problems if p.family != held_out.family],
        "parameters": [parameter.name for parameter in design.setup.parameters],
        "settings": settings.model_dump(),
    }
    names = ("runs", "elapsed_seconds", "incumbent")
    job.write(attributes, dict(zip(names, zip(*history, strict=True), strict=True)))
