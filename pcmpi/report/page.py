"""The report: one self-contained page, with its figures as PDF and its tables as CSV and LaTeX."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from pcmpi.analysis import comparisons
from pcmpi.analysis.frames import Study
from pcmpi.analysis.labels import leading
from pcmpi.report import sections, text
from pcmpi.report.style import rendered, styled
from pcmpi.store import files

_MOST_ROWS = 1000
"""The most rows of a table on the page. Its CSV file has them all."""


def write_report(study: Study, figures: bool) -> list[str]:
    """Gives the files that it wrote, relative to the study's folder."""
    pairs = sections.all_pairs(study.runs())
    parts = {"The answer": sections.overview(study, pairs)}
    for algorithm in study.algorithms:
        if algorithm in study.tests:
            parts[f"{algorithm}: results"] = sections.results(study, algorithm, pairs)
        parts[f"{algorithm}: training"] = sections.training(study, algorithm)
    parts["Timings, sweeps and replicates"] = sections.repetitions(study)
    with styled():
        saved = {
            title: [_save(i, study.root) for i in items if figures or not callable(i.content)]
            for title, items in parts.items()
        }

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = environment.get_template("report.html.j2").render(
        name=study.root.resolve().name,
        answer=list(_answer(study, pairs)),
        missing=[task.key for task in study.missing()],
        replicates=1 + max(variant.replicate for variant in study.plan.variants),
        sections={title: items for title, items in saved.items() if items or title == "The answer"},
    )
    files.write_bytes(study.root / "report.html", page.encode())
    return [
        "report.html",
        *(name for items in saved.values() for i in items for name in i["files"]),
    ]


def _answer(study: Study, pairs: pd.DataFrame) -> Iterable[str]:
    selected = pairs[pairs["controller"] == "selected"]
    for algorithm, own in pairs.groupby("algorithm", sort=False):
        if (ours := leading(own["controller"])) != "selected" and not study.missing():
            counts = comparisons.tally(own[own["controller"] == ours]).itertuples()
            each = ", ".join(
                f"{c.wins} / {c.ties} / {c.losses} against {c.against}" for c in counts
            )
            yield (
                f"{algorithm} has no held-out test, so nothing here shows how its policies do on "
                f"new problems. Chosen on the problem itself, {ours} wins / ties / loses {each}."
            )
    if (selected["verdict"] == "missing").all():
        if study.missing():
            yield "There are no comparisons of a selected policy yet."
    else:
        for baseline, counts in comparisons.tally(selected).groupby("against", sort=False):
            wins, ties, losses, missing = counts[["wins", "ties", "losses", "missing"]].sum()
            side = ("is behind", "is level with", "is ahead of")[1 + np.sign(wins - losses)]
            yield (
                f"The learned controller {side} {baseline}: it wins {wins}, ties {ties} and loses "
                f"{losses} of {wins + ties + losses} scenarios"
                + (f"; {missing} more lack runs." if missing else ".")
            )
        blind = study.runs()[lambda runs: runs["algorithm"].isin(selected["algorithm"])]
        ratios = comparisons.summary(blind).query("controller == 'tuned'").dropna(subset="ratio")
        if len(ratios):
            each = ", ".join(f"{row.ratio:.2g} for {row.algorithm}" for row in ratios.itertuples())
            yield f"Its geometric-mean error, as a multiple of tuned's, is {each}."
        learners = study.selections().query("controller == 'selected'")["learner"].value_counts()
        yield (
            "Selected policies came from "
            + ", ".join(f"{k} ({n})" for k, n in learners.items())
            + "."
        )
    seconds = study.costs()["cpu_seconds"].sum()
    spent = f"{seconds / 3600:.1f} CPU-hours" if seconds > 3600 else f"{seconds:.0f} CPU-seconds"
    yield f"Training, validation, tuning and tests took {spent}."


def _save(item: sections.Item, root: Path) -> dict[str, Any]:
    """Write an item's files, and give what the page shows of it."""
    shown: dict[str, Any] = {"title": item.title, "caption": item.caption, "folded": item.folded}
    if callable(item.content):
        picture, document = rendered(item.content(), "png", "pdf")
        files.write_bytes(root / "figures" / f"{item.name}.pdf", document, durable=False)
        return shown | {
            "picture": base64.b64encode(picture).decode(),
            "file": f"figures/{item.name}.pdf",
            "files": [f"figures/{item.name}.pdf"],
        }
    table = item.content
    for suffix, content in (("csv", text.as_csv(table)), ("tex", text.as_latex(table))):
        files.write_bytes(
            root / "tables" / f"{item.name}.{suffix}", content.encode(), durable=False
        )
    return shown | {
        "headings": [str(name).replace("_", " ") for name in table.columns],
        "numeric": [kind.kind in "iuf" for kind in table.dtypes],
        "rows": [
            list(map(text.shown, row)) for row in table.head(_MOST_ROWS).itertuples(index=False)
        ],
        "cut": max(len(table) - _MOST_ROWS, 0),
        "file": f"tables/{item.name}.csv",
        "files": [f"tables/{item.name}.csv", f"tables/{item.name}.tex"],
    }
