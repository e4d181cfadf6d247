"""A study's tasks as plain data, and which of them are done.

``plan.json`` lets status and analysis work on a folder without loading its problems or settings.
"""

import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pcmpi.core.errors import InputError
from pcmpi.core.seeds import digest
from pcmpi.store import files
from pcmpi.store.pool import WEIGHTS, ScenarioStore

Stage = Literal["train", "validate", "tune", "test", "report"]
PHASES: tuple[tuple[Stage, ...], ...] = (("train",), ("validate", "tune"), ("test",), ("report",))
"""Each phase starts when the one before has ended."""
STUDY_FILE, PLAN_FILE, VERSIONS_FILE = "study.toml", "plan.json", "versions.json"
OUTPUT_KINDS: dict[Stage, str] = {
    "train": "policies",
    "validate": "validation",
    "tune": "tuning",
    "test": "tests",
    "report": "results",
}


@dataclass(frozen=True)
class StudyTask:
    """One step from files to files. Paths are relative to the study's folder.

    Attributes
    ----------
    variant
        The folder of the sweep point or replicate that it belongs to; empty for the study itself.
    subject
        The scenario that it trains or validates, or the problem that it holds out.
    fingerprint
        A digest of the settings that its output depends on.
    needs
        Keys of the tasks whose outputs it reads.
    """

    key: str
    stage: Stage
    output: str
    fingerprint: str
    variant: str = ""
    algorithm: str = ""
    subject: str = ""
    needs: list[str] = field(default_factory=list)
    ranks: int = 1
    rl_workers: int = 1


@dataclass(frozen=True)
class Variant:
    """The study itself, or a copy with one setting changed or with other training seeds."""

    folder: str = ""
    replicate: int = 0
    key: str = ""
    value: Any = None
    """What the sweep sets ``key`` to."""
    problems: dict[str, list[str]] = field(default_factory=dict)
    """By algorithm."""


class Plan:
    def __init__(self, root: Path, tasks: list[StudyTask], variants: list[Variant]) -> None:
        self.root, self.variants = root, variants
        self.tasks = {task.key: task for task in tasks}

    @classmethod
    def read(cls, root: Path) -> "Plan":
        remedy = f"if it is a study's, rebuild it by running {root / STUDY_FILE} there"
        try:
            content = files.read_json(root / PLAN_FILE)
            if content is None:
                raise InputError(f"{root} holds no study: it has no {PLAN_FILE}")
            tasks = [StudyTask(**task) for task in content["tasks"]]
            return cls(root, tasks, [Variant(**variant) for variant in content["variants"]])
        except (files.DamagedError, KeyError, TypeError) as error:
            raise InputError(f"{root / PLAN_FILE} is no sound plan; {remedy}") from error

    def write(self) -> None:
        tasks, variants = map(asdict, self.tasks.values()), map(asdict, self.variants)
        files.write_json(self.root / PLAN_FILE, {"variants": [*variants], "tasks": [*tasks]})

    @property
    def deliverables(self) -> list[Path]:
        return [self.root / "runs.csv", self.root / "report.html"]

    def of(self, *stages: Stage) -> list[StudyTask]:
        return [task for task in self.tasks.values() if task.stage in stages]

    def header(self, task: StudyTask) -> dict[str, Any] | None:
        """The attributes of a task's output, if there is a sound one."""
        try:
            return files.read_attributes(self.root / task.output, OUTPUT_KINDS[task.stage])
        except files.DamagedError:
            return None

    def snapshot(self, weights: bool = True) -> "Snapshot":
        """Without ``weights``, a training counts even if they are gone, as analysis needs none."""
        return Snapshot(self, weights)


class Snapshot:
    """Which outputs are up to date. Each file is read once, so take a new one to see changes."""

    def __init__(self, plan: Plan, weights: bool) -> None:
        self._plan, self._weights = plan, weights
        self._current: dict[str, dict[str, Any] | None] = {}

    def current(self, task: StudyTask) -> dict[str, Any] | None:
        """The output's attributes, if it was made with today's settings from today's inputs."""
        if task.key not in self._current:
            header = self._plan.header(task)
            wanted = (task.fingerprint, self._inputs(task)) if header else None
            matches = header and (header["fingerprint"], header["inputs"]) == wanted
            whole = header and matches and not self._missing_beside(task, header)
            self._current[task.key] = header if whole else None
        return self._current[task.key]

    def is_done(self, task: StudyTask) -> bool:
        """Whether the output is current and was made from complete inputs."""
        header = self.current(task)
        return header is not None and not header["partial"]

    def loss(self, task: StudyTask) -> str:
        """Which of a task's files is gone or damaged, so that work that was done must be redone."""
        output = self._plan.root / task.output
        if self.is_done(task):
            return ""
        if task.stage == "train":
            return ScenarioStore(output.parent).loss(task.ranks)
        header = self._plan.header(task)
        if header is None:
            return f"{output} is damaged" if output.exists() else ""
        return self._missing_beside(task, header)

    def available(self, task: StudyTask) -> list[StudyTask]:
        """Those of the tasks that it needs whose outputs can be read now."""
        needed = (self._plan.tasks[key] for key in task.needs)
        return [other for other in needed if self.current(other)]

    def seal(self, task: StudyTask) -> dict[str, Any]:
        """The attributes that mark an output as made from the inputs in this snapshot."""
        return {
            "fingerprint": task.fingerprint,
            "inputs": self._inputs(task),
            "partial": not all(self.is_done(self._plan.tasks[key]) for key in task.needs),
            "stamp": uuid.uuid4().hex,
        }

    def _missing_beside(self, task: StudyTask, header: dict[str, Any]) -> str:
        """What is wrong with the other files that belong to a task's output."""
        root = self._plan.root
        if task.stage == "train" and self._weights:
            return files.damage((root / task.output).with_name(WEIGHTS), "weights")
        if task.stage == "report":
            for path in self._plan.deliverables:
                if not path.exists():
                    return f"{path} is missing"
            for name, checksum in header.get("files", {}).items():
                if files.checksum(root / name) != checksum:
                    return f"{root / name} is missing or changed"
        return ""

    def _inputs(self, task: StudyTask) -> str:
        return digest([(self.current(other) or {})["stamp"] for other in self.available(task)])
