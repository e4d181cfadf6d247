"""What Slurm's accounting allows this user, on a cluster that has any."""

import math
import os
import pwd
import re
from dataclasses import dataclass

from pcmpi.launch.slurm import commands

_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Allowance:
    """The limits on one account and QOS. One that is not set is infinite."""

    accounts: list[str]
    """All that the user may charge."""
    account: str
    jobs: float
    minutes: float


def allowance(cluster: str, partition: str = "", account: str = "", qos: str = "") -> Allowance:
    """The limits of an account, by default the user's. Raises InputError without accounting."""
    user = pwd.getpwuid(os.getuid()).pw_name
    columns = "DefaultAccount,Cluster,Account,Partition,DefaultQOS,QOS,MaxSubmit,MaxWall"
    rows = [
        row
        for row in _table(columns, "user", user, "withassoc")
        if row["Cluster"] == cluster and row["Partition"] in ("", partition)
    ]
    account = account or next((row["DefaultAccount"] for row in rows), "")
    own = [row for row in rows if row["Account"] == account]
    names = {qos or row["DefaultQOS"] or _usual_qos(row["QOS"]) for row in own}
    own += [row for row in _table("Name,MaxSubmitPU,MaxWall", "qos") if row["Name"] in names]
    jobs = (row.get("MaxSubmit") or row.get("MaxSubmitPU") for row in own)
    return Allowance(
        sorted({row["Account"] for row in rows}),
        account,
        min((int(count) for count in jobs if count), default=math.inf),
        min((minutes_in(row["MaxWall"]) for row in own), default=math.inf),
    )


def minutes_in(duration: str) -> float:
    """The minutes of a time limit as Slurm prints it. One that is not set is infinite."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", duration)
    if found is None:
        return math.inf
    days, hours, minutes = (int(part or 0) for part in found.groups())
    return 1440 * days + 60 * hours + minutes


def _usual_qos(allowed: str) -> str:
    """What Slurm takes where an association names no default."""
    return "normal" if "," in allowed else allowed


def _table(columns: str, *what: str) -> list[dict[str, str]]:
    command = ("sacctmgr", "--noheader", "--parsable2", "show", *what, f"format={columns}")
    lines = commands.slurm(*command, timeout=_TIMEOUT_SECONDS).splitlines()
    names = columns.split(",")
    rows = (line.split("|") for line in lines)
    return [dict(zip(names, row, strict=True)) for row in rows if len(row) == len(names)]
