"""Who is working on a task, how far it is, and why it failed."""

import errno
import os
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import psutil

from pcmpi.core.errors import InputError
from pcmpi.store import files

_HEARTBEAT_SECONDS, _SILENCE_SECONDS = 20, 180
_REPORT_SECONDS = 0.5
_READ_ATTEMPTS = 3


@dataclass(frozen=True)
class Owner:
    """A process that holds a claim. ``job``, ``restarts`` and ``cluster`` are its scheduler's."""

    host: str
    pid: int
    born: float
    job: str = ""
    restarts: int = 0
    since: float = 0.0
    heard: float = 0.0
    progress: float = 0.0
    resumed_at: float = 0.0
    cluster: str = ""
    user: int = field(default_factory=os.getuid)
    origin: str = ""
    """The path of the study's folder, by which a copy of the folder is recognised."""

    @classmethod
    def this_process(cls, job: str = "", restarts: int = 0, cluster: str = "") -> "Owner":
        process, now = (socket.gethostname(), os.getpid(), _birth(os.getpid())), time.time()
        return cls(*process, job, restarts, since=now, heard=now, cluster=cluster)

    def seconds_left(self) -> float | None:
        done = self.progress - self.resumed_at
        return (self.heard - self.since) * (1 - self.progress) / done if done > 0 else None

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}" + (f" (job {self.job})" if self.job else "")


JobProbe = Callable[[Owner], bool | None]
"""Whether an owner's job still runs, or None where no scheduler can say."""


def _birth(pid: int) -> float:
    """Seconds from boot to a live process's start, which tell it from a later one with its id."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.create_time() - psutil.boot_time()
    return -1e9


def _is_hidden(pid: int) -> bool:
    """Whether this is another user's process, on a host that does not show those."""
    try:
        os.kill(pid, 0)
    except PermissionError:
        return _birth(pid) < 0
    except ProcessLookupError:
        pass
    return False


class ClaimError(InputError):
    """A task is taken."""


class TaskState:
    """One task's claim and failure record, under the study's ``tasks/``."""

    def __init__(self, root: Path, key: str, job_runs: JobProbe = lambda owner: None) -> None:
        self._root, self._key, self._job_runs = root, key, job_runs
        name = key.replace("/", "+")
        self._claim = root / "tasks" / f"{name}.claim"
        self._failure = root / "tasks" / f"{name}.failure.json"

    def owner(self) -> Owner | None:
        """Whoever holds the claim, alive or not."""
        return next((owner for _, owner in self._owners()), None)

    def is_alive(self, owner: Owner) -> bool:
        if files.is_copy(self._root, owner.origin):
            return False
        if owner.host == socket.gethostname() and not _is_hidden(owner.pid):
            return abs(_birth(owner.pid) - owner.born) < 2
        verdict = self._job_runs(owner) if owner.job else None
        return time.time() - owner.heard < _SILENCE_SECONDS if verdict is None else verdict

    def require_free(self) -> None:
        """Raise ClaimError if a live process holds the claim."""
        if (owner := self.owner()) and self.is_alive(owner):
            raise ClaimError(f"{self._key} is already being run by {owner}")

    def claim(self, owner: Owner) -> "Claim":
        """Take the task, from a dead owner if need be."""
        for path, other in self._owners():
            if not self.is_alive(other):
                # The name is that owner's alone, so this can never remove a newer claim.
                files.remove_leftovers(self._claim, path.name)
                path.unlink(missing_ok=True)
        owner, token = replace(owner, origin=str(self._root.resolve())), uuid.uuid4().hex
        staged = self._claim.with_name(f".{token}")
        files.write_json(staged / f"{token}.json", asdict(owner), durable=False)
        try:
            # A folder can be renamed only onto nothing or onto an empty one, so one process wins.
            staged.rename(self._claim)
        except OSError as error:
            shutil.rmtree(staged)
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            raise ClaimError(f"{self._key} is already being run by {self.owner()}") from None
        self.clear_failure()
        return Claim(self._claim / f"{token}.json", owner)

    def failure(self) -> dict[str, str] | None:
        return files.read_json(self._failure)

    def record_failure(self, cause: str, log: str) -> None:
        # On a full disk the log still has the cause.
        with suppress(InputError):
            files.write_json(self._failure, {"cause": cause, "log": log})

    def clear_failure(self) -> None:
        self._failure.unlink(missing_ok=True)

    def _owners(self) -> list[tuple[Path, Owner]]:
        found = ((path, _read_owner(path)) for path in self._claim.glob("*.json"))
        return [(path, owner) for path, owner in found if owner]


def _read_owner(path: Path) -> Owner | None:
    for attempt in range(_READ_ATTEMPTS):
        time.sleep(0.1 * attempt)
        try:
            content = files.read_json(path)
            return Owner(**content) if content else None
        except files.DamagedError:
            # Only a crash of the whole machine leaves a claim half written.
            return Owner("an unknown host", 0, 0.0)
        except InputError:
            # On NFS a handle goes stale when the file is replaced, which is a sign of life.
            continue
    return Owner("an unknown host", 0, 0.0, heard=time.time())


def owners(root: Path) -> dict[str, Owner]:
    """By task, whoever holds its claim, alive or not."""
    keys = (path.stem.replace("+", "/") for path in root.glob("tasks/*.claim"))
    return {key: owner for key in keys if (owner := TaskState(root, key).owner())}


def live_owners(root: Path) -> dict[str, Owner]:
    """By task, whoever is working on it now."""
    return {k: owner for k, owner in owners(root).items() if TaskState(root, k).is_alive(owner)}


class Claim:
    """A held claim. A thread keeps it fresh, for observers on other hosts."""

    def __init__(self, path: Path, owner: Owner) -> None:
        self._path, self._owner = path, owner
        self._reported = self._lost = False
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def report(self, progress: float) -> None:
        """Raises ClaimError if this process was given up for dead, so that it writes no more."""
        if self._lost:
            raise ClaimError(f"another process has taken over {self._path.parent.stem}")
        resumed_at = self._owner.resumed_at if self._reported else progress
        self._owner = replace(
            self._owner, progress=progress, resumed_at=resumed_at, heard=time.time()
        )
        self._reported = True

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        self._path.unlink(missing_ok=True)
        with suppress(OSError):
            self._path.parent.rmdir()

    def _beat(self) -> None:
        written = self._owner
        # To spare shared file systems, the heartbeat slows down as the task grows older.
        while not self._released.wait(_pause(time.time() - written.since)):
            if (
                self._owner.progress != written.progress
                or time.time() - written.heard > _HEARTBEAT_SECONDS
            ):
                written = replace(self._owner, heard=time.time())
                with suppress(InputError, OSError):
                    if not self._path.exists():
                        self._lost = True
                        return
                    files.write_json(self._path, asdict(written), durable=False)


def _pause(age: float) -> float:
    return min(_REPORT_SECONDS + age / 50, _HEARTBEAT_SECONDS)
