"""The ``pcmpi`` command in a process that is forked with its libraries already imported.

Importing them is most of the time of a tiny study's command. The tests of kills, of the cluster
and of installs start it from nothing.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pcmpi.cli.display", "pcmpi.launch.local", "pcmpi.report.outputs"])


def run(arguments, cwd=None, timeout=600):
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, name) for name in ("stdout", "stderr")]
        given = (arguments, os.fspath(cwd or Path.cwd()), dict(os.environ), logs)
        process = _CONTEXT.Process(target=_command, args=given)
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, logs))


def _command(arguments, cwd, environment, logs):
    from pcmpi.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(logs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    # As under ``python -m pcmpi``.
    multiprocessing.set_start_method(None, force=True)
    sys.path.insert(0, cwd)
    sys.argv = ["pcmpi", *arguments]
    main()
