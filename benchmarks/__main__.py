"""``python -m benchmarks [NAME ...]``. By default, those that measure speed and memory."""

import importlib
import os
import sys

from pcmpi.core.machine import ONE_THREAD

SPEED = ("steps", "learner", "overheads", "multitask", "minimize", "solving", "reporting")
QUALITY = ("generalists", "tuning", "competition", "fitting", "constraints", "transfer", "twins")
WITH_PEERS = ("cma", "asynchronous", "mixed")
NAMES = (*SPEED, *QUALITY, *WITH_PEERS, "journal", "cluster")

os.environ.update(ONE_THREAD)
for name in sys.argv[1:] or SPEED:
    if name not in NAMES:
        sys.exit(f"choose from {', '.join(NAMES)}")
    print(f"\n== {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
