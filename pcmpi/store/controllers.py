"""From the ways that users name a controller to the controller itself."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pcmpi.controllers.adaptive import JDE, Shade
from pcmpi.controllers.checked import Checked
from pcmpi.controllers.neural import Neural
from pcmpi.controllers.simple import Human, Random, Static
from pcmpi.core.errors import InputError, suggest
from pcmpi.core.protocols import Controller
from pcmpi.core.registry import BUILT_IN, is_reference, resolve
from pcmpi.search.setup import Setup

ControllerLike = str | os.PathLike[str] | Mapping[str, float] | Controller
_PRETRAINED = Path(__file__).parents[1] / "pretrained"


def controller_for(given: ControllerLike, setup: Setup) -> tuple[Controller, Setup]:
    """The controller, and its set-up: a policy file brings its own variant and ranges."""
    if isinstance(given, Mapping):
        return Static.named(given, setup.parameters), setup
    if isinstance(given, str) and (given in BUILT_IN["controller"] or is_reference(given)):
        given = resolve("controller", given)
    if isinstance(given, str | os.PathLike):
        return _stored(policy_path(os.fspath(given), setup.algorithm), setup)
    controller = given() if isinstance(given, type) else given
    if not isinstance(controller, Controller):
        raise InputError(f"{given!r} is no controller: it needs start, act and feedback")
    kind = type(controller)
    if kind in (Neural, Human, Random, JDE, Shade):
        return controller, setup
    return Checked(controller, f"{kind.__module__}:{kind.__qualname__}"), setup


def policy_path(name: str, algorithm: str) -> Path:
    if name == "pretrained":
        path = _PRETRAINED / f"{algorithm}.h5"
        if not path.is_file():
            raise InputError(f"there is no pretrained policy for {algorithm}; name a controller")
        return path
    if not Path(name).suffix and not Path(name).exists():
        hint = suggest(name, ["pretrained", *BUILT_IN["controller"]])
        raise InputError(f"unknown controller {name!r}; {hint}")
    return Path(name)


def _stored(path: Path, setup: Setup) -> tuple[Controller, Setup]:
    from pcmpi.store.policies import read_policy  # h5py is loaded only for those who need it.

    policy = read_policy(path)
    architecture = policy.controller.architecture
    names = tuple(parameter.name for parameter in setup.parameters)
    if policy.algorithm != setup.algorithm or architecture.parameters != names:
        raise InputError(f"{path} is a policy for {policy.algorithm}, not {setup.algorithm}")
    architecture.require_state(str(path))
    ranges = dict(zip(names, architecture.ranges, strict=True))
    return policy.controller, replace(
        setup, options={**policy.options, **setup.options}, ranges=ranges
    )
