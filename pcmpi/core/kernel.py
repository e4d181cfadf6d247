"""The one way into numba.

A kernel treats each run of a batch by itself and calls no BLAS, so a run's result never depends on
the batch around it. No flag lets the compiler assume that values are finite.
"""

import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
import platformdirs
from numba.core.caching import IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, inline: bool = False, sums: bool = False) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, inline: bool = False, sums: bool = False) -> Any:
    """Compile a function on first use, and keep the machine code on disk.

    Parameters
    ----------
    inline
        For small helpers of other kernels: merge the code into each caller.
    sums
        Allow sums to be reordered, which is what lets a reduction vectorise.
    """

    def compiled(function: Function) -> Function:
        dispatcher = numba.njit(
            fastmath={"contract", "reassoc", "nsz"} if sums else {"contract"},
            error_model="numpy",
            forceinline=inline,
            no_cfunc_wrapper=True,
        )(function)
        if folder := _cache_folder(Path(function.__code__.co_filename).parent):
            # numba reads the folder once, here; the user's own functions keep their setting.
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                dispatcher.enable_caching()
            finally:
                numba.config.CACHE_DIR = usual
            dispatcher._cache._cache_file.__class__ = _FilePerOverload
        return cast(Function, dispatcher)

    return compiled(function) if function else compiled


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
def _cache_folder(package: Path) -> Path | None:
    """A writable folder named for the sources that a package's kernels can call, if there is one.

    numba notices edits only in a kernel's own file, not in the helpers that it merged in.
    """
    sources = sorted({*package.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    folder = Path(os.environ.get("PCMPI_CACHE_DIR") or platformdirs.user_cache_dir("pcmpi"), digest)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    return None
