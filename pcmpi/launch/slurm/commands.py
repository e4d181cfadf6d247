"""Running Slurm's commands, whatever the user's shell sets and through a controller's outage."""

import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from pcmpi.core.errors import InputError

Result = TypeVar("Result")

PATIENCE = 600
"""Seconds for which a command that changes something waits for the controller."""
_OPTIONS = re.compile(
    r"(?!SLURM_(CONF|JWT|SACK))S(LURM|BATCH|RUN|ALLOC|QUEUE|CANCEL|CONTROL|INFO|ACCT|ACCTMGR)_"
)
"""Variables that act as options. An interactive job's would also reach the jobs that it submits."""
_NO_ANSWER = re.compile(
    "unable to contact|timed out|connection (refused|failure|reset)|zero bytes|"
    "unexpected message|temporarily|standby|try again",
    re.IGNORECASE,
)


class OutageError(InputError):
    """The controller gave no answer. It may still have carried the request out."""


def slurm(*command: str, timeout: float = 60) -> str:
    """A command's output, or an InputError with its complaint."""
    environment = {name: value for name, value in os.environ.items() if not _OPTIONS.match(name)}
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout,
            env=environment,
        )
    except subprocess.TimeoutExpired as error:
        raise OutageError(f"{command[0]} gave no answer in {timeout:.0f} s") from error
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode:
        complaint = " ".join((result.stderr or result.stdout).split())
        # Inside a job, Slurm's signals also kill the command that asks about them.
        kind = OutageError if result.returncode < 0 or _NO_ANSWER.search(complaint) else InputError
        raise kind(f"{command[0]} failed: {complaint}")
    return result.stdout


def pauses(longest: float) -> Iterator[float]:
    """Seconds between tries. They double, and vary so that many jobs do not all try at once."""
    pause = 1.0
    while True:
        yield pause * random.uniform(0.75, 1)
        pause = min(2 * pause, longest)


def patiently(call: Callable[[], Result], seconds: float = PATIENCE, longest: float = 30) -> Result:
    """Repeat a call until the controller answers, or for this long."""
    deadline, waits, told = time.monotonic() + seconds, pauses(longest), False
    while True:
        try:
            return call()
        except OutageError as error:
            if time.monotonic() >= deadline:
                raise
            if not told:
                print(f"Waiting for Slurm, as {error}", file=sys.stderr, flush=True)
                told = True
        time.sleep(next(waits))


def configuration(cluster: str = "", timeout: float = 60) -> dict[str, str]:
    """The settings of a cluster, by default the local one."""
    text = slurm("scontrol", *on(cluster), "show", "config", timeout=timeout)
    return dict(re.findall(r"^(\w+) *= *(.*?) *$", text, re.MULTILINE))


def on(cluster: str) -> list[str]:
    """The option that sends a command to another cluster, if one is named."""
    return [f"--clusters={cluster}"] if cluster else []
