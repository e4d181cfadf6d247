"""Lines and numbers of the text files that problems come in, with errors that say where."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from pcmpi.core.errors import InputError

MAX_BYTES = 200_000_000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    text: str

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.number}: {cause}")

    def words(self) -> list[str]:
        """Split at any run of spaces, commas, semicolons or quotes."""
        return re.findall(r'[^\s,;"]+', self.text)

    def value(self, word: str) -> float:
        if not is_number(word) or not math.isfinite(float(word)):
            raise self.error(f"expected a number, not {word[:40]!r}")
        return float(word)

    def values(self) -> list[float]:
        return [self.value(word) for word in self.words()]


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


def read_lines(path: Path) -> list[Line]:
    """The lines that hold anything besides separators."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    numbered = enumerate(text.split("\n"), start=1)
    lines = [Line(path, number, line) for number, line in numbered if re.search(r'[^\s,;"]', line)]
    if not lines:
        raise InputError(f"{path} is empty")
    return lines
