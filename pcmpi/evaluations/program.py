"""An external program as an objective."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcmpi.processes.group import ProcessGroup, ending, kill_tree

PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::([^{}]*))?\}")
"""A name in braces, with a format after a colon if need be."""
_OF_A_RANK = re.compile(r"PMIX?_|OMPI_COMM_")
"""A program that uses MPI itself must not take itself for the rank that started it."""
_TAIL_BYTES = 4096


class ProgramError(RuntimeError):
    """The program failed, or printed no cost."""


@dataclass(frozen=True)
class Program:
    """Runs ``command``, with the variables' values in its placeholders and through no shell.

    Each evaluation has a folder of its own under ``folders``, which is its working directory and
    keeps what it prints. The last line of its standard output is the cost.

    Attributes
    ----------
    checksums
        Of the files that the command names, so that a journal notices when they change.
    """

    command: tuple[str, ...]
    here: Path
    folders: Path
    timeout: float | None
    checksums: tuple[str, ...] = ()

    def __call__(self, values: Mapping[str, Any], number: int = -1) -> float:
        folder = self.folders / (f"{number:06}" if number >= 0 else "check")
        # An evaluation that was cut off may have left files that the program would trust.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        output, errors = folder / "stdout.txt", folder / "stderr.txt"
        named = {**values, "here": self.here, "folder": folder}
        words = [filled(word, named) for word in self.command]
        environment = {k: v for k, v in os.environ.items() if not _OF_A_RANK.match(k)}
        with ProcessGroup() as group, output.open("wb") as out, errors.open("wb") as err:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=environment | {"PWD": str(folder)},
                process_group=group.id,
            )
            try:
                code = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                raise TimeoutError(f"it took more than {self.timeout:g} s; see {folder}") from None
            finally:
                if process.poll() is None:
                    kill_tree(process.pid)
                    process.wait()
        if code:
            said = _last_line(errors) or _last_line(output)
            raise ProgramError(
                f"it {ending(code)}{f' after {said!r}' if said else ''}; see {folder}"
            )
        line = _last_line(output)
        try:
            # Fortran writes the exponent of a double with a D.
            return float(re.sub(r"(?<=[\d.])[dD](?=[-+]?\d+$)", "e", line))
        except ValueError:
            raise ProgramError(f"its last line is {line!r}, not a number; see {folder}") from None


def filled(word: str, values: Mapping[str, Any]) -> str:
    """Braces around anything but a name in ``values`` stay as they are."""

    def text(match: re.Match[str]) -> str:
        if (value := values.get(match[1])) is None:
            return match[0]
        return format(str(value).lower() if isinstance(value, bool) else value, match[2] or "")

    return PLACEHOLDER.sub(text, word)


def _last_line(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().decode(errors="replace").strip().splitlines()
    return lines[-1].strip()[:200] if lines else ""
