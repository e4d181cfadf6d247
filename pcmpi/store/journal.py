"""A journal's folder: a header, and a log that gets one line of JSON for each evaluation."""

import json
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.store import files

HEADER_FILE, LOG_FILE, FOLDERS = "journal.json", "evaluations.jsonl", "evaluations"
_UNSYNCED_SECONDS = 0.1
"""Evaluations that together took less than this share one flush to the disk."""


class Row(NamedTuple):
    """One evaluation. ``value`` is a number, the residuals of a fit, or None if it failed."""

    number: int
    x: list[float]
    value: float | Floats | None
    began: float
    seconds: float
    error: str = ""

    @property
    def cost(self) -> float:
        """Infinite, unless it has a finite one."""
        value = np.inf if self.value is None else self.value
        cost = float(np.einsum("i,i", value, value) if isinstance(value, np.ndarray) else value)
        return cost if abs(cost) < np.inf else np.inf


@dataclass
class Header:
    """What a journal is of.

    Attributes
    ----------
    objectives
        The fingerprints of the objective under which the journal may be resumed.
    first
        The number of the first evaluation of the latest search, which began from those before it.
    seed
        That search's.
    ended
        Whether that search has come to its end.
    abandoned
        Whether it was stopped because every evaluation failed. The next search then starts afresh.
    """

    variables: list[dict[str, Any]]
    residuals: bool
    objectives: list[str] = field(default_factory=list)
    budget: int | None = None
    first: int = 0
    seed: int | None = None
    ended: bool = False
    abandoned: bool = False

    @classmethod
    def read(cls, root: Path) -> "Header | None":
        content = files.read_json(root / HEADER_FILE)
        return None if content is None else cls(**content)

    def write(self, root: Path) -> None:
        files.write_json(root / HEADER_FILE, asdict(self))


def is_journal(root: Path) -> bool:
    return (root / HEADER_FILE).is_file()


def require_usable(root: Path) -> None:
    """Raise InputError if a journal here would overwrite files that no journal wrote."""
    if root.exists() and not root.is_dir():
        raise InputError(f"a journal is a folder, but {root} is a file")
    for name in () if is_journal(root) else (LOG_FILE, FOLDERS):
        if (root / name).exists():
            raise InputError(f"{root} has no {HEADER_FILE}, so its {name} is not a journal's")


def read_rows(root: Path) -> Iterator[Row]:
    """In the order in which they ended. A line that a crash has cut short is left out."""
    if not (root / LOG_FILE).exists():
        return
    with (root / LOG_FILE).open(encoding="ascii", errors="replace") as lines:
        for line in lines:
            try:
                row = Row(**json.loads(line))
            except (ValueError, TypeError):
                continue
            yield row._replace(value=np.array(row.value)) if isinstance(row.value, list) else row


class Log:
    """Appends rows, which survive the end of this process at once.

    A thread then flushes them to the disk. That takes milliseconds, and no worker waits for it.
    """

    def __init__(self, root: Path) -> None:
        self._path, self._unsynced = root / LOG_FILE, 0.0
        if not self._path.exists():
            files.write_bytes(self._path, b"")
        self._file = self._path.open("a+b", buffering=0)
        if size := self._path.stat().st_size:
            # The next row must not run on from a line that was cut short.
            self._write(b"" if os.pread(self._file.fileno(), 1, size - 1) == b"\n" else b"\n")
        self._flusher = ThreadPoolExecutor(1)
        self._flushes: deque[Future[None]] = deque()

    def append(self, rows: Sequence[Row]) -> None:
        self._write("".join(_line(row) for row in rows).encode())
        self._unsynced += sum(row.seconds for row in rows)
        flushes = self._flushes
        while flushes and flushes[0].done():
            flushes.popleft().result()
        # A flush that has not begun yet will cover these rows too.
        is_covered = flushes and not (flushes[-1].running() or flushes[-1].done())
        if self._unsynced >= _UNSYNCED_SECONDS and not is_covered:
            flushes.append(self._flusher.submit(os.fsync, self._file.fileno()))
            self._unsynced = 0.0

    def close(self) -> None:
        self._flusher.shutdown()
        with self._file:
            # The system reports a failed flush only once, so the last one cannot stand for these.
            for flush in self._flushes:
                flush.result()
            os.fsync(self._file.fileno())

    def _write(self, content: bytes) -> None:
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from error


def _line(row: Row) -> str:
    fields = row._asdict()
    if not row.error:
        del fields["error"]
    return json.dumps(fields, default=np.ndarray.tolist) + "\n"
