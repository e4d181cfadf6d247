"""From a preset or a file, and changes on the command line, to a validated study."""

import re
import sys
import tomllib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import tomli_w

from pcmpi.core.errors import InputError, suggest
from pcmpi.core.registry import is_reference
from pcmpi.core.settings import flattened, merged, validated
from pcmpi.core.toml import read_toml
from pcmpi.problems.catalogue import is_built_in
from pcmpi.study.settings import StudySettings

_PRESETS = Path(__file__).parents[1] / "presets"
_WRITTEN_OUT = {"algorithm", "learner", "options", "python_path", "ranges", "replicates", "sweep"}
"""A file with all these keys is a folder's own ``study.toml``, which needs no defaults."""


def load_study(source: str | Path, changes: Sequence[str] = ()) -> StudySettings:
    """``changes`` are ``key=value`` in TOML. Users' modules become importable."""
    values = _read(str(source), Path.cwd())
    for change in changes:
        values = overridden(values, _anchored(_parse_change(change), Path.cwd()))
    # TOML puts tables last. Variants follow the keys' order, which must survive DIR/study.toml.
    values["sweep"] = tomllib.loads(tomli_w.dumps(flattened(values.get("sweep", {}))))
    study = validated(StudySettings, values)
    sys.path += [folder for folder in study.python_path if folder not in sys.path]
    learners = {
        name: {"type": study.learner_type(name)}
        | study.learner_settings(name).model_dump(mode="json")
        for name in (*study.learners, *study.learner)
    }
    return study.changed({"learner": learners})


def overridden(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """``changes`` laid over ``values``. A key set for all algorithms replaces any one's own."""
    general = flattened({key: value for key, value in changes.items() if key != "algorithm"})
    own = {
        name: nested({key: value for key, value in flattened(table).items() if key not in general})
        for name, table in values.get("algorithm", {}).items()
        if isinstance(table, dict)
    }
    folders = [*values.get("python_path", ()), *changes.get("python_path", ())]
    result = merged(values | {"algorithm": values.get("algorithm", {}) | own}, changes)
    return result | {"python_path": list(dict.fromkeys(folders))}


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Dotted keys as nested tables."""
    tables = (
        reduce(lambda inner, step: {step: inner}, reversed(key.split(".")), value)
        for key, value in flat.items()
    )
    return reduce(merged, tables, {})


def study_text(study: StudySettings) -> str:
    """The study as TOML, with every default written out."""
    return tomli_w.dumps(study.model_dump(mode="json"))


def _read(source: str, folder: Path, within: tuple[Path, ...] = ()) -> dict[str, Any]:
    presets = {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}
    path = presets.get(source, folder / source).resolve()
    if not path.is_file():
        raise InputError(
            f"{source!r} is neither a study file nor a preset; {suggest(source, presets)}"
        )
    if path in within:
        raise InputError(f"{path} is its own base")
    values = read_toml(path)
    if source not in presets:
        values = _anchored(values, path.parent)
    if "base" in values:
        return overridden(_read(str(values.pop("base")), path.parent, (*within, path)), values)
    if source in presets or values.keys() >= _WRITTEN_OUT:
        return overridden({}, values)
    return overridden(_defaults_for(values), values)


def _defaults_for(values: dict[str, Any]) -> dict[str, Any]:
    """The recommended ones. A study that chooses or sets up learners gets no other generalists."""
    defaults, keys = read_toml(_PRESETS / "recommended.toml"), flattened(values)
    tables = (re.match(r"(?:algorithm\..+\.)?learner\.(es|natural_td3)\.", key) for key in keys)
    set_up = [] if keys.get("training.learners") else sorted({t[1] for t in tables if t})
    chooses = set_up or keys.get("training.learners") or any(k.startswith("learner.") for k in keys)
    return overridden(defaults, {"generalists": {"learners": set_up}} if chooses else {})


def _parse_change(change: str) -> dict[str, Any]:
    key, equals, value = change.partition("=")
    for text in (change, f"{key}={tomli_w.dumps({'v': value})[3:]}") if equals else ():
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            continue  # A bare word is taken as text.
    raise InputError(f"--set takes key=value, not {change!r}")


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With paths made absolute, so that the study means the same from any working folder."""

    def absolute(key: str, name: Any) -> Any:
        if not isinstance(name, str) or is_reference(name) or is_built_in(name):
            return name
        is_path = key != "controllers" or name.endswith(".h5")
        return str(folder / Path(name).expanduser()) if is_path else name

    def walk(table: dict[str, Any]) -> dict[str, Any]:
        result = {}
        for key, value in table.items():
            if key in ("problems", "test_problems", "controllers", "python_path") and isinstance(
                value, list
            ):
                value = [absolute(key, name) for name in value]
            elif key == "start" and value:
                value = absolute(key, value)
            result[key] = walk(value) if isinstance(value, dict) else value
        return result

    for key, kind in (("algorithm", dict), ("sweep", dict), ("python_path", list)):
        if not isinstance(values.get(key, kind()), kind):
            hint = "; did you mean 'algorithms'?" if key == "algorithm" else ""
            raise InputError(f"{key} must be a {'table' if kind is dict else 'list'}{hint}")
    anchored = walk(values)
    words = [w for v in flattened(values).values() for w in (v if isinstance(v, list) else [v])]
    if any(isinstance(w, str) and is_reference(w) and not is_built_in(w) for w in words):
        anchored["python_path"] = [*anchored.get("python_path", ()), str(folder)]
    return anchored
