"""A site profile: what a cluster calls things, and what each stage asks it for."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from pcmpi.core.errors import InputError, suggest
from pcmpi.core.registry import BUILT_IN, is_reference
from pcmpi.core.settings import Count, CountOrZero, Settings, read_toml, validated
from pcmpi.store.plan import OUTPUT_KINDS, Stage

Word = Annotated[str, Field(pattern=r"^[\w.,:+&|@-]*$")]
_STAGE_DEFAULTS: dict[Stage, dict[str, Any]] = {
    "train": {"minutes": 60, "memory_gb": 2},
    "validate": {"minutes": 30, "memory_gb": 4, "cpus": 4},
    "tune": {"minutes": 30, "memory_gb": 2, "cpus": 2},
    "test": {"minutes": 60, "memory_gb": 8, "cpus": 8},
    "report": {"minutes": 15, "memory_gb": 4, "cpus": 1},
}


class Resources(Settings):
    """For one task. Memory and CPUs are for each of its ranks; only training has several."""

    minutes: Count
    memory_gb: float = Field(gt=0)
    cpus: CountOrZero = 0
    """0 is one for each RL worker."""
    nodes: Count = 1
    gpus_per_node: CountOrZero = 0
    pack: Count = 1
    """Tasks that share one job, one after another."""
    partition: Word = ""
    account: Word = ""
    qos: Word = ""
    constraint: Word = ""


class Site(Settings):
    partition: Word = ""
    account: Word = ""
    qos: Word = ""
    constraint: Word = ""
    mpi: Annotated[str, Field(pattern=r"^\w+$")] = "pmi2"
    """srun's --mpi plugin."""
    srun_arguments: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    """Shell lines that run first in every job, such as ``module load``."""
    scratch: str = ""
    """A folder that all nodes can write, for compiled kernels."""
    max_minutes: Count = 1440
    max_array_size: Count = 1000
    max_submitted: CountOrZero = 0
    """How many jobs one user may have in the queue. 0 is no limit."""
    max_running: Count = 256
    """Of each array's elements."""
    warning_seconds: int = Field(default=120, ge=1, le=65535)
    max_requeues: CountOrZero = 20
    resources: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By stage, and within a stage by algorithm."""

    @classmethod
    def read(cls, path: Path) -> "Site":
        site = validated(cls, read_toml(path))
        for stage, table in site.resources.items():
            if stage not in OUTPUT_KINDS:
                raise InputError(f"unknown key 'resources.{stage}'; {suggest(stage, OUTPUT_KINDS)}")
            algorithms = [name for name, value in table.items() if isinstance(value, dict)]
            for name in algorithms:
                if name not in BUILT_IN["algorithm"] and not is_reference(name):
                    hint = suggest(name, BUILT_IN["algorithm"])
                    raise InputError(f"unknown key 'resources.{stage}.{name}'; {hint}")
            for algorithm in ("", *algorithms):
                site.resources_for(stage, algorithm)
        return site

    def resources_for(self, stage: Stage, algorithm: str) -> Resources:
        table = self.resources.get(stage, {})
        values = (
            _STAGE_DEFAULTS[stage]
            | self.model_dump(include={"partition", "account", "qos", "constraint"})
            | {key: value for key, value in table.items() if not isinstance(value, dict)}
            | table.get(algorithm, {})
        )
        return validated(Resources, values, f"resources.{stage}.")
