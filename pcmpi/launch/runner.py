"""Carrying out one task under its claim, wherever the process was started."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.core.registry import load
from pcmpi.launch.slurm.queue import job_runs, this_job
from pcmpi.processes.workers import Workers
from pcmpi.store.claims import Claim, ClaimError, Owner, TaskState
from pcmpi.store.files import remove_leftovers
from pcmpi.store.plan import StudyTask
from pcmpi.study.planning import PlannedStudy
from pcmpi.study.stages.execution import Execution, Paused
from pcmpi.study.stages.runs import StoredRuns
from pcmpi.study.stages.testing import select_and_test
from pcmpi.study.stages.tuning import tune
from pcmpi.study.stages.validation import validate

_STAGES = {"validate": validate, "tune": tune, "test": select_and_test}


def task_state(root: Path, task: StudyTask) -> TaskState:
    return TaskState(root, task.key, job_runs)


def cause_of(error: BaseException) -> str:
    """An error in one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


@dataclass
class Runner:
    """Runs tasks of a prepared study. Failures point to ``log``, where stderr is being kept."""

    planned: PlannedStudy
    workers: Workers
    log: Path | None = None
    must_pause: Callable[[], bool] = field(default=lambda: False)

    def claim(self, task: StudyTask) -> Claim | None:
        """The claim, unless the task is done. Raises ClaimError if another process is on it."""
        plan = self.planned.plan
        claim = task_state(plan.root, task).claim(Owner.this_process(*this_job()))
        snapshot = plan.snapshot()
        if snapshot.is_done(task) or (task.stage == "validate" and not snapshot.available(task)):
            claim.release()
            return None
        return claim

    def execution(self, task: StudyTask, claim: Claim | None) -> Execution:
        on_progress = claim.report if claim else lambda share: None
        return Execution(self.planned, task, self.workers, on_progress, self.must_pause)

    def record_failure(self, task: StudyTask, error: BaseException) -> None:
        # The scheduler's signal may have killed an objective's program, which a rerun will mend.
        if self.must_pause():
            return
        state = task_state(self.planned.plan.root, task)
        state.record_failure(cause_of(error), str(self.log or ""))

    def run(self, task: StudyTask, on_failure: Callable[[Exception], None] | None = None) -> bool:
        """Any task but training. Gives False if it failed."""
        claim = self.claim(task)
        if claim is None:
            return True
        try:
            if task.stage == "report":
                root = self.planned.plan.root
                for folder in (root, root / "figures", root / "tables", *root.glob("variants/*")):
                    remove_leftovers(folder)
                load("pcmpi.report.outputs:write_outputs")(root, self.planned.study.figures)
            else:
                execution = self.execution(task, claim)
                with StoredRuns(execution) as runs:
                    _STAGES[task.stage](execution, runs)
        except (Paused, ClaimError):
            raise
        except Exception as error:
            self.record_failure(task, error)
            (on_failure or print_failure)(error)
            return False
        finally:
            claim.release()
        return True


def print_failure(error: BaseException) -> None:
    """A traceback for faults in code, and a last line that names the cause."""
    if not isinstance(error, InputError):
        traceback.print_exception(error)
    print(f"error: {cause_of(error)}", file=sys.stderr, flush=True)
