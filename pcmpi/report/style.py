"""What all figures share."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pcmpi.analysis.labels import SEEN_IN_TRAINING

WIDTH = 9.5
# Okabe and Ito's colours, which stay apart under colour blindness. Dashes tell them apart as well.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_DASHES = ("-", "--", "-.", ":")
_USUAL = ("selected", "tuned", "human", "random", "jde", "shade", "best", "schedule", "textbook")
_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Text is a little wider in a PDF than in the picture that the layout is made for.
    "figure.constrained_layout.w_pad": 0.09,
    "pdf.fonttype": 42,
    # A dollar sign in a user's name is not mathematics.
    "text.parse_math": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def line_styles(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The usual controllers look the same in every figure."""
    order = [*_USUAL, *(name for name in names if name not in _USUAL)]
    if not set(names) & set(_USUAL):
        order = list(names)
    dashes = (_DASHES[(k + k // len(COLOURS)) % len(_DASHES)] for k in range(len(order)))
    looks = dict(zip(order, zip(cycle(COLOURS), dashes, strict=False), strict=True))
    return {name: {"color": looks[name][0], "linestyle": looks[name][1]} for name in names}


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` plots in rows of ``columns``, each ``height`` inches high."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, rows * height + 0.6), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    handles = [Line2D([], [], **style) for style in styles.values()]
    labels = [short(name) for name in styles]
    figure.legend(
        handles,
        labels,
        loc="outside upper center",
        ncols=min(len(styles), 8 if max(map(len, labels)) < 12 else 4),
    )


def short(name: str, length: int = 26) -> str:
    """A name that fits beside an axis. Both ends are kept, since either may tell names apart."""
    if name.endswith(SEEN_IN_TRAINING):
        return short(name.removesuffix(SEEN_IN_TRAINING), length) + SEEN_IN_TRAINING
    return name if len(name) <= length else f"{name[: length // 2 - 1]}…{name[-(length // 2) :]}"


def rendered(figure: Figure, *formats: str) -> list[bytes]:
    """The figure in each format, laid out once."""
    images = []
    for kind in formats:
        image = io.BytesIO()
        figure.savefig(image, format=kind, dpi=130)
        figure.set_layout_engine("none")
        images.append(image.getvalue())
    return images
