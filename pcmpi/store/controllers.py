"""Finding the controller that a user names: a rule, fixed values or a stored policy."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pcmpi.controllers.checked import checked
from pcmpi.controllers.simple import Static
from pcmpi.core.errors import InputError, suggest
from pcmpi.core.protocols import Controller, Parameter
from pcmpi.core.registry import BUILT_IN, is_reference, resolve
from pcmpi.search.setup import Setup
from pcmpi.store.policies import read_policy

ControllerLike = str | os.PathLike[str] | Mapping[str, float] | Controller
_PRETRAINED = Path(__file__).parents[1] / "pretrained"
_read_shipped = functools.cache(read_policy)
"""Reading a policy takes longer than a short search."""


def controller_for(
    given: ControllerLike, setup: Setup, parameters: Sequence[Parameter]
) -> tuple[Controller, Setup]:
    """The controller, and its set-up: a policy file brings its own options and ranges."""
    if isinstance(given, Mapping):
        return Static.named(given, parameters), setup
    if isinstance(given, str) and (given in BUILT_IN["controller"] or is_reference(given)):
        given = resolve("controller", given)
    if not isinstance(given, str | os.PathLike):
        return checked(given() if isinstance(given, type) else given), setup
    path = policy_path(os.fspath(given), setup.algorithm)
    policy = _read_shipped(path) if path.parent == _PRETRAINED else read_policy(path)
    names = tuple(parameter.name for parameter in parameters)
    architecture = policy.controller.architecture
    if policy.algorithm != setup.algorithm or architecture.parameters != names:
        raise InputError(f"{path} is a policy for {policy.algorithm}, not {setup.algorithm}")
    architecture.require_state(str(path))
    options = {**policy.options, **setup.options}
    ranges = dict(zip(names, architecture.ranges, strict=True))
    return policy.controller[:], replace(setup, options=options, ranges=ranges)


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
