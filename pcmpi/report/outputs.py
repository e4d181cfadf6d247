"""What every study ends with: ``runs.csv``, the report and ``results.h5``."""

from pathlib import Path
from typing import Any

from pcmpi.analysis.frames import RUN_KEYS, Study
from pcmpi.report import text
from pcmpi.report.page import write_report
from pcmpi.store import files


def write_outputs(root: Path, figures: bool = True) -> None:
    study = Study(root)
    earlier = (study.plan.header(study.plan.tasks["report"]) or {}).get("files", {})
    written = []
    for view in study.variants:
        written.append(str(Path(view.variant.folder, "runs.csv")))
        files.write_bytes(
            root / written[-1], text.as_csv(view.runs()[[*RUN_KEYS, "best"]]).encode()
        )
    written += write_report(study, figures)
    # An earlier report's figures and tables go, unless the user has changed them since.
    for path in (*root.glob("figures/*"), *root.glob("tables/*")):
        name = str(path.relative_to(root))
        if name not in written and name in earlier and files.checksum(path) == earlier[name]:
            path.unlink()
    arrays: dict[str, Any] = {}
    algorithms = {}
    for algorithm, record in study.tests.items():
        algorithms[files.slug(algorithm)] = record.attributes
        for group in ("problems", "entries"):
            arrays |= files.grouped(f"{files.slug(algorithm)}/{group}", record.group(group))
    # Last, since this file is what marks the study as done.
    seal = study.snapshot.seal(study.plan.tasks["report"])
    checksums = {name: files.checksum(root / name) for name in written}
    attributes = seal | {"algorithms": algorithms, "files": checksums}
    files.write(root / "results.h5", "results", attributes, arrays)
