"""The names under which a study shows its baselines."""

from collections.abc import Sequence
from pathlib import Path

from pcmpi.core.registry import BUILT_IN, is_reference
from pcmpi.store.controllers import policy_path
from pcmpi.store.policies import read_policy

STUDY_CONTROLLERS = ("tuned", "schedule", "untrained", "specialist")
"""Baselines that only a study can make."""


def is_stored(name: str) -> bool:
    """Whether a controller's name stands for a policy file."""
    return not (name in STUDY_CONTROLLERS or name in BUILT_IN["controller"] or is_reference(name))


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Each policy file keeps as much of the end of its path as tells it from the others."""
    paths = {name: Path(name).parts for name in names}

    def shortened(name: str) -> str:
        parts = paths[name]
        for length in range(1, len(parts)):
            if sum(other[-length:] == parts[-length:] for other in paths.values()) == 1:
                return str(Path(*parts[-length:]))
        return name

    return {name: shortened(name) for name in names}


def families_seen(name: str, algorithm: str) -> set[str]:
    """The families of problems that a stored policy was trained or selected on."""
    if not is_stored(name):
        return set()
    return set(read_policy(policy_path(name, algorithm)).training.get("families", ()))
