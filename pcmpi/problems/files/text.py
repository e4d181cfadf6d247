"""Lines and numbers of the text files that problems come in, with errors that say where."""

import csv
import fileinput
import io
import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import python_calamine
from bs4.dammit import UnicodeDammit

from pcmpi.core.errors import InputError

MAX_BYTES = 200_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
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


def read_sheets(path: Path) -> list[list[Line]]:
    """The lines that hold anything besides separators: of a text file, or of each sheet."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        texts = _sheets_as_csv(path) if path.suffix.lower() in WORKBOOKS else [_text(path)]
    except (OSError, EOFError, zlib.error, python_calamine.CalamineError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', '') or error}"
        ) from error
    sheets = [
        [Line(path, number, line) for number, line in numbered if re.search(r'[^\s,;"]', line)]
        for numbered in (enumerate(re.split(r"\r\n?|\n", text), start=1) for text in texts)
    ]
    if not any(sheets):
        raise InputError(f"{path} is empty")
    return list(filter(None, sheets))


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB")


def _text(path: Path) -> str:
    with fileinput.hook_compressed(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise _too_large(path)
    if not content:
        return ""
    # It follows a byte order mark, and otherwise takes the first of these encodings that fits.
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _sheets_as_csv(path: Path) -> list[str]:
    def shown(cell: object) -> str:
        return (
            str(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())
        )

    book, texts = python_calamine.CalamineWorkbook.from_path(path), []
    for name in book.sheet_names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
        csv.writer(text := io.StringIO()).writerows(map(shown, row) for row in rows)
        texts.append(text.getvalue())
    return texts
