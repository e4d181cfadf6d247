"""Selection and the report on a synthetic pool of the thesis's size, and of ten times that."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import footprint
from pcmpi.analysis import Study
from pcmpi.report.outputs import write_outputs
from pcmpi.selection.standings import leaders
from pcmpi.store import files
from pcmpi.store.plan import OUTPUT_KINDS, StudyTask
from pcmpi.study import preparation
from pcmpi.study.loading import load_study
from pcmpi.study.planning import PlannedStudy, plan_study
from pcmpi.study.stages.training import ACTIVITIES
from pcmpi.tasks.outcomes import CURVE_POINTS

RANKS, RUNS = 16, 30
CONTROLLERS = ("selected", "best", "tuned", "human", "random")


def write(
    planned: PlannedStudy, task: StudyTask, attributes: dict[str, object], arrays: dict[str, object]
) -> None:
    header = planned.plan.snapshot().seal(task) | {"cpu_seconds": 1.0} | attributes
    files.write(planned.plan.root / task.output, OUTPUT_KINDS[task.stage], header, arrays)


def synthesise(root: Path, epochs: int) -> None:
    """Scores without weights, for 133 scenarios of 16 ranks."""
    planned, rng = (
        plan_study(load_study("thesis", ['controllers=["human"]']), root),
        np.random.default_rng(0),
    )
    preparation.save(planned)
    count = RANKS * epochs
    for task in planned.plan.of("train", "validate"):
        design = planned.design(task)
        scenario, problems = design.scenarios[task.subject], design.problems
        if task.stage == "train":
            epoch, worker = np.divmod(np.arange(count), RANKS)
            table = {
                "id": np.arange(count).astype(str),
                "epoch": epoch,
                "worker": worker,
                "elapsed_seconds": 60.0 * epoch,
            }
            table["donor"] = np.where(rng.random(count) < 0.03, rng.integers(RANKS, size=count), -1)
            table |= {f"seconds/{name}": rng.random(count) for name in ACTIVITIES}
            table |= {
                f"hyperparameters/{name}": rng.random(count) for name in scenario.settings.space
            }
            trained = {
                "training_set": [scenario.problems[0].name],
                "training_families": scenario.families,
            }
            write(
                planned,
                task,
                trained | {"learner": "td3", "epochs": epochs, "rl_workers": 2},
                table,
            )
        else:
            shape = (count, len(problems), RUNS)
            labels = {name: [getattr(p, name) for p in problems] for name in ("family", "sign")}
            results = {
                "best": rng.random(shape) + rng.random((count, 1, 1)),
                "reached": rng.random(shape),
            }
            write(planned, task, {}, labels | results | {"problem": [p.name for p in problems]})


def select_and_report(root: Path) -> None:
    planned, rng = PlannedStudy.open(root), np.random.default_rng(0)
    start = time.perf_counter()
    for task in planned.plan.of("test"):
        pool, design = Study(root).pool(task.algorithm), planned.design(task)
        standings, rows = pool.standings("percentile", own_problems=False), []
        for column, problem in enumerate(design.problems):
            (chosen,) = leaders(standings.scores(*pool.blind_to(column)), 1)
            origin = {
                name: pool.table[name][chosen] for name in ("learner", "row", "epoch", "worker")
            }
            origin |= {
                "scenario": pool.folders[pool.table["scenario"][chosen]].name,
                "score": 0.5,
                "top_share": rng.random(),
            }
            for controller in CONTROLLERS:
                errors = np.sort(rng.lognormal(rng.random(), 2, (RUNS, CURVE_POINTS)))[:, ::-1]
                curve = problem.optimum + problem.sign * errors
                runs = {
                    "best": curve[:, -1],
                    "curve": curve,
                    "reached": errors[:, 0],
                    "evaluations": errors[:, 0],
                }
                runs["schedule"] = rng.random((RUNS, CURVE_POINTS, len(design.setup.parameters)))
                learned = {} if controller in CONTROLLERS[:2] else {"row": -1}
                rows.append(
                    {"problem": problem.name, "controller": controller} | origin | learned | runs
                )
        arrays = files.grouped("entries", {name: [row[name] for row in rows] for name in rows[0]})
        arrays |= {
            f"problems/{name}": [getattr(p, name) for p in design.problems]
            for name in ("name", "sign", "optimum")
        }
        write(
            planned,
            task,
            {"parameters": [{"name": p.name} for p in design.setup.parameters]},
            arrays,
        )
        del pool, standings
    print(f"  selection alone: {time.perf_counter() - start:.1f} s", file=sys.stderr)
    write_outputs(root)


def main() -> None:
    for epochs in (25, 250):
        with tempfile.TemporaryDirectory() as name:
            synthesise(Path(name), epochs)
            seconds, memory = footprint([sys.executable, "-m", __name__, name])
            print(
                f"133 x {RANKS * epochs:,} policies: selection and report in {seconds:.0f} "
                f"s and {memory:.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    select_and_report(Path(sys.argv[1]))
