"""The libraries that a plain install leaves out."""

import importlib.util
from importlib.machinery import ModuleSpec

from pcmpi.core.errors import InputError

_EXTRAS = {"gymnasium": "gym", "metaworld": "metaworld", "mpi4py": "mpich"}


def require(library: str, purpose: str, otherwise: str = "") -> ModuleSpec:
    """Raise InputError with the install command, unless the library is there. Imports nothing."""
    if (found := importlib.util.find_spec(library)) is None:
        command = f"pip install 'pcmpi[{_EXTRAS.get(library, 'study')}]'"
        raise InputError(f"{purpose} needs {library}: {command}{otherwise}")
    return found
