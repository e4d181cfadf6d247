"""Writing files so that a kill or a full disk never harms what was there, and reading them back.

Every file has one writer, and appears whole by a rename. Nothing uses locks, which fail on Lustre
and NFS.
"""

import functools
import hashlib
import io
import json
import os
import platform
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcmpi.core.arrays import Array
from pcmpi.core.errors import InputError

FORMAT_VERSION = 1
_JSON = "_json"
"""Ends the name of an attribute that holds a list or a table, as JSON text."""


class DamagedError(InputError):
    """A file can be read, but is cut short or garbled. Trying again will not help."""


class LaterFormatError(InputError):
    """A file was written by a later release."""


@dataclass(frozen=True)
class Record:
    """An HDF5 file's contents. A slash in an array's name makes a group."""

    attributes: dict[str, Any]
    arrays: dict[str, Array]

    def group(self, name: str) -> dict[str, Array]:
        prefix = f"{name}/"
        return {k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)}


def grouped(name: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{name}/{key}": value for key, value in arrays.items()}


def slug(text: str) -> str:
    """A file name that any shell and file system takes, and that differs for different texts."""
    plain = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:60]
    if plain and plain.replace("-", ":") == text:
        return plain
    return f"{plain}.{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip(".")


def write_bytes(path: Path, content: bytes | memoryview, durable: bool = True) -> None:
    """Replace a file in one step. Unless ``durable``, a power cut may lose the change."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        if durable:
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def remove_leftovers(folder: Path, name: str = "*") -> None:
    """Delete what killed writers left unfinished. Only the files' one writer may call this."""
    for path in folder.glob(f".{name}.{'[0-9a-f]' * 8}.tmp"):
        path.unlink(missing_ok=True)


def is_copy(folder: Path, origin: str) -> bool:
    """Whether ``origin`` is another folder. One that is gone may be this one, mounted elsewhere."""
    try:
        return bool(origin) and not folder.samefile(origin)
    except OSError:
        return False


def checksum(path: Path) -> str:
    """A digest of a file's contents. Empty if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def damage(path: Path, kind: str) -> str:
    """Why an HDF5 file cannot be used, or nothing if it can."""
    try:
        return "" if read_attributes(path, kind) else f"{path} is missing"
    except DamagedError:
        return f"{path} is damaged"


def write_json(path: Path, content: Mapping[str, Any], durable: bool = True) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1)
    write_bytes(path, text.encode(), durable)


def read_json(path: Path) -> dict[str, Any] | None:
    """The file's contents, or None if there is no such file."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except ValueError as error:
        raise DamagedError(f"{path} is damaged, or not a pcmpi file: {error}") from error
    if not isinstance(content, dict) or "format_version" not in content:
        raise InputError(f"{path} is not a pcmpi file")
    _check_version(path, content.pop("format_version"))
    return content


def write(path: Path, kind: str, attributes: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write an HDF5 file of plain attributes and arrays."""
    header = {"format_version": FORMAT_VERSION, "kind": kind, "made_with": _provenance()}
    # Built in memory, so that the disk's errors never reach HDF5, which handles them badly.
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        for name, value in {**attributes, **header}.items():
            plain = isinstance(value, str | int | float)
            file.attrs[name if plain else name + _JSON] = value if plain else json.dumps(value)
        for name, values in arrays.items():
            array = np.asarray(values)
            is_text = array.dtype.kind in "UO"
            file[name] = array.astype(h5py.string_dtype()) if is_text else array
    write_bytes(path, image.getbuffer())


def read(path: Path, kind: str, group: str = "") -> Record:
    """The attributes, and the arrays of the whole file or of one group."""
    arrays = {}

    def load(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset):
            # An untrusted file must not make us read other files, or fill the memory.
            if item.external or item.is_virtual or item.nbytes > 1000 * path.stat().st_size:
                raise InputError(f"{path}: {name} is not a plain array")
            is_text = h5py.check_string_dtype(item.dtype)
            arrays[name] = np.array(item.asstr()[()], str) if is_text else item[()]

    with opened(path, kind) as file:
        file[group or "/"].visititems(load)
        return Record(_attributes(file), arrays)


def read_attributes(path: Path, kind: str) -> dict[str, Any] | None:
    """The attributes alone, or None if there is no such file."""
    if not path.exists():
        return None
    with opened(path, kind) as file:
        return _attributes(file)


@contextmanager
def opened(path: Path, kind: str) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    try:
        # Given a path, HDF5 would lock the file, or refuse one that is already open with locks.
        with path.open("rb") as stream, h5py.File(stream) as file:
            if file.attrs.get("kind") != kind:
                raise InputError(f"{path} is not a pcmpi {kind} file")
            _check_version(path, file.attrs.get("format_version"))
            yield file
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        reason = str(error).partition("\n")[0]
        raise DamagedError(f"{path} is damaged, or not a pcmpi {kind} file: {reason}") from error


def _attributes(file: h5py.File) -> dict[str, Any]:
    return {
        name.removesuffix(_JSON): json.loads(value) if name.endswith(_JSON) else _plain(value)
        for name, value in file.attrs.items()
    }


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _check_version(path: Path, found: object) -> None:
    if found != FORMAT_VERSION:
        raise LaterFormatError(
            f"{path} has format version {found}; this pcmpi reads {FORMAT_VERSION}"
        )


@functools.cache
def _provenance() -> dict[str, str]:
    from llvmlite.binding import get_host_cpu_name

    installed = filter(find_spec, ("pcmpi", "numpy", "numba", "torch", "h5py"))
    packages = {name: version(name) for name in installed}
    return packages | {"python": platform.python_version(), "cpu": get_host_cpu_name()}
