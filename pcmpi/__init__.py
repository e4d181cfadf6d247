"""Learned parameter control for evolutionary and swarm algorithms."""

from typing import TYPE_CHECKING, Any

from pcmpi.core.registry import load

if TYPE_CHECKING:
    from pcmpi.api.evaluation import evaluate as evaluate
    from pcmpi.api.fitting import least_squares as least_squares
    from pcmpi.api.journal import Journal as Journal
    from pcmpi.api.minimization import minimize as minimize
    from pcmpi.api.optimizer import Optimizer as Optimizer
    from pcmpi.core.domains import Choice as Choice
    from pcmpi.core.domains import Integer as Integer
    from pcmpi.core.domains import Real as Real
    from pcmpi.core.errors import InputError as InputError
    from pcmpi.core.errors import ObjectiveError as ObjectiveError
    from pcmpi.core.protocols import Parameter as Parameter
    from pcmpi.core.spaces import Bits as Bits
    from pcmpi.core.spaces import Box as Box
    from pcmpi.core.spaces import Tours as Tours
    from pcmpi.problems.catalogue import problem as problem
    from pcmpi.problems.objectives import objective as objective

__version__ = "0.2.0"

# Loaded on first use, so that importing the package costs no numba, scipy or h5py.
_PUBLIC = {
    "InputError": "pcmpi.core.errors:InputError",
    "Optimizer": "pcmpi.api.optimizer:Optimizer",
    "ObjectiveError": "pcmpi.core.errors:ObjectiveError",
    "Journal": "pcmpi.api.journal:Journal",
    "Real": "pcmpi.core.domains:Real",
    "Integer": "pcmpi.core.domains:Integer",
    "Choice": "pcmpi.core.domains:Choice",
    "Parameter": "pcmpi.core.protocols:Parameter",
    "Box": "pcmpi.core.spaces:Box",
    "Bits": "pcmpi.core.spaces:Bits",
    "Tours": "pcmpi.core.spaces:Tours",
    "minimize": "pcmpi.api.minimization:minimize",
    "least_squares": "pcmpi.api.fitting:least_squares",
    "objective": "pcmpi.problems.objectives:objective",
    "evaluate": "pcmpi.api.evaluation:evaluate",
    "problem": "pcmpi.problems.catalogue:problem",
}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'pcmpi' has no attribute {name!r}")
    return load(_PUBLIC[name])


def __dir__() -> list[str]:
    return sorted(_PUBLIC)
