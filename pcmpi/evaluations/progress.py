"""The progress of a search: a bar on a terminal or in a notebook, and plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pcmpi.core.bars import LINE_SECONDS, bars, refreshing
from pcmpi.evaluations.tally import Tally


@contextmanager
def showing(tally: Tally) -> Iterator[None]:
    def detail() -> str:
        failed = f", {tally.failures:,} failed" if tally.failures else ""
        return f"{tally.count:,} evaluations{failed}, lowest {tally.lowest:.7g}"

    with bars() as display:
        bar, shown = display.add_task("minimize", total=None, detail=""), ""

        def show() -> None:
            nonlocal shown
            share, text = tally.progress, detail()
            display.update(bar, total=1 if share else None, completed=share, detail=text)
            if display.disable and text != shown:
                print(f"[{display.tasks[0].elapsed:6.0f} s] {text}", file=sys.stderr, flush=True)
            shown = text

        with refreshing(show, LINE_SECONDS if display.disable else 0.25):
            yield
