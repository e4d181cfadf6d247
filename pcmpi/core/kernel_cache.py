"""Compiled kernels on disk, in folders that are named for their sources."""

import functools
import hashlib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_UNUSED_SECONDS = 14 * 24 * 3600
"""A folder that no process has used for this long is deleted."""


def enable_cache(dispatcher: Any) -> None:
    if folder := _folder_for(Path(dispatcher.py_func.__code__.co_filename).parent):
        # numba reads the folder once, here; the user's own functions keep their setting.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = usual
        dispatcher._cache.__class__ = _WithoutCompiler
        dispatcher._cache._cache_file.__class__ = _FilePerOverload
        # numba would add the source's path, so that each installation compiled for itself.
        dispatcher._cache._cache_file._cache_path = str(folder)


class _WithoutCompiler(FunctionCache):
    """Stored code needs only numba's runtime. Loading its whole compiler takes 0.4 s a process."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _FilePerOverload(IndexDataCacheFile):
    """Names machine code by its signature, processor and source, and keeps no index.

    numba numbers its files. Two processes that compile at once can take the same number, and the
    index then leads one processor or signature to the other's code.
    """

    def save(self, key: object, data: object) -> None:
        self._save_data(self._name_for(key), data)

    def load(self, key: object) -> Any:
        with suppress(OSError):
            return self._load_data(self._name_for(key))
        return None

    def _name_for(self, key: object) -> str:
        identity = repr((key, self._version)).encode()
        return self._data_name(int.from_bytes(hashlib.sha256(identity).digest()[:8]))


@functools.cache
def _folder_for(package: Path) -> Path | None:
    """A writable folder named for the sources that a package's kernels can use, if there is one.

    numba notices edits only in a kernel's own file, not in the helpers that it merged in.
    """
    packages = (package, package.parent, Path(__file__).parent)
    sources = sorted({path for folder in packages for path in folder.glob("*.py")})
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    folder = Path(os.environ.get("PCMPI_CACHE_DIR") or platformdirs.user_cache_dir("pcmpi"), digest)
    with suppress(OSError):
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        os.utime(folder)
        if is_new:
            _prune(folder.parent)
        return folder
    return None


def _prune(cache: Path) -> None:
    """Only numba's files and the folders that they leave empty are removed."""
    for folder in cache.glob("[0-9a-f]" * 16):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
                for path in [*folder.rglob("*.nb[ci]*"), *folder.glob("*/"), folder]:
                    path.rmdir() if path.is_dir() else path.unlink()
