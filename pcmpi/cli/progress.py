"""Progress bars on a terminal, and plain lines in a log."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.progress import Progress

from pcmpi.core.bars import LINE_SECONDS, bars, refreshing
from pcmpi.store.claims import live_owners
from pcmpi.store.plan import OUTPUT_KINDS, Plan, StudyTask


@contextmanager
def following(plan: Plan) -> Iterator[None]:
    """Show how the stages advance. It reads the study's files, so it sees every process's work."""
    with bars() as display, refreshing(_Follower(plan, display).refresh, 0.5):
        yield


class _Follower:
    def __init__(self, plan: Plan, display: Progress) -> None:
        self._plan, self._display = plan, display
        self._totals = Counter(task.stage for task in plan.tasks.values())
        self._bars = {
            stage: display.add_task(stage, total=self._totals[stage], start=False, detail="")
            for stage in OUTPUT_KINDS
            if self._totals[stage]
        }
        self._outputs = {key: plan.root / task.output for key, task in plan.tasks.items()}
        snapshot = plan.snapshot()
        # An open task is finished once its output is written anew, which is cheap to see.
        self._open = {
            t.key: self._written(t) for t in plan.tasks.values() if not snapshot.is_done(t)
        }
        self._began = time.monotonic()
        self._printed: dict[str, tuple[float, float]] = {}

    def _written(self, task: StudyTask) -> int:
        with suppress(FileNotFoundError):
            return self._outputs[task.key].stat().st_mtime_ns
        return 0

    def refresh(self) -> None:
        running = live_owners(self._plan.root)
        for stage, bar in self._bars.items():
            total, shares = self._totals[stage], []
            for task in (t for t in self._plan.of(stage) if t.key in self._open):
                if task.key in running:
                    shares.append(min(running[task.key].progress, 0.99))
                elif self._written(task) != self._open[task.key]:
                    del self._open[task.key]
                else:
                    shares.append(0.0)
            finished = total - len(shares)
            if done := finished + sum(shares):
                self._display.start_task(bar)
                self._display.update(bar, completed=done, detail=f"{finished}/{total}")
                self._print(stage, done / total, f"{finished}/{total}")

    def _print(self, stage: str, share: float, detail: str) -> None:
        now = time.monotonic() - self._began
        then, last_share = self._printed.get(stage, (-LINE_SECONDS, 0.0))
        if (
            self._display.disable
            and share > last_share
            and (share == 1 or now - then >= LINE_SECONDS)
        ):
            print(f"[{now:6.0f} s] {stage:<9}{share:4.0%}  {detail} tasks", flush=True)
            self._printed[stage] = (now, share)
