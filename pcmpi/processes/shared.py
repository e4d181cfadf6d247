"""Arrays that a process shares with its workers.

The memory has no name, so nothing is left behind however the processes end.
"""

import math
import mmap
import os
import tempfile
import uuid
from collections.abc import Mapping

import numpy as np

from pcmpi.core.arrays import Array

Layout = Mapping[str, tuple[tuple[int, ...], type]]
"""The shape and type of each array."""

_CACHE_LINE = 64
_attached: dict[str, "SharedArrays"] = {}


class SharedArrays:
    """Named arrays in one block. Pickled, it is just a token that a worker looks up."""

    def __init__(self, layout: Layout, descriptor: int | None = None, token: str = "") -> None:
        self.layout, self.token = layout, token or uuid.uuid4().hex
        offsets, size = {}, 0
        for name, (shape, kind) in layout.items():
            offsets[name] = size
            size += (math.prod(shape) * np.dtype(kind).itemsize // _CACHE_LINE + 1) * _CACHE_LINE
        self.descriptor = _nameless_file(size) if descriptor is None else descriptor
        block = mmap.mmap(self.descriptor, size)
        self._arrays: dict[str, Array] = {
            name: np.ndarray(shape, kind, block, offsets[name])
            for name, (shape, kind) in layout.items()
        }
        _attached[self.token] = self

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return _look_up, (self.token,)

    def detach(self) -> None:
        """Let the memory go once no array of it is in use."""
        os.close(_attached.pop(self.token).descriptor)


def _look_up(token: str) -> SharedArrays:
    return _attached[token]


def _nameless_file(size: int) -> int:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("pcmpi")
    else:  # macOS
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor
