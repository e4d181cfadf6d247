"""One policy in a file of its own, as ``pcmpi export`` writes it."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.errors import InputError
from pcmpi.core.policy import Architecture, Tilt
from pcmpi.core.seeds import digest
from pcmpi.store import files


@dataclass(frozen=True)
class StoredPolicy:
    """A policy, the algorithm variant that it controls, and how it was trained."""

    controller: Neural
    algorithm: str
    options: dict[str, Any]
    training: dict[str, Any]


def policy_id(policy: Neural) -> str:
    """The same for two policies only if they act the same."""
    # Stored ids leave these two fields out unless they are in use.
    fields = asdict(policy.architecture)
    fields = {k: v for k, v in fields.items() if v or k not in ("tilts", "resorts")}
    return digest(fields, hashlib.sha256(policy.weights.data).hexdigest())


def architecture_from(fields: Mapping[str, Any]) -> Architecture:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    return Architecture(**{name: frozen(value) for name, value in fields.items()})


def write_policy(path: Path, policy: StoredPolicy) -> None:
    attributes = {
        "algorithm": policy.algorithm,
        "options": policy.options,
        "architecture": asdict(policy.controller.architecture),
        "id": policy_id(policy.controller),
        "training": policy.training,
    }
    files.write(path, "policy", attributes, {"weights": policy.controller.weights[0]})


def read_policy(path: Path) -> StoredPolicy:
    record = files.read(path, "policy")
    try:
        attributes = record.attributes
        architecture = architecture_from(attributes["architecture"])
        controller = Neural(architecture, record.arrays["weights"])
        # Kernels check no bounds, so every size is checked here.
        intact = (
            policy_id(controller) == attributes["id"]
            and all(
                type(n) is int and n > 0
                for n in (*architecture.sizes, architecture.interval, architecture.experts)
            )
            and set(architecture.tilts) <= set(get_args(Tilt))
            and controller.weights.shape == (1, architecture.weight_count)
            and np.shape(architecture.ranges) == (len(architecture.parameters), 2)
            and np.isfinite([*controller.weights[0], *np.ravel(architecture.ranges)]).all()
        )
        policy = StoredPolicy(
            controller, attributes["algorithm"], dict(attributes["options"]), attributes["training"]
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is a damaged policy file: {error!r}") from error
    if not intact:
        raise InputError(f"{path} is a damaged policy file: its weights do not match its header")
    return policy
