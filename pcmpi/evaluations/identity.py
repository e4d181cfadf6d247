"""A fingerprint of an objective's code and data, by which a journal knows it again."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_MOST_PARTS = 1_000_000


def fingerprint(objective: Any) -> str:
    """It covers what the objective refers to, and the code of its own module that it can reach.

    Comments and line numbers play no part. Nor do other modules' code, or the files that it reads.
    """
    digest, waiting = hashlib.sha256(), [objective]
    # The items are held, since a freed one's id could come again.
    seen: dict[int, Any] = {}
    modules: set[str] = set()
    while waiting and len(seen) < _MOST_PARTS:
        item = waiting.pop()
        digest.update(type(item).__name__.encode())
        if item is None or isinstance(item, str | bytes | int | float | np.generic | os.PathLike):
            digest.update(repr(item).encode())
        elif id(item) not in seen:
            seen[id(item)] = item
            if isinstance(item, np.ndarray) and not item.dtype.hasobject:
                digest.update(np.ascontiguousarray(item).view(np.uint8).data)
            else:
                waiting += _parts(item, modules)
    return digest.hexdigest()[:16]


def _parts(item: Any, modules: set[str]) -> list[Any]:
    """``modules`` gets that of the first function, which is the objective's own."""
    if isinstance(item, FunctionType):
        modules |= set() if modules else {item.__module__}
        if item.__module__ not in modules:
            return [item.__qualname__, *_captured(item)]
        named = [item.__globals__.get(name) for name in _names(item.__code__)]
        return [item.__code__, item.__defaults__, item.__kwdefaults__, *_captured(item), *named]
    if isinstance(item, CodeType):
        return [item.co_code, item.co_names, item.co_consts]
    if isinstance(item, partial):
        return [item.keywords, item.args, item.func]
    if isinstance(item, MethodType):
        return [item.__self__, item.__func__]
    if isinstance(item, Mapping):
        return list(item.items())
    if isinstance(item, list | tuple):
        return list(item)
    if isinstance(item, set | frozenset):
        return sorted(member for member in map(repr, item) if " at 0x" not in member)
    if isinstance(item, np.ndarray):
        return item.ravel().tolist()
    if hasattr(type(item), "to_numpy"):
        return [item.to_numpy()]
    if isinstance(item, ModuleType) or (isinstance(item, type) and item.__module__ not in modules):
        return [item.__name__]
    if isinstance(item, type):
        return [member for member in vars(item).values() if isinstance(member, FunctionType)]
    call = type(item).__call__ if callable(item) else None
    return [getattr(item, "__name__", None), getattr(item, "__dict__", None), type(item), call]


def _captured(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        # A cell is empty until its variable is assigned.
        with suppress(ValueError):
            yield cell.cell_contents


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
