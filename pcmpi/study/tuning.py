"""The tune stage: the best constant parameters, found without one family of problems."""

import time

import numpy as np

from pcmpi.controllers.simple import Static
from pcmpi.core.arrays import Floats
from pcmpi.core.seeds import derive, run_seeds
from pcmpi.study.job import Job, Paused
from pcmpi.study.racing import iterated_race


def tune(job: Job) -> None:
    design, settings = job.design, job.design.study.tuning
    held_out = next(p for p in design.problems if p.name == job.task.subject)
    problems = [p for p in design.problems if p.family != held_out.family]
    low, high = np.array([(p.low, p.high) for p in design.setup.parameters]).T
    seed = derive(design.seed, design.algorithm, held_out.name)

    def judge(configurations: Floats, step: int) -> Floats:
        if job.must_pause():
            raise Paused
        lap, place = divmod(step, len(problems))
        problem = problems[np.random.default_rng([seed, lap]).permutation(len(problems))[place]]
        seeds = run_seeds("tuning", seed, runs=1, first=step)
        scores = job.on(problem).score(Static(low + configurations * (high - low)), seeds)
        return np.hstack(scores).T

    began = time.monotonic()
    history = []
    job.on_progress(0.0)
    for runs, leader in iterated_race(judge, len(low), settings, np.random.default_rng(seed)):
        history.append((runs, time.monotonic() - began, low + leader * (high - low)))
        job.on_progress(runs / settings.runs)
    attributes = {
        "family": held_out.family,
        "training_set": [problem.name for problem in problems],
        "parameters": [parameter.name for parameter in design.setup.parameters],
        "settings": settings.model_dump(),
    }
    names = ("runs", "elapsed_seconds", "incumbent")
    job.write(attributes, dict(zip(names, zip(*history, strict=True), strict=True)))
