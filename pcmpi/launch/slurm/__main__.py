"""``python -m pcmpi.launch.slurm ENTRY``: what srun starts in each of a job's ranks."""

import signal
import sys
from pathlib import Path

# Imports can take minutes on a shared file system, and the warning must wait for its handler.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

from pcmpi.launch.slurm.element import main  # noqa: E402

main(Path(sys.argv[1]))
