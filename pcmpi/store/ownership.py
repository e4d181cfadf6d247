"""Telling a study's folder from one that holds a user's own files."""

from contextlib import suppress
from pathlib import Path

from pcmpi.core.errors import InputError
from pcmpi.store import files
from pcmpi.store.plan import PLAN_FILE, STUDY_FILE, VERSIONS_FILE, Plan

_OWN_NAMES = (
    *(PLAN_FILE, STUDY_FILE, VERSIONS_FILE, "results.h5", "runs.csv", "report.html"),
    *("figures", "tables", "variants", "logs/run.log"),
)


def require_ours(root: Path) -> None:
    """Raise InputError if a study would overwrite files here that no study wrote."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file, not a folder")
    # The plan is written first and read last, as many tasks may start one folder at once.
    taken = [name for name in _OWN_NAMES if (root / name).exists()]
    if taken and not (stored_plan(root) or _has_versions(root)):
        raise InputError(f"{root} holds no study, and its {taken[0]} would be overwritten")


def stored_plan(root: Path) -> Plan | None:
    """The folder's plan, if it has a sound one."""
    try:
        return Plan.read(root)
    except files.LaterFormatError:
        raise
    except InputError:
        return None


def _has_versions(root: Path) -> bool:
    """A study that has lost its plan is still known by this file, and gets a new plan."""
    with suppress(InputError):
        return "parts" in (files.read_json(root / VERSIONS_FILE) or ())
    return False
