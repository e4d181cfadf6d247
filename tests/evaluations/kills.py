"""``python -m tests.evaluations.kills [KILLS]``: a journalled search is killed again and again."""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from pcmpi import minimize
from pcmpi.store.journal import LOG_FILE, read_rows
from tests.evaluations.objectives import BOX, Logged, rugged
from tests.support import wait_for

WORKERS = 3


def survive_kills(folder, kills, asynchronous):
    """For each evaluation that was made twice, gives how long before a kill it had first ended."""
    budget, journal, calls = 40 * kills, folder / "journal", folder / "calls"
    options = {"max_evaluations": budget, "rng": 0}
    undisturbed, rng = minimize(rugged, BOX, **options), np.random.default_rng(kills)
    minimize(rugged, BOX, asynchronous=WORKERS, **options)
    options |= {"journal": journal, "workers": WORKERS, "asynchronous": asynchronous}
    kept, moments = [], []
    for _ in range(kills):
        search = multiprocessing.Process(
            target=minimize, args=(Logged(calls, 0.003), BOX), kwargs=options
        )
        search.start()
        # Some kills come while it starts or replays, and the others among new evaluations.
        rows = len(kept) + rng.integers(0, 5) * rng.integers(1, 8)
        wait_for(lambda rows=rows: len(list(read_rows(journal))) >= rows, 60, 0.002)
        time.sleep(rng.uniform(0, 0.03))
        os.kill(search.pid, signal.SIGKILL)
        moments.append(time.monotonic())
        search.join()
        rows = list(read_rows(journal))
        assert rows[: len(kept)] == kept
        kept = rows
    assert len(kept) < budget

    before = len(calls.read_text().splitlines())
    result = minimize(Logged(calls, 0.003), BOX, **options)
    rows = list(read_rows(journal))
    assert sorted(row.number for row in rows) == list(range(budget))
    assert len((journal / LOG_FILE).read_text().splitlines()) == result.nfev == budget
    assert result.fun == min(row.value for row in rows)
    lines = calls.read_text().splitlines()
    assert len(lines) - before == budget - len(kept)
    if not asynchronous:
        assert (result.x.tolist(), result.nit) == (undisturbed.x.tolist(), undisturbed.nit)
    assert len(lines) - budget <= WORKERS * kills
    made, lost = Counter(tuple(row.x) for row in rows), []
    for ended, *x in reversed(np.loadtxt(calls).tolist()):
        made[tuple(x)] -= 1
        if made[tuple(x)] < 0:
            lost.append(min((moment - ended for moment in moments), key=abs))
    assert not +made
    return lost


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 50
    for mode in (False, True):
        with tempfile.TemporaryDirectory() as temporary:
            ages = survive_kills(Path(temporary), count, mode)
        print(
            f"asynchronous={mode}: after {count} kills, {len(ages)} evaluations were made again, "
            f"which had ended at most {1000 * max([0, *ages]):.1f} ms before their kill"
        )
