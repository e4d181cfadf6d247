"""What a study file may say. The preset ``recommended`` replaces some of these plain defaults."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pcmpi.core.errors import InputError
from pcmpi.core.registry import resolve
from pcmpi.core.settings import Amount, Count, CountOrZero, Settings, Share, merged, validated
from pcmpi.learners.protocol import LearnerSettings
from pcmpi.pbt.step import PBTSettings
from pcmpi.search.setup import OnConvergence
from pcmpi.selection.racing import TuningSettings
from pcmpi.selection.selector import ValidationSettings

_WHOLE_STUDY = (
    "algorithms",
    "problems",
    "test_problems",
    "algorithm",
    "sweep",
    "replicates",
    "figures",
    "python_path",
)


class TrainingSettings(Settings):
    """The scenarios that train on one problem each."""

    learners: tuple[str, ...] = ("td3",)
    epochs: Count = 8
    seconds: Amount = 0
    """Stop after the epoch in which this much time has passed. 0 is no limit."""
    clock: Literal["wall", "cpu"] = "wall"
    """CPU time is summed over a scenario's ranks and workers."""
    iterations: CountOrZero = 0
    """The iterations of a training run. 0 takes the study's."""
    checkpoint_seconds: Amount = 300


class GeneralistSettings(Settings):
    """The scenarios that train on many problems at once."""

    learners: tuple[str, ...] = ()
    folds: CountOrZero = 3
    """Each trains on all folds of the problems but one. With 1 on all of them, with 0 on none."""
    problems: tuple[str, ...] = ()
    """Further problems that every generalist trains on."""
    evaluations: tuple[Count, ...] = ()
    """Budgets per variable, which the training problems take in turn. By default the study's."""
    epochs: Count = 8
    workers: int = Field(default=2, ge=1, le=1024)
    """MPI ranks, in place of ``pbt.workers``."""


class StudySettings(Settings):
    algorithms: tuple[str, ...] = Field(min_length=1)
    problems: tuple[str, ...] = Field(min_length=1)
    test_problems: tuple[str, ...] = ()
    """If there are any, they alone are tested, and all else sees only ``problems``."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    population: int = Field(default=100, ge=0, le=100_000)
    """0 leaves it to the algorithm."""
    iterations: Count = 300
    evaluations: CountOrZero = 0
    """A budget in evaluations, in place of ``iterations``."""
    runs: int = Field(default=30, ge=2, le=10_000)
    controllers: tuple[str, ...] = ("tuned", "human", "random", "jde", "shade")
    """What the selected policies are compared with."""
    start_region: tuple[Share, Share] = (0.0, 1.0)
    on_convergence: OnConvergence = "continue"
    overweight: Literal["graded", "flat"] = "graded"
    replicates: int = Field(default=1, ge=1, le=100)
    figures: bool = True
    """Whether the last stage draws the report's figures. ``pcmpi report`` always does."""
    python_path: tuple[str, ...] = ()
    """Folders that hold the modules named in ``module:object``."""
    options: dict[str, Any] = Field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    training: TrainingSettings = TrainingSettings()
    generalists: GeneralistSettings = GeneralistSettings()
    pbt: PBTSettings = PBTSettings()
    validation: ValidationSettings = ValidationSettings()
    tuning: TuningSettings = TuningSettings()
    learner: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Settings by learner. ``type`` lets several names share one kind of learner."""
    algorithm: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By algorithm, keys that replace the ones above."""
    sweep: dict[str, list[Any]] = Field(default_factory=dict)
    """By dotted key, values that are tried one at a time."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.start_region[0] >= self.start_region[1]:
            raise ValueError("start_region must rise from its first number to its second")
        names = self.learners
        if len(set(names)) < len(names):
            raise ValueError('a learner is named twice; give one a new name with type = "..."')
        if not names:
            raise ValueError("training.learners and generalists.learners are both empty")
        generalists = self.generalists
        if generalists.learners and not (
            generalists.folds or generalists.problems or self.test_problems
        ):
            raise ValueError("generalists without folds need problems of their own")
        if generalists.problems and self.test_problems:
            raise ValueError(
                "with test_problems every controller learns from the same problems; move "
                "generalists.problems into problems"
            )
        if "schedule" in names and "schedule" in self.controllers:
            raise ValueError("schedule is a controller's name; give the learner another")
        if self.tuning.folds == 1:
            raise ValueError(
                "tuning.folds = 1 would leave nothing to tune on; give 0, or 2 or more"
            )
        if self.tuning.survivors >= self.tuning.configurations:
            raise ValueError("tuning.survivors must be fewer than tuning.configurations")
        return self

    @property
    def learners(self) -> tuple[str, ...]:
        return self.training.learners + self.generalists.learners

    def changed(self, changes: dict[str, Any], prefix: str = "") -> "StudySettings":
        return validated(StudySettings, merged(self.model_dump(), changes), prefix)

    def for_algorithm(self, name: str) -> "StudySettings":
        changes = self.algorithm.get(name, {})
        for key in _WHOLE_STUDY:
            if key in changes:
                raise InputError(
                    f"algorithm.{name}.{key}: {key} can be set only for the whole study"
                )
        return self.changed(changes, f"algorithm.{name}.")

    def learner_type(self, name: str) -> str:
        return str(self.learner.get(name, {}).get("type", name))

    def learner_settings(self, name: str) -> LearnerSettings:
        values = {key: value for key, value in self.learner.get(name, {}).items() if key != "type"}
        model = resolve("learner", self.learner_type(name))
        # Laid over the defaults, so that one end of a range can be changed alone.
        fields = model.model_fields.items()
        defaults = {k: f.default.model_dump() for k, f in fields if isinstance(f.default, Settings)}
        return validated(model, merged(defaults, values), f"learner.{name}.")
