"""Workers, and the programs that objectives start, whichever way they were launched."""

import os
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

import pcmpi
from pcmpi.core.errors import WorkerError
from pcmpi.processes.workers import Workers
from tests.support import heed_interrupts, is_alive, python, wait_for

CALLS = {
    "minimize": "pcmpi.minimize(objective, [(0, 1)], workers=2, maxiter=0, popsize=1, polish=0)",
    "evaluate": (
        "pcmpi.evaluate('de', pcmpi.objective(objective, [(0, 1)]), 'human', 2, 1, population=4,"
        " workers=2)"
    ),
}
both_ways = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def program(body, call):
    imports = "import ctypes, os, subprocess, sys, pcmpi"
    return f"{imports}\ndef objective(x):\n    {body}\n{call}"


@both_ways
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("os.system('sleep 600 &'); os._exit(0)", "WorkerError"),
        ("sys.exit(0)", "called sys.exit(0)"),
    ],
)
def test_a_worker_that_ends_is_an_error(body, cause, call):
    command = [sys.executable, "-c", program(body, call)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert cause in result.stderr


@both_ways
def test_an_objectives_program_reads_nothing_and_can_be_ended(call):
    body = (
        "assert subprocess.check_output('cat', timeout=30) == b''; "
        "child = subprocess.Popen(['sleep', '600']); child.terminate(); "
        "assert child.wait(30) == -15; return 0"
    )
    assert python(program(body, call) + "; print('ended')", input="the user's") == "ended\n"


@both_ways
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_workers_in_c_code_and_their_programs_end_with_the_parent(number, call):
    # PyDLL keeps the interpreter's lock during the call.
    body = "subprocess.Popen(['sleep', '600']); print(flush=True); ctypes.PyDLL(None).sleep(600)"
    command = [sys.executable, "-c", program(body, call)]
    parent = psutil.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_interrupts)
    family = [parent]
    try:
        assert parent.stdout.readline() == parent.stdout.readline() == b"\n"
        family += parent.children(recursive=True)
        parent.send_signal(number)
        wait_for(lambda: not any(map(is_alive, family)), 20)
    finally:
        for process in filter(is_alive, family):
            process.kill()
        parent.communicate()


def test_a_worker_whose_program_may_have_died_of_a_signal_gives_no_value():
    with Workers(1) as workers, pytest.raises(WorkerError, match="killed by SIGTERM"):
        workers.map([partial(subprocess.run, ["sh", "-c", "kill $PPID $$"])])


def test_a_lambda_works_in_workers():
    problem = pcmpi.objective(lambda x: x @ x, [(-1, 1)] * 2)
    alone, shared = (pcmpi.evaluate("de", problem, runs=2, iterations=3, workers=n) for n in (1, 2))
    assert alone.best.tolist() == shared.best.tolist()
    result = pcmpi.minimize(lambda x: os.getpid(), [(0, 1)], workers=2, maxiter=1)
    assert result.fun != os.getpid()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("de", sum), "pcmpi.objective"),
        ((Workers, "cec2017:f1:d10"), "'module:object'"),
        (("de", "cec2017:f1:d10", sum), "is no controller"),
    ],
)
def test_evaluate_names_what_it_cannot_take(arguments, cause):
    with pytest.raises(pcmpi.InputError, match=cause):
        pcmpi.evaluate(*arguments)
