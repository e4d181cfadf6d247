import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest

import pcmpi
from pcmpi.core.errors import WorkerError
from pcmpi.problems.cec2017 import FUNCTIONS
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.tasks.replay import Collection, Exploration, collect, replay_layout
from pcmpi.tasks.search import task_for
from tests.support import (
    is_alive,
    leaves_no_shared_memory,
    seeds,
    shared_memory_files,
    untrained,
    wait_for,
)

OTHERS = [("hclpso", "cec2017:f22:d10"), ("fss", "cec2017:f13:d30"), ("pbest", "cec2017:f17:d10")]


@pytest.mark.parametrize(
    ("algorithm", "name"),
    [
        *(("de", f"cec2017:f{k}:d10") for k in FUNCTIONS),
        *OTHERS,
        ("cma", "cec2017:f12:d30"),
        ("lsrtde", "cec2017:f7:d10"),
        ("ga", "knapsack:2"),
        ("aco", "tsp:2"),
        ("aco_ls", "tsp:2"),
        ("ga_repair", "knapsack:2"),
    ],
)
def test_a_run_is_bit_identical_alone_and_in_any_batch(algorithm, name):
    setup, problem = Setup(algorithm, iterations=40), pcmpi.problem(name)
    policy = untrained(setup, problem, hidden=(64, 64))
    together = task_for(setup, problem).run(policy, seeds(37))
    for chosen in ([0], [36], [5, 30, 11], range(36, 0, -2)):
        apart = task_for(setup, problem).run(policy, seeds(37)[chosen])
        for field in ("curve", "solution", "schedule"):
            np.testing.assert_array_equal(getattr(apart, field), getattr(together, field)[chosen])


def test_a_stack_scores_as_its_members_do_alone(workers):
    setup, problem = Setup("de", population=20, iterations=30), pcmpi.problem("cec2017:f4:d10")
    stack = untrained(setup, problem, state="thesis", members=5)
    scores = task_for(setup, problem, workers).score(stack, seeds(3))
    alone = [task_for(setup, problem).run(stack[k : k + 1], seeds(3)).best for k in range(5)]
    np.testing.assert_array_equal(scores.best, alone)
    assert len(np.unique(scores.best)) == 15


def test_stopping_at_the_optimum_changes_no_score(workers):
    setup, problem = Setup("aco"), pcmpi.problem("tsp:3")
    policy = untrained(setup, problem)
    scores, whole = (
        task_for(setup, problem, workers).score(policy, seeds(4)),
        task_for(setup, problem).run(policy, seeds(4)),
    )
    np.testing.assert_allclose(scores.best[0], whole.best)
    np.testing.assert_array_equal(scores.reached[0], whole.reached)


def test_workers_write_episodes_into_shared_memory(workers):
    setup, problem = Setup("de", population=20, iterations=23), pcmpi.problem("cec2017:f4:d10")
    policy, before = untrained(setup, problem, interval=5), shared_memory_files()
    buffer = workers.share(replay_layout(policy.architecture, 4, 5, tasks=1, actors=1))
    buffer["actors"][:] = policy.weights
    collection = Collection(buffer, policy.architecture, Exploration(0, 0))
    task = task_for(setup, problem, workers)
    workers.map(
        [
            partial(collect, task.local, collection, np.array([slot]), seeds(1, slot))
            for slot in (3, 1)
        ]
    )
    expected = task_for(setup, problem).run(policy, seeds(4))
    np.testing.assert_array_equal(buffer["best"], expected.best * [0, 1, 0, 1])
    np.testing.assert_array_equal(buffer["leaders"][1, [0, -1]], expected.curve[1, [0, -1]])
    np.testing.assert_allclose(
        buffer["steps"][3, :, 0], 2 * np.array([0, 5, 10, 15, 20, 23]) / 23 - 1, atol=1e-6
    )
    assert leaves_no_shared_memory(before)
    workers.unshare(buffer)


def test_a_calls_exception_reaches_the_parent_with_its_traceback():
    with Workers(2) as workers:
        with pytest.raises(ValueError, match="invalid literal") as caught:
            workers.map([partial(int, "x"), partial(int, "1")])
        assert "In a worker process" in caught.value.__notes__[0]
        assert workers.map([partial(int, "2")]) == [2]


def test_a_killed_worker_is_named():
    with Workers(1) as workers, pytest.raises(WorkerError, match="killed by SIGKILL"):
        workers.map([partial(signal.raise_signal, signal.SIGKILL)])


def test_workers_ignore_the_schedulers_signals():
    with Workers(1) as workers:
        (pid,) = workers.map([os.getpid])
        os.kill(pid, signal.SIGUSR2)
        os.kill(pid, signal.SIGTERM)
        assert workers.map([os.getpid]) == [pid]


def test_busy_workers_die_with_their_parent():
    program = (
        "import functools, os, time; from pcmpi.processes.workers import Workers; w = Workers(1);"
        "print(*w.map([os.getpid]), flush=True); w.map([functools.partial(time.sleep, 600)])"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert wait_for(lambda: not is_alive(worker), 20)
