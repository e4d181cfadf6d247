"""The look of every progress bar, and keeping it fresh."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from pcmpi.core.errors import InputError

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


@contextmanager
def refreshing(refresh: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call ``refresh`` this often in a thread, and once more if all goes well."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            # A file that it reads may be being replaced.
            with suppress(InputError):
                refresh()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    refresh()
