"""A scenario's folder in the pool: its policies, their weights, and its checkpoints.

While a scenario trains, each rank adds immutable numbered files to ``parts/``, and a manifest
renamed into place commits them for all ranks at once. When it ends they are merged into
``weights.h5``, ``checkpoint.h5`` and, last, ``policies.h5``.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Array, Singles
from pcmpi.core.errors import InputError
from pcmpi.store import files
from pcmpi.store.policies import StoredPolicy, architecture_from, policy_id

POLICIES, WEIGHTS, VALIDATION = "policies.h5", "weights.h5", "validation.h5"
_CHECKPOINT, _PARTS = "checkpoint.h5", "parts"
_STACK_WEIGHTS = 20_000_000
"""The most weights that are read as one stack."""

Table = dict[str, Array]
"""Columns that all start with the policy axis."""


@dataclass(frozen=True)
class PooledPolicy:
    """A policy on its way into the pool, with its row of the table."""

    policy: Neural
    row: Mapping[str, Any]


class ScenarioStore:
    def __init__(self, folder: Path) -> None:
        self.folder, self._parts = folder, folder / _PARTS
        self._manifest = self._parts / "manifest.json"

    def progress(self) -> dict[str, Any] | None:
        """The last commit: ``epochs``, ``settings`` and the times. None before the first."""
        manifest = files.read_json(self._manifest)
        return manifest or files.read_attributes(self.folder / POLICIES, "policies")

    def loss(self, ranks: int) -> str:
        """Which of the files that training would go on from is gone or damaged, if any is."""
        try:
            manifest = files.read_json(self._manifest)
        except files.DamagedError:
            return f"{self._manifest} is damaged"
        needed = {}
        # A merge that was cut short leaves weights without policies, but it leaves its parts too.
        begun = manifest.get("extends") if manifest else (self.folder / WEIGHTS).exists()
        if begun or (self.folder / POLICIES).exists():
            needed = {self.folder / POLICIES: "policies", self.folder / WEIGHTS: "weights"}
        if manifest:
            for rank in range(ranks):
                needed |= {self._part("policies", n, rank): "part" for n in manifest["commits"]}
                needed[self._part("state", manifest["epochs"], rank)] = "checkpoint"
        elif needed:
            needed[self.folder / _CHECKPOINT] = "checkpoint"
        return next(filter(None, (files.damage(*pair) for pair in needed.items())), "")

    def set_aside(self) -> None:
        """Make way for training from the start. What is left of the old one is kept."""
        for name in (POLICIES, WEIGHTS, _CHECKPOINT):
            with suppress(FileNotFoundError):
                (self.folder / name).replace(self.folder / f"{name}.old")
        self.drop_parts()

    def write_part(
        self, epochs: int, rank: int, entries: Sequence[PooledPolicy], state: Mapping[str, Array]
    ) -> None:
        """One rank's new policies and its state after ``epochs``. ``commit`` makes them count."""
        files.write(self._part("policies", epochs, rank), "part", {}, _part_arrays(entries))
        files.write(self._part("state", epochs, rank), "checkpoint", {}, state)

    def commit(self, progress: Mapping[str, Any]) -> None:
        """For one rank to call, once all have written their parts for ``progress["epochs"]``."""
        earlier = (files.read_json(self._manifest) or {}).get("commits", [])
        own = {
            "commits": [*earlier, progress["epochs"]],
            "extends": (self.folder / POLICIES).exists(),
        }
        files.write_json(self._manifest, {**progress, **own})
        for epochs in earlier:
            for path in self._parts.glob(f"state-{epochs}-*.h5"):
                path.unlink()

    def read_state(self, rank: int) -> dict[str, Array]:
        if manifest := files.read_json(self._manifest):
            return files.read(self._part("state", manifest["epochs"], rank), "checkpoint").arrays
        return files.read(self.folder / _CHECKPOINT, "checkpoint", f"rank{rank}").arrays

    def merge(self, ranks: int, attributes: Mapping[str, Any]) -> None:
        """Gather all committed work into the final files. After a kill it can be repeated."""
        manifest = files.read_json(self._manifest)
        rows: list[tuple[dict[str, Any], Singles]] = []
        merged_epochs = 0
        if (self.folder / POLICIES).exists():
            record = files.read(self.folder / POLICIES, "policies")
            merged_epochs = record.attributes["epochs"]
            described = [json.dumps(fields) for fields in record.attributes["architectures"]]
            table = record.arrays | {
                "architecture": np.array(described)[record.arrays["architecture"]]
            }
            rows += _rows(table, files.read(self.folder / WEIGHTS, "weights").arrays["weights"])
        for epochs in manifest["commits"] if manifest else ():
            for rank in range(ranks if epochs > merged_epochs else 0):
                part = files.read(self._part("policies", epochs, rank), "part")
                rows += _rows(part.group("table"), part.arrays["weights"])
        # New rows follow the old, so an older table stays true of the newer weights.
        rows.sort(key=lambda row: (row[0]["epoch"], row[0]["worker"]))
        table = {name: np.array([row[name] for row, _ in rows]) for name in rows[0][0]}
        distinct, table["architecture"] = np.unique(table["architecture"], return_inverse=True)
        weights = np.concatenate([weights for _, weights in rows])
        files.write(self.folder / WEIGHTS, "weights", {}, {"weights": weights})
        if manifest:
            states: dict[str, Array] = {}
            for rank in range(ranks):
                states |= files.grouped(f"rank{rank}", self.read_state(rank))
            files.write(self.folder / _CHECKPOINT, "checkpoint", {}, states)
        described_once = {"architectures": [json.loads(text) for text in distinct]}
        files.write(self.folder / POLICIES, "policies", {**attributes, **described_once}, table)
        self.drop_parts()

    def drop_parts(self) -> None:
        # The manifest goes first: without it, what is left of the parts counts for nothing.
        self._manifest.unlink(missing_ok=True)
        shutil.rmtree(self._parts, ignore_errors=True)

    def remove_leftovers(self) -> None:
        for name in (POLICIES, WEIGHTS, _CHECKPOINT):
            files.remove_leftovers(self.folder, name)
        files.remove_leftovers(self._parts)

    def _part(self, what: str, epochs: int, rank: int) -> Path:
        return self._parts / f"{what}-{epochs}-{rank}.h5"


