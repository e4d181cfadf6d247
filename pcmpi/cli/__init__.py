"""The ``pcmpi`` command. Each command imports what it needs, so that ``--help`` is instant."""

import os
import sys

from pcmpi.core.errors import InputError
from pcmpi.core.machine import ONE_THREAD


def main() -> None:
    for name, value in ONE_THREAD.items():
        os.environ.setdefault(name, value)
    from pcmpi.cli.commands import app

    try:
        app(prog_name="pcmpi")
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
