"""The ``pcmpi`` command. Each command imports what it needs, so that ``--help`` is instant."""

import atexit
import gc
import io
import os
import sys
from typing import Any

from pcmpi.core.errors import InputError, ObjectiveError, WorkerError
from pcmpi.core.machine import ONE_THREAD


class _Output(io.FileIO):
    """A reader that leaves early, as ``head`` does, must not end a study or cause a traceback."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def main() -> None:
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False)),
            stream.encoding,
            stream.errors,
            line_buffering=True,
        )
        for stream in (sys.stdout, sys.stderr)
    )
    for name, value in ONE_THREAD.items():
        os.environ.setdefault(name, value)
    # The last garbage collection would take half a second.
    atexit.register(gc.freeze)
    from pcmpi.cli.commands import app

    try:
        app(prog_name="pcmpi")
    except (InputError, ObjectiveError, OSError, WorkerError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
