"""A first site profile, from what the cluster says about itself and from trying."""

import math
import os
import re
import shlex
import textwrap
from collections.abc import Callable
from typing import Any

import tomli_w

from pcmpi.core.errors import InputError
from pcmpi.launch.mpiexec import mpi_library
from pcmpi.launch.slurm import commands
from pcmpi.launch.slurm.accounting import allowance, minutes_in
from pcmpi.launch.slurm.site import Site
from pcmpi.launch.slurm.smoke_test import FailedError, RefusedError

_PARTITION = re.compile(r"^([^|\s*]+)(\*?)\|up\|([^|]+)\|(\d+)\+?\|(\d+)$", re.MULTILINE)
_PLUGIN = re.compile(r"^(?:srun:)?\s*(pmix|pmi2|cray_shasta)\s*$", re.MULTILINE)


class FirstProfile:
    """The values of a profile, with sentences on what could not be found out."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.unknown: list[str] = []
        self._read_shell()
        cluster = self.values.get("sbatch", {}).get("clusters", "")
        self._configuration = commands.patiently(lambda: commands.configuration(cluster))
        if "MEMORY" not in self._configuration.get("SelectTypeParameters", "").upper():
            self.values["memory"] = "none"
        self._nodes = self._read_partitions(cluster)
        self._read_accounting()
        self._plugins = self._read_plugins()
        self.values["mpi"] = self._plugins[0]
        self.unknown.append("Rules that are only in the site's docs, and where its scratch is.")

    def settle_by_trying(self, attempt: Callable[[Site], str]) -> str:
        """Find a way to ask for memory that sbatch takes, and a plugin that joins the ranks."""
        errors: list[InputError] = []
        for nodes in dict.fromkeys([min(self._nodes, 2), 1]):
            memories = list(dict.fromkeys([self.values.get("memory", "node"), "cpu", "none"]))
            plugins = list(self._plugins)
            while memories and plugins:
                found = {"memory": memories[0], "mpi": plugins[0]}
                spread = {"resources": {"train": {"nodes": nodes}}}
                try:
                    outcome = attempt(Site.model_validate(self.values | found | spread))
                except (RefusedError, FailedError) as error:
                    errors.append(error)
                    (memories if isinstance(error, RefusedError) else plugins).pop(0)
                    continue
                self.values |= found
                if nodes == 1:
                    self.unknown.append("Whether MPI works between nodes; one was tried.")
                return outcome
        # A job that ran and failed says more than one that was refused.
        raise min(errors, key=lambda error: isinstance(error, RefusedError))

    def text(self) -> str:
        notes = "".join(
            textwrap.fill(line, 100, initial_indent="# - ", subsequent_indent="#   ") + "\n"
            for line in self.unknown
        )
        heading = "# Written by pcmpi doctor. docs/cluster.md explains every key. Not known:\n"
        return f"{heading}{notes}\n{tomli_w.dumps(self.values)}"

    def _read_shell(self) -> None:
        """Jobs inherit nothing from the shell, so what it has set up goes into the profile."""
        for key in ("partition", "account", "qos"):
            if value := os.environ.get(f"SBATCH_{key.upper()}"):
                self.values[key] = value
        options = {"clusters": "SLURM_CLUSTERS", "wckey": "SBATCH_WCKEY"}
        if sbatch := {key: os.environ[name] for key, name in options.items() if name in os.environ}:
            self.values["sbatch"] = sbatch
        if modules := os.environ.get("LOADEDMODULES"):
            self.values["setup"] = [shlex.join(["module", "load", *modules.split(":")])]
        elif libraries := os.environ.get("LD_LIBRARY_PATH"):
            self.values["setup"] = [f"export LD_LIBRARY_PATH={shlex.quote(libraries)}"]

    def _read_partitions(self, cluster: str) -> int:
        """Gives the number of nodes in the partition that it chooses."""
        listing = ("sinfo", *commands.on(cluster), "--noheader", "--format=%P|%a|%l|%c|%D")
        rows = _PARTITION.findall(commands.patiently(lambda: commands.slurm(*listing)))
        if not rows:
            raise InputError("sinfo shows no partition that is up")
        default = next((name for name, star, *_ in rows if star), rows[0][0])
        chosen = self.values.setdefault("partition", default)
        if others := sorted({name for name, *_ in rows} - {chosen}):
            self.unknown.append(f"Whether a partition suits better: {', '.join(others)}.")
        own = [row[2:] for row in rows if row[0] == chosen]
        if own:
            self._limit("max_minutes", minutes_in(own[0][0]))
            self._limit("node_cpus", max(int(cpus) for _, cpus, _ in own))
        return sum(int(nodes) for *_, nodes in own) or 1

    def _read_accounting(self) -> None:
        placing = {key: self.values.get(key, "") for key in ("partition", "account", "qos")}
        try:
            allowed = allowance(self._configuration.get("ClusterName", ""), **placing)
        except InputError as error:
            self.unknown.append(f"Your account, and the limits on your jobs: {error}")
            return
        if allowed.account:
            self.values["account"] = allowed.account
        if others := [name for name in allowed.accounts if name != allowed.account]:
            self.unknown.append(f"Whether another account should pay: {', '.join(others)}.")
        self._limit("max_submitted", allowed.jobs)
        self._limit("max_minutes", allowed.minutes)

    def _read_plugins(self) -> list[str]:
        """Those that srun has, with the likeliest for this MPI library first."""
        usual = ["pmix", "pmi2"] if mpi_library().startswith("Open MPI") else ["pmi2", "pmix"]
        # Older versions list them on standard error.
        offered = _PLUGIN.findall(commands.slurm("sh", "-c", "srun --mpi=list 2>&1"))
        return [name for name in (*usual, "cray_shasta") if name in offered] or usual

    def _limit(self, key: str, value: float) -> None:
        if 0 < value < self.values.get(key, math.inf):
            self.values[key] = int(value)
