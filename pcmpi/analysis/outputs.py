"""What every study ends with: ``runs.csv``, the report and ``results.h5``."""

from pathlib import Path
from typing import Any

from pcmpi.analysis import text
from pcmpi.analysis.frames import RUN_KEYS, Study
from pcmpi.analysis.report import write_report
from pcmpi.store import files


def write_outputs(root: Path) -> None:
    study = Study(root)
    for view in study.variants:
        runs = text.as_csv(view.runs()[[*RUN_KEYS, "best"]])
        files.write_bytes(root / view.variant.folder / "runs.csv", runs.encode())
    write_report(study)
    arrays: dict[str, Any] = {}
    algorithms = {}
    for algorithm, record in study.tests.items():
        algorithms[files.slug(algorithm)] = record.attributes
        for group in ("problems", "entries"):
            arrays |= files.grouped(f"{files.slug(algorithm)}/{group}", record.group(group))
    # Last, since this file is what marks the study as done.
    seal = study.snapshot.seal(study.plan.tasks["report"])
    files.write(root / "results.h5", "results", seal | {"algorithms": algorithms}, arrays)
