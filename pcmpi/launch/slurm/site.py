"""A site profile: what a cluster calls things, and what each stage asks it for."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from pcmpi.core.errors import InputError, suggest
from pcmpi.core.registry import BUILT_IN, is_reference
from pcmpi.core.settings import Count, CountOrZero, Settings, merged, validated
from pcmpi.core.toml import read_toml
from pcmpi.launch.slurm.ledger import SOLVE

_MEMORY_GB = {"train": 2, "validate": 4, "tune": 2, "test": 8, "report": 4, SOLVE: 2}
_OWN_OPTIONS = {
    **dict.fromkeys(["array", "dependency", "job-name", "output", "error", "open-mode"], ""),
    **dict.fromkeys(["wrap", "wait", "test-only", "ntasks", "ntasks-per-node"], ""),
    "time": "minutes",
    "nodes": "nodes",
    "cpus-per-task": "cpus",
    "signal": "warning_seconds",
}
"""sbatch's options that a study depends on, with the key that sets each, if one does."""


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be one line of text")
    return text


def _long_options(options: dict[str, Any]) -> dict[str, Any]:
    named = {key.lstrip("-").replace("_", "-").lower(): value for key, value in options.items()}
    for name, value in named.items():
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
            raise ValueError(f"{name!r} is not the long name of an option")
        if name in _OWN_OPTIONS:
            instead = f"; use the key {_OWN_OPTIONS[name]}" if _OWN_OPTIONS[name] else ""
            raise ValueError(f"pcmpi sets --{name} itself{instead}")
        if not isinstance(value, str | int | float) or not str(value).isprintable():
            raise ValueError(f"{name} must be a number, true, false or one line of text")
    return {"clusters" if name == "cluster" else name: value for name, value in named.items()}


Line = Annotated[str, AfterValidator(_one_line)]
Options = Annotated[dict[str, Any], AfterValidator(_long_options)]


class Placing(Settings):
    """Where jobs go. A site sets these for all stages, and a stage may set its own."""

    partition: Line = ""
    account: Line = ""
    qos: Line = ""
    constraint: Line = ""
    memory: Literal["node", "cpu", "none"] = "node"
    """Whether memory is asked for by --mem, by --mem-per-cpu, or not at all."""
    sbatch: Options = Field(default_factory=dict)
    """Any other options of sbatch. True gives a flag, and false drops one that pcmpi would give."""


class Resources(Placing):
    """What one task asks for, with memory and CPUs for each rank. A count of 0 is left to pcmpi."""

    memory_gb: float = Field(gt=0)
    minutes: CountOrZero = 0
    cpus: CountOrZero = 0
    nodes: Count = 1
    gpus_per_node: CountOrZero = 0
    pack: CountOrZero = 0
    """Tasks that share one job, one after another."""


class Site(Placing):
    mpi: Annotated[str, Field(pattern=r"^\w+$")] = "pmi2"
    """srun's --mpi plugin."""
    srun_arguments: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    """Shell lines that run first in every job, such as ``module load``."""
    scratch: str = ""
    """A folder that all nodes can write, for compiled kernels."""
    node_cpus: CountOrZero = 0
    """Jobs are shaped to fit nodes of this size. 0 is no limit."""
    min_minutes: Count = 10
    """The shortest job that is worth queueing. Shorter tasks are packed together."""
    max_minutes: Count = 1440
    max_array_size: Count = 1000
    max_submitted: CountOrZero = 0
    """How many jobs one user may have in the queue, beside any limit in Slurm's accounting."""
    max_running: Count = 256
    """How many of an array's elements may run at once."""
    warning_seconds: int = Field(default=120, ge=1, le=65535)
    max_requeues: CountOrZero = 20
    resources: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By stage, and within a stage by algorithm."""

    @classmethod
    def read(cls, path: Path) -> "Site":
        site = validated(cls, read_toml(path))
        for stage, table in site.resources.items():
            if stage not in _MEMORY_GB:
                raise InputError(f"unknown key 'resources.{stage}'; {suggest(stage, _MEMORY_GB)}")
            for name in (algorithms := _algorithms(table)):
                if name not in BUILT_IN["algorithm"] and not is_reference(name):
                    hint = suggest(name, BUILT_IN["algorithm"])
                    raise InputError(f"unknown key 'resources.{stage}.{name}'; {hint}")
            for algorithm in ("", *algorithms):
                if site.resources_for(stage, algorithm).sbatch.get("clusters", "") != site.cluster:
                    raise InputError(f"resources.{stage} cannot have a cluster of its own")
        if "," in site.cluster or site.cluster == "all":
            raise InputError("sbatch.clusters must name one cluster, as jobs wait for each other")
        return site

    @property
    def cluster(self) -> str:
        """Where jobs are sent, if not to the local cluster."""
        return str(self.sbatch.get("clusters", ""))

    def resources_for(self, stage: str, algorithm: str) -> Resources:
        table = self.resources.get(stage, {})
        values = {"memory_gb": _MEMORY_GB[stage]} | self.model_dump(
            include=set(Placing.model_fields)
        )
        own = {key: value for key, value in table.items() if key not in _algorithms(table)}
        values = merged(merged(values, own), table.get(algorithm, {}))
        return validated(Resources, values, f"resources.{stage}.")


def _algorithms(table: dict[str, Any]) -> list[str]:
    return [name for name, value in table.items() if isinstance(value, dict) and name != "sbatch"]
