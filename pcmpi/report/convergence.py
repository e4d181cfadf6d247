"""The convergence plot of one search."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pcmpi.core.arrays import Floats
from pcmpi.report.style import COLOURS, panels, short


def convergence(costs: Floats, title: str) -> Figure:
    """From each evaluation's cost, which is NaN for a failure."""
    figure, (axes,) = panels(1, 1, 3.6)
    counts, failed = np.arange(1, len(costs) + 1), np.isnan(costs)
    dots: dict[str, Any] = {"linestyle": "", "markersize": 3, "rasterized": True}
    axes.plot(counts, costs, marker=".", color=COLOURS[-1], label="evaluation", **dots)
    axes.step(counts, np.fmin.accumulate(costs), where="post", color=COLOURS[0], label="lowest")
    if failed.any():
        dots |= {"transform": axes.get_xaxis_transform(), "color": COLOURS[1], "marker": "|"}
        axes.plot(counts[failed], np.full(failed.sum(), 0.98), label="failed", **dots)
    if len(finite := costs[~failed]):
        lowest, usual = finite.min(), np.quantile(finite, 0.9)
        if 0 < 30 * lowest < usual:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")
        elif usual > lowest:
            # A few very high costs would flatten the rest.
            axes.set_ylim(lowest - 0.05 * (usual - lowest), usual + 0.1 * (usual - lowest))
    axes.set(xlabel="evaluations", ylabel="cost", title=short(title, 60))
    figure.legend(loc="outside right upper")
    return figure
