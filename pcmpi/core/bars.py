"""The look of every progress bar."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

LINE_SECONDS = 15
"""Where no bar can be drawn, a line is printed at most this often."""


def bars() -> Progress:
    """Draws on stderr, and only if that is a terminal or a notebook."""
    console = Console(stderr=True)
    console.quiet = not (console.is_terminal or console.is_jupyter)
    label = TextColumn("{task.description:<9}")
    detail = TextColumn("{task.fields[detail]}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), detail)
    return Progress(*columns, console=console, disable=console.quiet, refresh_per_second=4)
