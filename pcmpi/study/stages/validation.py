"""The validate stage: every policy of one scenario on every problem, on shared seeds."""

import time

import numpy as np

from pcmpi.core.seeds import digest, run_seeds
from pcmpi.store import files, pool
from pcmpi.study.stages.execution import Job, Paused


def validate(job: Job) -> None:
    design, folder = job.design, job.output.parent
    problems, runs = design.problems, design.study.validation.runs
    policies = files.read(folder / pool.POLICIES, "policies")
    ids, trained = policies.arrays["id"], set(policies.attributes["training_families"])
    keys = [digest(design.conditions, design.seed, runs, p.name, p.fingerprint) for p in problems]
    arrays = {
        "policy": ids,
        "problem": [problem.name for problem in problems],
        "family": [problem.family for problem in problems],
        "seen": [not trained.isdisjoint(problem.family_names) for problem in problems],
        "sign": [problem.sign for problem in problems],
        "key": keys,
    }
    best, reached = np.full((2, len(ids), len(problems), runs), np.nan)
    known = np.zeros(best.shape[:2], bool)
    earlier_seconds = 0.0
    if earlier := job.earlier_output():
        earlier_seconds = earlier.attributes["cpu_seconds"]
        # A pool only grows at its end, so the old rows are a prefix unless it was trained anew.
        count = len(earlier.arrays["policy"])
        _, now, then = np.intersect1d(keys, earlier.arrays["key"], return_indices=True)
        if len(now) and np.array_equal(earlier.arrays["policy"], ids[:count]):
            for name, array in (("best", best), ("reached", reached), ("known", known)):
                array[:count, now] = earlier.arrays[name][:, then]

    def save(finished: bool) -> None:
        attributes = {"cpu_seconds": earlier_seconds + job.cpu_seconds()}
        results = {"best": best, "reached": reached, "known": known}
        job.write(attributes if finished else attributes | {"fingerprint": ""}, arrays | results)

    saved = time.monotonic()
    job.on_progress(known.mean())
    for members, stack in pool.read_stacks(folder, np.flatnonzero(~known.all(axis=1)).tolist()):
        # A diverged policy keeps NaN, which no selection picks.
        sound = np.isfinite(stack.weights).all(axis=1)
        for column, problem in enumerate(problems):
            wanted = sound & ~known[members, column]
            if wanted.any():
                seeds = run_seeds("validation", design.seed, problem.name, runs=runs)
                scores = job.on(problem).score(stack[wanted], seeds)
                rows = np.array(members)[wanted]
                best[rows, column], reached[rows, column] = (
                    problem.sign * scores.best,
                    scores.reached,
                )
            known[members, column] = True
            job.on_progress(known.mean())
            pausing = job.must_pause()
            if pausing or time.monotonic() - saved > job.checkpoint_seconds:
                save(finished=False)
                saved = time.monotonic()
            if pausing:
                raise Paused
    save(finished=True)
