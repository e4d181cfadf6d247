"""A study's folder as tidy data frames. Values are in each problem's natural units."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pcmpi.analysis.labels import is_from_file
from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Array
from pcmpi.core.problem import TOLERANCE
from pcmpi.selection.pool import ValidatedPool
from pcmpi.store import files, pool
from pcmpi.store.plan import OUTPUT_KINDS, Plan, Stage, StudyTask, Variant

RUN_KEYS = ["algorithm", "problem", "controller", "run"]
_ORIGIN = ("scenario", "learner", "row", "epoch", "worker", "score", "top_share")


class Study:
    """What a study has produced so far. Outputs that are out of date are left out.

    ``variants`` gives the same view of each sweep point and replicate.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root)
        self.plan = Plan.read(self.root)
        self.variant = self.plan.variants[0]
        self.snapshot = self.plan.snapshot(weights=False)

    @cached_property
    def variants(self) -> list["Study"]:
        return [self._view(variant) for variant in self.plan.variants]

    @property
    def algorithms(self) -> list[str]:
        return list(self.variant.problems)

    def tasks(self, stage: Stage, algorithm: str | None = None) -> list[StudyTask]:
        """The stage's tasks that have an output to read."""
        return [
            task
            for task in self.plan.of(stage)
            if task.variant == self.variant.folder
            and algorithm in (None, task.algorithm)
            and self.snapshot.current(task)
        ]

    def read(self, task: StudyTask) -> files.Record:
        return files.read(self.root / task.output, OUTPUT_KINDS[task.stage])

    @cached_property
    def tests(self) -> dict[str, files.Record]:
        """By algorithm, the contents of its file in ``tests/``."""
        records = {task.algorithm: self.read(task) for task in self.tasks("test")}
        return {name: record for name, record in records.items() if record.group("entries")}

    def runs(self) -> pd.DataFrame:
        """One row for each test run.

        ``cost`` is ``best`` turned so that lower is better. ``error`` is its distance from the
        optimum or, where that is unknown, from the best run; under ``tolerance`` it is 0.
        """
        return self._runs.copy()

    def curves(self) -> pd.DataFrame:
        """Each test run's best value and error at evenly spaced shares of the budget."""
        frames = []
        for algorithm, record in self.tests.items():
            curve = record.arrays["entries/curve"]
            columns = {"best": curve, "error": self.errors(algorithm, curve)}
            frames.append(
                self._long(algorithm, columns, progress=np.linspace(0, 1, curve.shape[2]))
            )
        return _stacked(frames, [*RUN_KEYS, "progress", "best", "error"])

    def schedules(self) -> pd.DataFrame:
        """The parameter values that each test run really used."""
        frames = []
        for algorithm, record in self.tests.items():
            schedule = record.arrays["entries/schedule"]
            names = [parameter["name"] for parameter in record.attributes["parameters"]]
            axes = {"progress": np.linspace(0, 1, schedule.shape[2]), "parameter": names}
            frames.append(self._long(algorithm, {"value": schedule}, **axes))
        return _stacked(frames, [*RUN_KEYS, "progress", "parameter", "value"])

    def selections(self) -> pd.DataFrame:
        """Each learned controller's policy, and how high it stood on the held-out problem."""
        columns = ["problem", "controller", *_ORIGIN]
        frames = [
            pd.DataFrame({"algorithm": name} | {c: record.arrays[f"entries/{c}"] for c in columns})
            for name, record in self.tests.items()
        ]
        chosen = _stacked(frames, ["algorithm", *columns]).query("row >= 0")
        training_sets = {
            (task.algorithm, task.subject): (self.snapshot.current(task) or {})["training_set"]
            for task in self.tasks("train")
        }
        places = zip(chosen["algorithm"], chosen["scenario"], strict=True)
        return chosen.assign(training_set=[training_sets[p] for p in places]).reset_index(drop=True)

    def policies(self) -> pd.DataFrame:
        """One row for each policy in the pool, with its hyperparameters, timings and donor."""
        return self._policies.copy()

    def weights(self, algorithm: str, scenario: str, row: int) -> Neural:
        """One pooled policy, read now. It can be given to ``pcmpi.evaluate`` as the controller."""
        folder = self.root / self.variant.folder / "pool" / files.slug(algorithm) / scenario
        return pool.read_pooled_policy(folder, row)

    def pool(self, algorithm: str) -> ValidatedPool | None:
        """The validated policies as arrays, which is what selection works on."""
        folders = [(self.root / task.output).parent for task in self.tasks("validate", algorithm)]
        return ValidatedPool.read(folders) if folders else None

    def validation(self, algorithm: str) -> pd.DataFrame:
        """Each policy's mean validation result on each problem."""
        frames = []
        for task in self.tasks("validate", algorithm):
            arrays = self.read(task).arrays
            index = _grid(row=range(len(arrays["best"])), problem=arrays["problem"])
            means = {name: arrays[name].mean(axis=2).ravel() for name in ("best", "reached")}
            frames.append(index.assign(scenario=task.subject, **means))
        return _stacked(frames, ["scenario", "row", "problem", "best", "reached"])

    def tuning(self) -> pd.DataFrame:
        """I/F-Race's incumbent over time, for each held-out problem."""
        frames = []
        for task in self.tasks("tune"):
            record = self.read(task)
            incumbents = record.arrays["incumbent"]
            index = _grid(step=range(len(incumbents)), parameter=record.attributes["parameters"])
            spent = {
                name: record.arrays[name][index["step"]] for name in ("runs", "elapsed_seconds")
            }
            steps = index.assign(algorithm=task.algorithm, **spent, value=incumbents.ravel())
            held_out = record.attributes.get("held_out", [task.subject])
            frames += [steps.assign(problem=name) for name in held_out]
        return _stacked(
            frames, ["algorithm", "problem", "runs", "elapsed_seconds", "parameter", "value"]
        )

    def training_runs(self) -> pd.DataFrame:
        """For each tested controller, the runs behind its choice on one problem, as a mean.

        A policy's are those of all ranks of its scenario. They are NaN for a stored policy, and for
        one whose training did not count them.
        """
        counts = {
            (task.algorithm, task.subject): (self.snapshot.current(task) or {}).get("runs", np.nan)
            for task in self.tasks("train")
        }
        chosen, keys = self.selections(), ["algorithm", "controller"]
        places = zip(chosen["algorithm"], chosen["scenario"], strict=True)
        raced = self.tuning().groupby(["algorithm", "problem"], as_index=False)["runs"].max()
        spent = pd.concat(
            [chosen.assign(runs=[counts[p] for p in places]), raced.assign(controller="tuned")]
        )
        means = spent.astype({"runs": float}).groupby(keys)["runs"].mean().to_dict()
        tested = self._runs[keys].drop_duplicates().reset_index(drop=True)
        runs = [
            means.get(pair, np.nan if is_from_file(pair[1]) else 0.0)
            for pair in tested.itertuples(index=False, name=None)
        ]
        return tested.assign(training_runs=runs)

    def costs(self) -> pd.DataFrame:
        """CPU-seconds by task, over all its ranks and workers, without starting them."""
        rows = [
            (task.algorithm, stage, header.get("learner", ""), task.key, header["cpu_seconds"])
            for stage in ("train", "validate", "tune", "test")
            for task in self.tasks(stage)
            if (header := self.snapshot.current(task))
        ]
        return pd.DataFrame(rows, columns=["algorithm", "stage", "learner", "task", "cpu_seconds"])

    def missing(self) -> list[StudyTask]:
        """The tasks, of any variant, that are not done."""
        tasks = self.plan.of("train", "validate", "tune", "test")
        return [task for task in tasks if not self.snapshot.is_done(task)]

    def errors(self, algorithm: str, values: Array) -> Array:
        """Errors of values whose first axis runs over an algorithm's test entries."""
        shape = (-1, *[1] * (values.ndim - 1))
        sign, floor = (column.reshape(shape) for column in self._scales(algorithm))
        errors = sign * values - floor
        return np.where(errors < self.tolerances(algorithm).reshape(shape), 0.0, errors)

    def tolerances(self, algorithm: str) -> Array:
        """By test entry, the distance under which two of its problem's values are equal."""
        arrays = self.tests[algorithm].arrays
        names = arrays["problems/name"]
        by_problem = pd.Series(arrays.get("problems/tolerance", TOLERANCE), names)
        return by_problem[arrays["entries/problem"]].to_numpy()

    def _scales(self, algorithm: str) -> tuple[Array, Array]:
        """By entry: its problem's sign, and the cost from which errors are measured."""
        record = self.tests[algorithm]
        entries, problems = record.group("entries"), record.group("problems")
        places = pd.Index(problems["name"]).get_indexer(entries["problem"])
        sign = problems["sign"][places]
        lowest = pd.Series(np.fmin.reduce(sign[:, None] * entries["best"], axis=1))
        optimum = pd.Series(sign * problems["optimum"][places])
        return sign, optimum.fillna(lowest.groupby(places).transform("min")).to_numpy()

    @cached_property
    def _runs(self) -> pd.DataFrame:
        frames = []
        for algorithm, record in self.tests.items():
            entries, (sign, floor) = record.group("entries"), self._scales(algorithm)
            best = entries["best"]
            columns = {name: entries[name] for name in ("best", "reached", "evaluations")} | {
                "cost": sign[:, None] * best,
                "error": self.errors(algorithm, best),
                "optimum": np.broadcast_to((sign * floor)[:, None], best.shape),
                "tolerance": np.broadcast_to(self.tolerances(algorithm)[:, None], best.shape),
            }
            frames.append(self._long(algorithm, columns))
        values = ["best", "cost", "error", "optimum", "reached", "evaluations", "tolerance"]
        return _stacked(frames, RUN_KEYS + values)

    @cached_property
    def _policies(self) -> pd.DataFrame:
        frames = []
        for task in self.tasks("train"):
            record = self.read(task)
            labels = {"algorithm": task.algorithm, "scenario": task.subject}
            labels |= {name: record.attributes[name] for name in ("learner", "rl_workers")}
            columns = {k.replace("/", "."): v for k, v in record.arrays.items() if v.ndim == 1}
            frames.append(pd.DataFrame(labels | {"row": np.arange(len(columns["id"]))} | columns))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def _long(self, algorithm: str, columns: dict[str, Array], **axes: Any) -> pd.DataFrame:
        entries = self.tests[algorithm].group("entries")
        count, runs = entries["best"].shape
        index = _grid(entry=range(count), run=range(runs), **axes)
        labels = {name: entries[name][index["entry"]] for name in ("problem", "controller")}
        values = {name: column.ravel() for name, column in columns.items()}
        return index.assign(algorithm=algorithm, **labels, **values)

    def _view(self, variant: Variant) -> "Study":
        if variant is self.variant:
            return self
        view = Study.__new__(Study)
        view.root, view.plan, view.snapshot = self.root, self.plan, self.snapshot
        view.variant = variant
        return view


def _grid(**axes: Iterable[Any]) -> pd.DataFrame:
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)


def _stacked(frames: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return (
        pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)
    )
