"""A study's outputs as data frames, with its selection, statistics, figures and report.

Nothing here loads MPI, torch or SLURM, so a copy of a study's folder can be read anywhere.
"""

from typing import TYPE_CHECKING, Any

from pcmpi.core.registry import load

if TYPE_CHECKING:
    from pcmpi.analysis.frames import Study as Study


def __getattr__(name: str) -> Any:
    # On first use, so that selection inside a job loads no pandas.
    if name != "Study":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return load("pcmpi.analysis.frames:Study")
