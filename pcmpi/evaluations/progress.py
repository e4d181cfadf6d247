"""The progress of a search: a bar on a terminal or in a notebook, and plain lines in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pcmpi.core.bars import LINE_SECONDS, bars
from pcmpi.evaluations.tally import Tally


@contextmanager
def showing(tally: Tally) -> Iterator[None]:
    def detail() -> str:
        failed = f", {tally.failures:,} failed" if tally.failures else ""
        return f"{tally.count:,} evaluations{failed}, lowest {tally.lowest:.7g}"

    with bars() as display:
        bar, ended = display.add_task("minimize", total=None, detail=""), threading.Event()
        shown = ""

        def show() -> None:
            nonlocal shown
            share, text = tally.progress, detail()
            display.update(bar, total=1 if share else None, completed=share, detail=text)
            if display.disable and text != shown:
                print(f"[{display.tasks[0].elapsed:6.0f} s] {text}", file=sys.stderr, flush=True)
            shown = text

        def follow() -> None:
            while not ended.wait(LINE_SECONDS if display.disable else 0.25):
                show()

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            show()
