"""``python -m pcmpi.launch.greeting [FOLDER]``: two ranks show that they can work together."""

import os
import signal
import socket
import sys
from pathlib import Path

from pcmpi.launch.ranks import world
from pcmpi.launch.runner import print_failure
from pcmpi.store import files

WORDS = "2 ranks greeted each other"
_PATIENCE_SECONDS = 60

if __name__ == "__main__":
    try:
        # Under the wrong plugin MPI may hang, and the alarm kills a process even inside C code.
        signal.alarm(_PATIENCE_SECONDS)
        ranks = world(2)
        hosts = ranks.allgather(socket.gethostname())
        for folder in sys.argv[1:]:
            files.write_json(Path(folder, f"rank{ranks.rank}.json"), {"hosts": hosts})
        print(WORDS, flush=True)
    except Exception as error:
        print_failure(error)
        os._exit(1)
