"""The errors that users are meant to read."""

import difflib
import numbers
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line and names the cause."""


class WorkerError(RuntimeError):
    """A worker process died."""


class ObjectiveError(RuntimeError):
    """So many evaluations have failed that a search was given up."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: its likeliest spelling, or all the choices."""
    choices = list(known)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


def require_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"unknown {option} {value!r}; {suggest(str(value), choices)}")


def whole_number(name: str, value: float, least: int) -> int:
    """Validate a count that a user gave. A whole float, such as 1e5, is accepted."""
    if not (isinstance(value, numbers.Real) and value >= least and float(value).is_integer()):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def duration(name: str, value: float | None) -> float | None:
    """Validate a number of seconds that a user may have given. Infinity is no limit."""
    if value is not None and not (isinstance(value, numbers.Real) and value > 0):
        raise InputError(f"{name} must be a number of seconds above 0, not {value!r}")
    return None if value is None or value > 1e9 else float(value)


@contextmanager
def exit_as_error(culprit: str) -> Iterator[None]:
    """Keep a ``sys.exit`` in users' code from passing for the successful end of the program."""
    try:
        yield
    except SystemExit as stop:
        raise InputError(f"{culprit} called sys.exit({stop.code!r})") from stop
