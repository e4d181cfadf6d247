"""The results of a study's runs by key, so that none is made twice."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.store import files

FOLDER = "run-store"


class RunStore:
    """Under each key, a (run, column) array of the first runs of a series of seeds.

    One task writes each file. The runs in ``shared``, another task's file, are read as well.
    """

    def __init__(self, path: Path, shared: Path) -> None:
        self._path = path
        self._own, self.earlier_cpu_seconds = _read(path)
        self._shared = {} if shared == path else _read(shared)[0]
        self._changed = False

    def __getitem__(self, key: int) -> Floats:
        return self._own.get(key, self._shared.get(key, np.empty(0)))

    def extend(self, key: int, rows: Floats) -> None:
        self._own[key] = np.vstack([self[key], rows]) if len(self[key]) else rows
        self._changed = True

    def save(self, cpu_seconds: float) -> None:
        if not self._changed:
            return
        arrays = {
            "key": np.array(list(self._own), np.uint64),
            "shape": [rows.shape for rows in self._own.values()],
            "values": np.concatenate([rows.ravel() for rows in self._own.values()]),
        }
        files.remove_leftovers(self._path.parent, self._path.name)
        files.write(self._path, "runs", {"cpu_seconds": cpu_seconds}, arrays)
        self._changed = False


def _read(path: Path) -> tuple[dict[int, Floats], float]:
    """The runs in a file and what they cost. A damaged file holds none, so they are made again."""
    with suppress(files.DamagedError):
        if path.exists():
            record = files.read(path, "runs")
            keys, shapes, values = (record.arrays[name] for name in ("key", "shape", "values"))
            parts = map(np.reshape, np.split(values, shapes.prod(axis=1).cumsum()[:-1]), shapes)
            return dict(zip(keys.tolist(), parts, strict=True)), record.attributes["cpu_seconds"]
    return {}, 0.0