def _part_arrays(entries: Sequence[PooledPolicy]) -> dict[str, Any]:
    """A rank may have no policies to add."""
    table = {
        name: [entry.row[name] for entry in entries] for first in entries[:1] for name in first.row
    }
    table["id"] = [policy_id(entry.policy) for entry in entries]
    table["architecture"] = [json.dumps(asdict(entry.policy.architecture)) for entry in entries]
    table["weight_count"] = [entry.policy.weights.size for entry in entries]
    weights = [np.empty(0, np.float32), *(entry.policy.weights[0] for entry in entries)]
    return files.grouped("table", table) | {"weights": np.concatenate(weights)}


def _rows(table: Table, weights: Singles) -> list[tuple[dict[str, Any], Singles]]:
    pieces = np.split(weights, np.cumsum(table["weight_count"], dtype=int))[:-1]
    return [({name: table[name][k] for name in table}, piece) for k, piece in enumerate(pieces)]


def read_stacks(folder: Path, rows: Sequence[int]) -> Iterator[tuple[list[int], Neural]]:
    """The policies in these rows of a scenario, in stacks of one architecture and bounded size."""
    record = files.read(folder / POLICIES, "policies")
    kinds, stops = record.arrays["architecture"], np.cumsum(record.arrays["weight_count"])
    for kind, group in groupby(sorted(rows, key=kinds.__getitem__), kinds.__getitem__):
        architecture = architecture_from(record.attributes["architectures"][kind])
        alike, count = list(group), architecture.weight_count
        most = max(_STACK_WEIGHTS // count, 1)
        for members in (alike[first : first + most] for first in range(0, len(alike), most)):
            with files.opened(folder / WEIGHTS, "weights") as file:
                flat = file["weights"]
                weights = np.array([flat[stops[row] - count : stops[row]] for row in members])
            yield members, Neural(architecture, weights)


def read_pooled_policy(folder: Path, row: int) -> Neural:
    return next(read_stacks(folder, [row]))[1]


def stored_policy(folder: Path, row: int) -> StoredPolicy:
    """A pooled policy with the record of its training."""
    record = files.read(folder / POLICIES, "policies")
    header, count = record.attributes, len(record.arrays["id"])
    if not 0 <= row < count:
        raise InputError(f"{folder} has the policies 0 to {count - 1}, not {row}")
    columns = ("epoch", "worker", "reward", "elapsed_seconds")
    training = (
        {name: header[name] for name in ("learner", "training_set", "settings")}
        | {name: record.arrays[name][row].item() for name in columns}
        | {"families": header["training_families"]}
    )
    return StoredPolicy(
        read_pooled_policy(folder, row), header["algorithm"], header["options"], training
    )
