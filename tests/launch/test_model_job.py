"""``pcmpi solve --site``: an external program on the test cluster. This test mostly waits."""

import json
import re

import pytest

from pcmpi import Journal
from pcmpi.store.journal import read_rows
from tests.support import is_alive, wait_for, write_model


def test_a_program_is_optimised_on_both_hosts_through_a_requeue_and_a_cancel(cluster):
    folder, journal = cluster.folder, cluster.folder / "model.journal"
    (folder / "site.toml").write_text("[resources.solve]\nnodes = 2\nminutes = 1\n")
    model = write_model(folder, timeout=30)
    solve = ("solve", model, "--evaluations", 400, "--workers", 3, "--site", folder / "site.toml")

    def rows():
        return list(read_rows(journal))

    def status():
        return json.loads(cluster.pcmpi("status", journal, "--json"))

    (folder / "slow").touch()
    assert "4 ranks, of which 3 evaluate" in cluster.pcmpi(*solve)
    (job,) = cluster.jobs()
    assert re.search("cancel it first|already being run", cluster.pcmpi(*solve, succeeds=False))
    wait_for(lambda: int(cluster.ask(job, "RestartCnt")) >= 1, 240, 0.5)
    before = rows()
    wait_for(lambda: len(rows()) > len(before) + 3, 240, 0.2)
    assert status()["state"].startswith("running")

    assert "Cancelled 1 jobs" in cluster.pcmpi("cancel", journal)
    cluster.drain()
    assert "was cancelled" in status()["state"]
    (folder / "slow").unlink()
    cluster.pcmpi(*solve)
    cluster.drain()

    facts, table = status(), Journal(journal).frame()
    assert rows()[: len(before)] == before
    assert (facts["state"], facts["evaluations"]) == ("finished", table["number"].nunique())
    assert facts["solution"] == {"x": pytest.approx(1, abs=0.05), "mode": "it's; $(good)"}
    # Slurm's signals made no evaluation look like a failure.
    assert ((table["error"] != "") == (table["x"] < -3)).all()
    logs = (journal / f"evaluations/{number:06}/stdout.txt" for number in table["number"])
    assert {log.read_text().split()[0] for log in logs} == {"n1", "n2"}
    left = [" ".join(process.cmdline()) for process in cluster.processes() if is_alive(process)]
    assert not [command for command in left if re.search("simulate|pcmpi.cli.job", command)]
