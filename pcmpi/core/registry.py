"""Names of the replaceable parts. Built-ins and users' own are both ``module:object`` strings."""

import functools
import hashlib
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from pcmpi.core.errors import InputError, exit_as_error, suggest
from pcmpi.core.machine import without_collection

BUILT_IN = {
    "algorithm": {
        "de": "pcmpi.algorithms.de:DifferentialEvolution",
        "hclpso": "pcmpi.algorithms.hclpso:HeterogeneousSwarm",
        "fss": "pcmpi.algorithms.fss:FishSchool",
        "ga": "pcmpi.algorithms.ga:GeneticAlgorithm",
        "aco": "pcmpi.algorithms.aco:AntColony",
        "aco_ls": "pcmpi.algorithms.aco_ls:LocalSearchColony",
        "ga_repair": "pcmpi.algorithms.ga_repair:RepairingGeneticAlgorithm",
        "pbest": "pcmpi.algorithms.pbest:CurrentToPBest",
        "cma": "pcmpi.algorithms.cma:CovarianceMatrixAdaptation",
        "lsrtde": "pcmpi.algorithms.lsrtde:SuccessRateDE",
        "portfolio": "pcmpi.portfolio.task:PortfolioTask",
        "agent": "pcmpi.tasks.environment:EnvironmentTask",
    },
    "controller": {
        "human": "pcmpi.controllers.simple:Human",
        "random": "pcmpi.controllers.simple:Random",
        "textbook": "pcmpi.controllers.simple:Textbook",
        "jde": "pcmpi.controllers.adaptive:JDE",
        "shade": "pcmpi.controllers.adaptive:Shade",
    },
    "learner": {
        "td3": "pcmpi.learners.off_policy.settings:TD3Settings",
        "natural_td3": "pcmpi.learners.off_policy.settings:NaturalTD3Settings",
        "apex": "pcmpi.learners.off_policy.settings:ApexSettings",
        "es": "pcmpi.learners.strategy:EvolutionSettings",
        "amfea": "pcmpi.neuroevolution.amfea:AMFEASettings",
        "aml": "pcmpi.neuroevolution.aml:AMLSettings",
        "shade_ils": "pcmpi.neuroevolution.shade_ils:ShadeILSSettings",
    },
    "state": {
        "compact": "pcmpi.search.states.compact:CompactState",
        "extended": "pcmpi.search.states.extended:ExtendedState",
        "progress": "pcmpi.search.states.progress:ProgressState",
        "thesis": "pcmpi.search.states.thesis:ThesisState",
        "portfolio": "pcmpi.portfolio.state:PortfolioState",
        "context": "pcmpi.portfolio.state:ContextState",
        "observation": "pcmpi.tasks.environment:ObservationState",
    },
    "reward": {
        "rank": "pcmpi.search.rewards:final_rank",
        "thesis": "pcmpi.search.rewards:log_ratio",
    },
}

REVISIONS: dict[tuple[str, str], int] = {}
"""By kind and name, the built-in parts whose results have changed since release 0.2.0.

Raise a part's revision, from 1, with any such change: studies then refuse or redo what the earlier
revision made. A problem's name is its suite's, or ``file``.
"""


def is_reference(name: str) -> bool:
    """Whether a name has the form ``module:object``."""
    return re.fullmatch(r"[^\W\d][\w.]*:[^\W\d][\w.]*", name) is not None


def load(reference: str) -> Any:
    """Import ``module:object``."""
    try:
        with exit_as_error(f"the module of {reference}"), without_collection():
            return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load {reference!r}: {error}") from error


_load_once = functools.cache(load)


def resolve(kind: str, name: str) -> Any:
    """The part of this kind that a built-in name or ``module:object`` stands for."""
    known = BUILT_IN.get(kind, {})
    if not isinstance(name, str):
        raise InputError(f"give the {kind} by its name or as 'module:object', not as {name!r}")
    if name in known:
        return _load_once(known[name])
    if not is_reference(name):
        raise InputError(f"unknown {kind} {name!r}; {suggest(name, known)}")
    return load(name)


def source_digest(kind: str, name: str) -> str:
    """A fingerprint of the module that holds a user's part, or a built-in part's revision."""
    if not is_reference(name):
        return f"r{REVISIONS[kind, name]}" if (kind, name) in REVISIONS else ""
    resolve(kind, name)
    file = getattr(sys.modules[name.partition(":")[0]], "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:16] if file else ""
