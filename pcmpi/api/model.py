"""A model file: an external program, and the variables that its command takes."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcmpi.api.named import NamedVariables, domain_from
from pcmpi.core.domains import Domain
from pcmpi.core.errors import InputError, duration, require_choice, suggest
from pcmpi.core.toml import read_toml
from pcmpi.evaluations.program import PLACEHOLDER, Program, filled
from pcmpi.store import files
from pcmpi.store.journal import FOLDERS

_KEYS = ("command", "timeout", "on_error", "variables")
_VARIABLE_KEYS = ("low", "high", "log", "integer", "choices")
_RESERVED = ("here", "folder")


@dataclass(frozen=True)
class Model:
    """``table`` is the file's content, and ``here`` is its folder."""

    table: Mapping[str, Any]
    here: Path
    command: tuple[str, ...]
    variables: dict[str, Domain]
    timeout: float | None
    on_error: str

    @classmethod
    def read(cls, path: Path) -> "Model":
        table = read_toml(path)
        try:
            return cls.of(table, path.absolute().parent)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def of(cls, table: Mapping[str, Any], here: Path) -> "Model":
        table = _with_known_keys(table, _KEYS, "")
        if not (isinstance(given := table.get("variables"), Mapping) and given):
            raise InputError("it needs a table [variables], as in rate = { low = 0, high = 1 }")
        variables = {name: _domain(name, described) for name, described in given.items()}
        require_choice("on_error", on_error := table.get("on_error", "skip"), ("skip", "raise"))
        command = _command(table.get("command"), variables, here)
        timeout = duration("timeout", table.get("timeout"))
        return cls(table, here, command, variables, timeout, on_error)

    def program(self, journal: Path) -> Program:
        words = (filled(word.rpartition("=")[2], {"here": self.here}) for word in self.command)
        named = [path for path in map(Path, words) if path.is_absolute() and _is_file(path)]
        checksums = tuple(map(files.checksum, named))
        return Program(self.command, self.here, journal / FOLDERS, self.timeout, checksums)


def _with_known_keys(
    table: Mapping[str, Any], keys: tuple[str, ...], prefix: str
) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if unknown := [key for key in table if key.lower() not in keys]:
        hint = suggest(unknown[0].lower(), keys)
        raise InputError(f"unknown key {prefix + unknown[0]!r}; {hint}")
    return lowered


def _domain(name: str, given: Any) -> Domain:
    if name in _RESERVED:
        raise InputError(f"a variable cannot be named {name}, since {{{name}}} is a path")
    if name in _KEYS and not isinstance(given, Mapping):
        raise InputError(f"{name} must stand above [variables]")
    if not isinstance(given, Mapping):
        raise InputError(f"variables.{name} must be {{ low = …, high = … }} or {{ choices = […] }}")
    table = _with_known_keys(given, _VARIABLE_KEYS, f"variables.{name}.")
    try:
        if "choices" not in table:
            if not {"low", "high"} <= table.keys():
                raise InputError("it needs low and high, or choices")
            if not isinstance(table.get("integer", False), bool):
                raise InputError("integer must be true or false")
        elif len(table) > 1 or not isinstance(table["choices"], list):
            raise InputError("choices must be a list, and stand alone")
        elif not all(isinstance(option, str | int | float) for option in table["choices"]):
            raise InputError("choices must be text, numbers, true or false")
        return domain_from(table)
    except InputError as error:
        raise InputError(f"variables.{name}: {error}") from None


def _command(given: Any, variables: dict[str, Domain], here: Path) -> tuple[str, ...]:
    """Its paths start from ``{here}``, since each evaluation runs in a folder of its own."""
    kinds = str | int | float
    if not (given and isinstance(given, list) and all(isinstance(w, kinds) for w in given)):
        raise InputError('command must be a list of words, as in ["./simulate", "{rate}"]')
    words = [word if isinstance(word, str) else repr(word).lower() for word in given]
    _check_placeholders(words, variables)
    program = os.path.expanduser(words[0])  # noqa: PTH111
    if "/" in program and not program.startswith(("/", "{here}")):
        program = f"{{here}}/{program}"
    path = filled(program, {"here": here})
    is_chosen = any(match[1] in variables for match in PLACEHOLDER.finditer(program))
    if not is_chosen and not shutil.which(path):
        if "/" not in path and _is_file(here / path):
            raise InputError(f'the program {path} is not on the PATH; write "./{path}"')
        fault = "is not executable" if _is_file(Path(path)) else "was not found"
        raise InputError(f"the program {words[0]} {fault}")
    for k, word in enumerate(words[1:], 1):
        name = word.rpartition("=")[2] if word.startswith("-") else word
        if not Path(name).is_absolute() and _is_file(here / name):
            # The first argument is an interpreter's script. Any other might be written to.
            if k > 1 or name != word:
                raise InputError(
                    f"the command names {name}, but runs in a folder of its own; write "
                    f"{{here}}/{name} for the file beside the model, or {{folder}}/{name}"
                )
            words[k] = f"{{here}}/{word}"
    return (program, *words[1:])


def _check_placeholders(words: list[str], variables: dict[str, Domain]) -> None:
    used = {match[1] for word in words for match in PLACEHOLDER.finditer(word)}
    for name in variables:
        if name not in used:
            others = ", ".join(f"{{{other}}}" for other in sorted(used - {*variables, *_RESERVED}))
            raise InputError(
                f"the command has no {{{name}}}" + (f", but {others}" if others else "")
            )
    for word in words:
        if (match := PLACEHOLDER.fullmatch(word)) and match[1].isidentifier():
            require_choice("variable", match[1], [*variables, *_RESERVED])
    space = NamedVariables(variables)
    example = space.presented(space.decoded(space.bounds.lower[None]))[0]
    for word in words:
        try:
            filled(word, example)
        except ValueError as error:
            raise InputError(f"cannot fill in {word}: {error}") from None


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # An inline script may be too long for a path.
        return False
